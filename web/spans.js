// Finding a span on the screen, and saying what it is.

import { band, valueText } from "./draw.js";
import { firstReaching } from "./store.js";
import { durationText, timeText } from "./time.js";

const REACH_PIXELS = 3;

/** @typedef {import("./lanes.js").Lane} Lane */
/** @typedef {import("./store.js").Item} Item */
/** @typedef {{lane: Lane, track: string, row: number, item: Item, start: bigint, end: bigint}} Span */

/** @param {Lane} lane @param {string} track @param {number} row @param {Item} item @returns {Span} */
export function spanOf(lane, track, row, item) {
  return { lane, track, row, item, start: BigInt(item.wire[0]), end: BigInt(item.wire[1]) };
}

/** As the address holds it. @param {Span} span */
export function spanKey(span) {
  return `${span.track}@${span.row}@${span.start}`;
}

/**
 * The nearest span within reach of a point of the lane.
 * @param {Lane} lane @param {Map<string, import("./store.js").TrackData>} tracks
 * @param {bigint} time @param {number} y @param {number} scale
 */
export function spanAt(lane, tracks, time, y, scale) {
  /** @type {Span | null} */
  let best = null;
  let nearest = REACH_PIXELS;
  for (const track of lane.tracks) {
    const data = tracks.get(track);
    for (const [row, items] of data?.rows.entries() ?? []) {
      const place = band(lane, track, row);
      if (!data || y < place.y - 1 || y > place.y + place.height + 1) continue;
      const offset = Number(time - data.base);
      const at = firstReaching(items, offset);
      for (const item of items.slice(Math.max(0, at - 1), at + 1)) {
        const distance = Math.max(item.start - offset, offset - item.end, 0) * scale;
        if (distance < nearest) [best, nearest] = [spanOf(lane, track, row, item), distance];
      }
    }
  }
  return best;
}

/** @param {Span} span @returns {{title: string, facts: [string, string][]}} */
export function describe({ lane, track, row, item, start, end }) {
  /** @type {[string, string][]} */
  const times = [
    ["Start", timeText(start)],
    ["Duration", durationText(end - start)],
  ];
  const isOwn = track === lane.id;
  if (isOwn && lane.kind === "events")
    return {
      title: `${valueText(item.count)} event${item.count > 1 ? "s" : ""}`,
      facts: times.slice(0, item.count > 1 ? 2 : 1),
    };
  if (isOwn && lane.kind === "counter") {
    const value =
      item.busy === item.longest ? valueText(item.busy) : `${valueText(item.busy)} to ${valueText(item.longest)}`;
    return { title: `${lane.title}: ${value}`, facts: times };
  }
  const isTask = isOwn && lane.kind === "cpu";
  const name =
    track.startsWith("gaps") && !row ? "The task is unknown" : isTask ? `${item.name} ${item.pid}` : item.name;
  if (item.count > 1) {
    const longest = `${name}, ${durationText(BigInt(item.wire[4]))}`;
    return {
      title: `${valueText(item.count)} spans`,
      facts: [["Longest", longest], ["Busy", durationText(BigInt(item.wire[3]))], ...times],
    };
  }
  const place = lane.kind === "cpu" ? lane.number : lane.kind === "state" ? item.pid : -1;
  return { title: name, facts: place >= 0 ? [...times, ["CPU", String(place)]] : times };
}

/** The task that a span is about, if any. @param {Span} span */
export function taskOf({ lane, track, item }) {
  if (track !== lane.id || item.count > 1) return null;
  const pid = lane.kind === "cpu" ? item.pid : lane.kind === "state" || lane.kind === "flame" ? lane.number : 0;
  return pid > 0 ? { source: lane.source, pid } : null;
}
