// Connects the controls to the session, and the session to what is shown.

import { nearestBlunder, renderAnalysis } from "./analysis.js";
import { ask } from "./api.js";
import { makePlaces, renderBoard } from "./board.js";
import { byId, isEnabled, say } from "./dom.js";
import { moveUnder } from "./graph.js";
import { SIDES, renderPlayers, renderSetup } from "./players.js";
import { copy, renderRecord } from "./record.js";
import { Session } from "./session.js";
import { renderError, renderStatus } from "./status.js";

const TABLE_POLL = 1000;
const ATTACK_HELP = byId("attacking").textContent;
const session = new Session(render);
let attacking = false;

function render() {
  renderError("error", session.error);
  if (!session.view) return;
  renderBoard(session);
  renderStatus(session);
  renderPlayers(session, attacking);
  renderAnalysis(session);
  renderRecord(session.view);
  document.querySelector("main").ariaBusy = `${session.busy}`;
}

const commands = {
  first: () => session.goTo(0),
  back: () => session.goTo(session.sheet.at - 1),
  forward: () => session.goTo(session.sheet.at + 1),
  last: () => session.goTo(session.view.moves.length),
  undo: () => session.undo(),
  "play-on": () => session.branch(),
  return: () => session.returnToKept(),
  "new-game": () => session.newGame(),
  swap: () => session.seat({ cleaners: session.sheet.waves, waves: session.sheet.cleaners }),
  "previous-blunder": () => session.goTo(nearestBlunder(session.view, -1)),
  "next-blunder": () => session.goTo(nearestBlunder(session.view, 1)),
  load: loadPasted,
};
const keys = {
  Home: commands.first,
  ArrowLeft: commands.back,
  ArrowRight: commands.forward,
  End: commands.last,
  u: commands.undo,
  a: () => session.show({ analysis: !session.sheet.analysis }),
  b: commands["next-blunder"],
  B: commands["previous-blunder"],
};

async function open(opened) {
  await session.open(opened);
  byId("game").scrollIntoView({ block: "nearest" });
}

async function loadPasted() {
  try {
    const text = byId("pasted").value;
    if (!text.trim()) throw new Error("paste a record, a position or a link first");
    await open(await ask("open", { text }));
    renderError("load-error", "");
  } catch (error) {
    renderError("load-error", error.message);
  }
}

async function openAddress(address) {
  if (address.includes("#")) await session.open(await ask("open", { text: address }));
}

/** Asked outside the session's queue, so that the board stays in use meanwhile. */
async function attack(side) {
  const { agent } = session.sheet;
  attacking = true;
  say("attacking", `Searching for the worst game of ${agent} as the ${side}…`);
  render();
  const answer = askUntilFound({ agent, side });
  await Promise.allSettled([answer]);
  attacking = false;
  say("attacking", ATTACK_HELP);
  session.run(async () => open(await answer));
}

async function askUntilFound(order) {
  for (;;) {
    const answer = await ask("attack", order);
    if (!answer.searching) return answer;
  }
}

async function watchTable() {
  let setup = session.setup;
  while (setup.tableMissing) {
    await new Promise((resolve) => setTimeout(resolve, TABLE_POLL));
    const news = await ask("setup").catch(() => setup);
    if (news.tableMissing !== setup.tableMissing) {
      session.run(async () => {
        session.setup = news;
        await session.show({});
      });
    }
    setup = news;
  }
}

function onClick(event) {
  const button = event.target.closest("button");
  if (event.target.closest("#graph")) session.run(() => session.goTo(moveUnder(event, session.view)));
  if (!button || !isEnabled(button)) return;
  const { action, at, copies } = button.dataset;
  if (action) session.run(() => session.play(Number(action)));
  else if (at) session.run(() => session.goTo(Number(at)));
  else if (copies) copy(button);
  else if (button.id.startsWith("attack-")) attack(button.id.slice("attack-".length));
  else if (button.id === "to-rules") byId("rules").focus();
  else session.run(commands[button.id]);
}

function onKey(event) {
  const { key, target } = event;
  const inMenu = target.matches("select") && key.length > 1; // Its arrows, Home and End.
  if (event.ctrlKey || event.metaKey || event.altKey || inMenu || target.matches("textarea")) return;
  const command = /^\d$/.test(key) ? () => session.play(Number(key)) : keys[key] ?? keys[key.toLowerCase()];
  if (!command) return;
  event.preventDefault();
  // A held key must not pile up moves that go on after it is let go.
  if (!(event.repeat && session.busy)) session.run(command);
}

function onChange({ target: { id, value, checked } }) {
  if (SIDES.includes(id)) session.run(() => session.seat({ [id]: value || null, agent: value || session.sheet.agent }));
  else if (id === "agent") session.run(() => session.show({ agent: value }));
  else if (id === "analysis") session.run(() => session.show({ analysis: checked }));
  else if (id === "pace") session.pace = Number(value);
}

makePlaces();
session.pace = Number(byId("pace").value);
session.run(async () => {
  const address = location.href;
  await session.begin();
  renderSetup(session.setup);
  document.addEventListener("click", onClick);
  document.addEventListener("keydown", onKey);
  document.addEventListener("change", onChange);
  window.addEventListener("hashchange", ({ newURL }) => session.run(() => openAddress(newURL)));
  watchTable();
  await openAddress(address);
});
