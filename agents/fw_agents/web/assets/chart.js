// The exact value through the line on the board, with the blunders marked.

import { byId, shape } from "./dom.js";
import { blunderText, sideName } from "./names.js";

const [LEFT, TOP, BOTTOM, MARGIN] = [22, 8, 88, 8];
const FEWEST_MOVES = 24; // A young game does not stretch over the whole width.

const stepOf = (line) => (byId("chart").clientWidth - LEFT - MARGIN) / Math.max(line.length, FEWEST_MOVES);

export function renderChart(shown) {
  const { along, view, position, setup: { cleaners } } = shown;
  const values = along.length ? [along[0].values[0], ...along.map((move) => move.values[1])] : [position.value];
  byId("course").hidden = !values.every(Number.isInteger);
  if (byId("course").hidden) return;
  const step = stepOf(view.line);
  const x = (at) => LEFT + at * step;
  const y = (value) => BOTTOM - (value / cleaners) * (BOTTOM - TOP);
  const half = { x: LEFT, width: step * Math.max(along.length, FEWEST_MOVES), height: (BOTTOM - TOP) / 2 };
  const label = (left, top, text, anchor = "start") => shape("text", { x: left, y: top, "text-anchor": anchor }, text);
  const marks = along.flatMap((move, at) => {
    if (!move.blunder) return [];
    const tip = move.side === "cleaners" ? 6 : -6;
    const [left, top] = [x(at), y(values[at + 1])];
    const points = `${left - 6},${top - tip} ${left + 6},${top - tip} ${left},${top + tip}`;
    const title = shape("title", {}, `Move ${at + 1} is ${blunderText(move, sideName(move.side, shown))}`);
    return shape("polygon", { class: `blunder ${move.side}`, points, "data-at": at }, title);
  });
  byId("chart").ariaLabel = `The value goes from ${values[0]} to ${values.at(-1)}. Blunders: ${marks.length}.`;
  byId("chart").replaceChildren(
    shape("rect", { ...half, y: TOP, class: "cleaners-win" }),
    shape("rect", { ...half, y: y(cleaners / 2), class: "waves-win" }),
    label(LEFT + 4, TOP + 11, "cleaners win"),
    label(LEFT + 4, BOTTOM - 4, "waves win"),
    ...[0, Math.floor(cleaners / 2), cleaners].map((value) => label(LEFT - 7, y(value) + 3, `${value}`, "end")),
    shape("line", { class: "cursor", x1: x(view.at), x2: x(view.at), y1: TOP, y2: BOTTOM }),
    shape("polyline", { class: "course", points: values.map((value, at) => `${x(at)},${y(value)}`).join(" ") }),
    ...marks,
  );
}

/** After how many moves the board should stand, for a click on the chart or on a mark. */
export function moveUnder(click, line) {
  if (click.target.dataset.at) return Number(click.target.dataset.at);
  const x = click.clientX - byId("chart").getBoundingClientRect().left;
  return Math.max(0, Math.min(line.length, Math.round((x - LEFT) / stepOf(line))));
}
