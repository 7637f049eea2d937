// What the server sends. An integer of 16 digits or more arrives as a string, so that it stays exact.
type Integer = number | string;

interface TrackInfo {
  id: string;
  kind: "events" | "cpu" | "irq" | "gaps" | "frequency" | "calls" | "markers" | "async" | "counter";
  process?: number;
  name?: string;
  source: number;
  number: number;
  rows: number;
  spans: number;
  first: Integer;
  last: Integer;
}

interface Status {
  ready: boolean;
  progress: number;
  error: string | null;
  start: Integer;
  end: Integer;
  events: number;
  ticks: boolean;
  sources: { name: string; format: string; cuts_as: string; machine: number }[];
  tracks: TrackInfo[];
  notices: { text: string; damage: boolean }[];
}

/** Start, end, count, busy, longest, pid, and the position of its name. A counter has its least and greatest value for busy and longest. */
type WireItem = [Integer, Integer, number, Integer, Integer, Integer, number];

interface TracksAnswer {
  cell: Integer;
  names: string[];
  tracks: {
    id: string;
    progress: number;
    refusal: string | null;
    rows: WireItem[][];
    cut: [row: number, at: number, side: string][];
  }[];
}

interface EventRow {
  ref: string;
  number: number | null;
  ts: Integer;
  source: number;
  cpu: number;
  pid: number;
  comm: string | null;
  event: string | null;
  text: string;
  match?: boolean;
}

interface EventDetails extends EventRow {
  system: string | null;
  buffer: string;
  fields: { name: string; text: string; meaning: string | null; numeric: boolean }[];
}

interface TypeInfo {
  source: number;
  name: string;
  system: string | null;
  events: number;
  fields: { name: string; numeric: boolean }[];
}

interface TaskInfo {
  process: number;
  source: number;
  pid: number;
  comm: string | null;
  events: number;
}

interface Delay {
  source: number;
  pid: number;
  comm: string | null;
  cpu: number;
  kind: string;
  ts: Integer;
  end_ns: Integer;
  at_least_ns: Integer;
}

interface Sample {
  source: number;
  pid: number;
  cpu: number;
  kind: string;
  ts: Integer;
  length_ns: Integer;
}

interface GapsAnswer {
  gaps: { ts: Integer; end_ns: Integer; source: number; cpu: number; text: string }[];
  machines: { source: number; lacks_cpus: boolean; filters_tasks: boolean }[];
  total: number;
  lost: Integer;
  uncounted: number;
  undrawn: number;
}

interface Wakeup {
  ts: Integer;
  source: number;
  cpu: number;
  pid: number;
  comm: string | null;
  woken: number;
  by: "task" | "interrupt" | "softirq" | "timer" | "unknown";
  interrupt: string | null;
  function: string | null;
  reason: string | null;
  ran_ns?: Integer;
  ran_cpu?: number;
}

interface AnswerTable {
  more: boolean;
  name: string;
  title: string | null;
  columns: { name: string; title: string | null; type: string }[];
  rows: (Integer | boolean | null)[][];
}

/** `json` is what the command prints with --json. */
interface Answer<Json = unknown> {
  text: string;
  notes: string[];
  tables: AnswerTable[];
  json: Json;
}

/** A row of an analysis. `source` is an input's name, if there are several machines. */
interface Stall {
  pid: number | null;
  comm: string | null;
  start_ns: Integer;
  source: string | null;
}

interface Verdict {
  kind: string;
  pid: number | null;
  text: string;
}

interface Finding extends Stall {
  verdict: Verdict;
  count: number;
  span: string | null;
  kind: string;
  exact: boolean;
  duration_ns: Integer;
}

interface NamedSpan extends Stall {
  name: string;
  inexact: string | null;
  duration_ns: Integer;
}

interface Explanation extends Stall {
  end_ns: Integer;
  verdict: Verdict;
  advice: string | null;
  window: { to_ns: Integer; cut_from_ns: Integer };
  causes: { kind: string; pid: number | null; comm: string | null; ns: Integer; description: string }[];
  path: (Stall & { duration_ns: Integer; cpu: number | null; what: string })[];
}

type Query = [string, string | number | bigint][];
