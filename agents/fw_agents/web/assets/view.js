// A view is how a tab looks at a game, and the settings for its next moves. It says nothing about
// who made the earlier ones. The board stands after `at` moves of `line`.
// Agents move while `mode` is "playing". If it is "waiting", a person's new move starts them again;
// if it is "paused", only Play does. `search` is the attack under way.

import { attacksOn } from "./games.js";
import { SIDES } from "./names.js";
import { nearest, shared } from "./tree.js";

// A name comes from a stranger's link, so it is never made part of a command.
const NAME_IT = "To get an agent, start the server again with its name: `freakwave serve NAME`.";
const ALLOW_IT = "With `freakwave serve --allow-other-rules`, an agent plays either side.";

export function firstView(setup) {
  const { name, sides } = setup.agents[0];
  const players = { cleaners: null, waves: null, [sides.at(-1)]: name };
  return { line: "", at: 0, ...players, agents: [name], analysis: false, mode: "waiting" };
}

/** Where the board stands, as a text: what was found or asked for there counts nowhere else. */
export const placeOf = ({ id }, { line, at }) => `${id} ${line.slice(0, at)}`;
export const differenceAt = (game, view) => `${placeOf(game, view)} ${view.agents}`;

/** On the nearest line that the game has. In an attack, the blunders of the attacked side count. */
export function fitToGame(view, game, before) {
  const line = nearest(game.lines, view.line);
  const fitted = { ...view, line, at: Math.min(view.at, shared(line, view.line)) };
  const side = attacksOn(game, line)[0]?.side;
  if (side !== attacksOn(before.game, before.view.line)[0]?.side) fitted.blundersOf = side ?? "";
  return fitted;
}

/** Without the agents that this server lacks, and with a warning if there are any. */
export function fitToServer(view, setup) {
  const offered = (name) => setup.agents.find((agent) => agent.name === name);
  const lacking = new Map(view.agents.filter((name) => !offered(name)).map((name) => [name, NAME_IT]));
  const fitted = { ...view, agents: view.agents.filter(offered) };
  for (const side of SIDES) {
    const name = view[side];
    if (!name || offered(name)?.sides.includes(side)) continue;
    if (offered(name)) lacking.set(`${name} as the ${side}`, ALLOW_IT);
    else lacking.set(name, NAME_IT);
    fitted[side] = null;
  }
  const hints = new Set(lacking.values());
  const text = [`Opened without ${[...lacking.keys()].join(", ")}, which this server does not offer.`, ...hints].join(" ");
  return { view: fitted, warning: lacking.size ? { text } : null };
}
