// The mouse and the wheel on the timeline.

import { colorOf } from "./colors.js";
import { clamp, definitions, drag, find, make, swatch } from "./dom.js";
import { describe } from "./spans.js";
import { change, frame, show, shown } from "./state.js";

const CLICK_PIXELS = 3;
const WHEEL_LINE_PIXELS = 32;

/** @typedef {import("./timeline.js").Timeline} Timeline */

/** Keeps the time at `anchor`, from 0 to 1 across the screen, in its place. @param {number} factor @param {number} anchor */
export function zoom(factor, anchor) {
  const { from, to } = shown();
  const length = Number(to - from);
  const growth = BigInt(factor > 1 ? Math.ceil(length * (factor - 1)) : Math.floor(length * (factor - 1)));
  const before = BigInt(Math.round(Number(growth) * anchor));
  if (to - from + growth >= 20n) show(from - before, to + growth - before);
}

/** @param {number} screens */
export function pan(screens) {
  const { from, to } = shown();
  const distance = BigInt(Math.sign(screens) * Math.ceil(Number(to - from) * Math.abs(screens)));
  show(from + distance, to + distance);
}

/** Where the pointer rests on the timeline. @type {{x: number, y: number, clientX: number, clientY: number} | null} */
let resting = null;

/** Also after each frame, since the timeline may have moved under the pointer. @param {Timeline} timeline */
function hover(timeline) {
  const tooltip = find("#tooltip", HTMLElement);
  const span = resting && timeline.spanAt(resting.x, resting.y);
  if (span?.item !== timeline.hovered?.item) timeline.redraw();
  timeline.hovered = span;
  timeline.pointer = resting && resting.x / timeline.canvas.clientWidth;
  tooltip.hidden = !span;
  if (!span || !resting) return;
  const { title, facts } = describe(span, timeline.store.tracks);
  const isColored = span.track === span.lane.id && (span.lane.kind === "cpu" || span.lane.kind === "flame");
  tooltip.replaceChildren(make("h2", {}, isColored ? swatch(colorOf(span.item.name)) : "", title), definitions(facts));
  tooltip.style.left = `${clamp(resting.clientX + 14, 0, innerWidth - tooltip.offsetWidth - 8)}px`;
  tooltip.style.top = `${clamp(resting.clientY + 18, 0, innerHeight - tooltip.offsetHeight - 8)}px`;
}

/** A drag marks a range. A click sets marker A, or with Shift, B. @param {Timeline} timeline @param {PointerEvent} down */
function mark(timeline, down) {
  const [x, start] = [down.offsetX, timeline.timeAt(down.offsetX)];
  let hasMoved = false;
  drag(
    down,
    (event) =>
      (hasMoved ||= Math.abs(event.offsetX - x) > CLICK_PIXELS) &&
      change({ a: start, b: timeline.timeAt(event.offsetX) }),
    () => change(hasMoved ? { tab: "range" } : down.shiftKey ? { b: start } : { a: start }),
  );
}

/** @param {Timeline} timeline @param {PointerEvent} down */
function grab(timeline, down) {
  const { canvas, element, scale } = timeline;
  const [{ from, to }, scroll] = [shown(), element.scrollTop];
  const span = timeline.spanAt(down.offsetX, down.offsetY);
  drag(
    down,
    (event) => {
      const [across, up] = [down.clientX - event.clientX, down.clientY - event.clientY];
      if (Math.hypot(across, up) > CLICK_PIXELS) canvas.classList.add("panning");
      if (!canvas.classList.contains("panning")) return;
      const distance = BigInt(Math.round(across / scale));
      show(from + distance, to + distance);
      element.scrollTop = scroll + up;
    },
    () => {
      if (!canvas.classList.contains("panning")) timeline.select(span);
      canvas.classList.remove("panning");
    },
  );
}

/** @param {Timeline} timeline @param {WheelEvent} event */
function turnWheel(timeline, event) {
  event.preventDefault();
  const [unit, width] = [event.deltaMode ? WHEEL_LINE_PIXELS : 1, timeline.canvas.clientWidth];
  const sideways = event.shiftKey
    ? event.deltaX || event.deltaY
    : Math.abs(event.deltaX) > Math.abs(event.deltaY)
      ? event.deltaX
      : 0;
  if (event.altKey) timeline.element.scrollTop += event.deltaY * unit;
  else if (sideways) pan((sideways * unit) / width);
  else zoom(Math.exp(clamp(event.deltaY * unit * (event.ctrlKey ? 0.01 : 0.003), -0.7, 0.7)), event.offsetX / width);
}

/** @param {Timeline} timeline */
export function startPointer(timeline) {
  const { canvas } = timeline;
  const ruler = find("#ruler-canvas", HTMLCanvasElement);
  canvas.addEventListener("pointerdown", (event) => event.button || (event.shiftKey ? mark : grab)(timeline, event));
  ruler.addEventListener("pointerdown", (event) => event.button || mark(timeline, event));
  for (const name of /** @type {const} */ (["pointermove", "pointerleave"]))
    canvas.addEventListener(name, ({ buttons, offsetX: x, offsetY: y, clientX, clientY }) => {
      resting = buttons || name === "pointerleave" ? null : { x, y, clientX, clientY };
      hover(timeline);
    });
  timeline.afterDraw.push(() => hover(timeline));
  canvas.addEventListener("dblclick", () => timeline.selected && frame(timeline.selected.start, timeline.selected.end));
  for (const target of [canvas, ruler])
    target.addEventListener("wheel", (event) => turnWheel(timeline, event), { passive: false });
}
