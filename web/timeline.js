// The timeline: which lanes are on the screen, their labels, and all that is drawn over them.

import { Arrows } from "./arrows.js";
import { palette } from "./colors.js";
import { button, clamp, find, make, oncePerFrame, prepareCanvas } from "./dom.js";
import { band, drawLane } from "./draw.js";
import { arrangeLanes, removeLane } from "./lanes.js";
import { drawMarkers, drawRange, drawRuler, xOf } from "./ruler.js";
import { spanAt, spanKey, spanOf, taskOf } from "./spans.js";
import { change, reveal, shown, toggle, view, watch } from "./state.js";
import { Store, firstReaching } from "./store.js";
import { earlier, later } from "./time.js";

/** @typedef {import("./lanes.js").Lane} Lane */
/** @typedef {import("./spans.js").Span} Span */

const LOOKAHEAD_PIXELS = 120;

export class Timeline {
  element = find("#timeline", HTMLElement);
  canvas = find("#canvas", HTMLCanvasElement);
  redraw = oncePerFrame(() => this.#draw());
  store = new Store(this.redraw);
  arrows = new Arrows(this.redraw);
  /** @type {Lane[]} */ lanes = [];
  /** @type {Span | null} */ hovered = null;
  /** @type {Span | null} */ selected = null;
  /** The time of the selected event. @type {bigint | null} */ cursor = null;
  /** Where the pointer is, from 0 to 1; null if it is elsewhere. @type {number | null} */ pointer = null;
  /** Called after each frame. */ onDraw = () => {};
  #focus = "";
  #labelled = "";
  #retriedStep = 0;

  constructor() {
    watch(["trace", "show", "hide", "open", "cpu"], () => this.#arrange());
    watch(["from", "to", "a", "b", "span", "pid", "theme", "arrows"], this.redraw);
    watch(["scroll"], () => (this.element.scrollTop = Number(view.scroll)));
    this.element.addEventListener("scroll", () => {
      change({ scroll: this.element.scrollTop ? String(this.element.scrollTop) : "" });
      this.redraw();
    });
    new ResizeObserver(() => requestAnimationFrame(() => this.#arrange())).observe(this.element);
  }

  get scale() {
    const { from, to } = shown();
    return this.canvas.clientWidth / Number(to - from);
  }

  /** @param {number} x */
  timeAt(x) {
    return shown().from + BigInt(Math.round(x / this.scale));
  }

  /** @param {number} x @param {number} y */
  spanAt(x, y) {
    const down = y + this.element.scrollTop;
    const lane = this.lanes.find((one) => down < one.top + one.height);
    return lane ? spanAt(lane, this.store.tracks, this.timeAt(x), down - lane.top, this.scale) : null;
  }

  /** @param {Span | null} span */
  select(span) {
    this.selected = span;
    this.#focus = span?.lane.id ?? this.#focus;
    change(span ? { span: spanKey(span), event: "", tab: "events" } : { span: "" });
  }

  get focusedLane() {
    return this.lanes.find((lane) => lane.id === this.#focus);
  }

  /** @param {Lane | undefined} lane */
  focus(lane) {
    if (!lane) return;
    this.#focus = lane.id;
    const { scrollTop, clientHeight } = this.element;
    this.element.scrollTop = Math.min(lane.top, Math.max(scrollTop, lane.top + lane.height - clientHeight));
    this.redraw();
  }

  /** @param {number} step */
  moveFocus(step) {
    const lanes = this.lanes.filter((lane) => lane.kind !== "heading");
    const at = lanes.findIndex((lane) => lane.id === this.#focus);
    const { selected } = this;
    const below =
      selected?.lane.id === this.#focus && selected.lane.kind === "flame" ? this.#neighbour(selected, step) : null;
    if (below) this.select(below);
    else this.focus(lanes[at < 0 ? 0 : clamp(at + step, 0, lanes.length - 1)]);
  }

  /** A caller or a callee. @param {Span} span @param {number} step */
  #neighbour({ lane, track, row, start, end }, step) {
    const data = this.store.tracks.get(track);
    const items = data?.rows[row + step] ?? [];
    const item = data && items[firstReaching(items, Number(start - data.base))];
    return item && BigInt(item.wire[0]) <= end ? spanOf(lane, track, row + step, item) : null;
  }

  /** Selects the next or the previous span of the focused lane. @param {number} step */
  moveSelection(step, isRetry = false) {
    const lane = this.focusedLane ?? this.lanes.find((one) => one.tracks.length);
    const data = lane && this.store.tracks.get(lane.id);
    if (!lane || !data) return;
    const own = this.selected?.track === lane.id ? this.selected : null;
    const { from, to } = shown();
    const [row, offset] = [own?.row ?? 0, Number((own?.start ?? (from + to) / 2n) - data.base)];
    const items = data.rows[row] ?? [];
    const item =
      step > 0
        ? items.find((one) => one.start > offset || (!own && one.end > offset))
        : items.findLast((one) => one.start < offset);
    if (item) this.select(spanOf(lane, lane.id, row, item));
    /* The neighbour may lie off the screen, where nothing is fetched yet. */
    this.#retriedStep = item || isRetry ? 0 : step;
    if (item) reveal(BigInt(item.wire[0]));
    else if (!isRetry) reveal(step > 0 ? later(to, own?.end ?? to) : earlier(from - 1n, own?.start ?? from));
  }

  #arrange() {
    this.lanes = arrangeLanes();
    const last = this.lanes.at(-1);
    const { element } = this;
    find("#extent", HTMLElement).style.height =
      `${Math.max(0, (last ? last.top + last.height : 0) - element.clientHeight)}px`;
    document.body.style.setProperty("--scrollbar", `${element.offsetWidth - element.clientWidth}px`);
    element.scrollTop = Number(view.scroll);
    this.redraw();
  }

  /** @param {Lane[]} lanes @param {number} scroll */
  #placeLabels(lanes, scroll) {
    const signature = JSON.stringify([scroll, this.#focus, lanes], (_, value) =>
      typeof value === "bigint" ? 0 : value,
    );
    if (signature === this.#labelled) return;
    this.#labelled = signature;
    const labels = lanes.map((lane) => {
      const kinds = ["label", lane.kind, lane.isMinor ? "minor" : "", lane.id === this.#focus ? "focused" : ""];
      const label = make("div", { class: kinds.join(" "), "data-lane": lane.id, title: `${lane.title} ${lane.note}` });
      label.append(make("span", { class: "name" }, lane.title), make("span", { class: "faint" }, lane.note));
      if (lane.canFold)
        label.append(
          button(view.open.includes(lane.id) ? "▴" : "▾", () => toggle("open", lane.id), {
            class: "quiet fold",
            tabindex: "-1",
            "aria-label": "All depths",
          }),
        );
      if (lane.isRemovable)
        label.append(button("×", () => removeLane(lane), { class: "quiet", tabindex: "-1", "aria-label": "Remove" }));
      label.addEventListener("click", () => this.focus(lane));
      Object.assign(label.style, { top: `${lane.top - scroll}px`, height: `${lane.height}px` });
      return label;
    });
    find("#labels", HTMLElement).replaceChildren(...labels);
  }

  /** The address names a span before its data is here, and zooming in takes a merged one apart. */
  #findSelected() {
    const [track, row, start] = view.span.split("@");
    const lane = this.lanes.find((one) => one.tracks.includes(track));
    const item = this.store.tracks.get(track)?.rows[Number(row)]?.findLast((one) => String(one.wire[0]) === start);
    const isKept =
      lane && this.selected && spanKey(this.selected) === view.span && !(item && item.count < this.selected.item.count);
    this.selected =
      isKept && this.selected
        ? { ...this.selected, lane }
        : lane && item
          ? spanOf(lane, track, Number(row), item)
          : null;
  }

  /** @param {import("./draw.js").Scene} scene @param {Span} span @param {number} thickness */
  #outline(scene, span, thickness) {
    const { context } = scene;
    const { y, height } = band(span.lane, span.track, span.row);
    const [left, right] = [span.start, span.end].map((time) => xOf(scene, time));
    Object.assign(context, { strokeStyle: palette.ink, lineWidth: thickness });
    context.strokeRect(left, span.lane.top - this.element.scrollTop + y, Math.max(right - left, 2), height);
  }

  #draw() {
    const { context, width, height } = prepareCanvas(this.canvas);
    const { from, to } = shown();
    const scroll = this.element.scrollTop;
    /** @param {number} margin */
    const within = (margin) =>
      this.lanes.filter((one) => one.top + one.height > scroll - margin && one.top < scroll + height + margin);
    const isWhole = this.store.want(
      within(LOOKAHEAD_PIXELS).flatMap((lane) => lane.tracks),
      from,
      to,
      width,
    );
    this.#findSelected();
    this.arrows.follow(this.selected);
    if (isWhole) this.arrows.want(from, to);
    if (isWhole && this.#retriedStep) this.moveSelection(this.#retriedStep, true);

    const spotlight = this.hovered?.lane.kind === "cpu" ? taskOf(this.hovered) : null;
    const scene = { context, width, from, scale: this.scale, spotlight };
    context.fillStyle = palette.grid;
    for (const x of drawRuler()) context.fillRect(x, 0, 1, height);
    drawRange(scene, height);
    for (const lane of within(0)) drawLane(scene, lane, this.store.tracks, lane.top - scroll);
    drawMarkers(scene, height, this.cursor);
    if (this.hovered) this.#outline(scene, this.hovered, 1);
    if (this.selected) this.#outline(scene, this.selected, 2);
    this.arrows.draw(scene, this.lanes, scroll, this.selected);
    this.#placeLabels(within(0), scroll);
    this.element.setAttribute("aria-busy", String(!isWhole || !this.lanes.length));
    this.onDraw();
  }
}
