// The pane that describes the selected event or span.

import { Latest, get } from "./api.js";
import { taskText } from "./catalogue.js";
import { button, definitions, find, make } from "./dom.js";
import { counterId, showTask } from "./lanes.js";
import { describe, spanKey, taskOf } from "./spans.js";
import { change, frame, toggle, trace, view, watch } from "./state.js";
import { durationText, timeText } from "./time.js";

const pane = find("#details", HTMLElement);
const requests = new Latest();

/** @param {number} source @param {number} pid */
function taskActions(source, pid) {
  return pid > 0
    ? [button("Show task", () => showTask(source, pid)), button("Only this task", () => change({ pid: [String(pid)] }))]
    : [];
}

/** @param {EventDetails} event */
function showEvent(event) {
  /** @type {[string, string][]} */
  const facts = [["Time", timeText(BigInt(event.ts))]];
  if (event.cpu >= 0) facts.push(["CPU", String(event.cpu)]);
  if (event.pid >= 0) facts.push(["Task", taskText(event)]);
  if (event.buffer) facts.push(["Buffer", event.buffer]);
  if (trace.sources.length > 1) facts.push(["Source", trace.sources[event.source].name]);
  /** @param {string} field */
  const plot = (field) =>
    button("plot", () => toggle("show", counterId(event.source, event.event ?? "", field)), { class: "quiet" });
  pane.replaceChildren(
    make("h2", {}, event.event ?? "A gap", " ", make("span", { class: "faint" }, event.system ?? "")),
    definitions([
      ...facts,
      ...event.fields.map(
        (one) =>
          /** @type {[string, string, Node | string]} */ ([one.name, one.text, one.numeric ? plot(one.name) : ""]),
      ),
      ["Text", event.text],
    ]),
    make("div", { class: "actions" }, ...taskActions(event.source, event.pid)),
  );
}

/** @param {import("./spans.js").Span} span @param {Wakeup | null} waker */
function showSpan(span, waker) {
  const { title, facts } = describe(span);
  const task = taskOf(span);
  const actions = [
    button("Zoom", () => frame(span.start, span.end)),
    button("Mark", () => change({ a: span.start, b: span.end })),
  ];
  if (task) actions.push(...taskActions(task.source, task.pid));
  if (task && waker) {
    facts.push(["Woken by", `${taskText(waker)}, on CPU ${waker.cpu}`]);
    if (span.item.name !== "runnable") facts.push(["Waited", durationText(span.start - BigInt(waker.ts))]);
    actions.push(button("Explain", () => change({ delay: `${task.source}@${task.pid}@${waker.ts}`, tab: "latency" })));
  }
  pane.replaceChildren(make("h2", {}, title), definitions(facts), make("div", { class: "actions" }, ...actions));
}

/** @param {import("./timeline.js").Timeline} timeline @param {import("./events.js").EventTable} table */
export function startDetails(timeline, table) {
  let described = "?";
  timeline.onDraw = () => {
    const { selected, arrows } = timeline;
    const key = view.event
      ? "event"
      : selected
        ? `${spanKey(selected)} ${selected.item.count} ${arrows.waker?.ts}`
        : "";
    if (key === described) return;
    if (selected && !view.event && !described.startsWith(spanKey(selected))) table.goTo(selected.start);
    described = key;
    if (selected && !view.event) showSpan(selected, arrows.waker);
    else if (!key)
      pane.replaceChildren(make("p", { class: "faint" }, "Select an event or a span. Press ? for the keys."));
  };
  watch(["event", "trace"], () => {
    timeline.cursor = null;
    timeline.redraw();
    if (!view.event || !trace.ready) return requests.stop();
    requests.run(async (signal) => {
      /** @type {EventDetails} */
      const event = await get("event", [["ref", view.event]], signal);
      timeline.cursor = BigInt(event.ts);
      timeline.redraw();
      showEvent(event);
    });
  });
}
