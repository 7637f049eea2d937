// The table of events. It holds only those near the ones it shows, and follows the timeline.

import { Latest, get } from "./api.js";
import { taskText } from "./catalogue.js";
import { colorOf } from "./colors.js";
import { clamp, drag, find, make, say, swatch } from "./dom.js";
import { FILTER_TOPICS, change, reveal, selection, show, shown, trace, view, watch } from "./state.js";
import { timeText } from "./time.js";

const ROW_PIXELS = 22;
const PAGE = 120;
const KEPT = 1000;
const FOLLOW_DELAY_MS = 80;

/** @param {Query} place @param {number} count @param {AbortSignal} signal @returns {Promise<EventRow[]>} */
async function fetchEvents(place, count, signal) {
  /** @type {{events: EventRow[]}} */
  const answer = await get("events", [...place, ["count", count], ...selection()], signal);
  return answer.events;
}

/** @param {EventRow} row */
function rowElement(row) {
  const task = row.pid < 0 ? [] : [swatch(row.pid ? colorOf(row.comm ?? "") : "transparent"), taskText(row)];
  return make(
    "tr",
    { "data-key": row.ref, class: `${row.ref === view.event ? "selected" : ""} ${row.event === null ? "gap" : ""}` },
    make("td", { class: "number" }, String(row.number ?? "")),
    make("td", { class: "time" }, timeText(BigInt(row.ts))),
    make("td", { class: "cpu" }, row.cpu < 0 ? "" : String(row.cpu)),
    make("td", {}, ...task),
    make("td", {}, row.event ?? "gap"),
    make("td", {}, row.text),
  );
}

export class EventTable {
  element = find("#events", HTMLElement);
  /** @type {EventRow[]} */ #rows = [];
  #top = 0;
  #hasStart = false;
  #hasEnd = false;
  #requests = new Latest();
  #searches = new Latest();
  #following = 0;
  /** While the table moves the timeline, it must not follow it. */ #isLeading = false;

  constructor() {
    watch(["trace"], () => trace.ready && this.#restart());
    watch(FILTER_TOPICS, () => trace.ready && this.#restart());
    watch(["from", "to"], () => this.#follow());
    watch(["theme", "tab"], () => this.#render());
    watch(["event"], () => this.#render());
    new ResizeObserver(() => this.#render()).observe(this.element);
    let turned = 0;
    this.element.addEventListener(
      "wheel",
      (event) => {
        turned += event.deltaMode ? event.deltaY : event.deltaY / ROW_PIXELS;
        this.#scroll(Math.trunc(turned));
        turned %= 1;
      },
      { passive: true },
    );
    this.element.addEventListener("click", (event) => {
      const key = event.target instanceof Element ? event.target.closest("tr")?.dataset.key : null;
      this.#select(this.#rows.find((row) => row.ref === key));
    });
    const bar = find("#scrollbar", HTMLElement);
    bar.addEventListener("pointerdown", (down) => {
      /** @param {PointerEvent} event */
      const move = (event) =>
        this.#jump((event.clientY - bar.getBoundingClientRect().top - 14) / (bar.clientHeight - 28));
      move(down);
      drag(down, move);
    });
  }

  get #capacity() {
    return Math.max(1, Math.floor(this.element.clientHeight / ROW_PIXELS) - 1);
  }

  /** @param {() => void} move */
  #lead(move) {
    this.#isLeading = true;
    move();
    this.#isLeading = false;
  }

  #restart() {
    this.element.style.setProperty("--number-digits", String(String(trace.events).length));
    this.element.style.setProperty("--time-digits", String(timeText(trace.end).length));
    this.#load(view.event ? ["ref", view.event] : ["at", shown().from]);
  }

  #follow() {
    const { from, to } = shown();
    const selected = this.#rows.find((row) => row.ref === view.event);
    if (this.#isLeading || !trace.ready || (selected && BigInt(selected.ts) >= from && BigInt(selected.ts) < to))
      return;
    clearTimeout(this.#following);
    this.#following = setTimeout(() => this.goTo(shown().from), FOLLOW_DELAY_MS);
  }

  /** @param {bigint} time */
  goTo(time) {
    clearTimeout(this.#following);
    if (trace.ready) this.#load(["at", time]);
  }

  /** To a share of the trace's length. @param {number} share */
  #jump(share) {
    const time = trace.start + BigInt(Math.round(clamp(share, 0, 1) * Number(trace.end - trace.start)));
    const { from, to } = shown();
    this.#lead(() => show(time, time + to - from));
    this.goTo(time);
  }

  /** @param {Query[number]} place @param {() => void} [then] */
  #load(place, then) {
    this.element.setAttribute("aria-busy", "true");
    this.#requests.run(async (signal) => {
      const after = await fetchEvents([place], PAGE, signal);
      const before = await fetchEvents([place, ["back", 1]], PAGE, signal);
      [this.#rows, this.#hasStart, this.#hasEnd] = [[...before, ...after], before.length < PAGE, after.length < PAGE];
      this.#top = before.length - (place[0] === "ref" ? Math.floor(this.#capacity / 3) : 0);
      this.element.setAttribute("aria-busy", "false");
      this.#render();
      then?.();
    });
  }

  /** Fetches more, at whichever end is near. */
  #extend() {
    const isBack = !this.#hasStart && this.#top < PAGE / 2;
    if (
      this.#requests.isBusy ||
      !this.#rows.length ||
      (!isBack && (this.#hasEnd || this.#top + this.#capacity + PAGE / 2 < this.#rows.length))
    )
      return;
    this.#requests.run(async (signal) => {
      const edge = this.#rows[isBack ? 0 : this.#rows.length - 1].ref;
      const more = await fetchEvents(
        isBack
          ? [
              ["ref", edge],
              ["back", 1],
            ]
          : [["after", edge]],
        PAGE,
        signal,
      );
      const all = isBack ? [...more, ...this.#rows] : [...this.#rows, ...more];
      const spare = Math.max(0, all.length - KEPT);
      this.#rows = isBack ? all.slice(0, KEPT) : all.slice(spare);
      this.#top += isBack ? more.length : -spare;
      this.#hasStart = isBack ? more.length < PAGE : this.#hasStart && !spare;
      this.#hasEnd = isBack ? this.#hasEnd && !spare : more.length < PAGE;
      this.#render();
    });
  }

  /** @param {number} rows */
  #scroll(rows) {
    if (!rows) return;
    this.#top += rows;
    this.#render();
    const first = this.#rows[this.#top];
    if (first) this.#lead(() => reveal(BigInt(first.ts)));
    this.#extend();
  }

  /** @param {EventRow | undefined} row */
  #select(row) {
    if (!row) return;
    const at = this.#rows.indexOf(row);
    this.#top = clamp(this.#top, at - this.#capacity + 1, at);
    this.#lead(() => reveal(BigInt(row.ts)));
    change({ event: row.ref, span: "" });
    this.#extend();
  }

  /** Moves the selection by rows, or with `isPage` by screens. @param {number} step @param {boolean} [isPage] */
  step(step, isPage) {
    const at = this.#rows.findIndex((row) => row.ref === view.event);
    const isShown = at >= this.#top && at < this.#top + this.#capacity;
    this.#select(
      this.#rows[isShown ? clamp(at + step * (isPage ? this.#capacity : 1), 0, this.#rows.length - 1) : this.#top],
    );
  }

  /** @param {boolean} isLast */
  selectEnd(isLast) {
    this.#load(["at", isLast ? trace.end + 1n : trace.start], () => this.#select(this.#rows.at(isLast ? -1 : 0)));
  }

  /** From the selected event, or else the first that is shown; it wraps around once. @param {boolean} isBack */
  search(isBack) {
    if (!view.search || !trace.ready) return;
    /** @type {Query} */
    const rest = isBack
      ? [
          ["grep", view.search],
          ["back", 1],
        ]
      : [["grep", view.search]];
    const first = this.#rows[this.#top]?.ref;
    /** @type {Query[number]} */
    const place = view.event ? [isBack ? "ref" : "after", view.event] : first ? ["ref", first] : ["at", shown().from];
    say("Searching…");
    this.#searches.run(async (signal) => {
      const [near] = await fetchEvents([place, ...rest], 1, signal);
      const [found] = near
        ? [near]
        : await fetchEvents([["at", isBack ? trace.end + 1n : trace.start], ...rest], 1, signal);
      say(near ? "" : found ? `The search went on from the ${isBack ? "end" : "start"}.` : "No event matches.");
      if (!found) return;
      this.#lead(() => reveal(BigInt(found.ts)));
      change({ event: found.ref, span: "", tab: "events" });
      this.#load(["ref", found.ref]);
    });
  }

  #render() {
    if (view.tab !== "events") return;
    this.#top = clamp(this.#top, 0, Math.max(0, this.#rows.length - this.#capacity));
    const rows = this.#rows.slice(this.#top, this.#top + this.#capacity + 1);
    const none = make(
      "tr",
      {},
      make("td", { colspan: "6", class: "empty" }, trace.ready ? "No event passes the filter." : "Reading the trace…"),
    );
    find("#events tbody", HTMLElement).replaceChildren(...(rows.length ? rows.map(rowElement) : [none]));
    const share = rows.length ? Number(BigInt(rows[0].ts) - trace.start) / Number(trace.end - trace.start || 1n) : 0;
    find("#scrollbar div", HTMLElement).style.top = `calc(${clamp(share, 0, 1)} * (100% - 28px))`;
  }
}
