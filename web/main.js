// Puts the page together, and follows the server's progress until the trace is indexed.

import { complain, get } from "./api.js";
import { loadCatalogue } from "./catalogue.js";
import { startTheme, switchTheme } from "./colors.js";
import { startDetails } from "./details.js";
import { find } from "./dom.js";
import { EventTable } from "./events.js";
import { startFilter } from "./filter.js";
import { startKeys } from "./keys.js";
import { startLatency } from "./latency.js";
import { redrawOverview, startOverview } from "./overview.js";
import { startPanel } from "./panel.js";
import { startPickers } from "./pickers.js";
import { startPointer } from "./pointer.js";
import { startRange } from "./range.js";
import { announce, change, readAddress, trace, view, watch } from "./state.js";
import { Timeline } from "./timeline.js";

/** @param {Status} status */
function showProgress({ ready, error, progress, sources }) {
  const names = sources.map((source) => source.name.split("/").findLast(Boolean)).join(", ");
  document.title = `${names} · Kestrace`;
  Object.assign(find("#title", HTMLElement), {
    textContent: names,
    title: sources.map((source) => source.name).join("\n"),
  });
  find("#progress", HTMLElement).hidden = ready;
  find("#progress progress", HTMLProgressElement).value = progress;
  Object.assign(find("#progress span", HTMLElement), {
    className: error ? "error" : "",
    textContent: error ?? `Indexing… ${Math.floor(100 * progress)}%`,
  });
}

async function followProgress() {
  /** @type {Query} */
  let query = [];
  for (let isOver = false; !isOver; query = [["wait", 1]]) {
    /** @type {Status} */
    const status = await get("status", query);
    const { ready, ticks, events, sources, tracks, notices } = status;
    if (ready) await loadCatalogue();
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
startPickers();
startLatency();
startRange();
startKeys(timeline, table);
find("#theme", HTMLElement).addEventListener("click", switchTheme);
find("#help", HTMLElement).addEventListener("click", () => find("#keys", HTMLDialogElement).showModal());
addEventListener("hashchange", readAddress);
readAddress();
timeline.element.focus();
followProgress().catch(complain);
