// The words and buttons around the board.

import { undoPoint } from "./commands.js";
import { byId, element, enable, isOutdated, say, setCommand } from "./dom.js";
import { attackName, blunderText, shortName, sideName } from "./names.js";

const INSTRUCTIONS = {
  cleaners: "Pick the place that a cleaner steps from.",
  waves: "Pick a wave to move.",
};

export function renderStatus(shown) {
  const { game, view, position, mover, setup } = shown;
  const atEnd = view.at === view.line.length;
  say("prompt", prompt(shown, atEnd));
  const attack = game.attacks[view.line];
  say("note", attack && (attack.note || `${attackName(attack, setup)}.`));
  say("counter", counter(view));
  for (const id of ["first", "back"]) enable(byId(id), view.at > 0);
  for (const id of ["forward", "last"]) enable(byId(id), !atEnd);
  enable(byId("undo"), undoPoint(shown) >= 0);
  // It says what to do, so a click that arrives late does not do the opposite.
  const playing = view.mode === "playing";
  setCommand(byId("pause"), ["setMode", playing ? "paused" : "playing"]);
  byId("pause").classList.toggle("primary", Boolean(mover) && !playing);
  say("pause", playing ? "Pause" : "Play");
  enable(byId("pause"), Boolean(view.cleaners || view.waves));
  byId("facts").replaceChildren(...position.facts.map((fact) => element("li", {}, fact)));
  renderNews(shown);
}

function counter({ line, at }) {
  if (!line) return "No moves yet";
  return at === line.length ? `End, after ${at}` : `Move ${at + 1} of ${line.length}`;
}

function prompt({ position: { toMove, headline }, mover, agentIsDue, setup }, atEnd) {
  if (!toMove) return `${headline}.`;
  const name = mover && shortName(mover.name, setup);
  if (agentIsDue && mover.waitsFor) return `${name} cannot move until the table is solved.`;
  if (agentIsDue) return `${headline}. Waiting for ${name}…`;
  if (!atEnd) return `${headline}. Step on, or pick a move to branch off.`;
  return `${headline}. ${mover ? "Pick a move, or press Play for the agent." : INSTRUCTIONS[toMove]}`;
}

/** All of the latest turn, since an agent's moves pass quickly. */
function renderNews(shown) {
  const played = shown.along.slice(0, shown.view.at);
  if (!isOutdated("news", played.at(-1))) return;
  const turn = played.slice(played.findLastIndex((move) => move.side !== played.at(-1).side) + 1);
  const lines = turn.flatMap((move) => [
    ...move.events.map(({ text, notable }) => [notable ? "notable" : "", text + (notable ? "!" : ".")]),
    ...(move.blunder ? [["blunder", `That was ${blunderText(move, sideName(move.side, shown))}.`]] : []),
  ]);
  byId("news").replaceChildren(...lines.map(([kind, text]) => element("li", { class: kind }, text)));
}

export function renderMessage(message) {
  byId("message").hidden = !message;
  byId("message").className = message?.kind ?? "";
  say("message-text", message && (message.kind === "error" ? `Error: ${message.text}` : message.text));
}
