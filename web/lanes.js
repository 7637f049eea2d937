// The lanes of the timeline, top to bottom. A lane draws one or more of the server's tracks, or heads a group.

import { catalogue, fileName, findTask, inMachine, machines } from "./catalogue.js";
import { counted } from "./dom.js";
import { embedded } from "./embedded.js";
import { explained } from "./path.js";
import { change, toggle, trace, view } from "./state.js";

export const FLAME_ROW = 16;
const GROUP_HEIGHT = 22;
const PLAIN_HEIGHT = 26;
const CPU_HEIGHT = 34;
const COUNTER_HEIGHT = 40;
const FOLDED_DEPTH = 10;
const OPEN_PROCESSES = 8;
const PATH_TASKS = 8;
const PATH_CPUS = 2;

/**
 * @typedef {object} Lane
 * @property {string} id
 * @property {"group" | "cpu" | "events" | "counter" | "state" | "flame"} kind
 * @property {string} title
 * @property {string} note
 * @property {string[]} tracks  the first is the lane's own, and the others lie over it
 * @property {number} source
 * @property {number} number    its CPU or pid
 * @property {number} depth     of the groups that it lies in
 * @property {number} top       among all lanes
 * @property {number} y         on the screen
 * @property {number} height
 * @property {[bigint, bigint]} [record]  a CPU's first and last event, outside which nothing is known
 * @property {string} [summary] of what a group holds
 * @property {number} [deeper]  how many rows of a flame chart folding leaves out
 * @property {string} [added]   the id by which the user added it
 * @property {boolean} [isOpen]
 * @property {boolean} [isPinned]
 */

/** @typedef {{id: string, title: string, note?: string, summary: string, isOpen: boolean, lanes: () => Lane[]}} Group */

/** @param {string} id @param {Lane["kind"]} kind @param {Partial<Lane>} rest @returns {Lane} */
function lane(id, kind, rest) {
  const [source, number] = id
    .split(":")
    .slice(1)
    .map((part) => parseInt(part));
  return {
    id,
    kind,
    title: "",
    note: "",
    tracks: [id],
    source,
    number,
    depth: 0,
    top: 0,
    y: 0,
    height: PLAIN_HEIGHT,
    ...rest,
  };
}

/** What one machine has to show. */
class Machine {
  /** @param {number} source */
  constructor(source) {
    const own = trace.tracks.filter((one) => one.source === source);
    this.source = source;
    this.tracks = new Map(own.map((one) => [one.id, one]));
    this.cpus = own.filter((one) => one.kind === "events");
    this.isScheduled = own.some((one) => one.kind === "cpu");
    /** A task may run on any CPU, so every loss concerns it. */
    this.losses = own.some((one) => one.kind === "gaps" && one.rows > 1) ? [`losses:${source}:0`] : [];
  }

  /** @param {string} kind @param {number} number */
  track(kind, number) {
    return this.tracks.get(`${kind}:${this.source}:${number}`);
  }

  /** Damage in a file that mixes CPUs may have hit any of them. @param {number} cpu */
  gapsOf(cpu) {
    return [...new Set([cpu, -1])].flatMap((number) => this.track("gaps", number)?.id ?? []);
  }

  /** @param {number} cpu @returns {Lane[]} */
  cpuLanes(cpu) {
    const events = this.track("events", cpu);
    const frequency = this.track("frequency", cpu);
    if (!events) return [];
    const isScheduled = this.isScheduled && cpu >= 0;
    const id = isScheduled ? `cpu:${this.source}:${cpu}` : events.id;
    const irq = this.track("irq", cpu);
    const tracks = [id, ...(irq ? [irq.id] : []), ...this.gapsOf(cpu)];
    /** @type {Partial<Lane>} */
    const record = isScheduled && trace.ready ? { record: [BigInt(events.first), BigInt(events.last)] } : {};
    const title = cpu < 0 ? "Events" : `CPU ${cpu}`;
    const lanes = [lane(id, isScheduled ? "cpu" : "events", { title, tracks, height: CPU_HEIGHT, ...record })];
    if (frequency)
      lanes.push(
        lane(frequency.id, "counter", {
          title: "Frequency",
          note: `${title} · kHz`,
          tracks: [frequency.id, ...this.losses],
          depth: 1,
        }),
      );
    return lanes;
  }

  /** @param {TrackInfo} track @param {Partial<Lane>} names */
  flameLane({ id, rows }, names) {
    const isOpen = view.open.includes(id);
    const height = Math.max(PLAIN_HEIGHT, (isOpen ? rows : Math.min(rows, FOLDED_DEPTH)) * FLAME_ROW + 7);
    return lane(id, "flame", {
      ...names,
      tracks: [id, ...this.losses],
      height,
      isOpen,
      deeper: Math.max(0, rows - FOLDED_DEPTH),
    });
  }

  /** The server numbers idle and unknown tasks by their CPU, below -1. @param {number} pid */
  taskTitle(pid) {
    if (pid < 0)
      return { title: pid === -1 ? "No task" : "Idle or no task", note: pid === -1 ? "" : `CPU ${-pid - 2}` };
    return { title: findTask(this.source, pid)?.comm ?? "Task", note: String(pid) };
  }

  /** @param {number} pid @param {string | null} [comm] in place of its last name @returns {Lane[]} */
  taskLanes(pid, comm) {
    const { title, note } = { ...this.taskTitle(pid), ...(comm && { title: comm }) };
    const flames = ["markers", "calls"].flatMap((kind) => this.track(kind, pid) ?? []);
    const hasStates = pid > 0 && this.isScheduled;
    const lanes = flames.map((one) => {
      const what = one.kind === "calls" ? "functions" : "markers";
      return this.flameLane(
        one,
        hasStates ? { title: what, note: `${title} ${note}`, depth: 1 } : { title, note: `${note} · ${what}` },
      );
    });
    const id = `${this.isScheduled ? "state" : "activity"}:${this.source}:${pid}`;
    if (pid > 0 && (this.isScheduled || !flames.length))
      lanes.unshift(lane(id, this.isScheduled ? "state" : "events", { title, note, tracks: [id, ...this.losses] }));
    return lanes;
  }

  /** A field has a value on each CPU. @param {string} id @returns {Lane[]} */
  fieldLanes(id) {
    const [field, ...event] = id.split(":").slice(2).map(decodeURIComponent);
    return this.cpus.filter(isCpuPicked).map(({ number: cpu }) => {
      const own = cpu < 0 ? id : id.replace(/^field:\d+/, `$&@${cpu}`);
      const note = `${cpu < 0 ? "" : `CPU ${cpu} · `}${event.join(":")}`;
      return lane(own, "counter", { title: field, note, tracks: [own, ...this.gapsOf(cpu)], height: COUNTER_HEIGHT });
    });
  }

  /** @returns {Group[]} */
  addedGroup() {
    const ids = view.show.filter((id) => new RegExp(`^(state|field):${this.source}:`).test(id));
    /** @param {string} added */
    const lanesOf = (added) =>
      (added.startsWith("field") ? this.fieldLanes(added) : this.taskLanes(Number(added.split(":")[2]) || 0)).map(
        (one) => ({ ...one, added }),
      );
    return ids.length
      ? [{ id: `added:${this.source}`, title: "Added", summary: "", isOpen: true, lanes: () => ids.flatMap(lanesOf) }]
      : [];
  }

  /** @returns {Group} */
  cpuGroup() {
    const picked = this.cpus.filter(isCpuPicked);
    const summary = picked.length < this.cpus.length ? `${picked.length} of ${this.cpus.length} pass the filter` : "";
    return {
      id: `cpus:${this.source}`,
      title: "CPUs",
      note: String(this.cpus.length),
      summary,
      isOpen: true,
      lanes: () => picked.flatMap((one) => this.cpuLanes(one.number)),
    };
  }

  /** By process: its threads, its own tracks, and how many spans it has written. */
  #processes() {
    /** @type {Map<number, {pids: Set<number>, named: TrackInfo[], spans: number}>} */
    const all = new Map();
    /** @param {number} number */
    const process = (number) => {
      const found = all.get(number) ?? { pids: new Set(), named: [], spans: 0 };
      all.set(number, found);
      return found;
    };
    for (const track of [...this.tracks.values()].sort((a, b) => b.spans - a.spans)) {
      const isOfThread = track.kind === "calls" || track.kind === "markers";
      if (!isOfThread && track.process === undefined) continue;
      const owner = process(
        track.process ?? (findTask(this.source, track.number)?.process || Math.max(track.number, -1)),
      );
      owner.spans += track.spans;
      if (isOfThread) owner.pids.add(track.number);
      else owner.named.push(track);
    }
    for (const task of catalogue.tasks)
      if (task.source === this.source && task.pid > 0) process(task.process || task.pid).pids.add(task.pid);
    return [...all].sort((a, b) => b[1].spans - a[1].spans);
  }

  /** @param {TrackInfo} track */
  #namedLane(track) {
    const title = track.name ?? "";
    return track.kind === "async"
      ? this.flameLane(track, { title, note: "async" })
      : lane(track.id, "counter", { title, tracks: [track.id, ...this.losses], height: COUNTER_HEIGHT });
  }

  /** @returns {Group[]} */
  processGroups() {
    /** @type {number[]} */
    const loners = [];
    const groups = this.#processes().flatMap(([number, { pids, named, spans }], rank) => {
      if (!spans && pids.size === 1 && pids.has(number)) return (loners.push(number), []);
      const counters = named.filter((one) => one.kind === "counter").length;
      const parts = [
        [pids.size, "thread"],
        [named.length - counters, "asynchronous track"],
        [counters, "counter"],
      ];
      return {
        id: `process:${this.source}:${number}`,
        ...(number > 0
          ? { title: findTask(this.source, number)?.comm ?? "Process", note: String(number) }
          : { title: "No process" }),
        summary: parts.flatMap(([count, thing]) => (count ? counted(Number(count), String(thing)) : [])).join(", "),
        isOpen: spans > 0 && rank < OPEN_PROCESSES,
        lanes: () => [...[...pids].flatMap((pid) => this.taskLanes(pid)), ...named.map((one) => this.#namedLane(one))],
      };
    });
    const summary =
      counted(loners.length, "task") +
      (catalogue.tasksLeftOut ? `; ${catalogue.tasksLeftOut} more are past the limit` : "");
    const rest = {
      id: `tasks:${this.source}`,
      title: groups.length ? "Other tasks" : "Tasks",
      summary,
      isOpen: false,
      lanes: () => loners.flatMap((pid) => this.taskLanes(pid)),
    };
    return loners.length ? [...groups, rest] : groups;
  }

  groups() {
    return [...this.addedGroup(), this.cpuGroup(), ...(embedded ? [] : this.processGroups())];
  }

  /** @param {import("./path.js").Path} path @returns {Group} */
  pathGroup({ id, pids, comms, cpus }) {
    const more = pids.length > PATH_TASKS ? `The ${PATH_TASKS} that matter most of ${pids.length} tasks` : "";
    const lanes = () => [
      lane(id, "flame", { title: "Time went to" }),
      ...pids.slice(0, PATH_TASKS).flatMap((pid) => this.taskLanes(pid, comms.get(pid))),
      ...cpus.slice(0, PATH_CPUS).flatMap((cpu) => this.cpuLanes(cpu).slice(0, 1)),
    ];
    return {
      id: "path",
      title: "Critical path",
      note: inMachine(this.source).trim(),
      summary: more,
      isOpen: true,
      lanes,
    };
  }
}

/** @param {TrackInfo} track */
function isCpuPicked({ number }) {
  return !view.cpu.length || view.cpu.includes(String(number));
}

/** A track is shown once, in the first place that has it: pinned, on the path, added, or at home. @returns {Lane[]} */
export function arrangeLanes() {
  const words = view.find.toLowerCase().split(/\s+/).filter(Boolean);
  const present = machines().filter((source) => !embedded || trace.tracks.some((one) => one.source === source));
  const all = new Map(present.map((source) => [source, new Machine(source)]));
  /** @type {Map<string, Lane>} */
  const pinned = new Map();
  const placed = new Set();
  /** @param {Group} group @param {number} depth @returns {Lane[]} */
  const unfold = ({ lanes, isOpen: startsOpen, ...group }, depth) => {
    const isOpen = words.length > 0 || startsOpen !== view.fold.includes(group.id);
    const own = isOpen || view.pin.length ? lanes() : [];
    const pins = own.filter((one) => view.pin.includes(one.id) && !pinned.has(one.id));
    for (const one of pins)
      pinned.set(one.id, { ...one, note: one.note + inMachine(one.source), depth: 0, isPinned: true });
    /** @param {Lane} one */
    const fits = (one) => words.every((word) => `${group.title} ${one.title} ${one.note}`.toLowerCase().includes(word));
    const kept = isOpen ? own.filter((one) => !pinned.has(one.id) && !placed.has(one.id) && fits(one)) : [];
    for (const one of kept) placed.add(one.id);
    const moved =
      isOpen && own.length > kept.length
        ? `${counted(own.length - kept.length, "track")} ${words.length ? "left out" : "shown above"}`
        : "";
    const summary = [group.summary, moved].filter(Boolean).join(" · ");
    const head = lane(group.id, "group", { ...group, summary, isOpen, depth, tracks: [], height: GROUP_HEIGHT });
    return words.length && !kept.length ? [] : [head, ...kept.map((one) => ({ ...one, depth: one.depth + depth + 1 }))];
  };
  const { path } = explained;
  const first = path && all.get(path.source)?.pathGroup(path);
  const rest = [
    ...(first ? unfold(first, 0) : []),
    ...[...all].flatMap(([source, machine]) => {
      if (all.size === 1) return machine.groups().flatMap((group) => unfold(group, 0));
      const isOpen = words.length > 0 || !view.fold.includes(`machine:${source}`);
      const head = lane(`machine:${source}`, "group", {
        title: fileName(source),
        summary: trace.sources[source].name,
        tracks: [],
        isOpen,
      });
      const own = machine.groups().flatMap((group) => unfold(group, 1));
      return !isOpen ? [head] : own.length ? [head, ...own] : [];
    }),
  ];
  const lanes = [...view.pin.flatMap((id) => pinned.get(id) ?? []), ...rest];
  let top = 0;
  for (const one of lanes) [one.top, top] = [top, top + one.height];
  return lanes;
}

/** @param {Lane} lane */
export function foldLane(lane) {
  if (lane.kind === "group" || lane.deeper) toggle(lane.kind === "group" ? "fold" : "open", lane.id);
}

/** @param {Lane} lane */
export function removeLane({ id, added }) {
  if (added) change({ show: view.show.filter((one) => one !== added), pin: view.pin.filter((one) => one !== id) });
}

/** Nothing may keep a track that is added out of sight. @param {string} id */
export function showTrack(id) {
  const source = id.split(":")[1];
  const fold = view.fold.filter((one) => one !== `added:${source}` && one !== `machine:${source}`);
  change({ show: [...new Set([...view.show, id])], fold, find: "" });
  document.dispatchEvent(new CustomEvent("reveal-track", { detail: id }));
}

/** @param {number} source @param {number} pid */
export function showTask(source, pid) {
  showTrack(`state:${source}:${pid}`);
}

/** @param {number} source @param {string} event @param {string} field */
export function counterId(source, event, field) {
  return `field:${trace.sources[source].machine}:${encodeURIComponent(field)}:${encodeURIComponent(event)}`;
}
