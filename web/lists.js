// The lists that lead somewhere: findings, spans, delays, the latency tracers' samples, and functions.

import { Latest, get } from "./api.js";
import { waiting } from "./banner.js";
import { fileName, inMachine, machineOf, machines, taskText } from "./catalogue.js";
import { colorOf } from "./colors.js";
import { button, counted, find, make, say, swatch } from "./dom.js";
import { explainAndShow, globOf, question } from "./explanation.js";
import { showTask } from "./lanes.js";
import { FILTER_TOPICS, change, frame, taskSelection, trace, view, watch } from "./state.js";
import { durationText, timeText } from "./time.js";

const FIRST_ROWS = 200;
const MOST_ROWS = 20_000;

/** @typedef {{cells: (string | Node)[], source: number, key: string, go: () => void}} Row */
/** A title that starts with > is of a column of numbers. @typedef {{titles: string[], rows: Row[], notes: string[], hasMore: boolean}} List */
/** @typedef {(query: Query, signal: AbortSignal) => Promise<List>} Loader */

/** @param {{comm: string | null, pid: number | null}} task */
const taskCell = (task) => make("span", {}, swatch(colorOf(task.comm ?? "")), taskText(task));
/** @param {Integer | null} length @param {boolean} isExact */
const lengthCell = (length, isExact = true) =>
  length === null ? "" : `${isExact ? "" : "≥ "}${durationText(BigInt(length))}`;

/** @param {number} source @param {Parameters<typeof question>[1]} asked @param {Integer} from @param {Integer} length @param {Row["cells"]} cells @returns {Row} */
function stallRow(source, asked, from, length, cells) {
  const key = question(source, asked);
  return { cells, source, key, go: () => explainAndShow(key, BigInt(from), BigInt(from) + BigInt(length)) };
}

/** @type {Loader} */
async function findings(query, signal) {
  /** @type {Answer<{findings: Finding[]}>} */
  const { json, notes } = await get("analysis", [["name", "triage"], ...query], signal);
  const rows = json.findings.map((one) => {
    const at = BigInt(one.start_ns) + (one.kind === "wait" ? 1n : 0n);
    const asked = {
      span: one.span === null ? null : globOf(one.span),
      pid: one.pid,
      at,
      kind: /^(wakeup|preemption)$/.test(one.kind) ? one.kind : null,
    };
    const cells = [
      lengthCell(one.duration_ns, one.exact),
      String(one.count),
      make("span", { class: "prose" }, one.verdict.text),
    ];
    return stallRow(machineOf(one), asked, one.start_ns, one.duration_ns, cells);
  });
  const scope = notes.findIndex((note) => /^(No stall stands out|\d+ findings?) among/.test(note));
  return {
    titles: [">Length", ">Times", "Finding"],
    rows,
    notes: notes.slice(Math.max(scope, 0)),
    hasMore: rows.length === query.at(-1)?.[1],
  };
}

/** @type {Loader} */
async function spans(query, signal) {
  /** @type {Answer<{spans: NamedSpan[], count: number}>} */
  const { json, notes } = await get("analysis", [["name", "spans"], ...query], signal);
  const rows = json.spans.map((one) =>
    stallRow(
      machineOf(one),
      { span: globOf(one.name), pid: one.pid, at: one.start_ns },
      one.start_ns,
      one.duration_ns,
      [lengthCell(one.duration_ns, !one.inexact), one.name, taskCell(one), timeText(BigInt(one.start_ns))],
    ),
  );
  const own = [
    `The longest ${rows.length.toLocaleString("en")} of ${counted(json.count, "span")}.`,
    ...notes.filter((note) => !note.includes("--rows")),
  ];
  return { titles: [">Duration", "Span", "Task", ">Start"], rows, notes: own, hasMore: json.count > rows.length };
}

/** @type {Loader} */
async function delays(query, signal) {
  /** @type {{delays: Delay[], bounded: Delay[], total: number, inexact: number}} */
  const { delays, bounded, total, inexact } = await get("delays", query, signal);
  const all = [...delays, ...bounded]
    .sort((a, b) => Number(b.at_least_ns) - Number(a.at_least_ns))
    .slice(0, Number(query.at(-1)?.[1]));
  const rows = all.map((one) =>
    stallRow(
      one.source,
      { pid: one.pid, at: one.ts, kind: one.kind },
      one.ts,
      String(BigInt(one.end_ns) - BigInt(one.ts)),
      [
        lengthCell(one.at_least_ns, !bounded.includes(one)),
        taskCell(one),
        one.kind === "wakeup" ? "wake-up" : one.kind,
        one.cpu < 0 ? "" : String(one.cpu),
        timeText(BigInt(one.ts)),
      ],
    ),
  );
  const notes = [
    total
      ? `Each task's worst wait for a CPU of each kind: ${rows.length} of ${total}.`
      : "No delay could be measured. That takes sched_switch and sched_waking.",
  ];
  if (inexact)
    notes.push(
      `In the whole trace, ${counted(inexact, "delay")} could not be timed, for a gap or the trace's start or end. The worst with a lower bound have a ≥, and the rest are left out.`,
    );
  return { titles: [">Delay", "Task", "After", ">CPU", ">Start"], rows, notes, hasMore: total > rows.length };
}

/** @type {Loader} */
async function samples(query, signal) {
  /** @type {{samples: Sample[], kept: number, total: number}} */
  const { samples, kept, total } = await get("samples", query, signal);
  const rows = samples.map(({ ts, length_ns, source, cpu, kind }) => {
    const [end, length] = [BigInt(ts), BigInt(length_ns)];
    const cells = [lengthCell(length_ns), kind, String(cpu), timeText(end)];
    if (kind.startsWith("timerlat"))
      return stallRow(source, { kind: "sample", cpu, at: ts }, String(end - length), length_ns, cells);
    /* The others tell the longest noise of a period, and not when it came. */
    const go = () => {
      frame(end - 10n * length, end + length);
      change({ a: end, b: null, explain: "", span: "", event: "" });
    };
    return { cells, source, key: `${source} ${cpu} ${ts}`, go };
  });
  const notes = [
    `The longest ${rows.length} of ${counted(total, "sample")}.`,
    view.pid.length ? "Picked tasks do not narrow this list." : "",
  ];
  return { titles: [">Latency", "Sample", ">CPU", ">Time"], rows, notes, hasMore: kept > rows.length };
}

const searches = new Latest();

/** @param {number} source @param {string} name */
function showLongestCall(source, name) {
  say(`Looking for the longest call of ${name}…`);
  searches.run(async (signal) => {
    /** @type {{ts: Integer, end_ns: Integer, pid: number, cpu: number, depth: number}} */
    const call = await get("longest", [["function", name], ["source", source], ...taskSelection()], signal);
    const number = call.pid > 0 ? call.pid : -2 - call.cpu;
    const track = `calls:${source}:${number}`;
    say("");
    frame(BigInt(call.ts), BigInt(call.end_ns));
    change({ span: `${track}@${call.depth}@${call.ts}`, event: "", open: [...new Set([...view.open, track])] });
    showTask(source, number);
  });
}

/** @type {Loader} */
async function functions(query, signal) {
  /** @type {Answer<{functions: {name: string, source: string | null, count: number, self_ns: Integer | null, total_ns: Integer | null, max_ns: Integer | null}[]}>} */
  const { json, notes, tables } = await get("analysis", [["name", "funcs"], ...query], signal);
  const rows = json.functions.map((one) => ({
    cells: [
      lengthCell(one.self_ns),
      lengthCell(one.total_ns),
      lengthCell(one.max_ns),
      one.count.toLocaleString("en"),
      one.name,
    ],
    source: machineOf(one),
    key: `${one.source} ${one.name}`,
    go: () => showLongestCall(machineOf(one), one.name),
  }));
  return {
    titles: [">Self", ">Total", ">Longest", ">Calls", "Function"],
    rows,
    notes: ["A click leads to the longest call.", ...notes],
    hasMore: tables[0].more,
  };
}

/** @type {Record<string, [waiting: string, Loader]>} */
export const LISTS = {
  findings: ["Looking for stalls…", findings],
  spans: ["Reading the spans…", spans],
  delays: ["Reading the delays…", delays],
  samples: ["Reading the samples…", samples],
  functions: ["Timing the functions…", functions],
};

const element = find("#list", HTMLElement);
const requests = new Latest();
/** By tab, for the tasks that are picked now. @type {Map<string, List>} */
const loaded = new Map();
let chosen = "";

/** @param {Row} row */
function choose(row) {
  chosen = row.key;
  row.go();
  markChosen();
}

function markChosen() {
  for (const row of element.querySelectorAll("tr"))
    row.classList.toggle("selected", row.dataset.key === (view.explain || chosen));
}

/** @param {Row} row @param {string[]} titles */
function rowElement(row, titles) {
  const cells = machines().length > 1 ? [...row.cells, fileName(row.source)] : row.cells;
  const line = make(
    "tr",
    { "data-key": row.key, tabindex: "0", title: inMachine(row.source).trim() },
    ...cells.map((cell, at) => make("td", styleOf(titles[at]), cell)),
  );
  line.addEventListener("click", () => choose(row));
  line.addEventListener("keydown", (event) => {
    const next = event.key === "ArrowDown" ? line.nextElementSibling : line.previousElementSibling;
    if (!["Enter", "ArrowDown", "ArrowUp"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Enter") choose(row);
    else if (next instanceof HTMLElement) next.focus();
  });
  return line;
}

/** @param {string} title */
const styleOf = (title) => ({ class: title.startsWith(">") ? "amount" : "" });

/** @param {List} list */
function render({ titles: own, rows, notes, hasMore }) {
  const titles = machines().length > 1 ? [...own, "Trace"] : own;
  const head = make(
    "thead",
    {},
    make("tr", {}, ...titles.map((title) => make("th", styleOf(title), title.replace(">", "")))),
  );
  const unused =
    view.cpu.length || view.e.length || view.filter ? "Filters on CPUs and events do not narrow this list." : "";
  const foot = make("p", { class: "notes faint" }, [...notes, unused].filter(Boolean).join(" "), " ");
  if (hasMore)
    foot.append(
      rows.length < MOST_ROWS
        ? button("Show more", () => load(Math.min(10 * rows.length, MOST_ROWS)))
        : "The command line lists the rest.",
    );
  element.replaceChildren(
    rows.length ? make("table", {}, head, make("tbody", {}, ...rows.map((row) => rowElement(row, titles)))) : "",
    foot,
  );
  markChosen();
}

/** @param {number} rows */
function load(rows) {
  const { tab } = view;
  element.replaceChildren(waiting(trace.ready ? LISTS[tab][0] : "Reading the trace…"));
  if (trace.hasFailed) element.replaceChildren(make("p", { class: "error" }, "The trace could not be read."));
  if (!trace.ready) return;
  requests.run(
    async (signal) => {
      const list = await LISTS[tab][1]([...taskSelection(), ["rows", rows]], signal);
      loaded.set(tab, list);
      if (view.tab === tab) render(list);
    },
    (why) => view.tab === tab && element.replaceChildren(make("p", { class: "notes faint" }, why)),
  );
}

function show() {
  const list = loaded.get(view.tab);
  if (list) render(list);
  else if (Object.hasOwn(LISTS, view.tab)) load(FIRST_ROWS);
}

/** To the next row, or the one before. @param {number} step */
export function stepList(step) {
  const rows = loaded.get(view.tab)?.rows ?? [];
  const row = rows[Math.max(0, rows.findIndex((one) => one.key === (view.explain || chosen)) + step)];
  if (row) choose(row);
  element.querySelector("tr.selected")?.scrollIntoView({ block: "nearest" });
}

export function startLists() {
  watch(["pid", "source"], () => {
    requests.stop();
    loaded.clear();
  });
  watch(["trace", "tab", ...FILTER_TOPICS], show);
  watch(["explain"], markChosen);
}
