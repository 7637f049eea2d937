// A page that `explain --html` wrote has no server. It holds each route's one answer instead.

const STRING_OR_LONG_INTEGER = /"(?:[^"\\]|\\.)*"|(?<![\d.eE+-])-?\d{16,}(?![\d.eE])/g;

/** JSON, but an integer of 16 digits or more becomes a string, so that it stays exact. @param {string} text */
export function parse(text) {
  return JSON.parse(text.replace(STRING_OR_LONG_INTEGER, (match) => (match[0] === '"' ? match : `"${match}"`)));
}

const data = document.querySelector("#embedded")?.textContent;

/** By route. @type {Record<string, any> | null} */
export const embedded = data ? parse(data) : null;
