// The exact value of each legal move, beside the agent's probabilities.

import { byId, capitalised, element, enable, say } from "./dom.js";
import { renderGraph } from "./graph.js";

export function renderAnalysis({ view, sheet, setup }) {
  byId("analysis").checked = sheet.analysis;
  byId("findings").hidden = !sheet.analysis;
  if (!sheet.analysis) return;
  const value = view.values[sheet.at];
  say("value", value === undefined ? "" : `Value ${value}: perfect play from here saves ${value} of ${setup.cleaners}.`);
  const played = view.moves[sheet.at]?.action;
  byId("choices").tHead.hidden = !view.choices.length;
  byId("choices").tBodies[0].replaceChildren(...view.choices.map((choice) => row(choice, played)));
  const problems = [!setup.tableMissing && view.valuesMissing, view.chancesMissing].filter(Boolean);
  say("missing", problems.map((problem) => `${capitalised(problem)}.`).join(" "));
  byId("course").hidden = !view.values.length;
  renderGraph(view, setup.cleaners);
  enable(byId("previous-blunder"), nearestBlunder(view, -1) >= 0);
  enable(byId("next-blunder"), nearestBlunder(view, 1) >= 0);
}

/** After how many moves the nearest blunder in a direction is about to be made, or -1. */
export function nearestBlunder({ moves, sheet }, direction) {
  const isOne = (move, at) => move.blunder && Math.sign(at - sheet.at) === direction;
  return direction > 0 ? moves.findIndex(isOne) : moves.findLastIndex(isOne);
}

function row({ action, text, value, best, chance }, played) {
  const move = element("button", { "data-action": action, tabindex: -1 }, text);
  if (action === played) move.append(" ", element("em", {}, "played"));
  const odds = chance === null ? ["–"] : [element("meter", { value: chance }), `${Math.round(100 * chance)}%`];
  return element(
    "tr",
    { class: best ? "best" : "" },
    element("td", {}, move),
    element("td", {}, `${value ?? "–"}${best ? " ★ best" : ""}`),
    element("td", {}, ...odds),
  );
}
