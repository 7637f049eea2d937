// The trace's event types and tasks, for pickers, completion and titles.

import { get } from "./api.js";

export const catalogue = {
  /** Most frequent first. @type {TypeInfo[]} */ types: [],
  /** @type {TaskInfo[]} */ tasks: [],
};

/** @type {Map<string, string>} */
const taskNames = new Map();

export async function loadCatalogue() {
  /** @type {{types: TypeInfo[], tasks: TaskInfo[]}} */
  const { types, tasks } = await get("catalogue");
  catalogue.types = types.sort((a, b) => b.events - a.events);
  catalogue.tasks = tasks.sort((a, b) => b.events - a.events);
  for (const task of tasks) if (task.comm) taskNames.set(`${task.source}:${task.pid}`, task.comm);
}

/** @param {number} source @param {number} pid */
export function taskName(source, pid) {
  return taskNames.get(`${source}:${pid}`);
}

/** @param {{comm: string | null, pid: number}} task */
export function taskText({ comm, pid }) {
  return `${comm ?? "<...>"} ${pid}`;
}
