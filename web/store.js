// What has been fetched of the tracks on the screen. While new data is on its way, the old is drawn.

import { Latest, get } from "./api.js";
import { trace } from "./state.js";

const CELL_PIXELS = 2;
const TRACKS_PER_REQUEST = 192;
const PATIENCE_MS = 400;
const RETRY_MS = 300;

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
      return !data || data.cell !== cell || data.base > from || data.to < to || data.progress < 1;
    });
    const mayAsk = this.#requests.isBusy
      ? performance.now() - this.#askedAt > PATIENCE_MS && this.#asked !== `${from} ${to}`
      : !this.#retry;
    if (lacking.length && mayAsk) {
      const margin = (to - from) / 8n;
      for (const id of this.tracks.keys())
        if (!ids.includes(id) && this.tracks.size > 4 * ids.length) this.tracks.delete(id);
      this.#asked = `${from} ${to}`;
      this.#fetch(lacking.slice(0, TRACKS_PER_REQUEST), from - margin, to + margin, cell);
    }
    return !lacking.length;
  }

  /** @param {string[]} ids @param {bigint} from @param {bigint} to @param {bigint} cell */
  #fetch(ids, from, to, cell) {
    const wasReady = trace.ready;
    let isWhole = false;
    this.#askedAt = performance.now();
    /** @type {Query} */
    const query = [
      ["from", from],
      ["to", to],
      ["cell", cell],
      ["ids", ids.join(",")],
    ];
    const job = this.#requests.run(async (signal) => {
      /** @type {TracksAnswer} */
      const answer = await get("tracks", query, signal);
      for (const { id, progress, rows } of answer.tracks) {
        const items = rows.map((row) => row.map((wire) => toItem(wire, from, answer.names)));
        this.tracks.set(id, { base: from, to, cell, progress: wasReady ? progress : 0, rows: items });
      }
      isWhole = wasReady && answer.tracks.every((one) => one.progress >= 1);
    });
    job.then(() => {
      if (!isWhole && !this.#requests.isBusy) {
        clearTimeout(this.#retry);
        this.#retry = setTimeout(() => {
          this.#retry = 0;
          this.#onChange();
        }, RETRY_MS);
      }
      this.#onChange();
    });
  }
}
