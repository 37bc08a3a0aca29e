"""A result as one HTML file that needs nothing else."""

import base64
from collections.abc import Iterator
from html import escape

from matplotlib.figure import Figure

from fw_agents.evaluation.grades import Evaluation
from fw_agents.evaluation.review import review
from fw_agents.evaluation.tournaments import TournamentResult
from fw_agents.reports import plots
from fw_agents.reports.tables import Result, Table, blunder_groups, grade_tables, tables_of
from fw_agents.search.attacks import AttackResult, AttackResults
from fw_env import State
from fw_env.drawing import svg
from fw_env.errors import listing
from fw_env.rules import describe_rules
from fw_env.solver.cache import oracle_for
from fw_env.state import position_of

_STYLE = """
body { font: 16px/1.5 sans-serif; color: #14283c; max-width: 60rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.5rem } img, svg { max-width: 100%; height: auto }
.scroll { overflow-x: auto } table { border-collapse: collapse; white-space: nowrap }
th, td { padding: .2rem .8rem; text-align: right; border-bottom: 1px solid #dde3e8 }
th:first-child, td:first-child { text-align: left }
.boards { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fill, minmax(18rem, 1fr)) }
figure { margin: 0 }
"""


def report_page(result: Result) -> str:
    title = escape(f"Freak Wave: {result.kind} under {describe_rules(result.rules)}")
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<link rel="icon" href="data:,"><title>{title}</title><style>{_STYLE}</style>'
        f"<h1>{title}</h1>{''.join(_parts(result))}</html>"
    )


def _parts(result: Result) -> Iterator[str]:
    if isinstance(result, Evaluation):
        for side, grade in result.sides.items():
            results, blunders, worst = grade_tables(result.policy, side, grade, details=True)
            rates = {name: found.rate for name, found in blunder_groups(grade.suite).items()}
            yield _table(results) + _table(blunders)
            if rates:
                label = "blunders on the fixed suite, in %"
                yield _image(
                    plots.estimates_plot(rates, label, plots.SIDE_COLOURS[side], 100), label
                )
            yield _table(worst) + _refutation(grade.worst_case)
        return
    if isinstance(result, AttackResults):
        for each in result.sides.values():
            yield from _parts(each)
        return
    yield from map(_table, tables_of(result))
    if isinstance(result, AttackResult):
        yield _refutation(result)
    if isinstance(result, TournamentResult):
        for side, ratings in result.ratings.items():
            label = f"rating as the {side}"
            yield _image(plots.estimates_plot(ratings, label, plots.SIDE_COLOURS[side]), label)


def _table(table: Table) -> str:
    def row(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    header = row(table.header, "th") if any(table.header) else ""
    body = "".join(row(cells, "td") for cells in table.rows)
    notes = "".join(f"<p>{escape(note)}</p>" for note in table.notes)
    grid = f'<div class="scroll"><table>{header}{body}</table></div>'
    return f"<h2>{escape(table.title)}</h2>{grid}{notes}"


def _image(figure: Figure, description: str) -> str:
    content = base64.b64encode(plots.as_bytes(figure, "png")).decode()
    return f'<p><img alt="{escape(description)}" src="data:image/png;base64,{content}"></p>'


def _board(state: State, caption: str) -> str:
    drawing = svg.draw(position_of(state), state.rules)
    return f"<figure>{drawing}<figcaption>{escape(caption)}</figcaption></figure>"


def _refutation(result: AttackResult) -> str:
    moves = review(result.moves, oracle_for(result.rules))
    blunders = "".join(
        _board(
            move.before,
            f"Move {move.number}: it plays {move.action}, and the value goes from {move.best_value}"
            f" to {move.values[move.action]}. Best: {listing(move.best_actions)}.",
        )
        for move in moves
        if move.regret and move.before.to_move == result.side
    )
    # Each turn is drawn as it ends.
    turns = [moves[first : first + 3] for first in range(0, len(moves), 3)]
    whole_game = "".join(
        _board(
            turn[-1].after,
            f"After the {turn[0].before.to_move} play {''.join(str(m.action) for m in turn)}",
        )
        for turn in turns
    )
    return (
        _image(plots.value_plot(moves, result.side), "the exact value through the game")
        + f'<div class="boards">{blunders}</div>'
        + "<details><summary>The whole game</summary>"
        + f'<div class="boards">{whole_game}</div></details>'
    )
