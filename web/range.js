// Statistics of the range between the markers, and its download.

import { Latest, get } from "./api.js";
import { waiting } from "./banner.js";
import { button, find, make } from "./dom.js";
import { downloadButtons } from "./download.js";
import { flameGraph } from "./flame.js";
import { FILTER_TOPICS, frame, markedRange, selection, trace, view, watch } from "./state.js";
import { durationText, timeText } from "./time.js";

const SETTLE_MS = 200;
const FIRST_ROWS = 40;
const MOST_ROWS = 20_000;

const pane = find("#tab-range", HTMLElement);
const [counting, graphing] = [new Latest(), new Latest()];
let settling = 0;

/** @param {AnswerTable["rows"][number][number]} cell @param {string} type */
function cellText(cell, type) {
  if (cell === null) return "";
  if (type === "duration") return durationText(BigInt(cell));
  if (type === "time") return timeText(BigInt(cell));
  return type === "percent" ? `${Number(cell).toFixed(1)}%` : String(cell);
}

/** @param {AnswerTable} table @param {() => void} showMore */
function tableElement(table, showMore) {
  const columns = [...table.columns.entries()].filter(
    ([at, column]) => column.title && table.rows.some((row) => row[at] !== null),
  );
  /** @param {string} type */
  const style = (type) => ({ class: type === "text" ? "" : "amount" });
  const head = make("tr", {}, ...columns.map(([, column]) => make("th", style(column.type), column.title ?? "")));
  const rows = table.rows.map((row) =>
    make("tr", {}, ...columns.map(([at, { type }]) => make("td", style(type), cellText(row[at], type)))),
  );
  const title = table.title ?? table.name[0].toUpperCase() + table.name.slice(1);
  return make(
    "section",
    {},
    make("h2", {}, title),
    make("table", {}, make("thead", {}, head), make("tbody", {}, ...rows)),
    table.more
      ? make(
          "p",
          { class: "notes faint" },
          `The first ${rows.length}. `,
          rows.length < MOST_ROWS ? button("Show more", showMore) : "",
        )
      : "",
  );
}

/** @param {bigint} from @param {bigint} to */
function heading(from, to) {
  /* The event that ends the range belongs in its cut. */
  const links = downloadButtons("range", from, to + 1n, selection());
  const title = make(
    "h2",
    {},
    durationText(to - from),
    " ",
    make("span", { class: "faint" }, `from ${timeText(from)} to ${timeText(to)}`),
  );
  return make(
    "div",
    { class: "actions" },
    title,
    button("Zoom", () => frame(from, to)),
    ...links,
  );
}

function render() {
  const range = markedRange();
  counting.stop();
  graphing.stop();
  clearTimeout(settling);
  if (view.tab !== "range") return;
  if (range && !trace.ready) return pane.replaceChildren(waiting("Reading the trace…"));
  if (!range) {
    pane.replaceChildren(
      make("p", { class: "faint" }, "Drag along the time axis, or set the markers with [ and ], to choose a range."),
    );
    return;
  }
  const [graph, tables] = [
    make("div", {}, waiting("Adding up the time…")),
    make("div", { class: "tables" }, waiting("Counting…")),
  ];
  /** @type {Query} */
  const query = [["from", range.from], ["to", range.to], ...selection()];
  pane.replaceChildren(heading(range.from, range.to), graph, tables);
  /** @param {number} rows */
  const count = (rows) =>
    counting.run(
      async (signal) => {
        /** @type {Answer} */
        const answer = await get("range", [...query, ["rows", rows]], signal);
        const filled = answer.tables.filter((table) => table.rows.length);
        const unused =
          view.filter || view.e.length ? "Filters on events narrow only the counts of events, and the downloads." : "";
        tables.replaceChildren(
          ...filled.map((table) => tableElement(table, () => count(Math.min(10 * rows, MOST_ROWS)))),
          make("p", { class: "faint" }, [...answer.notes, unused].join(" ")),
        );
      },
      (why) => tables.replaceChildren(make("p", { class: "error" }, why)),
    );
  settling = setTimeout(() => {
    count(FIRST_ROWS);
    graphing.run(
      async (signal) => graph.replaceChildren(...(await flameGraph(query, signal))),
      (why) => graph.replaceChildren(make("p", { class: "faint" }, `No flame graph: ${why}`)),
    );
  }, SETTLE_MS);
}

export function startRange() {
  watch(["a", "b", "tab", "trace", "theme", ...FILTER_TOPICS], render);
}
