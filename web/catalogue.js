// The trace's event types, tasks and machines, for pickers, completion and titles.

import { get } from "./api.js";
import { change, trace, view } from "./state.js";

export const catalogue = {
  /** Most frequent first. @type {TypeInfo[]} */ types: [],
  /** The same; each once for its machine, which is its `source`. @type {TaskInfo[]} */ tasks: [],
  tasksLeftOut: 0,
};

/** @type {Map<string, TaskInfo>} */
const known = new Map();

/** @param {Status["sources"]} sources */
export async function loadCatalogue(sources) {
  /** @type {{types: TypeInfo[], tasks: TaskInfo[], tasks_left_out: number}} */
  const { types, tasks, tasks_left_out } = await get("catalogue");
  for (const task of tasks) {
    const source = sources[task.source].machine;
    const earlier = known.get(`${source}:${task.pid}`);
    known.set(`${source}:${task.pid}`, { ...task, source, events: task.events + (earlier?.events ?? 0) });
  }
  catalogue.types = types.sort((a, b) => b.events - a.events);
  catalogue.tasks = [...known.values()].sort((a, b) => b.events - a.events);
  catalogue.tasksLeftOut = tasks_left_out;
}

/** @param {number} source @param {number} pid */
export function findTask(source, pid) {
  return known.get(`${source}:${pid}`);
}

/** @param {{comm: string | null, pid: number | null}} task */
export function taskText({ comm, pid }) {
  return `${comm ?? "<...>"} ${pid ?? ""}`.trim();
}

/** Each by its first source. */
export function machines() {
  return [...new Set(trace.sources.map((source) => source.machine))];
}

/** With as much of its path as tells it from the others. @param {number} source */
export function fileName(source) {
  const paths = trace.sources.map(({ name }) => name.split("/").filter(Boolean));
  const own = paths[source] ?? [];
  for (let kept = 1; kept < own.length; kept++) {
    const tail = own.slice(-kept).join("/");
    if (!paths.some((path, at) => at !== source && path.slice(-kept).join("/") === tail)) return tail;
  }
  return own.join("/");
}

/** Says whose something is, if there are several machines. @param {number} source */
export function inMachine(source) {
  return machines().length > 1 ? ` in ${fileName(trace.sources[source]?.machine ?? 0)}` : "";
}

/** Of a row of an analysis. @param {{source: string | null}} row */
export function machineOf({ source }) {
  return trace.sources.find(({ name }) => name === source)?.machine ?? 0;
}

/** @param {number} source @param {number} pid */
export function isPicked(source, pid) {
  return view.pid.includes(String(pid)) && (!view.source || view.source === String(source));
}

/** Filters by a task, or stops to. Pids mean something only on one machine. @param {number} source @param {number} pid */
export function pickTask(source, pid, isAlone = false) {
  const machine = machines().length > 1 ? String(source) : "";
  const others = isAlone || machine !== view.source ? [] : view.pid.filter((one) => one !== String(pid));
  const pids = isPicked(source, pid) && !isAlone ? others : [...others, String(pid)];
  change({ pid: pids, source: pids.length ? machine : "" });
}

/** @param {string} pid */
export function pickedTaskText(pid) {
  const source = Number(view.source);
  return `${findTask(source, Number(pid))?.comm ?? "Task"} ${pid}${view.source ? inMachine(source) : ""}`;
}
