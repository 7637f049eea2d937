// Lists to pick tasks, CPUs, events and counters from.

import { catalogue, taskText } from "./catalogue.js";
import { clamp, find, make } from "./dom.js";
import { counterId } from "./lanes.js";
import { toggle, trace, view } from "./state.js";

const SHOWN = 200;

/** @typedef {["show" | "pid" | "cpu" | "e", string]} Setting */
/** @typedef {{label: string, note: string, setting: Setting, other?: Setting}} Choice */

/** @param {number} count */
const eventCount = (count) => `${count.toLocaleString("en")} events`;
/** @param {number} source */
const inSource = (source) => (trace.sources.length > 1 ? ` in ${trace.sources[source].name}` : "");

/** @satisfies {Record<string, {hint: string, choices: () => Choice[]}>} */
const PICKERS = {
  tasks: {
    hint: "Enter shows the task's track. Shift+Enter filters by it.",
    choices: () =>
      catalogue.tasks
        .filter((task) => task.pid > 0)
        .map((task) => ({
          label: `${taskText(task)}${inSource(task.source)}`,
          note: eventCount(task.events),
          setting: ["show", `state:${task.source}:${task.pid}`],
          other: ["pid", String(task.pid)],
        })),
  },
  cpus: {
    hint: "Enter keeps only the ticked CPUs.",
    choices: () =>
      [...new Set(trace.tracks.filter((one) => one.kind === "events" && one.number >= 0).map((one) => one.number))].map(
        (cpu) => ({
          label: `CPU ${cpu}`,
          note: "",
          setting: ["cpu", String(cpu)],
        }),
      ),
  },
  events: {
    hint: "Enter keeps only the ticked events in the table.",
    choices: () =>
      catalogue.types.map((type) => ({ label: type.name, note: eventCount(type.events), setting: ["e", type.name] })),
  },
  counters: {
    hint: "Enter draws the field as a counter.",
    choices: () =>
      catalogue.types.flatMap((type) =>
        type.fields
          .filter((field) => field.numeric)
          .map((field) => ({
            label: `${type.name}: ${field.name}${inSource(type.source)}`,
            note: eventCount(type.events),
            setting: ["show", counterId(type.source, type.name, field.name)],
          })),
      ),
  },
};

const dialog = find("#picker", HTMLDialogElement);
const input = find("#picker input", HTMLInputElement);
const list = find("#picker ul", HTMLElement);
/** @type {Choice[]} */ let all = [];
/** @type {Choice[]} */ let fitting = [];
let current = 0;

/** @param {Setting | undefined} setting */
const isSet = (setting) => Boolean(setting && view[setting[0]].includes(setting[1]));

function render() {
  const words = input.value.toLowerCase().split(/\s+/);
  fitting = all.filter((choice) => words.every((word) => choice.label.toLowerCase().includes(word))).slice(0, SHOWN);
  current = clamp(current, 0, fitting.length - 1);
  list.replaceChildren(
    ...fitting.map((choice, index) => {
      const attributes = {
        role: "option",
        class: index === current ? "current" : "",
        "aria-selected": String(isSet(choice.setting)),
      };
      const note = isSet(choice.other) ? `filtered · ${choice.note}` : choice.note;
      const item = make("li", attributes, make("span", {}, choice.label), make("span", { class: "faint" }, note));
      item.addEventListener("click", (event) => pick(index, event.shiftKey));
      return item;
    }),
  );
  list.children[current]?.scrollIntoView({ block: "nearest" });
}

/** @param {number} index @param {boolean} isOther */
function pick(index, isOther) {
  const choice = fitting[(current = index)];
  if (choice) toggle(...((isOther && choice.other) || choice.setting));
  render();
  input.focus();
}

/** @param {keyof typeof PICKERS} name */
export function openPicker(name) {
  [all, current, input.value, input.placeholder] = [
    PICKERS[name].choices(),
    0,
    "",
    `Find ${name === "cpus" ? "CPUs" : name}`,
  ];
  find("#picker footer", HTMLElement).textContent = `${PICKERS[name].hint} Esc closes.`;
  dialog.showModal();
  render();
}

export function startPickers() {
  for (const name of /** @type {(keyof typeof PICKERS)[]} */ (Object.keys(PICKERS)))
    find(`#pick-${name}`, HTMLElement).addEventListener("click", () => openPicker(name));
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
