// The columns of the table of events: their widths, folding, and the text of their cells.

import { fileName, taskText } from "./catalogue.js";
import { colorOf } from "./colors.js";
import { clamp, find, make, resizer, swatch } from "./dom.js";
import { trace, view } from "./state.js";
import { timeText } from "./time.js";

const LETTER_PIXELS = 7.3;
const PADDING_PIXELS = 14;
const FOLDED_PIXELS = 16;
/* In a narrower table, what is less important makes way for the text. */
const NARROW_PIXELS = 1000;

const TITLES = { number: "#", time: "Time", source: "Trace", cpu: "CPU", task: "Task", event: "Event", text: "Text" };
/** @typedef {keyof typeof TITLES} Column */

/** What the user has chosen. @type {Map<Column, number>} */
const widths = new Map();

function columns() {
  return /** @type {Column[]} */ (Object.keys(TITLES)).filter((name) => name !== "source" || trace.sources.length > 1);
}

/** @param {Column} name */
function usualWidth(name) {
  const isNarrow = find("#events", HTMLElement).clientWidth < NARROW_PIXELS;
  const letters = {
    number: isNarrow ? 0 : String(trace.events).length,
    time: timeText(trace.end).length,
    source: Math.min(isNarrow ? 10 : 20, Math.max(...trace.sources.map((_, at) => fileName(at).length))),
    cpu: 3.5,
    task: isNarrow ? 17 : 23,
    event: isNarrow ? 14 : 20,
    text: 0,
  };
  return letters[name] ? letters[name] * LETTER_PIXELS + PADDING_PIXELS : FOLDED_PIXELS;
}

export function sizeColumns() {
  for (const name of columns().slice(0, -1)) {
    const width = widths.get(name) ?? usualWidth(name);
    const title = document.querySelector(`#events th.${name}`);
    if (title instanceof HTMLElement) title.style.width = `${width}px`;
    find("#events", HTMLElement).classList.toggle(`folds-${name}`, width <= FOLDED_PIXELS);
  }
}

export function makeColumns() {
  const titles = columns().map((name) => {
    const handle = make("span", {
      class: "handle",
      role: "separator",
      tabindex: "0",
      title: `${TITLES[name]}: drag to resize, double-click to fold`,
    });
    const title = make("th", { class: name }, TITLES[name], name === "text" ? "" : handle);
    /** @param {number} width */
    const set = (width) => {
      widths.set(name, clamp(width, FOLDED_PIXELS, 800));
      sizeColumns();
    };
    const fold = () =>
      set(title.offsetWidth > FOLDED_PIXELS + 1 ? 0 : Math.max(usualWidth(name), name === "number" ? 80 : 0));
    resizer(
      handle,
      "clientX",
      () => title.offsetWidth,
      (width, distance) => set(width + distance),
      fold,
    );
    return title;
  });
  find("#events thead tr", HTMLElement).replaceChildren(...titles);
  sizeColumns();
}

/** The server has found the row. This only shows where, as far as the browser reads the expression alike. @param {string} text */
function highlighted(text) {
  try {
    const found = new RegExp(view.search.replace(/^\(\?i\)/, ""), view.search.startsWith("(?i)") ? "i" : "").exec(text);
    return found?.[0]
      ? [text.slice(0, found.index), make("mark", {}, found[0]), text.slice(found.index + found[0].length)]
      : [text];
  } catch {
    return [text];
  }
}

/** @param {EventRow} row @param {boolean} isSelected */
export function rowElement(row, isSelected) {
  /** @param {string} text */
  const searched = (text) => (row.match ? highlighted(text) : [text]);
  const cells = {
    number: [String(row.number ?? "")],
    time: [timeText(BigInt(row.ts))],
    source: [fileName(row.source)],
    cpu: [row.cpu < 0 ? "" : String(row.cpu)],
    task: row.pid < 0 ? [] : [swatch(row.pid ? colorOf(row.comm ?? "") : "transparent"), ...searched(taskText(row))],
    event: searched(row.event ?? "gap"),
    text: searched(row.text),
  };
  const kinds = [isSelected ? "selected" : "", row.event === null ? "gap" : "", row.match ? "match" : ""];
  return make(
    "tr",
    { "data-key": row.ref, class: kinds.join(" ") },
    ...columns().map((name) => make("td", { class: name }, ...cells[name])),
  );
}
