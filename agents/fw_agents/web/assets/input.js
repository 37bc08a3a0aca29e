// From clicks, keys and menus to commands.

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
  let lastPress = null; // Of a key or the pointer.

  /** A message is about what was done before, so the next thing that a person does ends it. An offer stays. */
  function run(...command) {
    if (!session.message?.opens) session.message = null;
    session.run(...command);
  }

  document.addEventListener("click", (event) => {
    if (event.target.closest("#chart")) run("goTo", moveUnder(event, session.shown.view.line));
    const button = event.target.closest("button");
    // A quick hand is ahead of the board, whose buttons still stand for an earlier position.
    if (!button || !(isEnabled(button) || (session.busy && button.closest("#game")))) return;
    // The second half of a double click must not delete what has moved under the pointer.
    if ("once" in button.dataset && event.detail > 1) return;
    if (button.closest("#message")) session.message = null;
    const { command, copies } = button.dataset;
    if (command) run(...JSON.parse(command));
    else if (copies) copy(button);
    else if (button.id === "load") run("load", byId("pasted").value);
    else if (button.id === "open-rules") byId("rules").showModal();
  });

  document.addEventListener("keydown", (event) => {
    // An open menu keeps its keys to itself, so one that was just clicked is closed again.
    if (wasPressed(event.target, "pointerdown") || ["Tab", "Enter"].includes(event.key)) leaveMenu(event.target);
    lastPress = event;
    const isElsewhere = byId("rules").open || document.activeElement.matches("select, textarea, input:not([type=checkbox])");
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
    if (SIDES.includes(id)) run("choosePlayers", { [id]: value || null });
    else if (id === "analysis") run("showAnalysis", checked);
    else if (id === "blunders-of") run("blundersOf", value);
    // A typed choice may have more letters to come. Space only opens the list.
    if (!wasPressed(target, "keydown") || lastPress.key === " ") leaveMenu(target);
  });

  const wasPressed = (target, type) => lastPress?.target === target && lastPress.type === type;

  /** Gives the keys back to the board. */
  function leaveMenu(target) {
    if (target.matches("select")) target.blur();
  }

  document.addEventListener("pointerdown", (event) => (lastPress = event));
  document.addEventListener("keyup", ({ target, key }) => key === "Escape" && leaveMenu(target));
  // Some browsers give a menu no focus when it is clicked.
  for (const side of SIDES) {
    for (const kind of ["focus", "pointerdown"]) byId(side).addEventListener(kind, () => session.run("wait"));
  }
  byId("rules").addEventListener("close", render);
  window.addEventListener("popstate", () => run("arrive"));
}
