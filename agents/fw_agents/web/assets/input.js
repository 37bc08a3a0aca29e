// From clicks, keys and menus to commands.

import { attack, setSearch } from "./attack.js";
import { moveUnder } from "./chart.js";
import { byId, isEnabled } from "./dom.js";
import { SIDES } from "./names.js";
import { copy } from "./share.js";

const KEYS = {
  Home: ["goTo", 0],
  ArrowLeft: ["step", -1],
  ArrowRight: ["step", 1],
  End: ["last"],
  u: ["undo"],
  a: ["showAnalysis"],
  m: ["toMainLine"],
  b: ["blunder", 1],
  d: ["difference", 1],
};

export function listen(session, render) {
  /** A message is about what was done before, so the next thing that a person does ends it. */
  function run(...command) {
    session.message = null;
    session.run(...command);
  }

  document.addEventListener("click", (event) => {
    if (event.target.closest("#chart")) run("goTo", moveUnder(event, session.shown.view.line));
    const button = event.target.closest("button");
    // A quick hand is ahead of the board, whose buttons still stand for an earlier position.
    if (!button || !(isEnabled(button) || (session.busy && button.closest("#game")))) return;
    // The second half of a double click must not delete what has moved under the pointer.
    if ("once" in button.dataset && event.detail > 1) return;
    const { command, copies, agent, attack: side } = button.dataset;
    if (command) run(...JSON.parse(command));
    else if (copies) copy(button);
    else if (side) {
      session.message = null;
      attack(session, { id: session.shown.game.id, agent, side }, render);
    } else if (button.id === "cancel-attack") setSearch(null, render);
    else if (button.id === "load") run("load", byId("pasted").value);
    else if (button.id === "open-rules") byId("rules").showModal();
    else if (button.id === "close-rules") byId("rules").close();
  });

  document.addEventListener("keydown", (event) => {
    const isElsewhere = byId("rules").open || event.target.matches("select, textarea, input:not([type=checkbox])");
    if (isElsewhere || event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    if (key === "p" && !event.repeat) byId("pause").click();
    let command = /^\d$/.test(key) ? ["play", Number(key)] : KEYS[key];
    if (!command) return;
    if (event.shiftKey && "bd".includes(key)) command = [command[0], -1];
    event.preventDefault();
    // A held key must not pile up moves that go on after it is let go.
    if (!(event.repeat && session.busy)) run(...command);
  });

  document.addEventListener("change", ({ target }) => {
    const { id, value, checked } = target;
    if (target.matches("select")) target.blur(); // Or it would take the next keys for another choice.
    if (SIDES.includes(id)) run("choosePlayers", { [id]: value || null });
    else if (id === "add-agent" && value) run("addAgent", value);
    else if (id === "analysis") run("showAnalysis", checked);
    else if (id === "blunders-of") run("blundersOf", value);
  });

  // Some browsers give a menu no focus when it is clicked.
  for (const side of SIDES) {
    for (const kind of ["focus", "pointerdown"]) byId(side).addEventListener(kind, () => session.run("wait"));
  }
  byId("rules").addEventListener("close", render);
  window.addEventListener("popstate", () => run("arrive"));
}
