// The tab of what the trace lacks: its gaps, what was left out of the recording, and the readers' notices.

import { Latest, get } from "./api.js";
import { waiting } from "./banner.js";
import { fileName, inMachine, machines } from "./catalogue.js";
import { button, counted, find, make } from "./dom.js";
import { frame, trace, watch } from "./state.js";
import { timeText } from "./time.js";

const FIRST_ROWS = 200;
const MOST_ROWS = 20_000;

const pane = find("#tab-notices", HTMLElement);
const tab = find("[data-tab=notices]", HTMLElement);
const requests = new Latest();

/** @param {GapsAnswer["gaps"][number]} gap */
function gapRow({ ts, end_ns, source, cpu, text }) {
  const cells = [
    cpu < 0 ? "Any CPU" : `CPU ${cpu}`,
    text,
    `${text.endsWith("first event") ? "up" : timeText(BigInt(ts))} to ${timeText(BigInt(end_ns))}`,
  ];
  if (machines().length > 1) cells.push(fileName(source));
  const row = make("tr", { "data-key": "", tabindex: "0" }, ...cells.map((cell) => make("td", {}, cell)));
  const margin = ts === end_ns ? (trace.end - trace.start) / 100n : 0n;
  const go = () => frame(BigInt(ts) - margin, BigInt(end_ns) + margin);
  row.addEventListener("click", go);
  row.addEventListener("keydown", (event) => event.key === "Enter" && go());
  return row;
}

/** @param {GapsAnswer} answer */
function render({ gaps, machines, total, lost, uncounted, undrawn }) {
  const omissions = machines.flatMap(({ source, lacks_cpus, filters_tasks }) => [
    ...(lacks_cpus
      ? [`Only some CPUs were recorded${inMachine(source)}, and tasks may have run on the others unseen.`]
      : []),
    ...(filters_tasks
      ? [`Only some tasks' switches were recorded${inMachine(source)}, so the others may have run unseen.`]
      : []),
  ]);
  if (undrawn)
    omissions.push(
      `${counted(undrawn, "asynchronous marker")} or values of counters are past the limit on tracks, and not drawn.`,
    );
  const notices = [...omissions.map((text) => ({ text, damage: false })), ...trace.notices];
  const counts = [
    Number(lost) ? `${counted(Number(lost), "event")} lost` : "",
    uncounted ? `${uncounted} with no count` : "",
  ].filter(Boolean);
  const more = gaps.length < MOST_ROWS ? button("Show more", () => load(Math.min(10 * gaps.length, MOST_ROWS))) : "";
  const count = total + notices.length;
  tab.textContent = count ? `Notices (${count.toLocaleString("en")})` : "Notices";
  tab.classList.toggle("error", total > 0 || notices.some((one) => one.damage));
  pane.replaceChildren(
    count ? "" : make("p", { class: "faint" }, "The trace tells of no lost events, and nothing is damaged."),
    make("ul", {}, ...notices.map((one) => make("li", { class: one.damage ? "error" : "" }, one.text))),
    total
      ? make("h2", { class: "error" }, `${counted(total, "gap")}${counts.length ? ":" : ""} ${counts.join(", and ")}`)
      : "",
    make("table", {}, ...gaps.map(gapRow)),
    total > gaps.length ? make("p", { class: "notes faint" }, `The first ${gaps.length}. `, more) : "",
  );
}

/** @param {number} rows */
function load(rows) {
  requests.run(async (signal) => render(await get("gaps", [["rows", rows]], signal)));
}

export function startNotices() {
  watch(["trace"], () => {
    const early = make("ul", {}, ...trace.notices.map((one) => make("li", {}, one.text)));
    pane.replaceChildren(early, trace.hasFailed ? "" : waiting("Losses are known once the whole trace has been read…"));
    if (trace.ready) load(FIRST_ROWS);
  });
}
