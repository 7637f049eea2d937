// The lower panel: its tabs, its side pane, and their sizes.

import { catalogue } from "./catalogue.js";
import { clamp, find, resizer } from "./dom.js";
import { embedded } from "./embedded.js";
import { LISTS } from "./lists.js";
import { change, trace, view, watch } from "./state.js";

const TABS = ["findings", "spans", "delays", "samples", "functions", "events", "range", "notices"];
const [panel, side] = [find("#panel", HTMLElement), find("#side", HTMLElement)];

/** Those that the trace has something for. */
export function shownTabs() {
  /** @param {...string} kinds */
  const has = (...kinds) => trace.tracks.some((one) => kinds.includes(one.kind));
  /** @type {Record<string, boolean>} */
  const wanted = {
    spans: has("markers", "async"),
    functions: has("calls"),
    samples: catalogue.types.some((type) => /^(timerlat|osnoise|hwlat)(_sample)?$/.test(type.name)),
  };
  return TABS.filter((name) => wanted[name] !== false || name === view.tab);
}

function showTab() {
  if (!TABS.includes(view.tab)) return change({ tab: TABS[0] }, false);
  const shown = shownTabs();
  for (const name of TABS) {
    const tab = find(`[data-tab=${name}]`, HTMLElement);
    tab.setAttribute("aria-selected", String(name === view.tab));
    tab.hidden = !shown.includes(name);
    const isList = Object.hasOwn(LISTS, name);
    find(isList ? "#list" : `#tab-${name}`, HTMLElement).hidden = isList
      ? !Object.hasOwn(LISTS, view.tab)
      : name !== view.tab;
  }
}

/** The side pane has the selection, or else the explanation. */
function showSide() {
  const hasSelection = Boolean(view.span || view.event);
  const explains = Boolean(embedded) || (!hasSelection && Boolean(view.explain) && view.tab !== "range");
  find("#details", HTMLElement).hidden = !hasSelection;
  find("#explanation", HTMLElement).hidden = !explains;
  side.hidden = find("#side-divider", HTMLElement).hidden = !hasSelection && !explains;
  side.classList.toggle("wide", explains);
}

export function foldPanel() {
  panel.classList.toggle("folded");
}

export function foldPane() {
  side.classList.toggle("folded");
}

export function startPanel() {
  for (const name of TABS)
    find(`[data-tab=${name}]`, HTMLElement).addEventListener("click", () => {
      panel.classList.remove("folded");
      change({ tab: name });
    });
  find("#fold-panel", HTMLElement).addEventListener("click", foldPanel);
  find("#fold-side", HTMLElement).addEventListener("click", foldPane);
  /** @param {HTMLElement} pane @param {"width" | "height"} way @returns {(size: number, distance: number) => void} */
  const resize = (pane, way) => (size, distance) => {
    pane.classList.remove("folded");
    pane.style[way] = `${clamp(size - distance, 34, way === "width" ? innerWidth - 100 : innerHeight)}px`;
  };
  resizer(find("#divider", HTMLElement), "clientY", () => panel.offsetHeight, resize(panel, "height"), foldPanel);
  resizer(find("#side-divider", HTMLElement), "clientX", () => side.offsetWidth, resize(side, "width"), foldPane);
  watch(["tab", "trace"], showTab);
  watch(["tab", "span", "event", "explain"], showSide);
  watch(["explain"], () => view.explain && side.classList.remove("folded"));
  showTab();
  showSide();
}
