// The games that this browser keeps, each under a key of its own so that tabs overwrite no other.

import { treeOf } from "./tree.js";

const PREFIX = "freakwave/game/";
const VERSION = 1;

export const newId = () => crypto.randomUUID();
export const newGame = (rules, start = null, lines = [""]) =>
  ({ version: VERSION, id: newId(), rules, start, lines: treeOf(lines), attacks: {}, changed: 0 });

export const isBlank = ({ start, lines }) => !start && !lines[0];
export const contentOf = ({ start, lines }) => `${start} ${lines}`;

const isText = (value) => typeof value === "string";
const isLine = (value) => isText(value) && /^[0-6]{0,999}$/.test(value);
const isOptional = (value) => value === null || isText(value);
const isView = ({ line, at, cleaners, waves, agents, analysis }) =>
  isLine(line) && Number.isInteger(at) && at >= 0 && [cleaners, waves].every(isOptional) &&
  agents.every(isText) && typeof analysis === "boolean";
const isAttack = ({ agent, side, note }) => [agent, side, note].every(isText);

/** A stored game, or null if it is damaged or from a later release. */
export function readGame(text) {
  try {
    const game = JSON.parse(text);
    const isWhole =
      game.version === VERSION && isText(game.id) && isText(game.rules) && isOptional(game.start) &&
      game.lines.every(isLine) && Object.values(game.attacks).every(isAttack) &&
      isView(game.view) && Number.isFinite(game.changed);
    return isWhole ? { ...game, lines: treeOf(game.lines) } : null;
  } catch {
    return null;
  }
}

/** A browser may refuse its storage, or have filled it. The page then goes on without. */
export function attempt(useStorage) {
  try {
    return useStorage() ?? true;
  } catch {
    return false;
  }
}

export const loadGame = (id) => readGame(attempt(() => localStorage.getItem(PREFIX + id)));
export const storeGame = (game) => attempt(() => localStorage.setItem(PREFIX + game.id, JSON.stringify(game)));
export const forgetGame = (id) => localStorage.removeItem(PREFIX + id);

/** The newest first. */
export function storedGames(rules) {
  const keys = (attempt(() => Object.keys(localStorage)) || []).filter((key) => key.startsWith(PREFIX));
  const games = keys.map((key) => loadGame(key.slice(PREFIX.length)));
  return games.filter((game) => game?.rules === rules).sort((one, other) => other.changed - one.changed);
}
