// The strip that always shows the whole trace: how many events there are, and where the timeline is.

import { Latest, get } from "./api.js";
import { fixedColor, palette } from "./colors.js";
import { clamp, counted, drag, find, oncePerFrame, prepareCanvas } from "./dom.js";
import { embedded } from "./embedded.js";
import { show, shown, trace, watch } from "./state.js";
import { durationText, earlier, later } from "./time.js";

const EDGE_PIXELS = 5;

const canvas = find("#overview-canvas", HTMLCanvasElement);
const requests = new Latest();
/** @type {{events: number[], gaps: number[]}} */
let columns = { events: [], gaps: [] };

/** @param {bigint} time */
function place(time) {
  return clamp(Number(time - trace.start) / Number(trace.end - trace.start || 1n), 0, 1) * canvas.clientWidth;
}

/** @param {number} x */
function timeAt(x) {
  return trace.start + BigInt(Math.round((x / canvas.clientWidth) * Number(trace.end - trace.start)));
}

export const redrawOverview = oncePerFrame(() => {
  const { context, width, height } = prepareCanvas(canvas);
  const [most, step] = [Math.max(1, ...columns.events), width / Math.max(1, columns.events.length)];
  const area = new Path2D(`M0 ${height}`);
  for (const [at, count] of columns.events.entries()) {
    const y = height - (count ? Math.max(1, (height - 6) * Math.sqrt(count / most)) : 0);
    area.lineTo(at * step, y);
    area.lineTo((at + 1) * step, y);
  }
  area.lineTo(width, height);
  context.fillStyle = fixedColor("counter");
  context.fill(area);
  context.fillStyle = palette.danger;
  for (const [at, count] of columns.gaps.entries()) if (count) context.fillRect(at * step, 0, Math.max(step, 2), 3);

  const { from, to } = shown();
  const [left, right] = [place(from), Math.max(place(to), place(from) + 2)];
  if (left <= 0 && right >= width) return;
  context.fillStyle = palette.shade;
  context.fillRect(0, 0, left, height);
  context.fillRect(right, 0, width - right, height);
  Object.assign(context, { strokeStyle: palette.accent, lineWidth: 1.5 });
  context.strokeRect(left, 1, right - left, height - 2);
});

/** Drags an edge of the window, or the window, or draws a new one. A click moves it. @param {PointerEvent} down */
function grab(down) {
  const { from, to } = shown();
  const [x, left, right] = [down.offsetX, place(from), place(to)];
  const isWide = right - left > 3 * EDGE_PIXELS;
  const fixed =
    isWide && Math.abs(x - left) < EDGE_PIXELS ? to : isWide && Math.abs(x - right) < EDGE_PIXELS ? from : null;
  const slides =
    fixed === null && x > left - EDGE_PIXELS && x < right + EDGE_PIXELS && right - left < canvas.clientWidth;
  let hasMoved = false;
  drag(
    down,
    (event) => {
      if (!(hasMoved ||= Math.abs(event.offsetX - x) > 2)) return;
      const [start, now] = [fixed ?? timeAt(x), timeAt(event.offsetX)];
      if (slides) show(from + now - start, to + now - start);
      else show(earlier(start, now), later(start, now));
    },
    () => hasMoved || show(timeAt(x) - (to - from) / 2n, timeAt(x) + (to - from + 1n) / 2n),
  );
}

export function startOverview() {
  canvas.addEventListener("pointerdown", grab);
  new ResizeObserver(redrawOverview).observe(canvas);
  watch(["from", "to", "theme"], redrawOverview);
  watch(["trace"], () => {
    find("#summary", HTMLElement).textContent =
      `${embedded ? "A part of the trace" : counted(trace.events, "event")}\n${durationText(trace.end - trace.start)}`;
    if (embedded) return;
    requests.run(async (signal) => {
      columns = await get("overview", [], signal);
      redrawOverview();
    });
  });
}
