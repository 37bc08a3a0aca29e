// One tab: its game, its view of that game, and the commands that wait to change them.

import { Answers } from "./answers.js";
import { isBlank, loadGame, newGame, storeGame } from "./games.js";
import { writeLink } from "./link.js";
import { SIDES } from "./names.js";
import { nearest, shared, size } from "./tree.js";
import { Visits } from "./visits.js";

export class Session {
  /** `lines` is its tree, and `attacks` says which lines an attack found. */
  game;
  /**
   * The board stands after `at` moves of `line`. Agents move while `mode` is "playing". If it is
   * "waiting", a person's new move starts them again; if it is "paused", only Play does.
   */
  view;
  /** What to draw: game and view with the server's answers about them. */
  shown = null;
  /** An error or a notice: its `text`, and perhaps a command that takes back what it reports. */
  message = null;
  /** Goes up when a stored game other than this one may have changed. */
  storeRevision = 0;
  visits = new Visits();

  #answers = new Answers();
  #queue = [];
  #running = false;
  #commands;
  #onChange;

  constructor(setup, commands, onChange) {
    this.setup = setup;
    this.#commands = commands;
    this.#onChange = onChange;
    const { name, sides } = setup.agents[0];
    this.game = newGame(setup.rules);
    this.view = { line: "", at: 0, cleaners: null, waves: null, agents: [name], analysis: false, mode: "waiting" };
    this.view[sides.at(-1)] = name;
  }

  get busy() { return this.#running; }
  get path() { return this.view.line.slice(0, this.view.at); }

  agentNamed(name) {
    return this.setup.agents.find((agent) => agent.name === name);
  }

  /** Goes on where the tab was before a reload, and then turns to its address. */
  begin() {
    const { visit, commands } = this.visits.resume();
    if (visit && this.revisit(visit)) this.#queue = commands;
    this.run("arrive");
  }

  /** Commands run in turn, and are stored until they have, so that neither haste nor a reload loses one. */
  run(...command) {
    this.#queue.push(command);
    this.visits.saveCommands(this.#queue);
    if (!this.#running) this.#runAll();
  }

  async #runAll() {
    this.#running = true;
    this.#onChange();
    while (this.#queue.length) {
      const [name, ...details] = this.#queue[0];
      await this.#reportingErrors(() => this.#commands[name](this, ...details));
      this.#queue.shift();
      this.visits.save({ id: this.game.id, view: this.view }, writeLink(this.game, this.view));
      this.visits.saveCommands(this.#queue);
      if (!this.#queue.length) await this.#reportingErrors(() => this.refresh());
    }
    this.#running = false;
    this.#onChange();
  }

  async #reportingErrors(work) {
    try {
      await work();
    } catch (error) {
      this.message = { kind: "error", text: error.message };
    }
  }

  async refresh() {
    const { game, view, setup } = this;
    const { moves, position } = await this.#answers.about(game, view, setup);
    const along = Array.from(view.line, (_, at) => moves.get(view.line.slice(0, at + 1)));
    const mover = this.agentNamed(view[position.toMove]);
    const agentIsDue = Boolean(mover) && view.mode === "playing";
    this.shown = { game, view, setup, moves, position, along, mover, agentIsDue };
    return this.shown;
  }

  /** Changes the view. Its line becomes the nearest one that the tree has. */
  look(changes) {
    const view = { ...this.view, ...changes };
    const line = nearest(this.game.lines, view.line);
    if (!line.startsWith(this.view.line)) {
      view.blundersOf = this.game.attacks[line]?.side ?? "";
      view.takenBack = false;
    }
    this.view = { ...view, line, at: Math.min(view.at, shared(line, view.line)) };
  }

  /** Takes in what another tab has done to this game. */
  sync() {
    const stored = loadGame(this.game.id);
    if (stored?.changed > this.game.changed) this.game = stored;
    this.look({});
  }

  /** Changes game and view, and stores them. `jump` lets Back return to the view before. */
  edit(gameChanges, viewChanges, { jump = false } = {}) {
    const game = { ...this.game, ...gameChanges };
    if (size(game.lines) > this.setup.maxMoves) {
      throw new Error(`a game holds at most ${this.setup.maxMoves.toLocaleString("en")} moves: delete a variation first`);
    }
    if (jump || this.visits.isRefused) this.visits.push();
    this.game = game;
    this.look(viewChanges);
    this.store();
  }

  store() {
    const changed = Math.max(Date.now(), this.game.changed + 1);
    this.game = { ...this.game, view: this.view, changed };
    if (!isBlank(this.game) && !storeGame(this.game)) {
      this.message = { kind: "error", text: "this browser cannot store the game, so keep its link" };
    }
  }

  /** Puts another game on the board, without those of its agents that this server lacks. */
  enter(game, changes) {
    const view = { ...this.view, blundersOf: "", takenBack: false, ...changes };
    const lacking = new Set(view.agents.filter((name) => !this.agentNamed(name)));
    view.agents = view.agents.filter((name) => !lacking.has(name));
    for (const side of SIDES.filter((side) => view[side] && !this.agentNamed(view[side])?.sides.includes(side))) {
      lacking.add(this.agentNamed(view[side]) ? `${view[side]} as the ${side}` : view[side]);
      view[side] = null;
    }
    if (lacking.size) this.message = { kind: "notice", text: `Opened without ${[...lacking].join(", ")}, which this server does not offer.` };
    Object.assign(this, { game, view });
    this.look({});
  }

  /** Returns to a visit of the tab's history, if its game is still there. */
  revisit({ id, view }) {
    const blank = view.line ? null : { ...newGame(this.setup.rules), id };
    const game = loadGame(id) ?? (id === this.game.id ? this.game : blank);
    if (game?.rules !== this.setup.rules) return false;
    this.enter(game, view);
    return true;
  }
}
