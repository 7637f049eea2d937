// What is known of the trace, and the view, all of which the address holds.

const SHORTEST_VIEW = 20n;
const SAVE_DELAY_MS = 150;
/* Changes of these that follow each other closely are one step for the Back button. */
const GRADUAL = ["from", "to", "a", "b", "search", "find"];
const PAUSE_MS = 700;
/* And these are no step. */
const INCIDENTAL = ["scroll", "row"];

export const trace = {
  ready: false,
  hasFailed: false,
  ticks: false,
  start: 0n,
  end: 1n,
  events: 0,
  /** @type {Status["sources"]} */ sources: [],
  /** @type {TrackInfo[]} */ tracks: [],
  /** @type {Status["notices"]} */ notices: [],
};

function defaults() {
  return {
    /** Null for the whole trace. @type {bigint | null} */ from: null,
    /** @type {bigint | null} */ to: null,
    /** Markers. @type {bigint | null} */ a: null,
    /** @type {bigint | null} */ b: null,
    /** Added tracks, by id. @type {string[]} */ show: [],
    /** Tracks that stay on top. @type {string[]} */ pin: [],
    /** Groups that are folded if they start open, and the other way round. @type {string[]} */ fold: [],
    /** Words that a track's name must have. */ find: "",
    /** The machine whose tasks `pid` picks, if there are several. */ source: "",
    /** Flames that show all their depths. @type {string[]} */ open: [],
    /** @type {string[]} */ pid: [],
    /** @type {string[]} */ cpu: [],
    /** @type {string[]} */ e: [],
    filter: "",
    search: "",
    /** The selected event's reference. */ event: "",
    /** That of the table's first row. */ row: "",
    /** The selected span: track, row and start, joined by at signs; or track, * and a time inside it. */ span: "",
    /** What is explained, as the parameters of that route. */ explain: "",
    tab: "findings",
    theme: "",
    scroll: "",
    arrows: "",
  };
}

/** @typedef {ReturnType<typeof defaults>} View */
/** @typedef {keyof View | "trace" | "link" | "explained"} Topic */

export const view = defaults();

/** @type {{topics: Topic[], listener: () => void}[]} */
const listeners = [];
let saving = 0;
let isNewStep = false;
let lastStep = { at: 0, isGradual: false };

/** @param {Topic[]} topics @param {() => void} listener */
export function watch(topics, listener) {
  listeners.push({ topics, listener });
}

/** @param {string[]} changed */
export function announce(changed) {
  for (const { topics, listener } of listeners) if (topics.some((topic) => changed.includes(topic))) listener();
}

function save() {
  const query = new URLSearchParams();
  const plain = defaults();
  for (const [key, value] of Object.entries(view)) {
    if (Array.isArray(value)) for (const one of value) query.append(key, one);
    else if (value !== plain[/** @type {keyof View} */ (key)]) query.set(key, String(value));
  }
  const hash = String(query).replaceAll("%3A", ":").replaceAll("%40", "@");
  if (hash !== location.hash.slice(1)) history[isNewStep ? "pushState" : "replaceState"](null, "", `#${hash}`);
  isNewStep = false;
}

/** @param {Partial<View>} changes @param {boolean} isStep whether Back is to undo it */
export function change(changes, isStep = true) {
  const keys = /** @type {(keyof View)[]} */ (Object.keys(changes));
  const changed = keys.filter((key) => String(changes[key]) !== String(view[key]));
  if (isStep && !changed.every((key) => INCIDENTAL.includes(key))) {
    const step = { at: performance.now(), isGradual: changed.every((key) => GRADUAL.includes(key)) };
    isNewStep ||= !(step.isGradual && lastStep.isGradual && step.at - lastStep.at < PAUSE_MS);
    lastStep = step;
  }
  Object.assign(view, changes);
  announce(changed);
  if (!changed.length) return;
  clearTimeout(saving);
  saving = setTimeout(save, SAVE_DELAY_MS);
}

/** @param {string} text */
function isWellEscaped(text) {
  try {
    return Boolean(decodeURIComponent(text));
  } catch {
    return false;
  }
}

export function readAddress() {
  const query = new URLSearchParams(location.hash.slice(1));
  const entries = Object.entries(defaults()).map(([key, plain]) => {
    const text = query.get(key);
    if (Array.isArray(plain)) return [key, query.getAll(key).filter(isWellEscaped)];
    if (plain === null) return [key, text && /^-?\d{1,19}$/.test(text) ? BigInt(text) : null];
    return [key, text ?? plain];
  });
  isNewStep = lastStep.isGradual = false;
  change(Object.fromEntries(entries), false);
}

/** @param {"show" | "pin" | "fold" | "open" | "pid" | "cpu" | "e"} key @param {string} item */
export function toggle(key, item) {
  change({ [key]: view[key].includes(item) ? view[key].filter((one) => one !== item) : [...view[key], item] });
}

function wholeTrace() {
  const margin = (trace.end - trace.start) / 100n + SHORTEST_VIEW;
  return { from: trace.start - margin, to: trace.end + margin };
}

/** The times at the two edges of the timeline. */
export function shown() {
  const { from, to } = view;
  return from !== null && to !== null && to > from ? { from, to } : wholeTrace();
}

/** Shows as much of this as the trace has. @param {bigint} from @param {bigint} to */
export function show(from, to) {
  const whole = wholeTrace();
  const length = to - from < SHORTEST_VIEW ? SHORTEST_VIEW : to - from;
  if (length >= whole.to - whole.from) return change({ from: null, to: null });
  const start = from < whole.from ? whole.from : from + length > whole.to ? whole.to - length : from;
  change({ from: start, to: start + length });
}

/** With a margin. @param {bigint} from @param {bigint} to */
export function frame(from, to) {
  const margin = (to - from) / 6n + SHORTEST_VIEW / 2n;
  show(from - margin, to + margin);
}

/** Pans no more than it must. @param {bigint} time */
export function reveal(time) {
  const { from, to } = shown();
  if (time < from || time >= to) show(time - (to - from) / 2n, time + (to - from + 1n) / 2n);
}

/** Between the markers, if both are set. */
export function markedRange() {
  const { a, b } = view;
  return a === null || b === null ? null : a < b ? { from: a, to: b } : { from: b, to: a };
}

export const FILTER_TOPICS = /** @type {Topic[]} */ (["filter", "pid", "source", "cpu", "e"]);

/** The tasks that are picked, as the server takes them. @returns {Query} */
export function taskSelection() {
  const pids = /** @type {Query} */ (view.pid.map((pid) => ["pid", pid]));
  return pids.length && view.source ? [...pids, ["source", view.source]] : pids;
}

/** The whole selection. @returns {Query} */
export function selection() {
  const picks = /** @type {const} */ (["cpu", "e"]).flatMap((key) => view[key].map((one) => [key, one]));
  return /** @type {Query} */ ([...taskSelection(), ...picks, ...(view.filter ? [["F", view.filter]] : [])]);
}
