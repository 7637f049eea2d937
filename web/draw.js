// Draws one lane.

import { colorOf, colorOfCause, fixedColor, palette } from "./colors.js";
import { link } from "./api.js";
import { isPicked } from "./catalogue.js";
import { embedded } from "./embedded.js";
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
 * @property {bigint} cell
 * @property {number} missing  counts the places that lack their data
 * @property {Map<string, TrackData>} tracks
 * @property {{source: number, pid: number} | null} spotlight
 */

/**
 * Where a row of a track lies within its lane.
 * @param {Lane} lane @param {string} track @param {number} row
 */
export function band(lane, track, row) {
  if (/^(gaps|losses)/.test(track)) return { y: 0, height: lane.height - 1 };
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
  return view.pid.length > 0 && !isPicked(lane.source, item.pid);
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

/**
 * Which end of a span was not recorded. A task that has a CPU when its record begins may have had it before.
 * @param {Lane} lane @param {Item} item @param {Map<string, TrackData>} tracks
 */
export function cutOf(lane, item, tracks) {
  if (item.cut || item.count > 1 || lane.kind !== "cpu") return item.count > 1 ? "" : item.cut;
  const gaps = tracks.get(`gaps:${lane.source}:${lane.number}`)?.rows[1] ?? [];
  return String(lane.record?.[0]) === String(item.wire[0]) || gaps.some((gap) => gap.wire[1] === item.wire[0])
    ? "start"
    : "";
}

/** A torn edge. @param {Scene} scene @param {number} x @param {number} y @param {number} height @param {number} depth */
function drawTear({ context }, x, y, height, depth) {
  context.beginPath();
  for (let step = 0; step <= 4; step++) context.lineTo(x + (step % 2) * depth, y + (step * height) / 4);
  Object.assign(context, { strokeStyle: palette.ink, lineWidth: 1 });
  context.stroke();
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
      : item.cause
        ? colorOfCause(item.cause)
        : (lane.kind === "state" ? fixedColor : colorOf)(item.name);
    context.fillRect(x, top + y + inset, width > 4 ? width - 0.5 : width, height - 2 * inset);
    const cut = width > 6 || item.cut ? cutOf(lane, item, scene.tracks) : "";
    if (cut) drawTear(scene, cut === "start" ? x : x + width - 1, top + y, height, cut === "start" ? 3 : -3);
    if (width < NARROWEST_LABEL || item.count > 1 || inset) return;
    const withPid = lane.kind === "cpu" && width > 7 * item.name.length + 56;
    drawLabel(scene, withPid ? `${item.name} ${item.pid}` : item.name, x, top + y + height / 2, width);
  });
  context.globalAlpha = 1;
}

/** Words on a plain ground, if they fit. @param {Scene} scene @param {string} text @param {string} color @param {number} x @param {number} y @param {number} width */
function drawNote({ context }, text, color, x, y, width) {
  const needed = context.measureText(text).width + 10;
  if (needed > width) return;
  context.fillStyle = palette.paper;
  context.fillRect(x + (width - needed) / 2, y - 7, needed, 14);
  context.fillStyle = color;
  context.fillText(text, x + (width - needed) / 2 + 5, y + 0.5);
}

/** @param {Scene} scene @param {Lane} lane @param {string} id @param {TrackData} data @param {number} top */
function drawInterrupts(scene, lane, id, data, top) {
  const { context } = scene;
  const { y, height } = band(lane, id, 0);
  /* Softirqs come first, since the others interrupt them. */
  for (const row of [...data.rows.keys()].sort((a, b) => Number(b === SOFT_IRQ_ROW) - Number(a === SOFT_IRQ_ROW))) {
    context.fillStyle = fixedColor(row === SOFT_IRQ_ROW ? "soft" : "hard");
    eachVisible(scene, data, data.rows[row], (item, x, width) => {
      context.globalAlpha = 0.35 + 0.65 * Math.min(1, (item.busy * scene.scale * 4) / width);
      context.fillRect(x, top + y, width, height);
    });
  }
  context.globalAlpha = 1;
}

/** @param {Scene} scene @param {Lane} lane @param {string} id @param {TrackData} data @param {number} top */
function drawGaps(scene, lane, id, data, top) {
  const { context } = scene;
  for (const [row, items] of data.rows.entries()) {
    const isLoss = row > 0 || id.startsWith("losses");
    const color = isLoss ? palette.danger : palette.faint;
    eachVisible(scene, data, items, (item, x, width) => {
      /* A loss before the first event or after the last has no known end there. */
      if (isLoss && item.cut) [x, width] = item.cut === "start" ? [0, x + width] : [x, scene.width - x];
      context.fillStyle = width < 3 ? color : hatch(context, color);
      context.fillRect(x, top, width, lane.height - 1);
      const fits = context.measureText(item.name).width + 10 < width;
      const text = fits
        ? item.name
        : item.name
            .replace(/ events? \w+ lost/, " lost")
            .replace("An unknown number of", "Some")
            .replace("More than ", ">");
      if (isLoss && item.count === 1) drawNote(scene, text, color, x, top + Math.min(lane.height / 2, 17), width);
    });
  }
}

/** Greys out what has not come from the server, so that it is not taken for idle time. @param {Scene} scene @param {Lane} lane */
function drawMissing(scene, lane) {
  const all = lane.tracks.map((id) => scene.tracks.get(id));
  const refusal = all.find((data) => data?.refusal)?.refusal;
  const progress = trace.ready ? Math.min(...all.map((data) => data?.progress ?? 1)) : 1;
  let [left, right] = [0, refusal || progress < 1 ? 0 : scene.width];
  for (const data of all) {
    const isOfUse = data && (data.cell <= 8n * scene.cell || !link.failing);
    [left, right] = isOfUse ? [Math.max(left, xOf(scene, data.base)), Math.min(right, xOf(scene, data.to))] : [0, 0];
  }
  if (embedded && !refusal) return;
  const text = refusal
    ? `Not shown: ${refusal}`
    : link.failing
      ? "No data"
      : progress < 1
        ? `Reading… ${Math.floor(100 * progress)}%`
        : "";
  for (const [from, to] of left < right
    ? [
        [0, left],
        [right, scene.width],
      ]
    : [[0, scene.width]]) {
    if (to <= from) continue;
    Object.assign(scene.context, { fillStyle: palette.line, globalAlpha: 0.7 });
    scene.context.fillRect(from, lane.y, to - from, lane.height - 1);
    scene.context.globalAlpha = 1;
    if (text)
      drawNote(scene, text, refusal ? palette.danger : palette.faint, from, lane.y + lane.height / 2, to - from);
    scene.missing++;
  }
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

/** @param {Scene} scene @param {Lane} lane */
export function drawLane(scene, lane) {
  const { context } = scene;
  const { y: top, height, record } = lane;
  context.fillStyle = palette.surface;
  if (lane.kind === "group") context.fillRect(0, top, scene.width, height);
  context.fillStyle = palette.line;
  context.fillRect(0, top + height - 1, scene.width, 1);
  context.fillStyle = palette.faint;
  if (lane.kind === "group") context.fillText(lane.summary ?? "", 8, top + height / 2);
  context.fillStyle = hatch(context, palette.faint);
  for (const [from, to] of record
    ? [
        [trace.start, record[0]],
        [record[1], trace.end],
      ]
    : [])
    if (to > from) context.fillRect(xOf(scene, from), top, xOf(scene, to) - xOf(scene, from), height - 1);
  for (const id of lane.tracks) {
    const data = scene.tracks.get(id);
    if (!data) continue;
    if (id.startsWith("irq")) drawInterrupts(scene, lane, id, data, top);
    else if (id !== lane.id) drawGaps(scene, lane, id, data, top);
    else if (lane.kind === "events") drawDensity(scene, lane, data, top);
    else if (lane.kind === "counter") drawCounter(scene, lane, data, top);
    else for (const row of data.rows.keys()) drawSpans(scene, lane, data, row, top);
  }
  if (lane.tracks.length) drawMissing(scene, lane);
}

/**
 * One line that follows the time from track to track.
 * @param {Scene} scene @param {Lane[]} lanes @param {import("./path.js").Path} path
 */
export function drawPath(scene, lanes, path) {
  const { context } = scene;
  const byId = new Map(lanes.map((lane) => [lane.id, lane]));
  const line = new Path2D();
  let reached = null;
  for (const { start, end, pid, cpu } of path.steps) {
    const lane = byId.get(`state:${path.source}:${pid}`) ?? byId.get(`cpu:${path.source}:${cpu}`);
    if (!lane) continue;
    const y = lane.y + lane.height - 3;
    line[reached === start ? "lineTo" : "moveTo"](xOf(scene, start), y);
    line.lineTo(xOf(scene, (reached = end)), y);
  }
  for (const [strokeStyle, lineWidth] of [
    [palette.paper, 4],
    [fixedColor("path"), 2],
  ]) {
    Object.assign(context, { strokeStyle, lineWidth, lineJoin: "round" });
    context.stroke(line);
  }
}
