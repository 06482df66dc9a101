// Building elements. Strings always become text nodes, so no name can act as markup.

export const $ = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const drawn = new WeakMap();

/** Replace a node's children when `inputs` have changed. Focus stays on the same `data-focus`. */
export function redraw(node, inputs, children) {
  const signature = JSON.stringify(inputs);
  if (drawn.get(node) === signature) return;
  drawn.set(node, signature);
  const focused = node.contains(document.activeElement) && document.activeElement.dataset.focus;
  node.replaceChildren(...[children()].flat().filter(Boolean));
  if (focused) node.querySelector(`[data-focus="${CSS.escape(focused)}"]`)?.focus();
}

/** Unchanged text is left alone, or a screen reader would say it again. */
export const write = (node, text) => redraw(node, text, () => text);

export const number = (value) => value.toLocaleString("en");
export const percent = (share) => `${Math.round(100 * share)}%`;
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

let fading;

export function toast(text, kind = "") {
  const note = $("toast");
  note.textContent = $("spoken").textContent = text;
  note.className = kind;
  note.togglePopover(false); // showing it anew puts it above any dialog
  note.togglePopover(true);
  clearTimeout(fading);
  fading = setTimeout(() => note.togglePopover(false), kind ? 8000 : 2500);
}
