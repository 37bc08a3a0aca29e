// The exact value of each legal move, beside what each agent makes of the position.

import { renderChart } from "./chart.js";
import { nearestBlunder } from "./commands.js";
import { byId, commandButton, element, enable, say } from "./dom.js";
import { blunderText, shortName, sideName } from "./names.js";

export function renderAnalysis(shown) {
  const { view, position, setup } = shown;
  byId("analysis").checked = view.analysis;
  byId("findings").hidden = byId("blunders-of").hidden = !view.analysis;
  const noValues = setup.tableMissing ?? position.valuesMissing;
  say("no-values", noValues && `No exact values: ${noValues}.`);
  document.body.style.setProperty("--agents", view.analysis ? view.agents.length : 0);
  if (!view.analysis) return;
  byId("blunders-of").value = view.blundersOf ?? "";
  for (const [way, direction] of [["previous", -1], ["next", 1]]) {
    enable(byId(`${way}-blunder`), nearestBlunder(shown, direction) >= 0);
    enable(byId(`${way}-difference`), view.agents.length > 1);
  }
  renderChart(shown);
  renderVerdict(shown);
  renderChoices(shown);
  say("problems", position.opinions.flatMap(({ name, problem }) => (problem ? `No answer from ${name}: ${problem}.` : [])).join(" "));
}

function renderVerdict(shown) {
  const { view, position: { value }, along, setup, isDifference } = shown;
  const move = along[view.at];
  const exact = value === null ? "" : `Value ${value}: perfect play from here saves ${value} of ${setup.cleaners}.`;
  const isBlunder = Boolean(move?.blunder) && !isDifference;
  if (isDifference) say("verdict", differenceText(shown));
  else if (isBlunder) say("verdict", `Move ${view.at + 1} is ${blunderText(move, sideName(move.side, shown))}.`);
  else say("verdict", exact);
  byId("verdict").hidden = false;
  byId("verdict").classList.toggle("blunder", isBlunder);
}

function differenceText({ position: { choices, opinions }, setup }) {
  const best = choices.filter((choice) => choice.best).map((choice) => choice.action);
  function grade(opinion) {
    const right = opinion.choices.filter((action) => best.includes(action));
    if (right.length === opinion.choices.length) return "Right";
    return right.length ? "Partly right" : "Wrong";
  }
  const sentences = ["The agents differ here."];
  const graded = opinions.filter((opinion) => best.length && opinion.choices.length);
  for (const [word, group] of Map.groupBy(graded, grade)) {
    sentences.push(`${word}: ${group.map(({ name }) => shortName(name, setup)).join(", ")}.`);
  }
  return sentences.join(" ");
}

function renderChoices({ view, position: { choices, opinions, value }, setup }) {
  const table = byId("choices");
  const heading = (text, attributes) => element("th", { scope: "col", ...attributes }, element("div", {}, ...breakable(text)));
  const names = view.agents.map((name) => heading(shortName(name, setup), { title: name }));
  table.style.setProperty("--rows", choices.length);
  table.tHead.replaceChildren(element("tr", {}, heading("Move"), heading("Exact"), ...names));
  table.tBodies[0].replaceChildren(...choices.map((choice) => choiceRow(choice, opinions, view.line[view.at])));
  const estimates = opinions.map(({ estimate }) => element("td", {}, ...estimateText(estimate)));
  table.tFoot.replaceChildren(element("tr", {}, element("th", { scope: "row" }, "Value now"), element("td", {}, `${value ?? "–"}`), ...estimates));
}

/** Lets a name wrap after its punctuation. */
const breakable = (name) => name.split(/(?<=[/\\:=,_])/).flatMap((part) => [part, element("wbr")]);

function choiceRow({ action, text, label, value, best }, opinions, played) {
  const move = commandButton(["play", action], { tabindex: -1, title: text }, label);
  const exact = element("td", { class: best ? "best" : "" }, `${value ?? "–"}${best ? " ★" : ""}`);
  return element("tr", { class: `${action}` === played ? "played" : "" }, element("td", {}, move, element("span", {}, label)), exact, ...opinions.map((opinion) => opinionCell(opinion, action)));
}

function opinionCell({ choices, probabilities, samples }, action) {
  if (!choices.length) return element("td", {}, "–");
  const [chosen, chance] = [choices.includes(action), probabilities[action]];
  const words = [chosen && (samples ? "○" : "●"), chance !== undefined && percent(chance)].filter(Boolean);
  const cell = element("td", { class: chosen ? "chance chosen" : "chance" }, words.join("\u00a0"));
  cell.style.setProperty("--chance", `${100 * (chance ?? 0)}%`);
  return cell;
}

/** Only what is impossible reads 0%, and only what is certain 100%. */
function percent(chance) {
  const rounded = Math.round(100 * chance);
  if (rounded === 0 && chance > 0) return "<1%";
  return rounded === 100 && chance < 1 ? ">99%" : `${rounded}%`;
}

function estimateText(estimate) {
  if (!estimate) return ["–"];
  if (estimate.reward === "score") return [estimate.value.toFixed(2)];
  const signed = (number, digits) => `${number > 0 ? "+" : ""}${number.toFixed(digits)}`;
  const exact = estimate.exact === null ? "" : `; exact: ${signed(estimate.exact, 0)}`;
  return [signed(estimate.value, 2), element("small", {}, `win reward${exact}`)];
}
