// The canvas's colours. A name always gets the same one.

import { change, view, watch } from "./state.js";

const HUES = [212, 28, 152, 338, 262, 48, 184, 8, 104, 292, 232, 72];
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export const palette = {
  dark: false,
  paper: "",
  surface: "",
  line: "",
  grid: "",
  ink: "",
  faint: "",
  accent: "",
  wash: "",
  danger: "",
  shade: "",
};

/** @type {Map<string, string>} */
const known = new Map();

/** @type {Record<string, [string, string]>} */
const FIXED = {
  running: ["#58b368", "#2f7a43"],
  runnable: ["#f2b33d", "#8f6612"],
  blocked: ["#e5736a", "#a8453e"],
  sleeping: ["#e3e7ee", "#2a303c"],
  hard: ["#d6453d", "#ff7b72"],
  soft: ["#8b5cd6", "#b48cff"],
  events: ["#6f9de6", "#4f7cc0"],
  other: ["#b9c0cc", "#4c5566"],
  path: ["#c2189c", "#ff7ae0"],
  onCpu: ["#f5b880", "#95582a"],
  offCpu: ["#a5c4f2", "#35558a"],
  counter: ["#1f66d655", "#6aa6ff55"],
};

/** @param {string} what */
export function fixedColor(what) {
  return FIXED[what]?.[Number(palette.dark)] ?? palette.line;
}

/** Per-CPU and numbered threads of one kind share a colour. @param {string} name */
export function colorOf(name) {
  let color = known.get(name);
  if (!color) {
    let hash = 2166136261;
    for (const letter of name.replace(/[/:][\du].*$|\d+$/, ""))
      hash = Math.imul(hash ^ letter.charCodeAt(0), 16777619) >>> 0;
    const [hue, shade] = [HUES[(hash >>> 8) % HUES.length], (hash >>> 20) % 3];
    color = palette.dark ? `hsl(${hue} 42% ${34 + 5 * shade}%)` : `hsl(${hue} 62% ${66 + 5 * shade}%)`;
    known.set(name, color);
  }
  return color;
}

/** @param {{kind: string, comm: string | null}} cause */
export function colorOfCause({ kind, comm }) {
  return kind === "softirq"
    ? fixedColor("soft")
    : /irq|nmi/.test(kind)
      ? fixedColor("hard")
      : comm
        ? colorOf(comm)
        : fixedColor("other");
}

export function switchTheme() {
  change({ theme: palette.dark ? "light" : "dark" });
}

function applyTheme() {
  palette.dark = view.theme ? view.theme === "dark" : systemIsDark.matches;
  document.documentElement.dataset.theme = palette.dark ? "dark" : "light";
  const style = getComputedStyle(document.documentElement);
  for (const name of /** @type {const} */ ([
    "paper",
    "surface",
    "line",
    "grid",
    "ink",
    "faint",
    "accent",
    "danger",
    "shade",
  ]))
    palette[name] = style.getPropertyValue(`--${name}`);
  palette.wash = style.getPropertyValue("--accent-wash");
  known.clear();
}

/** Call it before anything else watches the theme. @param {() => void} redraw */
export function startTheme(redraw) {
  watch(["theme"], applyTheme);
  systemIsDark.addEventListener("change", () => {
    applyTheme();
    redraw();
  });
  applyTheme();
}
