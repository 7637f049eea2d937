// The critical path of what is explained, as the timeline draws it.

import { machineOf, taskText } from "./catalogue.js";
import { announce, trace } from "./state.js";
import { toItem } from "./store.js";

/**
 * @typedef {object} Path
 * @property {string} id      of the track that shows its steps in a row
 * @property {import("./store.js").TrackData} data
 * @property {number} source
 * @property {{start: bigint, end: bigint, pid: number | null, cpu: number | null}[]} steps
 * @property {number[]} pids  of the tasks involved: the one that waited, the one to blame, then by their time
 * @property {Map<number | null, string | null>} comms  their names at the time
 * @property {number[]} cpus  by their time
 */

export const explained = { path: /** @type {Path | null} */ (null) };

/** @param {[number | null, Integer][]} shares */
function byTime(shares) {
  /** @type {Map<number, number>} */
  const sums = new Map();
  for (const [key, time] of shares) if (key !== null) sums.set(key, (sums.get(key) ?? 0) + Number(time));
  return [...sums].sort((a, b) => b[1] - a[1]).map(([key]) => key);
}

/** @param {Explanation} explanation @returns {Path} */
function pathOf(explanation) {
  const { path, causes, verdict, start_ns, end_ns } = explanation;
  const source = machineOf(explanation);
  const steps = path.map(({ start_ns, duration_ns, pid, cpu }) => ({
    start: BigInt(start_ns),
    end: BigInt(start_ns) + BigInt(duration_ns),
    pid,
    cpu,
  }));
  const names = path.map((step) =>
    step.pid && !step.what.includes(`(pid ${step.pid})`) ? `${taskText(step)}: ${step.what}` : step.what,
  );
  const margin = trace.end - trace.start + 100n;
  const base = trace.start - margin;
  const items = steps.map(({ start, end, pid }, at) =>
    toItem([String(start), String(end), 1, String(end - start), String(end - start), pid ?? -1, at], base, names),
  );
  for (const [at, item] of items.entries())
    item.cause = causes.find((one) => one.description === path[at].what) ?? { kind: "", comm: path[at].comm };
  /* One that only had the CPU for a moment is not worth a track. */
  const others = causes.filter((cause) => 100n * BigInt(cause.ns) > BigInt(end_ns) - BigInt(start_ns));
  const pids = [
    explanation.pid,
    verdict.pid,
    ...byTime(path.map((step) => [step.pid, step.duration_ns])),
    ...others.map((cause) => cause.pid),
  ];
  return {
    id: `path:${source}:0`,
    data: { base, to: trace.end + margin, cell: 1n, progress: 1, rows: [items] },
    source,
    steps,
    pids: [...new Set(pids.map(Number))].filter((pid) => pid > 0),
    comms: new Map([...causes, ...path, explanation].map(({ pid, comm }) => [pid, comm])),
    cpus: byTime(path.map((step) => [step.cpu, step.duration_ns])),
  };
}

/** @param {Explanation | null} explanation */
export function showPath(explanation) {
  if (!explanation && !explained.path) return;
  explained.path = explanation && pathOf(explanation);
  announce(["explained"]);
}
