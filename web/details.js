// The pane that describes the selected event or span.

import { Latest, get } from "./api.js";
import { waiting } from "./banner.js";
import { fileName, findTask, inMachine, pickTask, taskText } from "./catalogue.js";
import { button, definitions, find, make, say } from "./dom.js";
import { embedded } from "./embedded.js";
import { explainAndShow, globOf, question } from "./explanation.js";
import { counterId, showTask, showTrack } from "./lanes.js";
import { describe, isAsleep, spanKey, taskOf } from "./spans.js";
import { change, frame, reveal, trace, view, watch } from "./state.js";
import { durationText, timeText } from "./time.js";

/** @typedef {import("./spans.js").Span} Span */

const pane = find("#details", HTMLElement);
const requests = new Latest();

/** @param {number} source @param {number} pid */
function taskActions(source, pid) {
  const { machine } = trace.sources[source];
  return pid > 0 && !embedded
    ? [button("Show task", () => showTask(machine, pid)), button("Only this task", () => pickTask(machine, pid, true))]
    : [];
}

/** @param {EventDetails} event */
function showEvent(event) {
  /** @type {[string, ...(Node | string)[]][]} */
  const facts = [["Time", timeText(BigInt(event.ts))]];
  if (event.cpu >= 0) facts.push(["CPU", String(event.cpu)]);
  if (event.pid >= 0) facts.push(["Task", taskText(event)]);
  if (event.buffer) facts.push(["Buffer", event.buffer]);
  if (trace.sources.length > 1) facts.push(["Source", fileName(event.source)]);
  for (const { name, text, meaning, numeric } of event.fields) {
    const plot = button("plot", () => showTrack(counterId(event.source, event.event ?? "", name)), { class: "quiet" });
    const raw = meaning && numeric ? make("span", { class: "faint" }, ` ${text.replace(/^\d+ \((.*)\)$/, "$1")}`) : "";
    facts.push([name, meaning ?? text, raw, numeric ? plot : ""]);
  }
  pane.replaceChildren(
    make("h2", {}, event.event ?? "A gap", " ", make("span", { class: "faint" }, event.system ?? "")),
    definitions([...facts, ["Text", event.text]]),
    make("div", { class: "actions" }, ...taskActions(event.source, event.pid)),
  );
}

/** @param {Span} span */
export function explainSpan(span) {
  const { lane, track, item, start, end } = span;
  const task = taskOf(span);
  if (!task || embedded) return;
  const { source, pid } = task;
  const asked =
    /^(markers|async)/.test(track) && end > start && item.cut !== "start"
      ? { span: globOf(item.name), pid, at: start }
      : isAsleep(span) || (lane.kind === "state" && item.name === "runnable")
        ? { pid, at: (start + end) / 2n }
        : { pid, start, end };
  explainAndShow(question(source, asked), start, end);
}

/** An interrupt is the waker, and not the task that it came upon. @param {Wakeup} waker */
function wakerText(waker) {
  const what = waker.function ?? waker.interrupt;
  const who = {
    task: `${taskText(waker)}${waker.function ? `, in ${waker.function}` : ""}`,
    interrupt: what ? `the interrupt ${what}` : "an interrupt",
    softirq: what ? `the softirq ${what}` : "a softirq",
    timer: what ? `a timer (${what})` : "a timer",
    unknown: `${taskText(waker)} or an interrupt`,
  };
  return `${who[waker.by]}, on CPU ${waker.cpu}`;
}

/** @param {Wakeup} waker */
function goToWaker({ by, source, pid, cpu, ts, interrupt }) {
  const track = by === "task" ? `state:${source}:${pid}` : `${interrupt ? "irq" : "cpu"}:${source}:${cpu}`;
  reveal(BigInt(ts));
  change({ span: `${track}@*@${ts}`, event: "", a: BigInt(ts), b: null });
  if (by === "task") showTask(source, pid);
  else document.dispatchEvent(new CustomEvent("reveal-track", { detail: `cpu:${source}:${cpu}` }));
}

/** @param {Span} span @param {import("./timeline.js").Timeline} timeline */
function showSpan(span, { arrows: { waker }, store }) {
  const { title, facts } = describe(span, store.tracks);
  const task = taskOf(span);
  const actions = task && !embedded ? [button("Explain", () => explainSpan(span), { class: "primary" })] : [];
  if (span.lane.kind !== "cpu" && task)
    facts.unshift(["Task", `${findTask(task.source, task.pid)?.comm ?? "pid"} ${task.pid}${inMachine(task.source)}`]);
  if (task && waker) {
    const hasRun = !isAsleep(span) && (span.lane.kind === "cpu" || span.item.name === "running");
    if (isAsleep(span) && waker.reason) facts.push(["Waited for", waker.reason.replaceAll("_", " ")]);
    facts.push(["Woken by", wakerText(waker)]);
    actions.push(button("Go to waker", () => goToWaker(waker)));
    if (hasRun) facts.push(["Waited", durationText(span.start - BigInt(waker.ts))]);
    if (hasRun)
      actions.push(
        button("Explain the wait", () =>
          explainAndShow(question(task.source, { pid: task.pid, at: waker.ts }), BigInt(waker.ts), span.start),
        ),
      );
  }
  actions.push(
    button("Zoom", () => frame(span.start, span.end)),
    button("Mark", () => change({ a: span.start, b: span.end })),
  );
  if (task) actions.push(...taskActions(task.source, task.pid));
  pane.replaceChildren(make("h2", {}, title), definitions(facts), make("div", { class: "actions" }, ...actions));
}

/** @param {import("./timeline.js").Timeline} timeline @param {import("./events.js").EventTable} table */
export function startDetails(timeline, table) {
  let described = "?";
  /* A link says for itself where the table is. */
  let isFromLink = true;
  timeline.afterDraw.push(() => {
    const { selected, arrows } = timeline;
    const key = view.event
      ? "event"
      : selected
        ? `${spanKey(selected)} ${selected.item.count} ${arrows.waker?.ts}`
        : "";
    if (key === described) return;
    if (selected && !view.event && !described.startsWith(spanKey(selected)) && !(isFromLink && view.row))
      table.goTo(selected.start);
    isFromLink &&= Boolean(view.span) && !selected;
    described = key;
    if (selected && !view.event) showSpan(selected, timeline);
    else if (!key) pane.replaceChildren(make("p", { class: "faint" }, "The selected span is not on the screen."));
  });
  watch(["event", "trace"], () => {
    timeline.cursor = null;
    timeline.redraw();
    if (view.event) pane.replaceChildren(waiting("Reading the event…"));
    if (!view.event || !trace.ready) return requests.stop();
    requests.run(
      async (signal) => {
        /** @type {EventDetails} */
        const event = await get("event", [["ref", view.event]], signal);
        timeline.cursor = BigInt(event.ts);
        timeline.redraw();
        showEvent(event);
      },
      (why) => {
        say(`The link's event is not in this trace: ${why}`);
        change({ event: "" }, false);
      },
    );
  });
}
