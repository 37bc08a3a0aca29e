// Everything that changes a session. Details are plain data, as waiting commands are stored.
// A command does its waiting first and its changes last, so that a reload finds it done or not begun.

import { ask } from "./api.js";
import { contentOf, forgetGame, isBlank, loadGame, newGame, storeGame, storedGames } from "./games.js";
import * as tree from "./tree.js";

/** Agents must not move behind the back of someone who looks around or chooses players. */
const halted = ({ view }) => ({ mode: view.mode === "paused" ? "paused" : "waiting", takenBack: false });
const resumed = ({ view }) => ({ mode: view.mode === "paused" ? "paused" : "playing" });
const notice = (text, restore) => ({ kind: "notice", text, restore });

/** After how many moves the nearest blunder in a direction is about to be made, or -1. */
export function nearestBlunder({ along, view }, direction) {
  const counts = (move, at) => move.blunder && (view.blundersOf || move.side) === move.side && Math.sign(at - view.at) === direction;
  return direction > 0 ? along.findIndex(counts) : along.findLastIndex(counts);
}

/** How many moves stay if a person's last one is taken back, or -1. */
export const undoPoint = ({ along, view }) => along.slice(0, view.at).findLastIndex((move) => !view[move.side]);

function goTo(session, at) {
  if (at >= 0) session.look({ at, ...halted(session) });
}

/** Follows the move if the tree has it, and adds it otherwise. */
function advance(session, action) {
  const path = session.path + action;
  session.sync();
  const { game, view } = session;
  if (tree.has(game.lines, path)) {
    session.look({ line: view.line.startsWith(path) ? view.line : path, at: path.length });
    return;
  }
  // After Undo, the new move takes the rank of the one that it replaces.
  const lines = tree.add(game.lines, path, view.takenBack ? game.lines.indexOf(view.line) : undefined);
  const jump = isBlank(game) || lines.length > game.lines.length;
  session.edit({ lines }, { line: path, at: path.length, takenBack: false, ...resumed(session) }, { jump });
}

/** The same text again, as after a double click, stays in the game that it opened. */
function enterOpened(session, { start, lines, view }) {
  const game = newGame(session.setup.rules, start, lines);
  const isAgain = contentOf(game) === contentOf(session.game) && !isBlank(game);
  session.enter(isAgain ? session.game : game, { ...view, ...halted(session) });
  session.store();
  return isAgain;
}

function configure(session, changes) {
  session.sync();
  session.edit({}, changes);
}

export const commands = {
  goTo,
  step: (session, direction) => goTo(session, session.view.at + direction),
  last: (session) => goTo(session, session.view.line.length),
  wait: (session) => session.look(halted(session)),
  setMode: (session, mode) => session.look({ mode }),
  blundersOf: (session, blundersOf) => session.look({ blundersOf }),
  dismiss: (session) => Object.assign(session, { message: null }),
  setup: (session, setup) => Object.assign(session, { setup }),

  /** To the position in which the last move of `path` is made, or with `after`, the next one. */
  select(session, path, after) {
    const line = session.view.line.startsWith(path) ? session.view.line : path;
    session.look({ line, at: after ? path.length : path.length - 1, ...halted(session) });
  },

  toMainLine(session) {
    const { game, view } = session;
    session.look({ line: game.lines[0], at: Math.min(view.at, tree.shared(game.lines[0], view.line)), ...halted(session) });
  },

  async blunder(session, direction) {
    goTo(session, nearestBlunder(await session.refresh(), direction));
  },

  async difference(session, direction) {
    const { line, at, agents } = session.view;
    if (agents.length < 2) throw new Error("add a second agent under analysis to compare them");
    const found = await ask("difference", { start: session.game.start, moves: line, at, agents, forward: direction > 0 });
    if (found.at === null) session.message = notice(`The agents differ nowhere ${direction > 0 ? "later" : "earlier"} in this line.`);
    else goTo(session, found.at);
  },

  async play(session, action) {
    const { position, agentIsDue } = await session.refresh();
    if (agentIsDue || !position.toMove) return;
    const legal = position.choices.map((choice) => choice.action);
    if (!legal.includes(action)) throw new Error(`${action} is not legal now; legal: ${legal.join(", ")}`);
    advance(session, action);
  },

  /** An agent's answer, which counts only where it was asked for. */
  async reply(session, { id, path, agent, action, problem }) {
    const { game, mover, agentIsDue } = await session.refresh();
    if (!agentIsDue || game.id !== id || session.path !== path || mover.name !== agent) return;
    try {
      if (problem) throw new Error(problem);
      advance(session, action);
    } catch (error) {
      session.look(halted(session)); // Or the agent would be asked for ever.
      throw error;
    }
  },

  async undo(session) {
    const at = undoPoint(await session.refresh());
    if (at >= 0) session.look({ at, takenBack: true, ...resumed(session) });
  },

  promote(session) {
    session.sync();
    session.edit({ lines: tree.promote(session.game.lines, session.view.line) }, {});
  },

  deleteLine(session) {
    session.sync();
    const { game: { id, lines }, view: { line, at } } = session;
    if (lines.length === 1) return;
    session.edit({ lines: tree.remove(lines, line) }, halted(session));
    session.message = notice("The line is deleted.", ["restoreLine", { id, line, at, index: lines.indexOf(line) }]);
  },

  restoreLine(session, { id, line, at, index }) {
    session.sync();
    if (id === session.game.id) session.edit({ lines: tree.add(session.game.lines, line, index) }, { line, at });
  },

  choosePlayers: (session, players) => configure(session, { ...players, ...halted(session) }),
  swap: (session) => commands.choosePlayers(session, { cleaners: session.view.waves, waves: session.view.cleaners }),
  showAnalysis: (session, analysis = !session.view.analysis) => configure(session, { analysis }),
  removeAgent: (session, name) => configure(session, { agents: session.view.agents.filter((other) => other !== name) }),

  addAgent(session, name) {
    const agents = [...new Set([...session.view.agents, name])].slice(0, session.setup.maxAgents);
    configure(session, { agents, analysis: true });
  },

  /** An attack begins at the initial position, so it cannot join a game that begins elsewhere. */
  joinAttack(session, { agent, side, line, at, note }) {
    session.sync();
    const game = session.game.start ? newGame(session.setup.rules) : session.game;
    const found = { lines: tree.add(game.lines, line), attacks: { ...game.attacks, [line]: { agent, side, note } } };
    session.edit({ ...game, ...found }, { line, at, analysis: true, ...halted(session) }, { jump: true });
    session.look({ blundersOf: side });
  },

  newGame(session) {
    const jump = !isBlank(session.game);
    session.edit(newGame(session.setup.rules), { line: "", at: 0, mode: "playing" }, { jump });
  },

  async load(session, text) {
    const opened = await ask("open", { text });
    if (!enterOpened(session, opened) || session.visits.isRefused) session.visits.push();
  },

  openStored(session, id) {
    const game = loadGame(id);
    if (!game || id === session.game.id) return;
    session.visits.push();
    session.enter(game, { ...game.view, ...halted(session) });
  },

  /** The list shows equal games as one, so all of them go. */
  forget(session, id) {
    const game = loadGame(id);
    if (!game) return;
    const equal = storedGames(game.rules).filter((other) => contentOf(other) === contentOf(game));
    equal.forEach((other) => forgetGame(other.id));
    session.storeRevision += 1;
    session.message = notice("The game is deleted.", ["restoreGames", equal]);
  },

  restoreGames(session, games) {
    games.forEach(storeGame);
    session.storeRevision += 1;
  },

  /** Another tab has stored something. */
  sync(session) {
    session.sync();
    session.storeRevision += 1;
  },

  /** After a reload, Back, Forward or a new address. One that is refused stays, to be corrected. */
  async arrive(session) {
    const { visits } = session;
    const isReload = visits.ownsAddress;
    if (visits.wanted && session.revisit(visits.wanted)) {
      if (!isReload) session.look(halted(session));
    } else if (location.hash) {
      session.look(halted(session));
      visits.leave();
      const address = location.href;
      const opened = await ask("open", { text: address });
      if (location.href !== address) return;
      enterOpened(session, opened);
    } else {
      session.enter(newGame(session.setup.rules), { line: "", at: 0, mode: "waiting" });
    }
    visits.arrive();
  },
};
