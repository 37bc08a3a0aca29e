// The menus of agents, and what else the server says once about itself.

import { byId, capitalised, element, enable, say } from "./dom.js";

export const SIDES = ["cleaners", "waves"];

export function renderSetup({ agents, variant, rulebook }) {
  const option = ({ name }) => element("option", { value: name }, name);
  for (const side of SIDES) {
    const able = agents.filter((agent) => agent.sides.includes(side));
    byId(side).replaceChildren(element("option", { value: "" }, "a person"), ...able.map(option));
  }
  byId("agent").replaceChildren(...agents.map(option));
  say("variant", `This server plays under ${variant}.`);
  byId("rulebook").replaceChildren(
    ...rulebook.flatMap(([heading, text]) => [element("dt", {}, heading), element("dd", {}, text)]),
  );
}

export function renderPlayers(session, attacking) {
  const { sheet, setup } = session;
  const plays = (name, side) => !name || session.agentNamed(name).sides.includes(side);
  for (const side of SIDES) {
    byId(side).value = sheet[side] ?? "";
    enable(byId(`attack-${side}`), !attacking && !setup.tableMissing && plays(sheet.agent, side));
  }
  byId("agent").value = sheet.agent;
  enable(byId("swap"), plays(sheet.cleaners, "waves") && plays(sheet.waves, "cleaners"));
  say("table-missing", setup.tableMissing && `${capitalised(setup.tableMissing)}. You can play meanwhile.`);
}
