// The words and buttons around the board.

import { byId, capitalised, element, enable, say } from "./dom.js";

const INSTRUCTIONS = {
  cleaners: "Pick the place that a cleaner steps from.",
  waves: "Pick a wave to move.",
};

export function renderStatus(session) {
  const { view, sheet, atEnd, kept } = session;
  say("prompt", prompt(session));
  say("note", session.note);
  say("counter", `Move ${sheet.at} of ${view.moves.length}`);
  for (const id of ["first", "back"]) enable(byId(id), sheet.at > 0);
  for (const id of ["forward", "last"]) enable(byId(id), !atEnd);
  enable(byId("undo"), session.undoPoint >= 0);
  byId("play-on").hidden = !session.mover || session.agentIsDue;
  say("return", kept && `Back to the ${kept.kind}`);
  byId("facts").replaceChildren(...view.facts.map((fact) => element("li", {}, fact)));
  renderNews(view);
}

function prompt({ view, mover, atEnd, agentIsDue }) {
  if (!view.toMove) return `${view.headline}.`;
  if (agentIsDue && mover.waitsFor) return `${mover.name} cannot move yet: ${mover.waitsFor}.`;
  if (agentIsDue) return `${view.headline}. Waiting for ${mover.name}…`;
  if (!atEnd) return `${view.headline}. Step on, or pick a move to branch off.`;
  if (mover) return `${view.headline}. Pick a move, or let the agent play on.`;
  return `${view.headline}. ${INSTRUCTIONS[view.toMove]}`;
}

/** All of the latest turn, since an agent's moves pass quickly. */
function renderNews({ moves, sheet }) {
  const played = moves.slice(0, sheet.at);
  const turn = played.slice(played.findLastIndex((move) => move.side !== played.at(-1).side) + 1);
  const lines = turn.flatMap((move) => [
    ...move.events.map(({ text, notable }) => [notable ? "notable" : "", text + (notable ? "!" : ".")]),
    ...(move.blunder ? [["blunder", `${move.blunder}.`]] : []),
  ]);
  byId("news").replaceChildren(...lines.map(([kind, text]) => element("li", { class: kind }, text)));
}

export function renderError(id, message) {
  say(id, message && capitalised(message));
}
