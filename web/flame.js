// A flame graph of where a range's time went, on and off the CPU.

import { Refusal, get } from "./api.js";
import { fixedColor } from "./colors.js";
import { make, swatch } from "./dom.js";
import { durationText } from "./time.js";

const STACK_ROWS = 20_000;
const LEAST_SHARE = 0.002;

/** @typedef {{name: string, time: number, off: number, children: Map<string, Frame>, parent: Frame | null}} Frame */
/** Frames joined by semicolons, its time, and how much of that is off the CPU. @typedef {[string, number, number]} Stack */

/** @param {Stack[]} stacks */
function treeOf(stacks) {
  /** @type {Frame} */
  const root = { name: "all", time: 0, off: 0, children: new Map(), parent: null };
  for (const [stack, time, off] of stacks) {
    let frame = root;
    for (const name of [null, ...stack.split(";")]) {
      if (name !== null) {
        const child = frame.children.get(name) ?? { name, time: 0, off: 0, children: new Map(), parent: frame };
        frame.children.set(name, child);
        frame = child;
      }
      frame.time += time;
      frame.off += off;
    }
  }
  return root;
}

/** @param {Frame} frame @param {Frame} top @param {(frame: Frame) => void} zoom @returns {HTMLElement} */
function frameElement(frame, top, zoom) {
  const [time, off, on] = [frame.time, frame.off, frame.time - frame.off].map((one) =>
    durationText(BigInt(Math.round(one))),
  );
  const bar = make("button", { title: `${frame.name}\n${time}: ${on} on a CPU, ${off} off` }, frame.name);
  const share = `${100 * (1 - frame.off / frame.time)}%`;
  bar.style.background = `linear-gradient(to right, ${fixedColor("onCpu")} ${share}, ${fixedColor("offCpu")} ${share})`;
  bar.addEventListener("click", () => zoom(frame === top ? (frame.parent ?? frame) : frame));
  const children = [...frame.children.values()]
    .filter((one) => one.time > LEAST_SHARE * top.time)
    .sort((a, b) => b.time - b.off - (a.time - a.off) || b.time - a.time);
  const element = make(
    "div",
    {},
    bar,
    make("div", { class: "callees" }, ...children.map((one) => frameElement(one, top, zoom))),
  );
  element.style.width = `${frame === top ? 100 : (100 * frame.time) / (frame.parent ?? frame).time}%`;
  return element;
}

/**
 * Without stacks, each task has its time on a CPU and its reasons to wait.
 * @param {Query} query @param {AbortSignal} signal @returns {Promise<{stacks: Stack[], note: string}>}
 */
async function loadStacks(query, signal) {
  /** @type {Query} */
  const rest = [...query, ["rows", STACK_ROWS]];
  /** @param {Answer} answer */
  const cutShort = ({ tables }) =>
    tables.some((table) => table.more) ? " Some stacks are left out, as there are too many." : "";
  try {
    /** @type {Answer<{stacks: {stack: string, wall_ns: Integer, off_cpu_ns: Integer}[]}>} */
    const answer = await get("analysis", [["name", "funcs"], ["wall", 1], ["folded", 1], ...rest], signal);
    return {
      stacks: answer.json.stacks.map((one) => [one.stack, Number(one.wall_ns), Number(one.off_cpu_ns)]),
      note: cutShort(answer),
    };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
  }
  /** @type {Answer<{stacks: {stack: string, total_ns: Integer}[]}>} */
  const waits = await get("analysis", [["name", "waits"], ["folded", 1], ...rest], signal);
  /** @type {Answer<{tasks?: {comm: string, pid: number, runtime_ns: Integer}[]}>} */
  const running = await get("range", rest, signal);
  const on = (running.json.tasks ?? [])
    .filter((one) => one.pid > 0)
    .map((one) => /** @type {Stack} */ ([`${one.comm.replaceAll(";", ":")};[running]`, Number(one.runtime_ns), 0]));
  const off = waits.json.stacks.map(
    (one) => /** @type {Stack} */ ([one.stack, Number(one.total_ns), Number(one.total_ns)]),
  );
  return {
    stacks: [...on, ...off],
    note: ` The trace has no stacks, so this is by task and reason.${cutShort(waits)}`,
  };
}

/** @param {Query} query @param {AbortSignal} signal */
export async function flameGraph(query, signal) {
  const { stacks, note } = await loadStacks(query, signal);
  const graph = make("div", { id: "flame" });
  /** @param {Frame} top */
  const zoom = (top) =>
    graph.replaceChildren(top.time ? frameElement(top, top, zoom) : "No task's time is known here.");
  zoom(treeOf(stacks));
  const legend = [
    swatch(fixedColor("onCpu")),
    "on a CPU  ",
    swatch(fixedColor("offCpu")),
    "off it. A click zooms in, and one on the top row out; Tasks narrows it.",
    note,
  ];
  return [graph, make("p", { class: "faint" }, ...legend)];
}
