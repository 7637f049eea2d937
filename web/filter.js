// The filter box, with completion and errors in place, and the chips of what has been picked.

import { Latest, get } from "./api.js";
import { catalogue, pickedTaskText } from "./catalogue.js";
import { button, find, make } from "./dom.js";
import { FILTER_TOPICS, change, toggle, view, watch } from "./state.js";

const PSEUDO_FIELDS = ["COMM", "CPU", "PID"];
const SHOWN = 12;

const input = find("#filter", HTMLInputElement);
const list = find("#completions", HTMLElement);
const problem = find("#filter-error", HTMLElement);
const checks = new Latest();
/** @type {{word: string, note: string, suffix: string}[]} */
let offers = [];
let current = -1;

function wordAtCaret() {
  const before = input.value.slice(0, input.selectionStart ?? 0);
  const word = /[\w.]*$/.exec(before)?.[0] ?? "";
  return { word, head: before.slice(0, before.length - word.length) };
}

function findOffers() {
  const { word, head } = wordAtCaret();
  const events = /^(.*?):(\s|$)/.exec(head)?.[1];
  const names = events?.split(",").map((one) => one.trim()) ?? [];
  const types = catalogue.types.filter((type) =>
    names.some((name) => [type.name, type.system, `${type.system}:${type.name}`].includes(name)),
  );
  const fields = [...new Set(types.flatMap((type) => type.fields.map((field) => field.name))), ...PSEUDO_FIELDS];
  const wantsField = /(:|&&|\|\||[(!])\s*$/.test(head) && head.split('"').length % 2 === 1;
  const all =
    events === undefined
      ? catalogue.types.map((type) => ({ word: type.name, note: type.events.toLocaleString("en"), suffix: ": " }))
      : (wantsField ? fields : []).map((name) => ({ word: name, note: "", suffix: " " }));
  const fitting = all.filter((offer) => offer.word.toLowerCase().includes(word.toLowerCase()));
  return fitting.toSorted((a, b) => Number(b.word.startsWith(word)) - Number(a.word.startsWith(word))).slice(0, SHOWN);
}

/** @param {typeof offers} fresh @param {number} at */
function showOffers(fresh, at = -1) {
  [offers, current] = [fresh, at];
  list.hidden = !offers.length;
  input.setAttribute("aria-expanded", String(!list.hidden));
  list.replaceChildren(
    ...offers.map((offer, index) => {
      const item = make(
        "li",
        { role: "option", class: index === current ? "current" : "" },
        offer.word,
        make("span", { class: "faint" }, offer.note),
      );
      item.addEventListener("pointerdown", (event) => {
        event.preventDefault();
        accept(index);
      });
      return item;
    }),
  );
}

/** @param {number} index */
function accept(index) {
  const caret = input.selectionStart ?? 0;
  input.setRangeText(offers[index].word + offers[index].suffix, caret - wordAtCaret().word.length, caret, "end");
  showOffers(findOffers());
}

/** @param {string} message */
function showProblem(message) {
  problem.hidden = !message;
  problem.textContent = message;
  input.setAttribute("aria-invalid", String(Boolean(message)));
}

function apply() {
  const filter = input.value.trim().replace(/:$/, "");
  showOffers([]);
  checks.run(async (signal) => {
    if (filter) await get("check", [["F", filter]], signal);
    change({ filter });
  }, showProblem);
}

/** @param {KeyboardEvent} event */
function press(event) {
  const step = event.key === "ArrowDown" ? 1 : event.key === "ArrowUp" ? -1 : 0;
  const completes =
    event.key === "Tab"
      ? !event.shiftKey && (current >= 0 || wordAtCaret().word)
      : event.key === "Enter" && current >= 0;
  if (step)
    showOffers(findOffers(), (Math.max(current, step < 0 ? 0 : -1) + step + offers.length) % (offers.length || 1));
  else if (offers.length && completes) accept(Math.max(current, 0));
  else if (event.key === "Enter") apply();
  else if (event.key === "Escape" && offers.length) showOffers([]);
  else return;
  event.preventDefault();
}

export function clearFilters() {
  input.value = "";
  showProblem("");
  change({ filter: "", pid: [], source: "", cpu: [], e: [] });
}

function showChips() {
  const labels = /** @type {const} */ ([
    ["pid", "Task"],
    ["cpu", "CPU"],
    ["e", "Event"],
  ]);
  const chips = labels.flatMap(([key, label]) =>
    view[key].map((one) =>
      button(`${key === "pid" ? pickedTaskText(one) : `${label} ${one}`} ×`, () => toggle(key, one)),
    ),
  );
  if (view.filter) chips.unshift(button(`${view.filter} ×`, () => change({ filter: "" })));
  const bar = find("#chips", HTMLElement);
  bar.hidden = !chips.length;
  const reach = [
    view.pid.length ? "Tasks narrow every panel." : "",
    view.cpu.length ? "CPUs narrow the tracks, Events and Range." : "",
    view.filter || view.e.length ? "Filters on events narrow only Events, and Range's counts and downloads." : "",
  ];
  bar.replaceChildren(
    ...chips,
    button("Clear all", clearFilters, { id: "clear" }),
    make("span", { class: "faint" }, reach.join(" ")),
  );
}

export function startFilter() {
  input.addEventListener("keydown", press);
  input.addEventListener("input", () => {
    showProblem("");
    showOffers(input.value ? findOffers() : []);
    if (!input.value) change({ filter: "" });
  });
  input.addEventListener("blur", () => showOffers([]));
  watch(["filter"], () => (input.value = view.filter));
  watch([...FILTER_TOPICS, "trace"], showChips);
}
