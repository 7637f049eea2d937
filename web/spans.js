// Finding a span on the screen, and saying what it is.

import { inMachine } from "./catalogue.js";
import { band, cutOf, valueText } from "./draw.js";
import { embedded } from "./embedded.js";
import { trace } from "./state.js";
import { firstReaching } from "./store.js";
import { durationText, exactDurationText, timeText } from "./time.js";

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

/** @type {Record<string, string>} */
const CUTS = {
  start: "Its start was not recorded",
  end: "Its end was not recorded",
  gap: "Events are missing before its end",
};

/**
 * @param {Span} span @param {Map<string, import("./store.js").TrackData>} tracks
 * @returns {{title: string, facts: [string, string][]}}
 */
export function describe({ lane, track, row, item, start, end }, tracks) {
  const isOwn = track === lane.id;
  const cut = isOwn ? cutOf(lane, item, tracks) : item.count > 1 ? "" : item.cut;
  /* The kernel times a function itself, even one whose entry is missing. */
  const length = track.startsWith("calls") && item.count === 1 ? BigInt(item.wire[4]) : end - start;
  const isExact = !cut || length > end - start;
  /** @type {[string, string][]} */
  const times = [
    ["Start", `${cut === "start" ? "by " : ""}${timeText(start)}`],
    ["End", `${cut && cut !== "start" ? "not before " : ""}${timeText(end)}`],
    ["Duration", `${isExact ? "" : "at least "}${exactDurationText(length)}`],
  ];
  if (cut)
    times.push([
      "Cut",
      embedded && (start <= trace.start || end >= trace.end) ? "It goes on outside this page" : CUTS[cut],
    ]);
  if (isOwn && lane.kind === "events")
    return {
      title: `${valueText(item.count)} event${item.count > 1 ? "s" : ""}`,
      facts: times.slice(0, item.count > 1 ? 3 : 1),
    };
  if (isOwn && lane.kind === "counter") {
    const value =
      item.busy === item.longest ? valueText(item.busy) : `${valueText(item.busy)} to ${valueText(item.longest)}`;
    return { title: `${lane.title}: ${value}`, facts: times };
  }
  const isTask = isOwn && lane.kind === "cpu";
  const isGap = /^(gaps|losses)/.test(track);
  const name =
    track.startsWith("gaps") && !row
      ? "The task is unknown"
      : isTask
        ? `${item.name} ${item.pid}${inMachine(lane.source)}`
        : item.name;
  if (item.count > 1) {
    const longest = `${name}, ${durationText(BigInt(item.wire[4]))}`;
    return {
      title: `${valueText(item.count)} ${isGap ? "gaps" : "spans"}`,
      facts: [["Longest", longest], ["In all", durationText(BigInt(item.wire[3]))], ...times.slice(0, 2)],
    };
  }
  if (track.startsWith("losses")) times.push(["Where", "On this machine's CPUs; Notices lists which"]);
  const place = lane.kind === "cpu" ? lane.number : lane.kind === "state" && isOwn ? item.pid : -1;
  return { title: name, facts: place >= 0 ? [...times, ["CPU", String(place)]] : times };
}

/** The task that a span is about, if any. @param {Span} span */
export function taskOf({ lane, track, item }) {
  if (track !== lane.id || item.count > 1) return null;
  const pid = /^(cpu|async|path)/.test(track) ? item.pid : /^(state|calls|markers)/.test(track) ? lane.number : 0;
  return pid > 0 ? { source: lane.source, pid } : null;
}

/** @param {Span} span */
export function isAsleep({ lane, item }) {
  return lane.kind === "state" && (item.name === "sleeping" || item.name === "blocked");
}
