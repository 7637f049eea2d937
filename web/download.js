// Buttons that download a cut of the trace, and say why if that is refused.

import { Latest, getFile } from "./api.js";
import { waiting } from "./banner.js";
import { button, make } from "./dom.js";
import { trace } from "./state.js";

const KEEP_MS = 60_000;

/** `to` is left out, as with --to. @param {string} name @param {bigint} from @param {bigint} to @param {Query} filters */
export function downloadButtons(name, from, to, filters) {
  const native = trace.sources.every((source) => source.cuts_as === "dat") ? ["dat", "trace.dat"] : ["ctf", "CTF"];
  const outcome = make("span", { class: "outcome", role: "status" });
  const requests = new Latest();
  /** @param {string} format */
  const download = (format) => {
    outcome.replaceChildren(waiting("Cutting…"));
    requests.run(
      async (signal) => {
        const file = await getFile("cut", [["from", from], ["to", to], ["format", format], ...filters], signal);
        const href = URL.createObjectURL(file.blob);
        make("a", { href, download: file.name.replace("range", name) }).click();
        setTimeout(() => URL.revokeObjectURL(href), KEEP_MS);
        outcome.replaceChildren();
      },
      (why) => outcome.replaceChildren(make("span", { class: "error" }, `Not downloaded: ${why}`)),
    );
  };
  const buttons = [native, ["perfetto", "Perfetto"]].map(([format, label]) =>
    button(`Download as ${label}`, () => download(format), { "data-format": format }),
  );
  return [...buttons, outcome];
}
