// Lists to pick from. A tick always filters; a button at the end of the row adds a track.

import { waiting } from "./banner.js";
import { catalogue, inMachine, isPicked, pickTask, taskText } from "./catalogue.js";
import { button, clamp, counted, find, make } from "./dom.js";
import { counterId, showTrack } from "./lanes.js";
import { toggle, trace, view, watch } from "./state.js";

const SHOWN = 200;
const TICKS = "A tick keeps only what is ticked.";

/** @typedef {{label: string, note: string, tick?: {isSet: () => boolean, flip: () => void}, track?: string}} Choice */

/** @param {"cpu" | "e"} key @param {string} value */
const tickOf = (key, value) => ({ isSet: () => view[key].includes(value), flip: () => toggle(key, value) });

/** A type's name chooses it in every trace. @returns {Choice[]} */
function eventChoices() {
  /** @type {Map<string, TypeInfo[]>} */
  const byName = new Map();
  for (const type of catalogue.types) byName.set(type.name, [...(byName.get(type.name) ?? []), type]);
  return [...byName].map(([name, types]) => ({
    label: name,
    note: inMachine(0)
      ? types.map((one) => `${one.events.toLocaleString("en")}${inMachine(one.source)}`).join(", ")
      : counted(
          types.reduce((sum, one) => sum + one.events, 0),
          "event",
        ),
    tick: tickOf("e", name),
  }));
}

/** @satisfies {Record<string, {hint: string, choices: () => Choice[]}>} */
const PICKERS = {
  tasks: {
    hint: `${TICKS} Shift+Enter adds the task's track.`,
    choices: () =>
      catalogue.tasks
        .filter((task) => task.pid > 0)
        .map(({ source, pid, comm, events }) => ({
          label: `${taskText({ comm, pid })}${inMachine(source)}`,
          note: counted(events, "event"),
          tick: { isSet: () => isPicked(source, pid), flip: () => pickTask(source, pid) },
          track: `state:${source}:${pid}`,
        })),
  },
  cpus: {
    hint: TICKS,
    choices: () =>
      [...new Set(trace.tracks.filter((one) => one.kind === "events" && one.number >= 0).map((one) => one.number))].map(
        (cpu) => ({
          label: `CPU ${cpu}`,
          note: inMachine(0) && "in every trace",
          tick: tickOf("cpu", String(cpu)),
        }),
      ),
  },
  events: { hint: TICKS, choices: eventChoices },
  counters: {
    hint: "Enter adds the field as a track for each CPU.",
    choices: () =>
      catalogue.types.flatMap((type) =>
        type.fields
          .filter((field) => field.numeric)
          .map((field) => ({
            label: `${type.name}: ${field.name}${inMachine(type.source)}`,
            note: counted(type.events, "event"),
            track: counterId(type.source, type.name, field.name),
          })),
      ),
  },
};

const dialog = find("#picker", HTMLDialogElement);
const input = find("#picker input", HTMLInputElement);
const list = find("#picker ul", HTMLElement);
/** @type {keyof typeof PICKERS} */ let opened = "tasks";
/** @type {Choice[]} */ let all = [];
/** @type {Choice[]} */ let fitting = [];
let current = 0;

/** @param {Choice} choice @param {number} index */
function choiceElement({ label, note, tick, track }, index) {
  const item = make(
    "li",
    {
      role: "option",
      class: `${index === current ? "current" : ""} ${tick ? "tickable" : ""}`,
      "aria-selected": String(Boolean(tick?.isSet())),
    },
    make("span", {}, label),
    make("span", { class: "faint" }, note),
    track ? button(view.show.includes(track) ? "Remove track" : "Add track", () => {}, { tabindex: "-1" }) : "",
  );
  item.addEventListener("click", (event) => pick(index, event.shiftKey || event.target instanceof HTMLButtonElement));
  return item;
}

function render() {
  const words = input.value.toLowerCase().split(/\s+/);
  const matching = all.filter((choice) => words.every((word) => choice.label.toLowerCase().includes(word)));
  fitting = matching.slice(0, SHOWN);
  current = clamp(current, 0, fitting.length - 1);
  list.replaceChildren(
    ...fitting.map(choiceElement),
    trace.ready ? "" : waiting("Reading the trace; this list fills in when that is done…"),
  );
  list.children[current]?.scrollIntoView({ block: "nearest" });
  const extent =
    matching.length > SHOWN
      ? `The first ${SHOWN} of ${matching.length.toLocaleString("en")}; type to narrow them. `
      : trace.ready && !matching.length
        ? "Nothing matches. "
        : "";
  find("#picker footer", HTMLElement).textContent = `${extent}${PICKERS[opened].hint} Esc closes.`;
}

/** @param {number} index @param {boolean} wantsTrack */
function pick(index, wantsTrack) {
  const { tick, track } = fitting[(current = index)] ?? {};
  if (tick && !(wantsTrack && track)) tick.flip();
  else if (track && view.show.includes(track)) toggle("show", track);
  else if (track) showTrack(track);
  render();
  input.focus();
}

/** @param {keyof typeof PICKERS} name */
export function openPicker(name) {
  [opened, all, current, input.value, input.placeholder] = [
    name,
    PICKERS[name].choices(),
    0,
    "",
    `Find ${name === "cpus" ? "CPUs" : name}`,
  ];
  dialog.showModal();
  render();
}

export function startPickers() {
  for (const name of /** @type {(keyof typeof PICKERS)[]} */ (Object.keys(PICKERS)))
    find(`#pick-${name}`, HTMLElement).addEventListener("click", () => openPicker(name));
  watch(["trace"], () => {
    if (!dialog.open) return;
    all = PICKERS[opened].choices();
    render();
  });
  input.addEventListener("input", () => {
    current = 0;
    render();
  });
  input.addEventListener("keydown", (event) => {
    if (!["Enter", "ArrowDown", "ArrowUp"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Enter") return pick(current, event.shiftKey);
    current += event.key === "ArrowDown" ? 1 : -1;
    render();
  });
  for (const one of document.querySelectorAll("dialog"))
    one.addEventListener("click", (event) => event.target === one && one.close());
}
