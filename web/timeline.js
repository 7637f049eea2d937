// The timeline: which lanes are on the screen, their labels, and all that is drawn over them.

import { Arrows } from "./arrows.js";
import { palette } from "./colors.js";
import { button, clamp, find, make, oncePerFrame, prepareCanvas, resizer } from "./dom.js";
import { band, drawLane, drawPath } from "./draw.js";
import { arrangeLanes, foldLane, removeLane } from "./lanes.js";
import { explained } from "./path.js";
import { drawMarkers, drawRange, drawRuler, xOf } from "./ruler.js";
import { spanAt, spanKey, spanOf, taskOf } from "./spans.js";
import { change, reveal, shown, toggle, trace, view, watch } from "./state.js";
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
  /** @type {(() => void)[]} */ afterDraw = [];
  /** The height of the pinned lanes, under which the others scroll. */ #pinned = 0;
  #focus = "";
  #labelled = "";
  #retriedStep = 0;

  constructor() {
    const input = find("#find", HTMLInputElement);
    const labels = find("#labels", HTMLElement);
    input.addEventListener("input", () => change({ find: input.value, scroll: "" }));
    watch(["find"], () => (input.value = view.find));
    watch(["trace", "show", "pin", "fold", "find", "open", "cpu", "explained"], () => this.#arrange());
    document.addEventListener("reveal-track", (event) => this.#reveal(/** @type {CustomEvent} */ (event).detail));
    watch(["from", "to", "a", "b", "span", "pid", "source", "theme", "arrows", "link"], this.redraw);
    resizer(
      find("#gutter", HTMLElement),
      "clientX",
      () => labels.offsetWidth,
      (width, distance) => {
        document.documentElement.style.setProperty("--gutter", `${clamp(width + distance, 120, innerWidth / 2)}px`);
        this.redraw();
      },
    );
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
    const lane = this.lanes.find((one) => y >= one.y && y < one.y + one.height);
    return lane ? spanAt(lane, this.store.tracks, this.timeAt(x), y - lane.y, this.scale) : null;
  }

  /** @param {Span | null} span */
  select(span) {
    this.selected = span;
    this.#focus = span?.lane.id ?? this.#focus;
    change(span ? { span: spanKey(span), event: "" } : { span: "" });
  }

  get focusedLane() {
    return this.lanes.find((lane) => lane.id === this.#focus);
  }

  /** @param {Lane | undefined} lane */
  focus(lane) {
    if (!lane) return;
    this.#focus = lane.id;
    const { scrollTop, clientHeight } = this.element;
    if (lane.top >= this.#pinned)
      this.element.scrollTop = Math.min(
        lane.top - this.#pinned,
        Math.max(scrollTop, lane.top + lane.height - clientHeight),
      );
    this.redraw();
  }

  /** Scrolls to a track, with the lanes that come with it. @param {string} id */
  #reveal(id) {
    const own = this.lanes.filter(
      (lane) =>
        lane.id === id || lane.added === id || (id.startsWith("state") && lane.id === id.replace("state", "calls")),
    );
    this.focus(own.at(-1));
    this.focus(own[0]);
  }

  /** @param {number} step */
  moveFocus(step) {
    const { lanes } = this;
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
    this.hovered = null;
    const last = this.lanes.at(-1);
    const { element } = this;
    const pinned = this.lanes.reduce((sum, lane) => sum + (lane.isPinned ? lane.height : 0), 0);
    this.#pinned = pinned < 0.7 * element.clientHeight ? pinned : 0;
    find("#no-tracks", HTMLElement).hidden = this.lanes.length > 0 || !view.find;
    find("#extent", HTMLElement).style.height =
      `${Math.max(0, (last ? last.top + last.height : 0) - element.clientHeight)}px`;
    document.body.style.setProperty("--scrollbar", `${element.offsetWidth - element.clientWidth}px`);
    element.scrollTop = Number(view.scroll);
    this.redraw();
  }

  /** @param {Lane} lane */
  #label(lane) {
    const kinds = ["label", lane.kind, lane.id === this.#focus ? "focused" : "", lane.isPinned ? "pinned" : ""];
    const label = make("div", { class: kinds.join(" "), "data-lane": lane.id, title: `${lane.title} ${lane.note}` });
    /** @param {string} sign @param {string} name @param {() => void} action */
    const tool = (sign, name, action) =>
      button(sign, action, {
        class: `quiet ${name.split(" ")[0].toLowerCase()}`,
        tabindex: "-1",
        "aria-label": name,
        title: name,
      });
    if (lane.kind === "group") label.append(make("span", { class: "twist" }, lane.isOpen ? "▾" : "▸"));
    label.append(make("span", { class: "name" }, lane.title), make("span", { class: "faint" }, lane.note));
    if (lane.kind === "flame" && lane.deeper)
      label.append(tool(lane.isOpen ? "▴ fewer" : `▾ ${lane.deeper} deeper`, "Deeper calls", () => foldLane(lane)));
    const tools = make("span", { class: "tools" });
    if (lane.tracks.length)
      tools.append(
        tool(lane.isPinned ? "unpin" : "pin", lane.isPinned ? "Unpin" : "Pin", () => toggle("pin", lane.id)),
      );
    if (lane.added) tools.append(tool("×", "Remove", () => removeLane(lane)));
    label.append(tools);
    label.addEventListener("click", (event) => {
      if (event.target instanceof HTMLButtonElement) return;
      this.focus(lane);
      if (lane.kind === "group") foldLane(lane);
    });
    Object.assign(label.style, {
      top: `${lane.y}px`,
      height: `${lane.height}px`,
      paddingLeft: `${8 + 12 * lane.depth}px`,
    });
    return label;
  }

  /** @param {Lane[]} lanes */
  #placeLabels(lanes) {
    const signature = JSON.stringify([this.#focus, lanes], (_, value) => (typeof value === "bigint" ? 0 : value));
    if (signature === this.#labelled) return;
    this.#labelled = signature;
    find("#labels", HTMLElement).replaceChildren(...lanes.map((lane) => this.#label(lane)));
  }

  /** The address names a span before its data is here, and zooming in takes a merged one apart. */
  #findSelected() {
    const [track, named, time] = view.span.split(/@(?=[-\d*]+(?:@|$))/);
    const lane =
      this.lanes.find((one) => one.id === this.#focus && one.tracks.includes(track)) ??
      this.lanes.find((one) => one.tracks.includes(track));
    const rows = this.store.tracks.get(track)?.rows ?? [];
    const isInside = named === "*" && /^-?\d+$/.test(time);
    /** @param {import("./store.js").Item} one */
    const fits = ({ wire }) =>
      isInside ? BigInt(wire[0]) <= BigInt(time) && BigInt(time) <= BigInt(wire[1]) : String(wire[0]) === time;
    const row = isInside ? rows.findIndex((items) => items.some(fits)) : Number(named);
    const item = rows[row]?.findLast(fits);
    const kept =
      this.selected && spanKey(this.selected) === view.span && !(item && item.count < this.selected.item.count)
        ? this.selected
        : null;
    this.selected = !lane ? null : kept ? { ...kept, lane } : item ? spanOf(lane, track, row, item) : null;
  }

  /** @param {import("./draw.js").Scene} scene @param {Span} span @param {number} thickness */
  #outline(scene, span, thickness) {
    const { context } = scene;
    const { y, height } = band(span.lane, span.track, span.row);
    const [left, right] = [span.start, span.end].map((time) => xOf(scene, time));
    Object.assign(context, { strokeStyle: palette.ink, lineWidth: thickness });
    if (span.lane.isPinned || span.lane.y + y >= this.#pinned)
      context.strokeRect(left, span.lane.y + y, Math.max(right - left, 2), height);
  }

  /** @param {import("./draw.js").Scene} scene @param {number} height @param {Lane[]} lanes @param {number[]} marks */
  #drawLanes(scene, height, lanes, marks) {
    const { context } = scene;
    context.fillStyle = palette.paper;
    context.fillRect(0, 0, scene.width, height);
    context.fillStyle = palette.grid;
    for (const x of marks) context.fillRect(x, 0, 1, height);
    drawRange(scene, height);
    for (const lane of lanes) drawLane(scene, lane);
  }

  #draw() {
    const { context, width, height } = prepareCanvas(this.canvas);
    const { from, to } = shown();
    const { store, lanes } = this;
    const { path } = explained;
    const scroll = this.element.scrollTop;
    for (const lane of lanes) lane.y = lane.top - (lane.top < this.#pinned ? 0 : scroll);
    /** @param {number} margin */
    const within = (margin) => lanes.filter((one) => one.y + one.height > -margin && one.y < height + margin);
    const ids = new Set(within(LOOKAHEAD_PIXELS).flatMap((lane) => lane.tracks));
    ids.delete(path?.id ?? "");
    const isWhole = store.want([...ids], from, to, width);
    if (path) store.tracks.set(path.id, { ...path.data, cell: store.cell });
    this.#findSelected();
    this.arrows.follow(this.selected);
    if (isWhole) this.arrows.want(from, to);
    if (isWhole && this.#retriedStep) this.moveSelection(this.#retriedStep, true);

    const spotlight = this.hovered?.lane.kind === "cpu" ? taskOf(this.hovered) : null;
    const scene = {
      context,
      width,
      from,
      scale: this.scale,
      spotlight,
      cell: store.cell,
      tracks: store.tracks,
      missing: 0,
    };
    const marks = drawRuler();
    const [fixed, moving] = [true, false].map((isFixed) =>
      within(0).filter((lane) => lane.top < this.#pinned === isFixed),
    );
    this.#drawLanes(scene, height, moving, marks);
    this.#drawLanes(scene, this.#pinned, fixed, marks);
    drawMarkers(scene, height, this.cursor);
    if (path) drawPath(scene, lanes, path);
    if (this.hovered) this.#outline(scene, this.hovered, 1);
    if (this.selected) this.#outline(scene, this.selected, 2);
    this.arrows.draw(scene, lanes, this.selected);
    this.#placeLabels([...moving, ...fixed]);
    this.element.setAttribute("aria-busy", String(!isWhole || !(trace.ready || trace.hasFailed)));
    this.canvas.setAttribute("aria-label", scene.missing ? "Tracks; some data is missing" : "Tracks");
    for (const listener of this.afterDraw) listener();
  }
}
