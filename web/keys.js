// The keyboard, and the list of keys that ? shows.

import { switchTheme } from "./colors.js";
import { find, make } from "./dom.js";
import { clearFilters } from "./filter.js";
import { explainSpan } from "./details.js";
import { foldLane, removeLane, showTask } from "./lanes.js";
import { stepList } from "./lists.js";
import { foldPanel, foldPane, shownTabs } from "./panel.js";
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
  /** By the key's place, since its character may differ when it is released. @type {Map<string, string>} */
  const held = new Map();
  /** @param {string} letter */
  const has = (letter) => Number([...held.values()].includes(letter));
  let last = 0;
  /** @param {number} seconds */
  const move = (seconds) => {
    const [out, right] = [has("s") - has("w"), has("d") - has("a")];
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
  /** @param {KeyboardEvent} event */
  return ({ key, code }) => {
    if (!/^[wasd]$/i.test(key)) return false;
    if (!held.has(code) && held.set(code, key.toLowerCase()).size === 1) {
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
      [["Delete", "-"], "Remove an added track", () => timeline.focusedLane && removeLane(timeline.focusedLane)],
      [
        ["o"],
        "Open or fold a group, or a deep flame chart",
        () => timeline.focusedLane && foldLane(timeline.focusedLane),
      ],
      [["*"], "Pin the track", () => timeline.focusedLane?.tracks.length && toggle("pin", timeline.focusedLane.id)],
      [["q"], "Find tracks", () => find("#find", HTMLInputElement).select()],
      [["g"], "Go to a time", () => find("#goto", HTMLInputElement).select()],
      [["r"], "Wake-up arrows on or off", () => change({ arrows: view.arrows ? "" : "off" })],
    ],
    "Markers and stalls": [
      [["[", "]"], "Set marker A, B; or drag along the axis", (which) => change({ [which ? "b" : "a"]: here(which) })],
      [
        ["m"],
        "Mark the selected span, or the screen",
        () => change({ a: timeline.selected?.start ?? shown().from, b: timeline.selected?.end ?? shown().to }),
      ],
      [
        ["Escape"],
        "Drop the selection, then the markers and the path",
        () => change(view.span || view.event ? { span: "", event: "" } : { a: null, b: null, explain: "" }),
      ],
      [[",", "."], "The previous, next row of the list", (which) => stepList(sign(which))],
      [["i"], "Explain the selected span", () => timeline.selected && explainSpan(timeline.selected)],
    ],
    Events: [
      [["k", "j"], "The previous, next event", (which) => table.step(sign(which))],
      [["K", "J"], "Select more rows; Ctrl+C copies them", (which) => table.step(sign(which), false, true)],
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
      [[..."12345678"], "The panel's tabs", (which) => change({ tab: shownTabs()[which] ?? view.tab })],
      [["_", "|"], "Fold the panel, its side pane", (which) => (which ? foldPane() : foldPanel())],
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
      make(
        "dt",
        {},
        ...(keys.length > 4 ? [`${keys[0]}–${keys.at(-1)}`] : keys).map((key) => make("kbd", {}, signs[key] ?? key)),
      ),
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
    if (isShortcut && event.key === "c" && target === table.element && !String(getSelection())) table.copy();
    if (event.defaultPrevented || isShortcut || document.querySelector("dialog[open]")) return;
    if (target instanceof HTMLInputElement) {
      if (event.key !== "Escape") return;
      /* Firefox would also clear a search field. */
      event.preventDefault();
      return timeline.element.focus();
    }
    /* The panes that scroll keep their own keys. */
    if (target.closest("aside, #list, #tab-range, #tab-notices") && /^(Arrow|Page|Home|End)/.test(event.key)) return;
    const binding = Object.values(groups)
      .flat()
      .find(([keys, , action]) => action && keys.includes(event.key));
    if (!binding && !fly(event)) return;
    event.preventDefault();
    if (target === table.element && event.shiftKey && /^Arrow(Up|Down)/.test(event.key))
      table.step(event.key === "ArrowUp" ? -1 : 1, false, true);
    else binding?.[2]?.(binding[0].indexOf(event.key));
  });
}
