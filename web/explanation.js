// The pane with what `kestrace explain` says.

import { Latest, get } from "./api.js";
import { waiting } from "./banner.js";
import { inMachine, machineOf, machines } from "./catalogue.js";
import { colorOfCause } from "./colors.js";
import { find, make, swatch } from "./dom.js";
import { downloadButtons } from "./download.js";
import { embedded } from "./embedded.js";
import { showPath } from "./path.js";
import { change, frame, trace, view, watch } from "./state.js";
import { durationText } from "./time.js";

const PATH_ROWS = 20_000;
const LEGEND_ROWS = 5;

const pane = find("#explanation", HTMLElement);
const requests = new Latest();
/** @type {Answer<Explanation> | null} */
let shownAnswer = null;

/** As the address holds it. @param {number} source @param {Record<string, string | number | bigint | null | undefined>} parameters */
export function question(source, parameters) {
  const entries = Object.entries({ ...parameters, source: machines().length > 1 ? source : null });
  return String(new URLSearchParams(entries.flatMap(([key, value]) => (value === null ? [] : [[key, String(value)]]))));
}

/** A glob that matches the name. @param {string} name */
export function globOf(name) {
  return name.replace(/[*[\\]/g, "?").replace(/…$/, "*");
}

/** Zooms there, marks it, and explains it. @param {string} explain @param {bigint} start @param {bigint} end */
export function explainAndShow(explain, start, end) {
  frame(start, end);
  const fold = view.fold.filter((id) => id !== "path");
  change({ a: start, b: end, explain, span: "", event: "", scroll: "", find: "", fold });
}

/** A bar of the causes, to scale. @param {Explanation["causes"]} causes */
function causesBar(causes) {
  const parts = causes.map((cause) => {
    const part = make("div", { title: `${cause.description}: ${durationText(BigInt(cause.ns))}` });
    Object.assign(part.style, { background: colorOfCause(cause), flexGrow: String(cause.ns) });
    return part;
  });
  const legend = causes
    .slice(0, LEGEND_ROWS)
    .flatMap((cause) => [
      make("span", { class: "amount" }, durationText(BigInt(cause.ns))),
      make("span", {}, swatch(colorOfCause(cause)), cause.description),
    ]);
  return [make("div", { class: "causes" }, ...parts), make("div", { class: "legend" }, ...legend)];
}

function render() {
  if (!shownAnswer) return;
  const { json, text } = shownAnswer;
  const last = json.path.at(-1);
  const isCutShort = last && BigInt(last.start_ns) + BigInt(last.duration_ns) < BigInt(json.end_ns);
  const whose = inMachine(machineOf(json));
  const downloads = embedded
    ? []
    : downloadButtons("stall", BigInt(json.window.cut_from_ns), BigInt(json.window.to_ns), []);
  pane.replaceChildren(
    make("p", { class: "verdict" }, json.verdict.text, whose && make("span", { class: "faint" }, ` (${whose.trim()})`)),
    make("p", { class: "advice faint" }, json.advice ?? ""),
    ...causesBar(json.causes),
    isCutShort ? make("p", { class: "faint" }, "The path has too many steps to draw them all.") : "",
    make("div", { class: "actions" }, ...downloads),
    make("pre", {}, text.slice(text.indexOf("\n\n") + 1).replace(/^\n/, "")),
  );
}

function explain() {
  shownAnswer = null;
  showPath(null);
  pane.replaceChildren(waiting("Explaining…"));
  if ((!view.explain && !embedded) || !trace.ready) return requests.stop();
  requests.run(
    async (signal) => {
      /** @type {Answer<Explanation>} */
      const answer = await get("explain", [...new URLSearchParams(view.explain), ["rows", PATH_ROWS]], signal);
      shownAnswer = answer;
      render();
      showPath(answer.json);
      if (embedded) change({ a: BigInt(answer.json.start_ns), b: BigInt(answer.json.end_ns) }, false);
    },
    (why) => pane.replaceChildren(make("p", { class: embedded ? "verdict" : "error" }, why)),
  );
}

export function startExplanation() {
  watch(["explain", "trace"], explain);
  watch(["theme"], render);
}
