// The table of events. It holds only those near the ones it shows, and follows the timeline.

import { Latest, Refusal, get } from "./api.js";
import { waiting } from "./banner.js";
import { makeColumns, rowElement, sizeColumns } from "./columns.js";
import { clamp, counted, drag, find, make, say } from "./dom.js";
import { embedded } from "./embedded.js";
import { FILTER_TOPICS, change, reveal, selection, show, shown, trace, view, watch } from "./state.js";

const ROW_PIXELS = 22;
const PAGE = 120;
const KEPT = 1000;
const FOLLOW_DELAY_MS = 80;
const TYPING_DELAY_MS = 300;

/** The search, once the server has found it sound. */
let search = "";

/** @param {Query} place @param {number} count @param {AbortSignal} signal @returns {Promise<EventRow[]>} */
async function fetchEvents(place, count, signal) {
  /** @type {{events: EventRow[]}} */
  const answer = await get("events", [...place, ["count", count], ["search", search], ...selection()], signal);
  return answer.events;
}

export class EventTable {
  element = find("#events", HTMLElement);
  /** @type {EventRow[]} */ #rows = [];
  #top = 0;
  #hasStart = false;
  #hasEnd = false;
  #requests = new Latest();
  #searches = new Latest();
  #counts = new Latest();
  #copies = new Latest();
  #following = 0;
  /** What the table has last put in the address as its first row. */ #place = "";
  /** The row at the other end of the selection from the selected event. */ #anchor = "";
  /** Why there are no rows. @type {Node | string} */ #emptiness = waiting("Reading the trace…");
  /** While the table moves the timeline, it must not follow it. */ #isLeading = false;

  constructor() {
    watch(["trace"], makeColumns);
    watch(["trace", ...FILTER_TOPICS], () => this.#restart());
    /* An address that names a row overrules its own times. */
    const isSent = () => Boolean(view.row) && view.row !== this.#place;
    watch(["from", "to"], () => isSent() || this.#follow());
    watch(["row"], () => isSent() && this.#restart());
    watch(["theme", "tab", "event"], () => this.#render());
    watch(["tab"], () => this.#count());
    let typing = 0;
    watch(["search", "trace"], () => {
      clearTimeout(typing);
      typing = setTimeout(
        () => this.#searches.isBusy || this.#searches.run((signal) => this.#adoptSearch(signal)),
        TYPING_DELAY_MS,
      );
    });
    find("#copy", HTMLElement).addEventListener("click", () => this.copy());
    new ResizeObserver(() => {
      sizeColumns();
      this.#render();
    }).observe(this.element);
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
      this.#select(
        this.#rows.find((row) => row.ref === key),
        event.shiftKey,
      );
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

  /** Rows of another filter must not pass for this one's. The table's place outlasts them. */
  #restart() {
    if (!trace.ready || embedded) return;
    clearTimeout(this.#following);
    [this.#rows, this.#place, this.#anchor, this.#emptiness] = [
      [],
      view.row,
      "",
      waiting(selection().length ? "Filtering…" : "Reading…"),
    ];
    this.#render();
    this.#load(
      view.row || view.event ? ["ref", view.row || view.event] : ["at", shown().from],
      !view.row && Boolean(view.event),
    );
    this.#count();
  }

  #count() {
    const label = find("#count", HTMLElement);
    const query = [...selection(), /** @type {Query[number]} */ (["search", search])];
    label.hidden = view.tab !== "events";
    if (!trace.ready || label.hidden || label.dataset.of === String(query)) return;
    label.dataset.of = String(query);
    label.textContent = "Counting…";
    this.#counts.run(
      async (signal) => {
        /** @type {{events: number, matches: number}} */
        const { events, matches } = await get("count", query, signal);
        const rows =
          events === trace.events
            ? counted(events, "event")
            : `${events.toLocaleString("en")} of ${counted(trace.events, "event")}`;
        label.textContent = search ? `${rows}, ${counted(matches, "match")}` : rows;
      },
      (why) => (label.textContent = `Not counted: ${why}`),
    );
  }

  /** @param {AbortSignal} signal */
  async #adoptSearch(signal) {
    if (!trace.ready || embedded || search === view.search) return;
    const wanted = view.search;
    if (wanted) await get("check", [["grep", wanted]], signal);
    search = wanted;
    say("");
    this.#count();
    if (this.#rows.length) this.#load(["ref", this.#rows[this.#top].ref]);
    else this.#restart();
    if (wanted !== view.search) await this.#adoptSearch(signal);
  }

  #keepPlace() {
    change({ row: (this.#place = this.#rows[this.#top]?.ref ?? "") });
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
    if (trace.ready && !embedded) this.#load(["at", time], false, () => this.#keepPlace());
  }

  /** To a share of the trace's length. @param {number} share */
  #jump(share) {
    const time = trace.start + BigInt(Math.round(clamp(share, 0, 1) * Number(trace.end - trace.start)));
    const { from, to } = shown();
    this.#lead(() => show(time, time + to - from));
    this.goTo(time);
  }

  /** @param {Query[number]} place @param {boolean} hasContext whether rows before it are shown too @param {() => void} [then] */
  #load(place, hasContext = false, then) {
    this.element.setAttribute("aria-busy", "true");
    /** @param {AbortSignal} signal */
    const load = async (signal) => {
      const after = await fetchEvents([place], PAGE, signal).catch((error) => {
        if (!(error instanceof Refusal) || place[0] !== "ref") throw error;
        /* A link may name an event of another trace. */
        place = ["at", shown().from];
        return fetchEvents([place], PAGE, signal);
      });
      const before = await fetchEvents([place, ["back", 1]], PAGE, signal);
      [this.#rows, this.#hasStart, this.#hasEnd] = [[...before, ...after], before.length < PAGE, after.length < PAGE];
      this.#top = before.length - (hasContext ? Math.floor(this.#capacity / 3) : 0);
      this.#emptiness = "No event passes the filter.";
      this.element.setAttribute("aria-busy", "false");
      this.#render();
      then?.();
    };
    this.#requests.run(load, (why) => {
      [this.#rows, this.#emptiness] = [[], make("span", { class: "error" }, why)];
      this.element.setAttribute("aria-busy", "false");
      this.#render();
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
    this.#keepPlace();
    this.#extend();
  }

  /** @param {EventRow | undefined} row @param {boolean} [widens] */
  #select(row, widens) {
    if (!row) return;
    this.#anchor = widens ? this.#anchor || view.event : "";
    const at = this.#rows.indexOf(row);
    this.#top = clamp(this.#top, at - this.#capacity + 1, at);
    this.#lead(() => reveal(BigInt(row.ts)));
    change({ event: row.ref, span: "", tab: "events" });
    this.#render();
    this.#keepPlace();
    this.#extend();
  }

  #selectedRows() {
    const [at, other] = [view.event, this.#anchor].map((ref) => this.#rows.findIndex((row) => row.ref === ref));
    return at < 0 ? [] : this.#rows.slice(other < 0 ? at : Math.min(at, other), Math.max(at, other) + 1);
  }

  /** Puts the selected rows on the clipboard, as `report` prints them. */
  copy() {
    const rows = this.#selectedRows();
    const count = rows.filter((row) => row.event !== null).length;
    if (!count) return;
    this.#copies.run(async (signal) => {
      /** @type {{text: string}} */
      const { text } = await get("report", [["ref", rows[0].ref], ["count", count], ...selection()], signal);
      await navigator.clipboard.writeText(text).then(
        () => say(`Copied ${counted(count, "event")}.`),
        () => say("The browser does not allow copying."),
      );
    });
  }

  /** Moves the selection by rows, or with `isPage` by screens. @param {number} step @param {boolean} [isPage] @param {boolean} [widens] */
  step(step, isPage, widens) {
    const at = this.#rows.findIndex((row) => row.ref === view.event);
    const isShown = at >= this.#top && at < this.#top + this.#capacity;
    this.#select(
      this.#rows[isShown ? clamp(at + step * (isPage ? this.#capacity : 1), 0, this.#rows.length - 1) : this.#top],
      widens,
    );
  }

  /** @param {boolean} isLast */
  selectEnd(isLast) {
    this.#load(["at", isLast ? trace.end + 1n : trace.start], false, () =>
      this.#select(this.#rows.at(isLast ? -1 : 0)),
    );
  }

  /** From the selected event, or else the first that is shown; it wraps around once. @param {boolean} isBack */
  search(isBack) {
    if (!view.search || !trace.ready) return;
    /** @type {Query} */
    const rest = isBack
      ? [
          ["matching", 1],
          ["back", 1],
        ]
      : [["matching", 1]];
    const first = this.#rows[this.#top]?.ref;
    /** @type {Query[number]} */
    const place = view.event ? [isBack ? "ref" : "after", view.event] : first ? ["ref", first] : ["at", shown().from];
    this.#searches.run(async (signal) => {
      await this.#adoptSearch(signal);
      say("Searching…");
      const [near] = await fetchEvents([place, ...rest], 1, signal);
      const [found] = near
        ? [near]
        : await fetchEvents([["at", isBack ? trace.end + 1n : trace.start], ...rest], 1, signal);
      say(near ? "" : found ? `The search went on from the ${isBack ? "end" : "start"}.` : "No event matches.");
      if (!found) return;
      this.#lead(() => reveal(BigInt(found.ts)));
      this.#anchor = "";
      change({ event: found.ref, span: "", tab: "events" });
      const at = this.#rows.findIndex((row) => row.ref === found.ref);
      if (at < this.#top || at >= this.#top + this.#capacity)
        this.#load(["ref", found.ref], true, () => this.#keepPlace());
    });
  }

  #render() {
    const selected = new Set(this.#selectedRows());
    find("#copy", HTMLElement).hidden = view.tab !== "events" || !selected.size;
    this.#top = clamp(this.#top, 0, Math.max(0, this.#rows.length - this.#capacity));
    const rows = this.#rows.slice(this.#top, this.#top + this.#capacity + 1);
    find("#events tbody", HTMLElement).replaceChildren(...rows.map((row) => rowElement(row, selected.has(row))));
    find("#events .empty", HTMLElement).replaceChildren(rows.length ? "" : this.#emptiness);
    const share = rows.length ? Number(BigInt(rows[0].ts) - trace.start) / Number(trace.end - trace.start || 1n) : 0;
    find("#scrollbar div", HTMLElement).style.top = `calc(${clamp(share, 0, 1)} * (100% - 28px))`;
  }
}
