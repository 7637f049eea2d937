// The keyboard, and the list of keys that ? shows.

import { switchTheme } from "./colors.js";
import { find, make } from "./dom.js";
import { clearFilters } from "./filter.js";
import { removeLane, showTask } from "./lanes.js";
import { stepDelay } from "./latency.js";
import { TABS } from "./panel.js";
import { openPicker } from "./pickers.js";
import { pan, zoom } from "./pointer.js";
import { taskOf } from "./spans.js";
import { change, frame, markedRange, shown, toggle, view } from "./state.js";

const ZOOM_PER_SECOND = 40;
const SCREENS_PER_SECOND = 1.4;
const TAP_SECONDS = 0.08;

/** @typedef {import("./timeline.js").Timeline} Timeline */
/** @typedef {import("./events.js").EventTable} EventTable */
/** The action gets the position of the key in its list. @typedef {[keys: string[], what: string, action?: (which: number) => unknown]} Binding */

/** Moves for as long as one of W, A, S and D is held. @param {Timeline} timeline */
function flight(timeline) {
  const held = new Set();
  let last = 0;
  /** @param {number} seconds */
  const move = (seconds) => {
    const [out, right] = [
      Number(held.has("KeyS")) - Number(held.has("KeyW")),
      Number(held.has("KeyD")) - Number(held.has("KeyA")),
    ];
    if (out) zoom(ZOOM_PER_SECOND ** (out * seconds), timeline.pointer ?? 0.5);
    if (right) pan(right * SCREENS_PER_SECOND * seconds);
  };
  const step = () => {
    const now = performance.now();
    if (now > last) move(Math.min((now - last) / 1000, TAP_SECONDS));
    last = Math.max(last, now);
    if (held.size) requestAnimationFrame(step);
  };
  addEventListener("keyup", (event) => held.delete(event.code));
  addEventListener("blur", () => held.clear());
  /** By their place, whatever the layout. @param {string} code */
  return (code) => {
    if (!/^Key[WASD]$/.test(code)) return false;
    if (!held.has(code) && held.add(code).size === 1) {
      move(TAP_SECONDS);
      last = performance.now() + 1000 * TAP_SECONDS;
      requestAnimationFrame(step);
    }
    return true;
  };
}

/** @param {Timeline} timeline @param {EventTable} table @returns {Record<string, Binding[]>} */
function bindings(timeline, table) {
  /** @param {number} which */
  const sign = (which) => (which ? 1 : -1);
  const inTable = () => document.activeElement === table.element;
  /** @param {number} which */
  const here = (which) => {
    const { selected, cursor, pointer, canvas } = timeline;
    return pointer === null
      ? (selected?.[which ? "end" : "start"] ?? cursor ?? (shown().from + shown().to) / 2n)
      : timeline.timeAt(pointer * canvas.clientWidth);
  };
  const fit = () => {
    const range = timeline.selected ? { from: timeline.selected.start, to: timeline.selected.end } : markedRange();
    if (range) frame(range.from, range.to);
  };
  const addTask = () => {
    const task = timeline.selected && taskOf(timeline.selected);
    if (task) showTask(task.source, task.pid);
  };
  return {
    Timeline: [
      [["W", "S"], "Zoom in, out; or the wheel"],
      [["A", "D"], "Pan; or drag"],
      [["0"], "Show the whole trace", () => change({ from: null, to: null })],
      [["f"], "Fit the selected span, or the range", fit],
      [
        ["ArrowUp", "ArrowDown"],
        "Choose a track, or a row of the table",
        (which) => (inTable() ? table.step(sign(which)) : timeline.moveFocus(sign(which))),
      ],
      [["ArrowLeft", "ArrowRight"], "Select a span of that track", (which) => timeline.moveSelection(sign(which))],
      [["+"], "Add the track of the span's task", addTask],
      [["Delete", "-"], "Remove the track", () => timeline.focusedLane && removeLane(timeline.focusedLane)],
      [
        ["o"],
        "Open or fold a deep flame chart",
        () => timeline.focusedLane?.canFold && toggle("open", timeline.focusedLane.id),
      ],
      [["r"], "Wake-up arrows on or off", () => change({ arrows: view.arrows ? "" : "off" })],
    ],
    "Markers and latencies": [
      [["[", "]"], "Set marker A, B; or drag along the axis", (which) => change({ [which ? "b" : "a"]: here(which) })],
      [
        ["m"],
        "Mark the selected span, or the screen",
        () => change({ a: timeline.selected?.start ?? shown().from, b: timeline.selected?.end ?? shown().to }),
      ],
      [
        ["Escape"],
        "Drop the selection, then the markers",
        () => change(view.span || view.event ? { span: "", event: "" } : { a: null, b: null }),
      ],
      [[",", "."], "The previous, next worst latency", (which) => stepDelay(sign(which))],
    ],
    Events: [
      [["k", "j"], "The previous, next event", (which) => table.step(sign(which))],
      [["PageUp", "PageDown"], "A page of events", (which) => table.step(sign(which), true)],
      [["Home", "End"], "The first, last event", (which) => table.selectEnd(Boolean(which))],
      [["/"], "Search", () => find("#search", HTMLInputElement).select()],
      [["N", "n"], "The previous, next match", (which) => table.search(!which)],
      [[":"], "Filter; Tab completes", () => find("#filter", HTMLElement).focus()],
      [["x"], "Clear all filters", clearFilters],
    ],
    Page: [
      [
        ["t", "c", "e", "p"],
        "Pick tasks, CPUs, events, counters",
        (which) => openPicker(/** @type {const} */ (["tasks", "cpus", "events", "counters"])[which]),
      ],
      [["1", "2", "3", "4"], "The panel's tabs", (which) => change({ tab: TABS[which] })],
      [["l"], "Light or dark", switchTheme],
      [["?"], "This list", () => find("#keys", HTMLDialogElement).showModal()],
    ],
  };
}

/** @param {Record<string, Binding[]>} groups */
function listKeys(groups) {
  /** @type {Record<string, string>} */
  const signs = {
    ArrowUp: "↑",
    ArrowDown: "↓",
    ArrowLeft: "←",
    ArrowRight: "→",
    Escape: "Esc",
    PageUp: "PgUp",
    PageDown: "PgDn",
    W: "w",
    A: "a",
    S: "s",
    D: "d",
  };
  const sections = Object.entries(groups).map(([title, group]) => {
    const rows = group.flatMap(([keys, what]) => [
      make("dt", {}, ...keys.map((key) => make("kbd", {}, signs[key] ?? key))),
      make("dd", {}, what),
    ]);
    return make("section", {}, make("h2", {}, title), make("dl", {}, ...rows));
  });
  find("#keys", HTMLElement).replaceChildren(make("div", { class: "groups" }, ...sections));
}

/** @param {Timeline} timeline @param {EventTable} table */
export function startKeys(timeline, table) {
  const [groups, fly] = [bindings(timeline, table), flight(timeline)];
  listKeys(groups);
  addEventListener("keydown", (event) => {
    const target = /** @type {HTMLElement} */ (event.target);
    const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
    if (event.defaultPrevented || isShortcut || document.querySelector("dialog[open]")) return;
    if (target instanceof HTMLInputElement) {
      if (event.key === "Escape") timeline.element.focus();
      return;
    }
    /* The panes that scroll keep their own keys. */
    if (target.closest("aside, #tab-range, #tab-notices") && /^(Arrow|Page|Home|End)/.test(event.key)) return;
    const binding = Object.values(groups)
      .flat()
      .find(([keys, , action]) => action && keys.includes(event.key));
    if (!fly(event.code) && !binding) return;
    event.preventDefault();
    if (!/^Key[WASD]$/.test(event.code)) binding?.[2]?.(binding[0].indexOf(event.key));
  });
}
