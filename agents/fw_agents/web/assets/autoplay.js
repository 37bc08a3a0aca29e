// Lets the agent whose turn it is move, at the chosen speed.

import { ask } from "./api.js";

const NOTABLE_PAUSE = 2; // Times the usual one, so that a swallow is seen before the next move.
let timer = null;
let asked = null;

/** Call it after each change. `pause` is in milliseconds. */
export function scheduleAgent(session, pause) {
  clearTimeout(timer);
  const { shown } = session;
  if (session.busy || shown?.view !== session.view || !shown.agentIsDue || shown.mover.waitsFor) return;
  const notable = shown.along[shown.view.at - 1]?.notable;
  timer = setTimeout(() => askAgent(session), pause * (notable ? NOTABLE_PAUSE : 1));
}

/** Outside the session's queue, so that a slow agent holds up nothing else. */
async function askAgent(session) {
  const { game, mover } = session.shown;
  const question = { id: game.id, path: session.path, agent: mover.name };
  const key = JSON.stringify(question);
  if (key === asked) return;
  asked = key;
  const answer = await ask("reply", { start: game.start, moves: question.path, agent: mover.name })
    .catch((error) => ({ problem: error.message }));
  if (key === asked) asked = null;
  session.run("reply", { ...question, ...answer });
}
