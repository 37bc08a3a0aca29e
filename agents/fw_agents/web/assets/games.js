// A game as plain data, and the ways to edit it. No function changes its arguments.
//   lines    its tree
//   attacks  for a line that an attack found: the `agent`, its `side` and a `note`
//   movers   for each line, who has moved in it: a `name` (null for a person), a `side`, and `at` which move first
//   deleted  the variations that can be restored, the latest last
//   score    the result of the main line, if that is finished

import { SIDES } from "./names.js";
import * as tree from "./tree.js";

const VERSION = 2;
export const DELETIONS_KEPT = 50;

export function newGame(rules, start = null, lines = [], attacks = {}) {
  const empty = { movers: {}, deleted: [], score: null, changed: 0 };
  return { version: VERSION, id: crypto.randomUUID(), rules, start, lines: tree.treeOf(lines), attacks, ...empty };
}

export const isBlank = ({ start, lines }) => !start && !lines[0];

/** A line that the game has already keeps its movers. */
function addLine(game, { line, movers, index }) {
  return { ...game, lines: tree.add(game.lines, line, index), movers: { [line]: movers, ...game.movers } };
}

function removeLine(game, line) {
  const movers = { ...game.movers };
  delete movers[line];
  return { ...game, lines: tree.remove(game.lines, line), movers };
}

/** The move makes `line` longer, or branches off. After Undo, the branch takes the rank of `line`. */
export function addMove(game, { line, at, takenBack }, { action, side, name }) {
  const movers = (game.movers[line] ?? []).filter((mover) => mover.at < at);
  if (!movers.some((mover) => mover.side === side && mover.name === name)) movers.push({ name, side, at });
  const added = { line: line.slice(0, at) + action, movers, index: game.lines.indexOf(line) };
  if (at === line.length) return removeLine(addLine(game, added), line);
  return addLine(game, takenBack ? added : { ...added, index: game.lines.length });
}

export function addAttack(game, { line, agent, side, note }) {
  const movers = SIDES.map((each) => ({ name: each === side ? agent : "the attacker", side: each, at: 0 }));
  return { ...addLine(game, { line, movers }), attacks: { ...game.attacks, [line]: { agent, side, note } } };
}

export function deleteLine(game, line) {
  const deletion = { line, movers: game.movers[line] ?? [], index: game.lines.indexOf(line) };
  return { ...removeLine(game, line), deleted: [...game.deleted, deletion].slice(-DELETIONS_KEPT) };
}

export const restoreLine = (game) => ({ ...addLine(game, game.deleted.at(-1)), deleted: game.deleted.slice(0, -1) });

const isText = (value) => typeof value === "string";
const isLine = (value) => isText(value) && /^[0-6]{0,999}$/.test(value);
const isOptional = (value) => value === null || isText(value);
const isCount = (value) => Number.isInteger(value) && value >= 0;
const isView = ({ line, at, cleaners, waves, agents, analysis }) =>
  isLine(line) && isCount(at) && [cleaners, waves].every(isOptional) && agents.every(isText) && typeof analysis === "boolean";
const isAttack = ({ agent, side, note }) => [agent, side, note].every(isText);
const isMover = ({ name, side, at }) => isOptional(name) && SIDES.includes(side) && isCount(at);
const isDeletion = ({ line, movers, index }) => isLine(line) && movers.every(isMover) && isCount(index);

/** A stored game, or null if it is damaged or from a later release. */
export function readGame(text) {
  try {
    let game = JSON.parse(text);
    // Version 1 kept the players' menus, which need not name those who moved.
    if (game.version === 1) game = { ...game, version: 2, movers: {}, deleted: [], score: null };
    const isWhole =
      game.version === VERSION && isText(game.id) && isText(game.rules) && isOptional(game.start) &&
      game.lines.every(isLine) && Object.values(game.attacks).every(isAttack) &&
      Object.values(game.movers).every((movers) => movers.every(isMover)) && game.deleted.every(isDeletion) &&
      isOptional(game.score) && isView(game.view) && Number.isFinite(game.changed);
    return isWhole ? { ...game, lines: tree.treeOf(game.lines) } : null;
  } catch {
    return null;
  }
}
