// The list of moves, and the game as text to share.

import { byId, element } from "./dom.js";

const ADDRESS_DELAY = 250; // Browsers limit how often a page may change its address.
let addressTimer = null;

export function renderRecord(view) {
  renderMoves(view);
  byId("link").value = new URL(`#${view.link}`, location.href);
  byId("record").value = view.record;
  byId("position").value = view.position;
  // With the game in the address, a reload or a bookmark keeps it.
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => history.replaceState(null, "", `#${view.link}`), ADDRESS_DELAY);
}

function renderMoves({ moves, sheet }) {
  const row = (kind, ...texts) => element("div", { class: kind }, ...texts.map((text) => element("span", {}, text)));
  const rounds = new Map();
  moves.forEach((move, index) => {
    if (!rounds.has(move.round)) rounds.set(move.round, row("round", `${move.round}`, "", ""));
    rounds.get(move.round).children[move.side === "cleaners" ? 1 : 2].append(button(move, index + 1, sheet.at));
  });
  const list = byId("moves");
  list.replaceChildren(row("round heading", "Round", "Cleaners", "Waves"), ...rounds.values());
  list.scrollTop = (list.querySelector('[aria-current="true"]')?.offsetTop ?? 0) - list.clientHeight / 2;
}

function button({ action, events, blunder }, number, at) {
  const attributes = {
    class: `${blunder ? "blunder" : ""} ${events.some((event) => event.notable) ? "notable" : ""}`,
    title: [`Move ${number}`, ...events.map((event) => event.text), blunder].filter(Boolean).join(". "),
    tabindex: -1, // The arrow keys do the same, without hundreds of tab stops.
    "aria-current": number === at,
    "data-at": number,
  };
  return element("button", attributes, blunder ? `${action}?` : `${action}`);
}

export async function copy(button) {
  const field = byId(button.dataset.copies);
  field.select();
  const copied = await navigator.clipboard.writeText(field.value).then(() => true, () => false);
  button.textContent = copied ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}
