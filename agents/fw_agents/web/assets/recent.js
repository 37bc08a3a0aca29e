// The list of the games that this browser keeps.

import { byId, commandButton, element, isOutdated } from "./dom.js";
import { contentOf, storedGames } from "./games.js";
import { counted, shortName } from "./names.js";
import { size } from "./tree.js";

/** `revision` changes when another game than the one shown may have. */
export function renderRecent({ game: shown, setup }, revision) {
  if (!isOutdated("recent", shown, revision)) return;
  const equals = Map.groupBy(storedGames(setup.rules), contentOf);
  const rows = [...equals].map(([content, [game]]) => row(game, content === contentOf(shown), setup));
  byId("recent").replaceChildren(...rows);
}

function row({ id, start, lines, view, changed }, isShown, setup) {
  const player = (name) => (name ? shortName(name, setup) : "a person");
  const opening = lines[0].slice(0, 12).replace(/...(?=.)/g, "$& ") + (lines[0].length > 12 ? " …" : "");
  const details = [
    counted(size(lines), "move") + (lines.length > 1 ? ` in ${lines.length} lines` : ""),
    `${player(view.cleaners)} against ${player(view.waves)}`,
    new Date(changed).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
  ];
  const open = commandButton(
    ["openStored", id],
    { class: "open", "aria-current": isShown, "aria-disabled": isShown },
    element("code", {}, start ?? opening),
    element("small", {}, details.join(" · ")),
  );
  const forget = commandButton(["forget", id], { "data-once": "", "aria-label": "Delete this game", "aria-disabled": isShown }, "×");
  return element("li", {}, open, forget);
}
