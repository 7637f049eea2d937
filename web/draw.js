// Draws one lane.

import { colorOf, fixedColor, palette } from "./colors.js";
import { FLAME_ROW } from "./lanes.js";
import { xOf } from "./ruler.js";
import { trace, view } from "./state.js";
import { firstReaching } from "./store.js";

const IRQ_STRIP = 5;
const NARROWEST_LABEL = 24;
const SOFT_IRQ_ROW = 3;

/** @typedef {import("./lanes.js").Lane} Lane */
/** @typedef {import("./store.js").Item} Item */
/** @typedef {import("./store.js").TrackData} TrackData */
/**
 * @typedef {object} Scene
 * @property {CanvasRenderingContext2D} context
 * @property {number} width
 * @property {bigint} from
 * @property {number} scale  pixels for each unit of time
 * @property {{source: number, pid: number} | null} spotlight
 */

/**
 * Where a row of a track lies within its lane.
 * @param {Lane} lane @param {string} track @param {number} row
 */
export function band(lane, track, row) {
  if (track.startsWith("gaps")) return { y: 0, height: lane.height - 1 };
  if (track.startsWith("irq")) return { y: lane.height - IRQ_STRIP - 3, height: IRQ_STRIP };
  if (lane.kind === "flame") return { y: 3 + row * FLAME_ROW, height: FLAME_ROW - 1 };
  const strip = lane.tracks.some((id) => id.startsWith("irq")) ? IRQ_STRIP : 0;
  return { y: 3, height: lane.height - 7 - strip };
}

/**
 * Visits the items on the screen. Even the shortest gets a pixel.
 * @param {Scene} scene @param {TrackData} data @param {Item[]} items
 * @param {(item: Item, x: number, width: number) => void} visit
 */
function eachVisible(scene, data, items, visit) {
  const shift = Number(scene.from - data.base);
  for (let at = firstReaching(items, shift); at < items.length; at++) {
    const left = Math.floor(Math.max(-2, (items[at].start - shift) * scene.scale));
    if (left > scene.width) break;
    const right = Math.min(scene.width + 2, (items[at].end - shift) * scene.scale);
    visit(items[at], left, Math.max(1, Math.round(right) - left));
  }
}

/** @param {Scene} scene @param {string} text @param {number} x @param {number} y @param {number} width */
function drawLabel({ context }, text, x, y, width) {
  const room = width - 8;
  const needed = context.measureText(text).width;
  const kept = Math.floor((text.length * room) / needed) - 2;
  if (needed > room && kept < 2) return;
  context.fillStyle = palette.ink;
  context.fillText(needed > room ? `${text.slice(0, kept)}…` : text, x + Math.max(4, (width - needed) / 2), y + 0.5);
}

/** @param {Scene} scene @param {Lane} lane @param {Item} item */
function isDimmed({ spotlight }, lane, item) {
  if (lane.kind !== "cpu") return false;
  if (spotlight) return spotlight.source !== lane.source || spotlight.pid !== item.pid;
  return view.pid.length > 0 && !view.pid.includes(String(item.pid));
}

/** @type {Map<string, CanvasPattern | string>} */
const hatches = new Map();

/** @param {CanvasRenderingContext2D} context @param {string} color */
function hatch(context, color) {
  if (!hatches.has(color)) {
    const tile = new OffscreenCanvas(7, 7);
    const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (tile.getContext("2d"));
    pen.strokeStyle = color;
    pen.globalAlpha = 0.6;
    pen.stroke(new Path2D("M-1 8 8 -1M-1 1 1 -1M6 8 8 6"));
    hatches.set(color, context.createPattern(tile, "repeat") ?? color);
  }
  return hatches.get(color) ?? color;
}

/** @param {Scene} scene @param {Lane} lane @param {TrackData} data @param {number} row @param {number} top */
function drawSpans(scene, lane, data, row, top) {
  const { context } = scene;
  const { y, height } = band(lane, lane.id, row);
  if (y + height > lane.height) return;
  eachVisible(scene, data, data.rows[row], (item, x, width) => {
    const isUnknown = lane.kind === "state" && item.name === "unknown";
    const share = item.count > 1 ? item.busy / Math.max(item.end - item.start, 1) : 1;
    const inset = lane.kind === "state" && item.name === "sleeping" && item.count === 1 ? height / 2 - 2 : 0;
    context.globalAlpha = isDimmed(scene, lane, item) ? 0.2 : 0.55 + 0.45 * Math.min(share, 1);
    context.fillStyle = isUnknown
      ? hatch(context, palette.faint)
      : (lane.kind === "state" ? fixedColor : colorOf)(item.name);
    context.fillRect(x, top + y + inset, width > 4 ? width - 0.5 : width, height - 2 * inset);
    if (width < NARROWEST_LABEL || item.count > 1 || inset) return;
    const withPid = lane.kind === "cpu" && width > 7 * item.name.length + 56;
    drawLabel(scene, withPid ? `${item.name} ${item.pid}` : item.name, x, top + y + height / 2, width);
  });
  context.globalAlpha = 1;
}

/** @param {Scene} scene @param {Lane} lane @param {string} id @param {TrackData} data @param {number} top */
function drawOverlay(scene, lane, id, data, top) {
  const { context } = scene;
  const isIrq = id.startsWith("irq");
  /* Softirqs come first, since the others interrupt them. */
  for (const row of [...data.rows.keys()].sort((a, b) => Number(b === SOFT_IRQ_ROW) - Number(a === SOFT_IRQ_ROW))) {
    const { y, height } = band(lane, id, row);
    eachVisible(scene, data, data.rows[row], (item, x, width) => {
      const color = isIrq ? fixedColor(row === SOFT_IRQ_ROW ? "soft" : "hard") : row ? palette.danger : palette.faint;
      context.globalAlpha = isIrq ? 0.35 + 0.65 * Math.min(1, (item.busy * scene.scale * 4) / width) : 1;
      context.fillStyle = isIrq || width < 3 ? color : hatch(context, color);
      context.fillRect(x, top + y, width, height);
    });
  }
  context.globalAlpha = 1;
}

/** @param {Scene} scene @param {Lane} lane @param {TrackData} data @param {number} top */
function drawDensity(scene, lane, data, top) {
  const { y, height } = band(lane, lane.id, 0);
  const items = data.rows[0] ?? [];
  const most = items.reduce((so, item) => Math.max(so, item.count), 1);
  scene.context.fillStyle = fixedColor("events");
  eachVisible(scene, data, items, (item, x, width) => {
    const bar = Math.max(3, height * Math.sqrt(item.count / most));
    scene.context.fillRect(x, top + y + height - bar, width, bar);
  });
}

/** @param {number} value */
export function valueText(value) {
  return value.toLocaleString("en", { maximumSignificantDigits: Number.isInteger(value) ? 21 : 6 });
}

/** @param {Scene} scene @param {Lane} lane @param {TrackData} data @param {number} top */
function drawCounter(scene, lane, data, top) {
  const { context } = scene;
  const { y, height } = band(lane, lane.id, 0);
  const items = data.rows[0] ?? [];
  let [least, most] = [0, -Infinity];
  eachVisible(
    scene,
    data,
    items,
    (item) => ([least, most] = [Math.min(least, item.busy), Math.max(most, item.longest)]),
  );
  if (most === -Infinity) return;
  /** @param {number} value */
  const level = (value) => top + y + height - (height * (value - least)) / (Math.max(most, 0) - least || 1);
  eachVisible(scene, data, items, (item, x, width) => {
    context.fillStyle = fixedColor("counter");
    context.fillRect(x, level(item.longest), width, level(0) - level(item.longest));
    context.fillStyle = palette.accent;
    context.fillRect(x, level(item.longest), width, Math.max(1, level(item.busy) - level(item.longest)));
  });
  const text = valueText(most);
  context.fillStyle = palette.shade;
  context.fillRect(2, top + 2, context.measureText(text).width + 8, 14);
  context.fillStyle = palette.faint;
  context.fillText(text, 6, top + 9.5);
}

/** @param {Scene} scene @param {Lane} lane @param {Map<string, TrackData>} tracks @param {number} top */
export function drawLane(scene, lane, tracks, top) {
  const { context } = scene;
  context.fillStyle = lane.kind === "heading" ? palette.grid : palette.line;
  context.fillRect(
    0,
    top + (lane.kind === "heading" ? 0 : lane.height - 1),
    scene.width,
    lane.kind === "heading" ? lane.height : 1,
  );
  context.fillStyle = hatch(context, palette.faint);
  for (const [from, to] of lane.record
    ? [
        [trace.start, lane.record[0]],
        [lane.record[1], trace.end],
      ]
    : [])
    context.fillRect(xOf(scene, from), top, xOf(scene, to) - xOf(scene, from), lane.height - 1);
  for (const id of lane.tracks) {
    const data = tracks.get(id);
    if (!data) continue;
    if (id !== lane.id) drawOverlay(scene, lane, id, data, top);
    else if (lane.kind === "events") drawDensity(scene, lane, data, top);
    else if (lane.kind === "counter") drawCounter(scene, lane, data, top);
    else for (const row of data.rows.keys()) drawSpans(scene, lane, data, row, top);
    if (id === lane.id && lane.isRemovable && data.progress > 0 && data.progress < 1) {
      context.fillStyle = palette.faint;
      context.fillText(`Reading… ${Math.floor(100 * data.progress)}%`, scene.width - 90, top + 13);
    }
  }
}
