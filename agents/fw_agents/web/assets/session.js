// One tab's game. Each change asks the server for a new view; no rule is known here.

import { ask } from "./api.js";

const EMPTY_GAME = { start: null, moves: "", at: 0 };
const NOTABLE_PAUSE = 2; // Times the usual one, so that a swallow is seen before the next move.

export class Session {
  setup = null;
  view = null;
  note = ""; // About the game as a whole, such as an attack's result.
  error = "";
  paused = false; // Agents wait, so that a game stays as it was loaded.
  kept = null; // The game that a branch or a load has replaced.
  pace = 0; // Milliseconds before an agent's move.

  #queue = Promise.resolve();
  #pending = 0;
  #timer = null;
  #render;

  constructor(render) {
    this.#render = render;
  }

  get busy() { return this.#pending > 0; }
  get sheet() { return this.view.sheet; }
  get atEnd() { return this.sheet.at === this.view.moves.length; }
  /** The agent whose turn it is on the board, if any. */
  get mover() { return this.agentNamed(this.sheet[this.view.toMove]); }
  get agentIsDue() { return Boolean(this.mover) && this.atEnd && !this.paused; }
  /** How many moves stay if a person's last one is taken back, or -1. */
  get undoPoint() {
    return this.view.moves.slice(0, this.sheet.at).findLastIndex((move) => !this.sheet[move.side]);
  }

  agentNamed(name) {
    return this.setup.agents.find((agent) => agent.name === name);
  }

  /** Changes run one after the other, so that quick typing loses no move. */
  run(change) {
    this.#pending += 1;
    document.querySelector("main").ariaBusy = "true";
    this.#queue = this.#queue.then(async () => {
      try {
        await change();
      } catch (error) {
        this.error = error.message;
      }
      this.#pending -= 1;
      this.#render(this);
      this.#scheduleAgent();
    });
  }

  async show(changes) {
    const sheet = { ...this.view?.sheet, ...changes };
    sheet.agent ??= sheet.waves ?? sheet.cleaners ?? this.setup.agents[0].name;
    this.view = await ask("view", sheet);
    this.error = "";
  }

  async begin() {
    this.setup = await ask("setup");
    const { name, sides } = this.setup.agents[0];
    await this.show({ [sides.at(-1)]: name });
  }

  async goTo(at) {
    if (at >= 0 && at <= this.view.moves.length) await this.show({ at });
  }

  async play(action) {
    if (this.agentIsDue || !this.view.toMove) return;
    const legal = this.view.choices.map((choice) => choice.action);
    if (!legal.includes(action)) throw new Error(`${action} is not legal now; legal: ${legal.join(", ")}`);
    const { at } = this.sheet;
    if (this.view.moves[at]?.action === action) await this.goTo(at + 1);
    else await this.branch(`${action}`);
  }

  /** Drops the moves after the one shown, and goes on with `digits`. */
  async branch(digits = "") {
    const moves = this.sheet.moves.slice(0, this.sheet.at) + digits;
    const leavesMainLine = !this.atEnd && this.kept?.kind !== "main line";
    const kept = leavesMainLine ? this.#keep("main line") : this.kept;
    await this.show({ moves, at: moves.length });
    Object.assign(this, { kept, paused: false });
  }

  async undo() {
    const at = this.undoPoint;
    if (at < 0) return;
    const keepsMainLine = this.kept?.kind === "main line" || (this.atEnd && !this.paused);
    const kept = keepsMainLine ? this.kept : this.#keep("main line");
    await this.show({ moves: this.sheet.moves.slice(0, at), at });
    Object.assign(this, { kept, paused: false });
  }

  async newGame() {
    await this.open({ sheet: EMPTY_GAME, note: "" });
    this.paused = false;
  }

  async open({ sheet, note }) {
    const kept = this.sheet.moves ? this.#keep("previous game") : null;
    await this.show(sheet);
    Object.assign(this, { kept, paused: true, note });
  }

  async returnToKept() {
    if (!this.kept) return;
    const { sheet, note } = this.kept;
    await this.show(sheet);
    Object.assign(this, { kept: null, paused: true, note });
  }

  async seat(players) {
    await this.show(players);
    this.paused = false;
  }

  #keep(kind) {
    return { kind, sheet: this.sheet, note: this.note };
  }

  #scheduleAgent() {
    clearTimeout(this.#timer);
    if (!this.view || this.busy || !this.agentIsDue || this.mover.waitsFor) return;
    const notable = this.view.moves.at(-1)?.events.some((event) => event.notable);
    this.#timer = setTimeout(() => this.#letAgentMove(), this.pace * (notable ? NOTABLE_PAUSE : 1));
  }

  /** Asked outside the queue, so that a slow agent does not hold up Undo or New game. */
  async #letAgentMove() {
    const asked = this.view;
    const answer = ask("reply", asked.sheet);
    await Promise.allSettled([answer]);
    this.run(async () => {
      if (this.view !== asked) return;
      this.paused = true; // It stays so if the agent fails, or it would be asked for ever.
      await this.branch(`${(await answer).action}`);
    });
  }
}
