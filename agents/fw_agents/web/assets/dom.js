// Making and changing elements. Strings always go in as text, never as markup.

export const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const element = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const shape = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Shows a text, or hides the element if there is none. */
export function say(id, text) {
  const node = byId(id);
  // A screen reader repeats a text that is set again.
  if (node.textContent !== (text ?? "")) node.textContent = text;
  node.hidden = !text;
}

/** Unlike `disabled`, this lets a button keep the keyboard's focus. */
export const enable = (button, enabled) => button.setAttribute("aria-disabled", !enabled);
export const isEnabled = (button) => button.getAttribute("aria-disabled") !== "true";

export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
