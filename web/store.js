// What has been fetched of the tracks on the screen. While new data is on its way, the old is drawn.

import { Latest, get } from "./api.js";
import { embedded } from "./embedded.js";
import { trace } from "./state.js";
import { earlier, later } from "./time.js";

const CELL_PIXELS = 2;
const TRACKS_PER_REQUEST = 192;
const PATIENCE_MS = 1000;
const RETRY_MS = 300;
const LAST_TIME = (1n << 63n) - 2n;

/**
 * One span, or several short ones that start within a cell. For a counter, `busy` and `longest` are its least
 * and greatest value.
 * @typedef {object} Item
 * @property {number} start  from the track's `base`
 * @property {number} end
 * @property {number} count
 * @property {number} busy
 * @property {number} longest
 * @property {number} pid
 * @property {string} name   of the longest
 * @property {string} cut    "start" or "end" if that was not recorded, "gap" if a gap ends it, or ""
 * @property {WireItem} wire
 * @property {{kind: string, comm: string | null}} [cause]  of a step of a critical path
 */

/** @typedef {{base: bigint, to: bigint, cell: bigint, progress: number, rows: Item[][], refusal?: string | null}} TrackData */

/** @param {WireItem} wire @param {bigint} base @param {string[]} names @returns {Item} */
export function toItem(wire, base, names) {
  const [start, end, count, busy, longest, pid, name] = wire;
  return {
    start: Number(BigInt(start) - base),
    end: Number(BigInt(end) - base),
    count,
    busy: Number(busy),
    longest: Number(longest),
    pid: Number(pid),
    name: names[name] ?? "",
    cut: "",
    wire,
  };
}

/** The first item that ends at or after `offset`. @param {Item[]} items @param {number} offset */
export function firstReaching(items, offset) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (items[middle].end < offset) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** A task's states have no holes, so one that has no neighbour, or an unknown one, may have gone on. @param {TrackData} data */
function markCutStates({ base, to, rows: [items = []] }) {
  for (const [at, item] of items.entries()) {
    const [before, after] = [items[at - 1], items[at + 1]];
    const isLast = !after && item.end < Number(to - base);
    if (item.count > 1 || item.name === "unknown" || item.cut) continue;
    if (after?.name === "unknown" && after.count === 1) item.cut = "end";
    else if (isLast && (item.name !== "running" || BigInt(item.wire[1]) >= trace.end)) item.cut = "end";
    else if (item.name === "running" && (before ? before.name === "unknown" : item.start > 0)) item.cut = "start";
  }
}

export class Store {
  /** @type {Map<string, TrackData>} */
  tracks = new Map();
  /** The one that suits the screen. */ cell = 1n;
  #requests = new Latest();
  #asked = "";
  #askedAt = 0;
  #retry = 0;
  #onChange;

  /** `onChange` is expected to call want() again. @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  /**
   * Returns whether all of it is here.
   * @param {string[]} ids @param {bigint} from @param {bigint} to @param {number} width
   */
  want(ids, from, to, width) {
    if (embedded) [from, to, width] = [trace.start - 1n, trace.end + 1n, Number(trace.end - trace.start)];
    const pixels = ((to - from) * BigInt(CELL_PIXELS)) / BigInt(Math.max(1, Math.round(width)));
    const cell = (this.cell = 1n << BigInt(pixels.toString(2).length - 1));
    const lacking = ids.filter((id) => {
      const data = this.tracks.get(id);
      return !data || data.cell !== cell || data.base > from || data.to < to;
    });
    const growing = ids.filter((id) => !lacking.includes(id) && (this.tracks.get(id)?.progress ?? 1) < 1);
    const wanted = this.#retry ? lacking : [...lacking, ...growing];
    const isStale = performance.now() - this.#askedAt > PATIENCE_MS && this.#asked !== `${from} ${to} ${ids}`;
    if (wanted.length && (!this.#requests.isBusy || isStale)) {
      const margin = (to - from) / 8n;
      for (const id of this.tracks.keys())
        if (!ids.includes(id) && this.tracks.size > 4 * ids.length) this.tracks.delete(id);
      this.#asked = `${from} ${to} ${ids}`;
      this.#fetch(wanted.slice(0, TRACKS_PER_REQUEST), from - margin, to + margin, cell);
    }
    return !lacking.length && !growing.length;
  }

  /** @param {string[]} ids @param {bigint} from @param {bigint} to @param {bigint} cell */
  #fetch(ids, from, to, cell) {
    const isSettled = trace.ready || trace.hasFailed;
    this.#askedAt = performance.now();
    /** @type {Query} */
    const query = [
      ["from", later(from, -LAST_TIME)],
      ["to", earlier(to, LAST_TIME)],
      ["cell", cell],
      ["ids", ids.join(",")],
    ];
    /** @param {AbortSignal} signal */
    const load = async (signal) => {
      /** @type {TracksAnswer} */
      const answer = await get("tracks", query, signal);
      for (const id of ids)
        this.tracks.set(id, { base: from, to, cell, progress: 1, rows: [], refusal: "not in this page" });
      for (const { id, progress, refusal, rows, cut } of answer.tracks.filter((one) => ids.includes(one.id))) {
        const items = rows.map((row) => row.map((wire) => toItem(wire, from, answer.names)));
        const data = {
          base: from,
          to,
          cell,
          progress: trace.hasFailed ? 1 : isSettled ? progress : 0,
          rows: items,
          refusal,
        };
        for (const [row, at, side] of cut) items[row][at].cut = side;
        if (id.startsWith("state") && data.progress === 1 && !embedded) markCutStates(data);
        this.tracks.set(id, data);
      }
      if (!isSettled || answer.tracks.some((one) => one.progress < 1)) this.#retryLater();
    };
    /* Asking again would only fail again, until the view changes. */
    const job = this.#requests.run(load, (refusal) => {
      for (const id of ids) this.tracks.set(id, { base: from, to, cell, progress: 1, rows: [], refusal });
    });
    job.then(this.#onChange);
  }

  #retryLater() {
    this.#retry ||= setTimeout(() => {
      this.#retry = 0;
      this.#onChange();
    }, RETRY_MS);
  }
}
