// Building the page. Text from a trace only ever becomes a text node.

/**
 * @template {HTMLElement} T
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T}
 */
export function find(selector, type) {
  const found = document.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`the page has no ${selector}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Record<string, string>} attributes
 * @param {...(Node | string)} children
 */
export function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** @param {string} label @param {() => void} action @param {Record<string, string>} attributes */
export function button(label, action, attributes = {}) {
  const element = make("button", attributes, label);
  element.addEventListener("click", action);
  return element;
}

/** @param {string} color */
export function swatch(color) {
  const element = make("span", { class: "swatch" });
  element.style.background = color;
  return element;
}

/** @param {[string, ...(Node | string)[]][]} entries */
export function definitions(entries) {
  return make("dl", {}, ...entries.flatMap(([term, ...value]) => [make("dt", {}, term), make("dd", {}, ...value)]));
}

/** @param {string} text */
export function say(text) {
  find("#message", HTMLElement).textContent = text;
}

/** @param {number} count @param {string} thing */
export function counted(count, thing) {
  return `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : /(ch|s)$/.test(thing) ? "es" : "s"}`;
}

/**
 * Lets a handle be dragged, or moved with the arrow keys. A double click or Enter folds what it sizes.
 * @param {HTMLElement} handle @param {"clientX" | "clientY"} axis
 * @param {() => number} size @param {(size: number, distance: number) => void} resize @param {() => void} [fold]
 */
export function resizer(handle, axis, size, resize, fold) {
  const keys = axis === "clientX" ? ["ArrowLeft", "ArrowRight"] : ["ArrowUp", "ArrowDown"];
  handle.addEventListener("pointerdown", (down) => {
    const before = size();
    drag(down, (event) => Math.abs(event[axis] - down[axis]) > 1 && resize(before, event[axis] - down[axis]));
  });
  handle.addEventListener("dblclick", () => fold?.());
  handle.addEventListener("keydown", (event) => {
    if (event.key === "Enter") fold?.();
    else if (keys.includes(event.key)) resize(size(), event.key === keys[0] ? -44 : 44);
    else return;
    event.preventDefault();
  });
}

/** @param {number} value @param {number} least @param {number} most */
export function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}

/**
 * Calls `move` until the button is released, and then `end`.
 * @param {PointerEvent} start
 * @param {(event: PointerEvent) => void} move
 * @param {(event: PointerEvent) => void} [end]
 */
export function drag(start, move, end) {
  const target = /** @type {HTMLElement} */ (start.currentTarget);
  const stop = new AbortController();
  target.setPointerCapture(start.pointerId);
  target.addEventListener("pointermove", move, { signal: stop.signal });
  for (const name of /** @type {const} */ (["pointerup", "pointercancel"])) {
    target.addEventListener(
      name,
      (event) => {
        stop.abort();
        end?.(event);
      },
      { signal: stop.signal },
    );
  }
}

/**
 * Fits the canvas's pixels to its place, and clears it. Drawing is then in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
export function prepareCanvas(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [across, down] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.font = "11px Inter, system-ui, sans-serif";
  context.textBaseline = "middle";
  return { context, width, height };
}

/**
 * Returns a function that has `work` done once before the next frame, however often it is called.
 * @param {() => void} work
 */
export function oncePerFrame(work) {
  let isAsked = false;
  return () => {
    if (isAsked) return;
    isAsked = true;
    requestAnimationFrame(() => {
      isAsked = false;
      work();
    });
  };
}
