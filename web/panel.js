// The lower panel's tabs, its height, and the tab of notices.

import { drag, find, make } from "./dom.js";
import { change, trace, view, watch } from "./state.js";

const RESIZE_STEP = 44;
export const TABS = ["events", "latency", "range", "notices"];

function showTab() {
  if (!TABS.includes(view.tab)) return change({ tab: TABS[0] });
  for (const name of TABS) {
    find(`[data-tab=${name}]`, HTMLElement).setAttribute("aria-selected", String(name === view.tab));
    find(`#tab-${name}`, HTMLElement).hidden = name !== view.tab;
  }
}

function showNotices() {
  const tab = find("[data-tab=notices]", HTMLElement);
  tab.textContent = trace.notices.length ? `Notices (${trace.notices.length})` : "Notices";
  tab.classList.toggle(
    "error",
    trace.notices.some((one) => one.damage),
  );
  const items = trace.notices.map((one) => make("li", { class: one.damage ? "error" : "" }, one.text));
  find("#tab-notices", HTMLElement).replaceChildren(
    items.length
      ? make("ul", {}, ...items)
      : make("p", { class: "faint" }, "Nothing was lost, and nothing is damaged."),
  );
}

export function startPanel() {
  const [panel, divider] = [find("#panel", HTMLElement), find("#divider", HTMLElement)];
  for (const name of TABS)
    find(`[data-tab=${name}]`, HTMLElement).addEventListener("click", () => change({ tab: name }));
  divider.addEventListener("pointerdown", (down) =>
    drag(down, (event) => (panel.style.height = `${innerHeight - event.clientY - 2}px`)),
  );
  divider.addEventListener("keydown", (event) => {
    const step = event.key === "ArrowUp" ? 1 : event.key === "ArrowDown" ? -1 : 0;
    if (!step) return;
    event.preventDefault();
    panel.style.height = `${panel.offsetHeight + step * RESIZE_STEP}px`;
  });
  watch(["tab"], showTab);
  watch(["trace"], showNotices);
  showTab();
}
