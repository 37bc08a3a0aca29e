// The tab's history. Each entry is a visit to a game, whose view is kept in the tab's storage:
// that can be written at every step, while browsers limit how often the address may change.

import { attempt, newId } from "./games.js";

const ADDRESS_INTERVAL = 350;

export const readTab = (key) => attempt(() => JSON.parse(sessionStorage.getItem(`freakwave/1/${key}`)) ?? false) || null;
export const writeTab = (key, value) => attempt(() => sessionStorage.setItem(`freakwave/1/${key}`, JSON.stringify(value)));

export class Visits {
  #id = null;
  #link = "";
  #timer = null;
  #unopened = null;

  /** False at a new address, a refused one, and after Back or Forward until `arrive`. */
  get ownsAddress() { return this.#id !== null && history.state === this.#id; }

  /** The visit that was on when the tab was last left, and the commands that it had yet to run. */
  resume() {
    const { id = null, commands = [] } = readTab("tab") ?? {};
    const visit = readTab(id);
    this.#id = id;
    // If an entry is pushed just as a reload begins, Firefox reloads the one before it.
    const isReload = performance.getEntriesByType("navigation")[0]?.type === "reload";
    const wasMoving = commands.some(([name]) => name === "arrive");
    if (visit && isReload && !wasMoving && history.state && !this.ownsAddress) history.pushState(id, "");
    return { visit, commands };
  }

  /** The visit that the browser's present entry stands for, if any. */
  get wanted() { return history.state && readTab(history.state); }

  /** Takes over the browser's present entry. */
  arrive() {
    this.#id = history.state ?? newId();
    history.replaceState(this.#id, "");
  }

  /** Leaves the present address as it is, unless `arrive` follows. */
  leave() {
    history.replaceState(null, "");
    this.#unopened = location.href;
  }

  get isRefused() { return history.state === null && location.href === this.#unopened; }

  /** Starts a new entry, so that Back returns to what was saved last. */
  push() {
    if (!this.ownsAddress && !this.isRefused) return; // Back or Forward has come first.
    this.#writeAddress();
    this.#id = newId();
    history.pushState(this.#id, "");
    clearTimeout(this.#timer);
    this.#timer = null;
  }

  saveCommands(commands) {
    writeTab("tab", { id: this.#id, commands });
  }

  save(visit, link) {
    if (this.#id) writeTab(this.#id, visit);
    this.#link = link;
    if (!this.#timer) this.#keepAddressCurrent();
  }

  #keepAddressCurrent() {
    this.#timer = this.#writeAddress() ? setTimeout(() => this.#keepAddressCurrent(), ADDRESS_INTERVAL) : null;
  }

  #writeAddress() {
    const isStale = this.ownsAddress && location.hash !== `#${this.#link}`;
    if (isStale) history.replaceState(this.#id, "", `#${this.#link}`);
    return isStale;
  }
}
