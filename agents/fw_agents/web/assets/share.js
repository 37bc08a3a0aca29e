// The game as text to copy.

import { byId } from "./dom.js";
import { writeLink } from "./link.js";
import { recordOf } from "./names.js";

export function renderShare({ game, view, position, along }) {
  byId("link").value = new URL(`#${writeLink(game, view)}`, location.href);
  byId("record").value = [game.start, recordOf(view.line, along)].filter(Boolean).join("  ");
  byId("position").value = position.text;
}

export async function copy(button) {
  const field = byId(button.dataset.copies);
  const copied = await navigator.clipboard.writeText(field.value).then(() => true, () => false);
  if (!copied) field.select();
  button.textContent = copied ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}
