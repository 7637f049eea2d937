// The worst latencies, and what `kestrace explain` says about one.

import { Latest, Refusal, get } from "./api.js";
import { taskText } from "./catalogue.js";
import { colorOf, fixedColor, palette } from "./colors.js";
import { find, make, swatch } from "./dom.js";
import { showTask } from "./lanes.js";
import { change, frame, trace, view, watch } from "./state.js";
import { durationText, timeText } from "./time.js";

const list = find("#latencies", HTMLElement);
const pane = find("#explanation", HTMLElement);
const [listing, explaining] = [new Latest(), new Latest()];
/** @type {Delay[]} */
let delays = [];

/** @param {Delay} delay */
const keyOf = (delay) => `${delay.source}@${delay.pid}@${delay.ts}`;

/** @param {Delay} delay */
function jumpTo(delay) {
  const [a, b] = [BigInt(delay.ts), BigInt(delay.end_ns)];
  showTask(delay.source, delay.pid);
  frame(a, b);
  change({ a, b, delay: keyOf(delay), span: `cpu:${delay.source}:${delay.cpu}@0@${b}`, event: "" });
}

/** @param {Delay} delay */
function rowElement(delay) {
  const row = make(
    "tr",
    { "data-key": keyOf(delay), tabindex: "0" },
    make("td", { class: "amount" }, durationText(BigInt(delay.end_ns) - BigInt(delay.ts))),
    make("td", {}, swatch(colorOf(delay.comm ?? "")), taskText(delay)),
    make("td", {}, delay.kind === "wakeup" ? "wake-up" : delay.kind),
    make("td", { class: "cpu" }, String(delay.cpu)),
    make("td", { class: "time" }, timeText(BigInt(delay.ts))),
  );
  row.addEventListener("click", () => jumpTo(delay));
  row.addEventListener("keydown", (event) => {
    const next =
      event.key === "ArrowDown" ? row.nextElementSibling : event.key === "ArrowUp" ? row.previousElementSibling : row;
    if (!["Enter", "ArrowDown", "ArrowUp"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Enter") jumpTo(delay);
    else if (next instanceof HTMLElement) next.focus();
  });
  return row;
}

function markChosen() {
  for (const row of list.querySelectorAll("tr")) row.classList.toggle("selected", row.dataset.key === view.delay);
}

function render() {
  const titles = [
    ["Delay", "amount"],
    ["Task", ""],
    ["After", ""],
    ["CPU", "cpu"],
    ["Start", "time"],
  ];
  const head = make("thead", {}, make("tr", {}, ...titles.map(([title, kind]) => make("th", { class: kind }, title))));
  const none = make("p", { class: "empty" }, "No delay could be measured. Record sched_switch and sched_waking.");
  list.replaceChildren(delays.length ? make("table", {}, head, make("tbody", {}, ...delays.map(rowElement))) : none);
  markChosen();
}

/** A bar of the causes, to scale. @param {AnswerTable | undefined} table */
function causesOf(table) {
  const causes = (table?.rows ?? []).map((row) => {
    const cells = Object.fromEntries(row.map((cell, at) => [table?.columns[at].name, cell]));
    const [kind, name] = [String(cells.kind), String(cells.comm ?? cells.name ?? cells.kind)];
    const color =
      kind === "task"
        ? colorOf(name)
        : kind.includes("soft")
          ? fixedColor("soft")
          : /irq|interrupt/.test(kind)
            ? fixedColor("hard")
            : palette.faint;
    return { name, color, length: BigInt(String(cells.ns)) };
  });
  const parts = causes.map(({ name, color, length }) => {
    const part = make("div", { title: `${name}: ${durationText(length)}` });
    Object.assign(part.style, { background: color, flexGrow: String(length) });
    return part;
  });
  const legend = causes
    .slice(0, 6)
    .map(({ name, color, length }) =>
      make("span", {}, swatch(color), `${name} `, make("span", { class: "faint" }, durationText(length))),
    );
  return [make("div", { class: "causes" }, ...parts), make("div", { class: "legend" }, ...legend)];
}

function explain() {
  markChosen();
  pane.replaceChildren(
    make("p", { class: "faint" }, view.delay ? "Explaining…" : "Choose a delay to zoom to it and see its causes."),
  );
  if (!view.delay || !trace.ready) return explaining.stop();
  const [, pid, at] = view.delay.split("@");
  explaining.run(async (signal) => {
    try {
      /** @type {Answer} */
      const answer = await get(
        "explain",
        [
          ["pid", pid],
          ["at", at],
        ],
        signal,
      );
      pane.replaceChildren(
        ...causesOf(answer.tables.find((table) => table.name === "causes")),
        make("pre", {}, answer.text),
      );
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      pane.replaceChildren(make("p", { class: "error" }, error.message));
    }
  });
}

/** The next worst, or the one before. @param {number} step */
export function stepDelay(step) {
  const delay = delays[Math.max(0, delays.findIndex((one) => keyOf(one) === view.delay) + step)];
  change({ tab: "latency" });
  if (delay) jumpTo(delay);
}

export function startLatency() {
  watch(["delay", "trace", "theme"], explain);
  watch(["theme"], render);
  watch(["trace", "pid"], () => {
    if (!trace.ready) return;
    listing.run(async (signal) => {
      /** @type {{delays: Delay[]}} */
      const answer = await get(
        "delays",
        view.pid.map((pid) => ["pid", pid]),
        signal,
      );
      delays = answer.delays;
      render();
    });
  });
}
