// Requests to the server. One that gets no answer is tried again for as long as somebody waits for it.

import { embedded, parse } from "./embedded.js";
import { say } from "./dom.js";
import { announce } from "./state.js";

const FIRST_RETRY_MS = 400;
const LONGEST_RETRY_MS = 3000;

/** The server's refusal, in its own words. */
export class Refusal extends Error {}

export const link = {
  /** How many requests have failed and are being tried again. */ failing: 0,
  /** Another run of the viewer has the port, and does not know this page's token. */ isRestarted: false,
};

/** @param {string} route @param {Query} query */
function address(route, query) {
  return `api/${route}?${query.map(([key, value]) => `${key}=${encodeURIComponent(String(value))}`).join("&")}`;
}

/**
 * @template T
 * @param {string} url @param {(response: Response) => Promise<T>} read @param {AbortSignal} [signal]
 * @returns {Promise<{value: T} | null>} null if no answer came
 */
async function attempt(url, read, signal) {
  try {
    const response = await fetch(url, { signal });
    link.isRestarted = response.status === 403;
    if (response.ok) return { value: await read(response) };
    if (response.status === 414 || response.status === 431) throw new Refusal("the request is too long");
    const { refusal } = await response.json();
    if (refusal && !link.isRestarted) throw new Refusal(refusal);
  } catch (error) {
    if (error instanceof Refusal || signal?.aborted) throw error;
  }
  return null;
}

/**
 * @template T
 * @param {string} url @param {(response: Response) => Promise<T>} read @param {AbortSignal} [signal]
 */
async function insist(url, read, signal) {
  let answer = await attempt(url, read, signal);
  if (answer) return answer.value;
  link.failing++;
  try {
    for (let pause = FIRST_RETRY_MS; !answer; pause = Math.min(2 * pause, LONGEST_RETRY_MS)) {
      announce(["link"]);
      await new Promise((resume) => setTimeout(resume, pause));
      answer = await attempt(url, read, signal);
    }
    return answer.value;
  } finally {
    link.failing--;
    announce(["link"]);
  }
}

/**
 * @template T
 * @param {string} route @param {Query} query @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
export async function get(route, query = [], signal) {
  if (embedded && !embedded[route]) throw new Refusal("this page holds only the one finding");
  const answer = embedded
    ? embedded[route]
    : await insist(address(route, query), async (response) => parse(await response.text()), signal);
  signal?.throwIfAborted();
  if (answer.refusal) throw new Refusal(answer.refusal);
  return answer;
}

/** @param {string} route @param {Query} query @param {AbortSignal} signal */
export function getFile(route, query, signal) {
  /** @param {Response} response */
  const read = async (response) => ({
    name: /filename="(.*)"/.exec(response.headers.get("Content-Disposition") ?? "")?.[1] ?? "cut",
    blob: await response.blob(),
  });
  return insist(address(route, query), read, signal);
}

/** A line of work in which each job abandons the one before, which the server then cancels. */
export class Latest {
  /** @type {AbortController | null} */
  #running = null;

  get isBusy() {
    return this.#running !== null;
  }

  /** @param {(signal: AbortSignal) => Promise<void>} job @param {(why: string) => void} onRefusal */
  run(job, onRefusal = say) {
    this.#running?.abort();
    const mine = (this.#running = new AbortController());
    return job(mine.signal)
      .catch((error) => {
        if (mine.signal.aborted) return;
        if (!(error instanceof Refusal)) throw error;
        onRefusal(error.message);
      })
      .finally(() => {
        if (this.#running === mine) this.#running = null;
      });
  }

  stop() {
    this.#running?.abort();
    this.#running = null;
  }
}
