// What the server sends. An integer of 16 digits or more arrives as a string, so that it stays exact.
type Integer = number | string;

interface TrackInfo {
  id: string;
  kind: "events" | "cpu" | "irq" | "gaps" | "frequency" | "calls" | "markers";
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
  sources: { name: string; format: string; cuts_as: string }[];
  tracks: TrackInfo[];
  notices: { text: string; damage: boolean }[];
}

/** Start, end, count, busy, longest, pid, and the position of its name. A counter has its least and greatest value for busy and longest. */
type WireItem = [Integer, Integer, number, Integer, Integer, Integer, number];

interface TracksAnswer {
  cell: Integer;
  names: string[];
  tracks: { id: string; progress: number; refusal: string | null; rows: WireItem[][] }[];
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
}

interface EventDetails extends EventRow {
  system: string | null;
  buffer: string;
  fields: { name: string; text: string; numeric: boolean }[];
}

interface TypeInfo {
  source: number;
  name: string;
  system: string | null;
  events: number;
  fields: { name: string; numeric: boolean }[];
}

interface TaskInfo {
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
}

interface Wakeup {
  ts: Integer;
  source: number;
  cpu: number;
  pid: number;
  comm: string | null;
  woken: number;
  ran_ns?: Integer;
  ran_cpu?: number;
}

interface AnswerTable {
  name: string;
  title: string | null;
  columns: { name: string; title: string | null; type: string }[];
  rows: (Integer | boolean | null)[][];
}

interface Answer {
  text: string;
  tables: AnswerTable[];
}

type Query = [string, string | number | bigint][];
