// The lanes of the timeline, top to bottom. A lane draws one or more of the server's tracks.

import { taskName } from "./catalogue.js";
import { change, trace, view } from "./state.js";

export const FLAME_ROW = 16;
const PLAIN_HEIGHT = 26;
const CPU_HEIGHT = 34;
const COUNTER_HEIGHT = 44;
const FOLDED_DEPTH = 10;
const DEFAULT_FLAMES = 8;

/**
 * @typedef {object} Lane
 * @property {string} id
 * @property {"heading" | "cpu" | "events" | "counter" | "state" | "flame"} kind
 * @property {string} title
 * @property {string} note
 * @property {string[]} tracks  the first is the lane's own, and the others lie over it
 * @property {number} source
 * @property {number} number    its CPU or pid
 * @property {number} top
 * @property {number} height
 * @property {[bigint, bigint]} [record]  a CPU's first and last event, outside which nothing is known
 * @property {boolean} [canFold]
 * @property {boolean} [isMinor]
 * @property {boolean} [isRemovable]
 */

/** @typedef {Omit<Lane, "top">} Draft */

/** @param {string} id @param {Lane["kind"]} kind @param {Partial<Draft>} rest @returns {Draft} */
function lane(id, kind, rest) {
  const [source, number] = id.split(":").slice(1).map(Number);
  return { id, kind, title: "", note: "", tracks: [id], source, number, height: PLAIN_HEIGHT, ...rest };
}

/** @param {TrackInfo} track @param {Set<string>} present @returns {Draft[]} */
function cpuLanes(track, present) {
  /** @param {string} kind */
  const sibling = (kind) => `${kind}:${track.source}:${track.number}`;
  const title = track.number < 0 ? "Events" : `CPU ${track.number}`;
  const isScheduled = present.has(sibling("cpu"));
  const tracks = [isScheduled ? "cpu" : "events", "irq", "gaps"].map(sibling).filter((id) => present.has(id));
  /* Damage in a file that mixes CPUs may have hit any of them. */
  if (track.number >= 0 && present.has(`gaps:${track.source}:-1`)) tracks.push(`gaps:${track.source}:-1`);
  /** @type {Partial<Draft>} */
  const record = isScheduled && trace.ready ? { record: [BigInt(track.first), BigInt(track.last)] } : {};
  const lanes = [lane(tracks[0], isScheduled ? "cpu" : "events", { title, tracks, height: CPU_HEIGHT, ...record })];
  if (present.has(sibling("frequency")))
    lanes.push(lane(sibling("frequency"), "counter", { title: "Frequency", note: "kHz", isMinor: true }));
  return lanes;
}

/** @param {number} source @param {number} pid */
function taskTitle(source, pid) {
  /* The server numbers idle and unknown tasks by their CPU. */
  if (pid < 0) return { title: pid === -1 ? "No task" : `Idle or no task`, note: pid === -1 ? "" : `CPU ${-pid - 2}` };
  return { title: taskName(source, pid) ?? "Task", note: String(pid) };
}

/** @param {number} source @returns {Draft[]} */
function taskLanes(source) {
  const flames = trace.tracks.filter(
    (one) => one.source === source && (one.kind === "calls" || one.kind === "markers"),
  );
  const busiest = flames.toSorted((a, b) => b.spans - a.spans).slice(0, DEFAULT_FLAMES);
  const chosen = view.show.filter((id) => id.startsWith(`state:${source}:`)).map((id) => Number(id.split(":")[2]));
  const hasStates = trace.tracks.some((one) => one.source === source && one.kind === "cpu");
  return [...new Set([...chosen, ...busiest.map((one) => one.number)])].flatMap((pid) => {
    const withStates = hasStates && chosen.includes(pid);
    const own = flames.filter((one) => one.number === pid && !view.hide.includes(one.id));
    const lanes = own.map((one) => {
      const what = one.kind === "calls" ? "Functions" : "Markers";
      const { title, note } = taskTitle(source, pid);
      const names = withStates ? { title: what, isMinor: true } : { title, note: `${note} · ${what.toLowerCase()}` };
      const height = Math.max(
        PLAIN_HEIGHT,
        (view.open.includes(one.id) ? one.rows : Math.min(one.rows, FOLDED_DEPTH)) * FLAME_ROW + 7,
      );
      return lane(one.id, "flame", { ...names, height, isRemovable: true, canFold: one.rows > FOLDED_DEPTH });
    });
    const id = `${hasStates ? "state" : "activity"}:${source}:${pid}`;
    const head = lane(id, hasStates ? "state" : "events", { ...taskTitle(source, pid), isRemovable: true });
    return chosen.includes(pid) ? [head, ...lanes] : lanes;
  });
}

/** @param {number} source @returns {Draft[]} */
function counterLanes(source) {
  return view.show
    .filter((id) => id.startsWith(`field:${source}:`))
    .map((id) => {
      const [field, ...event] = id.split(":").slice(2).map(decodeURIComponent);
      return lane(id, "counter", { title: field, note: event.join(":"), height: COUNTER_HEIGHT, isRemovable: true });
    });
}

/** @returns {Lane[]} */
export function arrangeLanes() {
  const present = new Set(trace.tracks.map((one) => one.id));
  const drafts = trace.sources.flatMap(({ name }, source) => {
    const cpus = trace.tracks.filter((one) => one.source === source && one.kind === "events");
    const wanted = cpus.filter((one) => !view.cpu.length || view.cpu.includes(String(one.number)));
    const heading = lane(`heading:${source}`, "heading", { title: name.split("/").at(-1) || name, tracks: [] });
    /* With many CPUs, what the user added would be out of sight below them. */
    const own = [...counterLanes(source), ...taskLanes(source)];
    const machine = wanted.flatMap((one) => cpuLanes(one, present));
    return [
      ...(trace.sources.length > 1 ? [heading] : []),
      ...(wanted.length > 8 ? [...own, ...machine] : [...machine, ...own]),
    ];
  });
  let top = 0;
  return drafts.map((draft) => ({ ...draft, top: (top += draft.height) - draft.height }));
}

/** @param {Lane} lane */
export function removeLane(lane) {
  const id = lane.id.replace(/^activity/, "state");
  if (view.show.includes(id)) change({ show: view.show.filter((one) => one !== id) });
  else if (lane.isRemovable) change({ hide: [...view.hide, id] });
}

/** @param {number} source @param {number} pid */
export function showTask(source, pid) {
  const id = `state:${source}:${pid}`;
  change({
    show: [...new Set([...view.show, id])],
    hide: view.hide.filter((one) => !one.endsWith(`:${source}:${pid}`)),
  });
}

/** @param {number} source @param {string} event @param {string} field */
export function counterId(source, event, field) {
  return `field:${source}:${encodeURIComponent(field)}:${encodeURIComponent(event)}`;
}
