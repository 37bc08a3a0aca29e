// The agents under analysis.

import { byId, commandButton, element, enable, isOutdated } from "./dom.js";
import { shortName } from "./names.js";

export function renderAgents({ view, setup }) {
  if (isOutdated("agents", JSON.stringify(view.agents), setup)) {
    const others = setup.agents.map((agent) => agent.name).filter((name) => !view.agents.includes(name));
    byId("agents").replaceChildren(...view.agents.map((name) => row(name, setup)));
    byId("other-agents").replaceChildren(...others.map((name) => addButton(name, setup)));
    byId("add-agent").hidden = view.agents.length >= setup.maxAgents || !others.length;
  }
  for (const button of byId("agents").querySelectorAll("[data-attack]")) enable(button, !view.search && !setup.tableMissing);
}

function addButton(name, setup) {
  const closesTheList = { popovertarget: "other-agents", popovertargetaction: "hide" };
  return commandButton(["addAgent", name], { title: name, ...closesTheList }, shortName(name, setup));
}

function row(name, setup) {
  const { sides } = setup.agents.find((agent) => agent.name === name);
  const attacks = sides.map((side) =>
    commandButton(["attack", name, side], { "data-attack": side, "aria-label": `Attack ${name} as the ${side}` }, `Attack its ${side}`),
  );
  const remove = commandButton(["removeAgent", name], { "aria-label": `Stop analysing ${name}` }, "×");
  return element("li", {}, element("b", { title: name }, shortName(name, setup)), element("span", { class: "row" }, ...attacks, remove));
}
