// Starts the session, and draws it after each change.

import { renderAgents, resumeAttack } from "./agents.js";
import { renderAnalysis } from "./analysis.js";
import { ask } from "./api.js";
import { scheduleAgent } from "./autoplay.js";
import { makePlaces, renderBoard } from "./board.js";
import { commands } from "./commands.js";
import { byId, isOutdated } from "./dom.js";
import { attempt } from "./games.js";
import { listen } from "./input.js";
import { renderMoves } from "./moves.js";
import { renderPlayers, renderSetup } from "./players.js";
import { renderRecent } from "./recent.js";
import { Session } from "./session.js";
import { renderShare } from "./share.js";
import { renderMessage, renderStatus } from "./status.js";

const TABLE_POLL = 1000;
const SPEED_KEY = "freakwave/speed";

const setup = await ask("setup").catch((error) => {
  renderMessage({ kind: "error", text: error.message });
  throw error;
});
const session = new Session(setup, commands, render);

function render() {
  const { shown, busy } = session;
  document.querySelector("main").ariaBusy = `${busy}`;
  scheduleAgent(session, Number(byId("speed").value));
  if (busy) return;
  renderMessage(session.message);
  if (!shown) return;
  const parts = [renderBoard, renderStatus, renderPlayers, renderAnalysis, renderAgents, renderMoves, renderShare];
  parts.forEach((renderPart) => renderPart(shown));
  renderRecent(shown, session.storeRevision);
  // On a small screen, an attack's note may be out of view when it arrives.
  const isOtherGame = isOutdated("game", shown.game.id);
  const attack = shown.game.attacks[shown.view.line];
  const hasNewAttack = isOutdated("attacks", JSON.stringify(shown.game.attacks));
  if (attack && hasNewAttack && !isOtherGame) byId("note").scrollIntoView({ block: "nearest" });
  if (isOtherGame) window.scrollTo(0, 0);
}

async function watchTable() {
  for (let known = setup; known.tableMissing; ) {
    await new Promise((resolve) => setTimeout(resolve, TABLE_POLL));
    const news = await ask("setup").catch(() => known);
    if (news.tableMissing !== known.tableMissing) session.run("setup", news);
    known = news;
  }
}

function rememberSpeed() {
  const menu = byId("speed");
  const stored = attempt(() => localStorage.getItem(SPEED_KEY));
  if ([...menu.options].some((option) => option.value === stored)) menu.value = stored;
  menu.addEventListener("change", () => {
    attempt(() => localStorage.setItem(SPEED_KEY, menu.value));
    render();
  });
}

makePlaces();
renderSetup(setup);
rememberSpeed();
listen(session, render);
window.addEventListener("storage", () => session.run("sync"));
window.addEventListener("resize", () => session.shown && renderAnalysis(session.shown));
session.begin();
resumeAttack(session, render);
watchTable();
