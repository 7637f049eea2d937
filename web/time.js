// Times as text. They are BigInts throughout; only distances on the screen are floating-point.

import { trace } from "./state.js";

const SECOND = 1_000_000_000n;
const UNITS = /** @type {const} */ ([
  [SECOND, "s"],
  [1_000_000n, "ms"],
  [1000n, "µs"],
  [1n, "ns"],
]);

/** @param {bigint} a @param {bigint} b */
export const earlier = (a, b) => (a < b ? a : b);
/** @param {bigint} a @param {bigint} b */
export const later = (a, b) => (a > b ? a : b);

/** As the command line prints and takes it. @param {bigint} time */
export function timeText(time) {
  if (trace.ticks) return String(time);
  const size = time < 0n ? -time : time;
  return `${time < 0n ? "-" : ""}${size / SECOND}.${String(size % SECOND).padStart(9, "0")}`;
}

/** To four digits. @param {bigint} length */
export function durationText(length) {
  if (trace.ticks) return `${length.toLocaleString("en")} ticks`;
  const [size, unit] = UNITS.find(([one]) => length >= one || -length >= one) ?? UNITS[3];
  const value = Number(length) / Number(size);
  return `${size === 1n || Math.abs(value) >= 1000 ? Math.round(value) : value.toPrecision(4)} ${unit}`;
}

/** To the nanosecond. @param {bigint} length */
export function exactDurationText(length) {
  const short = durationText(length);
  return trace.ticks || length < 10_000n ? short : `${short} (${length.toLocaleString("en")} ns)`;
}

/** A time of day may be in any zone, since the server's need not be ours. @param {bigint} sinceMidnight */
function timeOfDay(sinceMidnight) {
  const [day, zoneStep] = [86_400n * SECOND, 900n * SECOND];
  const zone = BigInt(new Date(Number(trace.start / 1_000_000n)).getTimezoneOffset()) * 60n * SECOND;
  /** @param {bigint} time @param {bigint} period */
  const firstInTrace = (time, period) => {
    const first = trace.start - 1000n;
    return first + ((((time - first) % period) + period) % period);
  };
  const local = firstInTrace(sinceMidnight + zone, day);
  return local <= trace.end ? local : firstInTrace(sinceMidnight, zoneStep);
}

/** A time as `report` prints it or --from takes it, or a whole line of a report. Null if it is none. @param {string} text */
export function parseTime(text) {
  /** @param {string} whole @param {string | undefined} fraction @param {bigint} unit */
  const scaled = (whole, fraction = "", unit) => (BigInt(whole + fraction) * unit) / 10n ** BigInt(fraction.length);
  const clock = /\b(\d\d):(\d\d):(\d\d)\.(\d+)/.exec(text);
  if (clock)
    return timeOfDay((BigInt(clock[1]) * 3600n + BigInt(clock[2]) * 60n) * SECOND + scaled(clock[3], clock[4], SECOND));
  const number =
    /^\s*\[?(-?\d+)(?:\.(\d*))?\s*(s|ms|us|µs|ns)?[\]:]?\s*$/.exec(text) ?? /\s(\d+)(?:\.(\d+))?: /.exec(text);
  const unit = UNITS.find(([, name]) => name === (number?.[3] ?? "s").replace("u", "µ"))?.[0] ?? SECOND;
  return number && scaled(number[1], number[2], trace.ticks ? 1n : unit);
}

/**
 * Marks for an axis, about `spacing` pixels apart, as distances from an origin with few digits.
 * @param {bigint} from @param {bigint} to @param {number} width @param {number} spacing
 */
export function axis(from, to, width, spacing) {
  const wanted = (Number(to - from) * spacing) / Math.max(width, 1);
  let step = 1n;
  for (let turn = 0; Number(step) < wanted; turn++) step = turn % 3 === 1 ? (step * 5n) / 2n : step * 2n;
  let round = 1n;
  while (round < to - from) round *= 10n;
  /** @param {bigint} time @param {bigint} unit */
  const floor = (time, unit) => time - (((time % unit) + unit) % unit);
  const [size, unit] = trace.ticks ? [1n, ""] : (UNITS.find(([one]) => step * 10n >= one) ?? UNITS[3]);
  const holdsZero = from <= 0n && to >= 0n;
  const isNear = holdsZero || (size === SECOND && from >= -SECOND && to < 100_000n * SECOND);
  const origin = isNear ? 0n : floor(from, later(round, size < SECOND ? size * 1000n : 1n));
  const marks = [];
  for (let time = floor(from, step); time <= to; time += step) {
    const value = (Number(time - origin) / Number(size)).toFixed(step < size ? 1 : 0);
    marks.push({ time, label: `${value} ${unit}` });
  }
  const text = trace.ticks ? timeText(origin) : `${timeText(origin).replace(/\.?0+$/, "")} s`;
  return { origin: origin ? `${text} +` : "", marks };
}
