// The value through the game, with the blunders marked.

import { byId, shape } from "./dom.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [20, 394, 8, 122];
const FEWEST_MOVES = 24; // A young game does not stretch over the whole width.

const stepOf = (view) => (RIGHT - LEFT) / Math.max(view.moves.length, FEWEST_MOVES);

export function renderGraph(view, cleaners) {
  const x = (at) => LEFT + at * stepOf(view);
  const y = (value) => BOTTOM - (value / cleaners) * (BOTTOM - TOP);
  const half = { x: LEFT, width: RIGHT - LEFT, height: (BOTTOM - TOP) / 2 };
  const label = (left, top, text, anchor = "start") => shape("text", { x: left, y: top, "text-anchor": anchor }, text);
  const marks = view.moves.flatMap(({ blunder, side }, at) => {
    if (!blunder) return [];
    const tip = side === "cleaners" ? 5 : -5;
    const [left, top] = [x(at + 1), y(view.values[at + 1])];
    const points = `${left - 5},${top - tip} ${left + 5},${top - tip} ${left},${top + tip}`;
    const title = shape("title", {}, `Move ${at + 1}. ${blunder}`);
    return shape("polygon", { class: `blunder ${side}`, points, "data-at": at }, title);
  });
  const cursor = x(view.sheet.at);
  byId("graph").ariaLabel = `The value goes from ${view.values[0]} to ${view.values.at(-1)}. Blunders: ${marks.length}.`;
  byId("graph").replaceChildren(
    shape("rect", { ...half, y: TOP, class: "cleaners-win" }),
    shape("rect", { ...half, y: y(cleaners / 2), class: "waves-win" }),
    label(LEFT + 4, TOP + 11, "cleaners win"),
    label(LEFT + 4, BOTTOM - 4, "waves win"),
    ...[0, Math.floor(cleaners / 2), cleaners].map((value) => label(LEFT - 4, y(value) + 3, `${value}`, "end")),
    shape("line", { class: "cursor", x1: cursor, x2: cursor, y1: TOP, y2: BOTTOM }),
    shape("polyline", { class: "course", points: view.values.map((value, at) => `${x(at)},${y(value)}`).join(" ") }),
    ...marks,
  );
}

/** The move that a click on the graph points at; on a mark, the position before the blunder. */
export function moveUnder(click, view) {
  if (click.target.dataset.at) return Number(click.target.dataset.at);
  const point = new DOMPoint(click.clientX, click.clientY);
  const { x } = point.matrixTransform(byId("graph").getScreenCTM().inverse());
  return Math.max(0, Math.min(view.moves.length, Math.round((x - LEFT) / stepOf(view))));
}
