// The menus of players, and the rules.

import { byId, element, enable, isOutdated, say } from "./dom.js";
import { SIDES, shortName } from "./names.js";

const agentOption = (name, setup) => element("option", { value: name }, shortName(name, setup));

function renderSetup(setup) {
  for (const side of SIDES) {
    const able = setup.agents.filter((agent) => agent.sides.includes(side));
    byId(side).replaceChildren(element("option", { value: "" }, "a person"), ...able.map(({ name }) => agentOption(name, setup)));
  }
  say("variant", `This server plays under ${setup.variant}.`);
  byId("rulebook").replaceChildren(
    ...setup.rulebook.flatMap(([heading, text]) => [element("dt", {}, heading), element("dd", {}, text)]),
  );
}

export function renderPlayers({ view, setup }) {
  if (isOutdated("setup", setup)) renderSetup(setup);
  const plays = (name, side) => !name || setup.agents.some((agent) => agent.name === name && agent.sides.includes(side));
  for (const side of SIDES) {
    if (byId(side).value !== (view[side] ?? "")) byId(side).value = view[side] ?? "";
    byId(side).title = view[side] ?? "";
    say(`${side}-name`, byId(side).selectedOptions[0].text);
  }
  say("speed-name", byId("speed").selectedOptions[0].text);
  enable(byId("swap"), plays(view.cleaners, "waves") && plays(view.waves, "cleaners"));
}
