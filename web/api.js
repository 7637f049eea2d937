// Requests to the server.

import { say } from "./dom.js";

const STRING_OR_LONG_INTEGER = /"(?:[^"\\]|\\.)*"|(?<![\d.eE+-])-?\d{16,}(?![\d.eE])/g;

/** The server's refusal, in its own words. */
export class Refusal extends Error {}

/** @param {string} route @param {Query} query */
export function address(route, query) {
  return `api/${route}?${query.map(([key, value]) => `${key}=${encodeURIComponent(String(value))}`).join("&")}`;
}

/**
 * @template T
 * @param {string} route
 * @param {Query} query
 * @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
export async function get(route, query = [], signal) {
  const response = await fetch(address(route, query), { signal });
  const text = await response.text();
  const answer = JSON.parse(text.replace(STRING_OR_LONG_INTEGER, (match) => (match[0] === '"' ? match : `"${match}"`)));
  if (answer.refusal) throw new Refusal(answer.refusal);
  return answer;
}

/** @param {unknown} error */
export function complain(error) {
  if (error instanceof DOMException && error.name === "AbortError") return;
  if (error instanceof Refusal) say(error.message);
  else if (error instanceof TypeError && /fetch|load failed/i.test(error.message)) say("The server does not answer.");
  else throw error;
}

/** A line of work in which each job abandons the one before, which the server then cancels. */
export class Latest {
  /** @type {AbortController | null} */
  #running = null;

  get isBusy() {
    return this.#running !== null;
  }

  /** @param {(signal: AbortSignal) => Promise<void>} job */
  run(job) {
    this.#running?.abort();
    const mine = (this.#running = new AbortController());
    return job(mine.signal)
      .catch(complain)
      .finally(() => {
        if (this.#running === mine) this.#running = null;
      });
  }

  stop() {
    this.#running?.abort();
  }
}
