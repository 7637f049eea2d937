// Arrows from a waker to the task that it woke: for the selected span, or for all when few are on the screen.

import { Latest, get } from "./api.js";
import { palette } from "./colors.js";
import { embedded } from "./embedded.js";
import { trace, view } from "./state.js";
import { isAsleep, spanKey, taskOf } from "./spans.js";

/* A shorter arrow within one CPU is a blot. */
const SHORTEST_PIXELS = 14;

/** @typedef {import("./lanes.js").Lane} Lane */
/** @typedef {import("./draw.js").Scene} Scene */

/** @param {CanvasRenderingContext2D} context @param {number[]} tail @param {number[]} head */
function drawArrow(context, [x0, y0], [x1, y1]) {
  const bend = Math.max(14, Math.min(60, (x1 - x0) / 2));
  const curve = `C${x0 + bend} ${y0} ${x1 - bend} ${y1} ${x1 - 5} ${y1}`;
  /* Within one lane it keeps to the top edge, clear of the names. */
  const detour = `q0 -13 10 -13H${x1 - 24}q6 0 7 6.5T${x1 - 5} ${y1}`;
  const line = new Path2D(`M${x0} ${y0}${y0 === y1 && x1 - x0 > 40 ? detour : curve}`);
  for (const [color, width] of /** @type {const} */ ([
    [palette.paper, 3],
    [palette.ink, 1.25],
  ])) {
    Object.assign(context, { strokeStyle: color, lineWidth: width });
    context.stroke(line);
  }
  context.fillStyle = palette.ink;
  context.fill(new Path2D(`M${x1} ${y1}l-7 -3.5v7zM${x0 - 3} ${y0}a3 3 0 1 0 6 0a3 3 0 1 0 -6 0`));
}

export class Arrows {
  /** What woke the selected span's task. @type {Wakeup | null} */
  waker = null;
  /** @type {Wakeup[]} */
  #all = [];
  #wakerRequests = new Latest();
  #allRequests = new Latest();
  #span = "";
  #window = "";
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  /** @param {import("./spans.js").Span | null} span */
  follow(span) {
    const key = span ? spanKey(span) : "";
    if (key === this.#span || !trace.ready || embedded) return;
    [this.#span, this.waker] = [key, null];
    const task =
      span && (span.lane.kind === "cpu" || (span.lane.kind === "state" && span.item.name !== "unknown"))
        ? taskOf(span)
        : null;
    if (!span || !task) return this.#wakerRequests.stop();
    this.#wakerRequests.run(async (signal) => {
      /** @type {{wakeups: Wakeup[]}} */
      const answer = await get(
        "waker",
        [
          ["source", task.source],
          ["pid", task.pid],
          ["at", isAsleep(span) ? span.end : span.start],
        ],
        signal,
      );
      this.waker = answer.wakeups[0] ?? null;
      this.#onChange();
    });
  }

  /** @param {bigint} from @param {bigint} to */
  want(from, to) {
    if (
      view.arrows === "off" ||
      !trace.ready ||
      this.#window === `${from} ${to}` ||
      this.#allRequests.isBusy ||
      embedded
    )
      return;
    this.#window = `${from} ${to}`;
    this.#allRequests
      .run(async (signal) => {
        /** @type {{wakeups: Wakeup[]}} */
        const answer = await get(
          "wakeups",
          [
            ["from", from],
            ["to", to],
          ],
          signal,
        );
        this.#all = answer.wakeups;
      })
      .then(this.#onChange);
  }

  /**
   * @param {Scene} scene @param {Lane[]} lanes @param {import("./spans.js").Span | null} selected
   */
  draw(scene, lanes, selected) {
    /** @param {Wakeup} wakeup @param {number | undefined} cpu */
    const laneOf = ({ source }, cpu) =>
      lanes.find((one) => one.kind === "cpu" && one.source === source && one.number === cpu);
    /** @param {Lane} lane @param {bigint} time */
    const point = (lane, time) => [
      Math.max(-1e4, Number(time - scene.from) * scene.scale),
      lane.y + lane.height / 2 - (lane.kind === "cpu" ? 3 : 0),
    ];
    /** @param {Wakeup} wakeup @param {Lane | undefined} lane @param {bigint} time */
    const drawTo = (wakeup, lane, time) => {
      const own =
        wakeup.by === "task" &&
        lane?.kind === "state" &&
        lanes.find((one) => one.id === `state:${wakeup.source}:${wakeup.pid}`);
      const origin = own || laneOf(wakeup, wakeup.cpu);
      if (origin && lane) drawArrow(scene.context, point(origin, BigInt(wakeup.ts)), point(lane, time));
    };
    if (this.waker && selected)
      drawTo(
        this.waker,
        selected.lane,
        selected.lane.kind === "state" && selected.item.name !== "running" ? selected.end : selected.start,
      );
    else if (view.arrows !== "off" && !view.explain)
      for (const one of this.#all)
        if (one.cpu !== one.ran_cpu || Number(BigInt(one.ran_ns ?? 0) - BigInt(one.ts)) * scene.scale > SHORTEST_PIXELS)
          drawTo(one, laneOf(one, one.ran_cpu), BigInt(one.ran_ns ?? 0));
  }
}
