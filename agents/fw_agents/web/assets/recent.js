// The list of the games that this browser keeps. A row stays the same element while its game
// changes, so that it keeps the focus and a click under way.

import { byId, commandButton, element, enable, isOutdated } from "./dom.js";
import { SIDES, counted, shortName } from "./names.js";
import { hasDeletedGame, storedGames } from "./store.js";
import { size } from "./tree.js";

export function renderRecent({ game: shown, setup }) {
  const list = byId("recent");
  const games = storedGames(setup.rules);
  const rows = games.map(({ id }) => byId(`game-${id}`) ?? emptyRow(id));
  for (const row of [...list.children].filter((each) => !rows.includes(each))) row.remove();
  games.forEach((game, index) => {
    const row = rows[index];
    if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
    if (isOutdated(row.id, row, game, shown.id)) fill(row, game, game.id === shown.id, setup);
  });
  enable(byId("restore-game"), hasDeletedGame(setup.rules));
}

function emptyRow(id) {
  const open = commandButton(["openStored", id], { class: "open" });
  const remove = commandButton(["deleteGame", id], { "data-once": "", "aria-label": "Delete this game" }, "×");
  return element("li", { id: `game-${id}` }, open, remove);
}

function fill(row, game, isShown, setup) {
  const { start, lines, score, changed } = game;
  const opening = lines[0].slice(0, 12).replace(/...(?=.)/g, "$& ") + (lines[0].length > 12 ? " …" : "");
  const details = [
    counted(size(lines), "move") + (lines.length > 1 ? ` in ${lines.length} lines` : ""),
    new Date(changed).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
  ];
  const [saved, swallowed] = score?.split(":") ?? [];
  const result = score ? ` Result: ${saved} saved, ${swallowed} swallowed.` : "";
  const open = row.firstChild;
  open.replaceChildren(
    element("code", {}, start ?? opening),
    element("small", { class: "label" }, moversText(game, setup) + result),
    element("small", {}, details.join(" · ")),
  );
  open.setAttribute("aria-current", isShown);
  for (const button of row.children) enable(button, !isShown);
}

/** Sentences on who made the moves of the main line. */
function moversText({ lines, movers }, setup) {
  const known = movers[lines[0]] ?? [];
  if (!known.length) return "Players not recorded.";
  const sentences = known[0].at ? [`Players not recorded before move ${known[0].at + 1}.`] : [];
  for (const side of SIDES) {
    const names = known.filter((mover) => mover.side === side).map(({ name }) => shortName(name ?? "a person", setup));
    if (names.length) sentences.push(`${side === "cleaners" ? "Cleaners" : "Waves"}: ${names.join(", ")}.`);
  }
  return sentences.join(" ");
}
