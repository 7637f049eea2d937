// Puts the page together, and follows the server's progress until the trace is indexed.

import { get } from "./api.js";
import { startBanner } from "./banner.js";
import { fileName, loadCatalogue } from "./catalogue.js";
import { startTheme, switchTheme } from "./colors.js";
import { startDetails } from "./details.js";
import { find, say } from "./dom.js";
import { embedded } from "./embedded.js";
import { EventTable } from "./events.js";
import { startExplanation } from "./explanation.js";
import { startFilter } from "./filter.js";
import { startKeys } from "./keys.js";
import { startLists } from "./lists.js";
import { startNotices } from "./notices.js";
import { redrawOverview, startOverview } from "./overview.js";
import { startPanel } from "./panel.js";
import { startPickers } from "./pickers.js";
import { startPointer } from "./pointer.js";
import { startRange } from "./range.js";
import { announce, change, readAddress, show, shown, trace, view, watch } from "./state.js";
import { earlier, parseTime, timeText } from "./time.js";
import { Timeline } from "./timeline.js";

/** A report's times are rounded to this. */
const ROUNDING = 1000n;
const WIDEST_AFTER_JUMP = 10_000_000n;

/** @param {Status} status */
function showProgress({ ready, error, progress, sources }) {
  const names = sources.map((_, at) => fileName(at)).join(", ");
  document.title = `${names} · Kestrace`;
  Object.assign(find("#title", HTMLElement), {
    textContent: names,
    title: sources.map((source) => source.name).join("\n"),
  });
  find("#progress", HTMLElement).hidden = ready;
  find("#progress progress", HTMLProgressElement).value = progress;
  Object.assign(find("#progress span", HTMLElement), {
    className: error ? "error" : "",
    textContent:
      error ?? `Reading the trace… ${Math.floor(100 * progress)}%. Losses are not marked until that is done.`,
  });
}

async function followProgress() {
  /** @type {Query} */
  let query = [];
  for (let isOver = false; !isOver; query = [["wait", 1]]) {
    /** @type {Status} */
    const status = await get("status", query);
    const { ready, ticks, events, sources, tracks, notices } = status;
    if (ready) await loadCatalogue(sources);
    Object.assign(trace, {
      ready,
      ticks,
      events,
      sources,
      tracks,
      notices,
      start: BigInt(status.start),
      end: BigInt(status.end),
    });
    trace.hasFailed = status.error !== null;
    showProgress(status);
    announce(["trace"]);
    isOver = ready || trace.hasFailed;
  }
}

/** @param {EventTable} table */
function startSearch(table) {
  const input = find("#search", HTMLInputElement);
  input.addEventListener("input", () => change({ search: input.value }));
  input.addEventListener("keydown", (event) => event.key === "Enter" && table.search(event.shiftKey));
  find("#search-next", HTMLElement).addEventListener("click", () => table.search(false));
  find("#search-previous", HTMLElement).addEventListener("click", () => table.search(true));
  watch(["search"], () => (input.value = view.search));
}

/** @param {EventTable} table */
function startGoTo(table) {
  const input = find("#goto", HTMLInputElement);
  input.addEventListener("input", () => input.setAttribute("aria-invalid", "false"));
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    const time = parseTime(input.value);
    const isInside = time !== null && time >= trace.start - ROUNDING && time <= trace.end + ROUNDING;
    input.setAttribute("aria-invalid", String(!isInside));
    say(isInside ? "" : `Give a time from ${timeText(trace.start)} to ${timeText(trace.end)}.`);
    if (!isInside) return;
    const half = earlier(shown().to - shown().from, WIDEST_AFTER_JUMP) / 2n;
    show(time - half, time + half);
    change({ a: time, b: null, event: "", span: "", tab: "events" });
    table.goTo(/\.\d{6}\b/.test(input.value) ? time - ROUNDING / 2n : time);
    timeline.element.focus();
  });
}

document.body.classList.toggle("embedded", Boolean(embedded));
startTheme(() => {
  timeline.redraw();
  redrawOverview();
});
startPanel();
const timeline = new Timeline();
const table = new EventTable();
startOverview();
startPointer(timeline);
startDetails(timeline, table);
startFilter();
startSearch(table);
startGoTo(table);
startPickers();
startExplanation();
if (!embedded) for (const start of [startLists, startRange, startNotices, startBanner]) start();
startKeys(timeline, table);
find("#theme", HTMLElement).addEventListener("click", switchTheme);
find("#help", HTMLElement).addEventListener("click", () => find("#keys", HTMLDialogElement).showModal());
addEventListener("popstate", readAddress);
readAddress();
timeline.element.focus();
followProgress();
