// The time axis, and the two markers with their distance.

import { palette } from "./colors.js";
import { clamp, find, prepareCanvas } from "./dom.js";
import { markedRange, shown, view } from "./state.js";
import { axis, durationText } from "./time.js";

const MARK_SPACING = 100;
const TAG_HEIGHT = 15;

/** @returns {[string, bigint][]} */
function markers() {
  return /** @type {const} */ (["a", "b"]).flatMap((key) =>
    view[key] === null ? [] : [[key.toUpperCase(), view[key]]],
  );
}

/** @param {CanvasRenderingContext2D} context @param {string} text @param {number} middle */
function drawTag(context, text, middle) {
  const width = context.measureText(text).width + 10;
  context.fillStyle = palette.accent;
  context.beginPath();
  context.roundRect(middle - width / 2, 1, width, TAG_HEIGHT, 4);
  context.fill();
  context.fillStyle = palette.paper;
  context.fillText(text, middle - width / 2 + 5, TAG_HEIGHT / 2 + 1.5);
}

/** Returns where its marks are. */
export function drawRuler() {
  const canvas = find("#ruler-canvas", HTMLCanvasElement);
  const { context, width, height } = prepareCanvas(canvas);
  const { from, to } = shown();
  /** @param {bigint} time */
  const place = (time) => Math.floor(clamp((Number(time - from) * width) / Number(to - from), -200, width + 200));
  const { origin, marks } = axis(from, to, width, MARK_SPACING);
  find("#origin", HTMLElement).textContent = origin;
  const range = markedRange();
  for (const { time, label } of marks) {
    if (place(time) < 0) continue;
    context.fillStyle = palette.line;
    context.fillRect(place(time), TAG_HEIGHT + 3, 1, height);
    context.fillStyle = palette.faint;
    context.fillText(label, place(time) + 5, height - 8);
  }
  const distance = range ? durationText(range.to - range.from) : "";
  if (range) {
    const [left, right] = [range.from, range.to].map((time) => clamp(place(time), 0, width));
    context.fillStyle = palette.accent;
    context.fillRect(left, TAG_HEIGHT / 2 + 1, right - left, 1);
    if (right > 0 && left < width)
      drawTag(
        context,
        distance,
        right - left > 110 ? (left + right) / 2 : right + (right + 90 < width ? 48 : left - right - 48),
      );
  }
  for (const [name, time] of markers()) drawTag(context, name, place(time));
  canvas.setAttribute("aria-label", range ? `Time axis; the markers are ${distance} apart` : "Time axis");
  return marks.map((mark) => place(mark.time));
}

/** @typedef {import("./draw.js").Scene} Scene */

/** @param {Scene} scene @param {bigint} time */
export function xOf({ from, scale, width }, time) {
  return Math.floor(clamp(Number(time - from) * scale, -4, width + 4));
}

/** Under the lanes. @param {Scene} scene @param {number} height */
export function drawRange(scene, height) {
  const range = markedRange();
  scene.context.fillStyle = palette.wash;
  if (range) scene.context.fillRect(xOf(scene, range.from), 0, xOf(scene, range.to) - xOf(scene, range.from), height);
}

/** Over the lanes. @param {Scene} scene @param {number} height @param {bigint | null} cursor */
export function drawMarkers(scene, height, cursor) {
  const { context } = scene;
  context.fillStyle = palette.accent;
  for (const [, time] of markers()) context.fillRect(xOf(scene, time), 0, 1, height);
  context.fillStyle = palette.ink;
  for (let y = 0; cursor !== null && y < height; y += 6) context.fillRect(xOf(scene, cursor), y, 1, 3);
}
