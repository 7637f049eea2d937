// What has been fetched of the tracks on the screen. While new data is on its way, the old is drawn.

import { Latest, get } from "./api.js";
import { say } from "./dom.js";
import { trace } from "./state.js";
import { earlier, later } from "./time.js";

const CELL_PIXELS = 2;
const TRACKS_PER_REQUEST = 192;
const PATIENCE_MS = 400;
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
 * @property {WireItem} wire
 */

/** @typedef {{base: bigint, to: bigint, cell: bigint, progress: number, rows: Item[][]}} TrackData */

/** @param {WireItem} wire @param {bigint} base @param {string[]} names @returns {Item} */
function toItem(wire, base, names) {
  const [start, end, count, busy, longest, pid, name] = wire;
  return {
    start: Number(BigInt(start) - base),
    end: Number(BigInt(end) - base),
    count,
    busy: Number(busy),
    longest: Number(longest),
    pid: Number(pid),
    name: names[name] ?? "",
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

export class Store {
  /** @type {Map<string, TrackData>} */
  tracks = new Map();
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
    const pixels = ((to - from) * BigInt(CELL_PIXELS)) / BigInt(Math.max(1, Math.round(width)));
    const cell = 1n << BigInt(pixels.toString(2).length - 1);
    const lacking = ids.filter((id) => {
      const data = this.tracks.get(id);
      return !data || data.cell !== cell || data.base > from || data.to < to;
    });
    const growing = ids.filter((id) => !lacking.includes(id) && (this.tracks.get(id)?.progress ?? 1) < 1);
    const wanted = this.#retry ? lacking : [...lacking, ...growing];
    const isStale = performance.now() - this.#askedAt > PATIENCE_MS && this.#asked !== `${from} ${to}`;
    if (wanted.length && (!this.#requests.isBusy || isStale)) {
      const margin = (to - from) / 8n;
      for (const id of this.tracks.keys())
        if (!ids.includes(id) && this.tracks.size > 4 * ids.length) this.tracks.delete(id);
      this.#asked = `${from} ${to}`;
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
    const job = this.#requests.run(async (signal) => {
      /** @type {TracksAnswer} */
      const answer = await get("tracks", query, signal).catch((error) => {
        /* Asking again would only fail again, until the view changes. */
        if (!signal.aborted) for (const id of ids) this.tracks.set(id, { base: from, to, cell, progress: 1, rows: [] });
        throw error;
      });
      for (const { id, progress, refusal, rows } of answer.tracks) {
        const items = rows.map((row) => row.map((wire) => toItem(wire, from, answer.names)));
        this.tracks.set(id, {
          base: from,
          to,
          cell,
          progress: trace.hasFailed ? 1 : isSettled ? progress : 0,
          rows: items,
        });
        if (refusal) say(refusal);
      }
      if (!isSettled || answer.tracks.some((one) => one.progress < 1)) this.#retryLater();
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
