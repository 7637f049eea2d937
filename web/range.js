// Statistics of the range between the markers, and its download.

import { Latest, Refusal, address, get } from "./api.js";
import { button, find, make } from "./dom.js";
import { FILTER_TOPICS, frame, markedRange, selection, trace, view, watch } from "./state.js";
import { durationText, timeText } from "./time.js";

const SETTLE_MS = 200;
const ROWS_SHOWN = 40;

const pane = find("#tab-range", HTMLElement);
const requests = new Latest();
let settling = 0;

/** @param {AnswerTable["rows"][number][number]} cell @param {string} type */
function cellText(cell, type) {
  if (cell === null) return "";
  if (type === "duration") return durationText(BigInt(cell));
  if (type === "time") return timeText(BigInt(cell));
  return type === "percent" ? `${Number(cell).toFixed(1)}%` : String(cell);
}

/** @param {AnswerTable} table */
function tableElement(table) {
  const columns = [...table.columns.entries()].filter(
    ([at, column]) => column.title && table.rows.some((row) => row[at] !== null),
  );
  /** @param {string} type */
  const style = (type) => ({ class: type === "text" ? "" : "amount" });
  const head = make("tr", {}, ...columns.map(([, column]) => make("th", style(column.type), column.title ?? "")));
  const rows = table.rows
    .slice(0, ROWS_SHOWN)
    .map((row) => make("tr", {}, ...columns.map(([at, { type }]) => make("td", style(type), cellText(row[at], type)))));
  const title = table.title ?? table.name[0].toUpperCase() + table.name.slice(1);
  return make(
    "section",
    {},
    make("h2", {}, title),
    make("table", {}, make("thead", {}, head), make("tbody", {}, ...rows)),
  );
}

/** @param {bigint} from @param {bigint} to */
function heading(from, to) {
  const native = trace.sources.every((source) => source.cuts_as === "dat") ? ["dat", "trace.dat"] : ["ctf", "CTF"];
  const links = [native, ["perfetto", "Perfetto"]].map(([format, label]) =>
    make(
      "a",
      {
        class: "button",
        download: "",
        href: address("cut", [["from", from], ["to", to], ["format", format], ...selection()]),
      },
      `Download as ${label}`,
    ),
  );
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
  requests.stop();
  clearTimeout(settling);
  if (view.tab !== "range") return;
  if (!range || !trace.ready) {
    pane.replaceChildren(
      make("p", { class: "faint" }, "Drag along the time axis, or set the markers with [ and ], to choose a range."),
    );
    return;
  }
  const tables = make("div", { class: "tables" }, make("p", { class: "faint" }, "Counting…"));
  pane.replaceChildren(heading(range.from, range.to), tables);
  /** @param {AbortSignal} signal */
  const count = async (signal) => {
    try {
      /** @type {Answer} */
      const answer = await get("range", [["from", range.from], ["to", range.to], ...selection()], signal);
      tables.replaceChildren(...answer.tables.filter((table) => table.rows.length).map(tableElement));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      tables.replaceChildren(make("p", { class: "error" }, error.message));
    }
  };
  settling = setTimeout(() => requests.run(count), SETTLE_MS);
}

export function startRange() {
  watch(["a", "b", "tab", "trace", ...FILTER_TOPICS], render);
}
