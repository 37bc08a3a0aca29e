// The server's drawing, with a button over each place.

import { byId, element, enable } from "./dom.js";
import { animate, measure } from "./motion.js";

const PLACES = 7;
let shown = null;

export function makePlaces() {
  for (let action = 0; action < PLACES; action += 1) {
    byId("places").prepend(element("button", { "data-action": action }));
  }
}

export function renderBoard({ view, agentIsDue }) {
  if (view.board !== shown?.board) draw(view);
  shown = view;
  byId("places").className = view.toMove ?? "";
  for (const button of byId("places").children) {
    const action = Number(button.dataset.action);
    const choice = agentIsDue ? null : view.choices.find((each) => each.action === action);
    enable(button, Boolean(choice));
    button.tabIndex = choice ? 0 : -1;
    button.title = choice?.text ?? "";
    button.ariaLabel = choice ? `${action}: ${choice.text}` : `${action}`;
    button.replaceChildren(tab(action, choice, view.toMove));
  }
}

function tab(action, choice, side) {
  const node = element("span", { class: "tab" }, `${action}`);
  if (!choice) return node;
  const plain = side === "cleaners" ? "← step" : "move";
  const caption = choice.value === null ? plain : `${choice.best ? "★" : "="} ${choice.value}`;
  node.append(element("small", {}, caption));
  return node;
}

function draw(view) {
  const drawing = byId("drawing");
  const before = measure(drawing);
  // The drawing holds nothing that a user wrote.
  const parsed = new DOMParser().parseFromString(view.board, "image/svg+xml");
  drawing.replaceChildren(parsed.documentElement);
  const steps = shown ? view.sheet.at - shown.sheet.at : 0;
  if (Math.abs(steps) === 1) animate(drawing, before, steps > 0 ? view.moves[view.sheet.at - 1].events : []);
}
