// The agents under analysis, and attacks on them.

import { ask } from "./api.js";
import { byId, commandButton, element, enable, isOutdated, say } from "./dom.js";
import { SIDES, shortName } from "./names.js";
import { agentOption } from "./players.js";
import { readTab, writeTab } from "./visits.js";

let searching = "";

export function renderAgents({ view, setup }) {
  if (isOutdated("agents", JSON.stringify(view.agents))) {
    const others = setup.agents.map((agent) => agent.name).filter((name) => !view.agents.includes(name));
    byId("agents").replaceChildren(...view.agents.map((name) => row(name, setup)));
    byId("add-agent").replaceChildren(element("option", { value: "" }, "Add an agent…"), ...others.map((name) => agentOption(name, setup)));
    byId("add-agent").hidden = view.agents.length >= setup.maxAgents || !others.length;
  }
  for (const button of byId("agents").querySelectorAll("[data-attack]")) enable(button, !searching && !setup.tableMissing);
  say("attacking", searching);
}

function row(name, setup) {
  const { sides } = setup.agents.find((agent) => agent.name === name);
  const attacks = SIDES.filter((side) => sides.includes(side)).map((side) =>
    element("button", { "data-attack": side, "data-agent": name, "aria-label": `Attack ${name} as the ${side}` }, `Attack its ${side}`),
  );
  const remove = commandButton(["removeAgent", name], { "aria-label": `Stop analysing ${name}` }, "×");
  return element("li", {}, element("b", { title: name }, shortName(name, setup)), element("span", { class: "row" }, ...attacks, remove));
}

/** Outside the session's queue, so that the board stays in use meanwhile. */
export async function attack(session, agent, side, render) {
  searching = `Searching for the worst game of ${shortName(agent, session.setup)} as the ${side}…`;
  writeTab("attack", { agent, side });
  render();
  try {
    let answer;
    do answer = await ask("attack", { agent, side });
    while (answer.searching);
    session.run("joinAttack", { agent, side, ...answer });
  } catch (error) {
    session.message = { kind: "error", text: error.message };
  }
  writeTab("attack", null);
  searching = "";
  render();
}

/** Goes on with a search that a reload has interrupted. */
export function resumeAttack(session, render) {
  const order = readTab("attack");
  if (order) attack(session, order.agent, order.side, render);
}
