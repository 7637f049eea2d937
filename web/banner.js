// Says when the server does not answer or a file has changed, and carries the view over to a new run.

import { get, link } from "./api.js";
import { find, make } from "./dom.js";
import { fileName } from "./catalogue.js";
import { trace, watch } from "./state.js";

const HEARTBEAT_MS = 2000;
const NO_ANSWER = "No answer from the server. Trying again…";

/** @type {number[]} */
let changed = [];

/** What stands in for an answer that is on its way. @param {string} text */
export function waiting(text) {
  return make("p", { class: "waiting faint", "data-text": text }, link.failing ? NO_ANSWER : text);
}

function bannerText() {
  if (link.failing && link.isRestarted)
    return "The viewer was restarted, and has a new address. Your view will be kept.";
  if (link.failing) return "The server does not answer, so what is greyed out is missing. Trying again…";
  const names = changed.map(fileName).join(", ");
  return names && `${names} has changed since it was opened. Start the viewer again to see it as it is now.`;
}

function render() {
  const text = bannerText();
  find("#banner", HTMLElement).hidden = !text;
  find("#banner span", HTMLElement).textContent = text;
  find("#banner input", HTMLElement).hidden = !(link.failing && link.isRestarted);
  for (const one of document.querySelectorAll(".waiting"))
    one.textContent = link.failing ? NO_ANSWER : one.getAttribute("data-text");
}

async function beat() {
  /** @type {{changed: number[]}} */
  const answer = await get("changed");
  changed = answer.changed;
  render();
  setTimeout(beat, HEARTBEAT_MS);
}

/**
 * A new run's page asks those of the same port for their view, and one that has lost its server answers. The
 * token never passes between them, since another user's server may have had the port before.
 */
function shareView() {
  const channel = new BroadcastChannel("kestrace");
  const identity = () => `${trace.start} ${trace.end} ${trace.events}`;
  channel.addEventListener("message", ({ data }) => {
    if (data.identity !== identity()) return;
    if (!data.view && link.failing) channel.postMessage({ identity: data.identity, view: location.hash });
    if (String(data.view).startsWith("#") && !location.hash) location.hash = data.view;
  });
  watch(["trace"], () => trace.ready && !location.hash && channel.postMessage({ identity: identity() }));
}

export function startBanner() {
  const input = find("#banner input", HTMLInputElement);
  input.addEventListener("input", () => {
    const token = /[/]([0-9a-f]{32})[/]/.exec(input.value)?.[1];
    if (token) location.assign(`/${token}/${location.hash}`);
  });
  watch(["link"], render);
  shareView();
  setTimeout(beat, HEARTBEAT_MS);
}
