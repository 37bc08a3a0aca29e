"""A result as one HTML file that needs nothing else."""

import base64
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from matplotlib.figure import Figure

from fw_agents.common.records import Record
from fw_agents.evaluation.grader import Grade
from fw_agents.evaluation.grades import Evaluation
from fw_agents.evaluation.review import review
from fw_agents.evaluation.tournaments import TournamentResult
from fw_agents.reports import plots
from fw_agents.reports.cells import Table
from fw_agents.reports.html import render
from fw_agents.reports.next_steps import next_steps
from fw_agents.reports.tables import blunder_groups, grade_tables, summary_tables, tables_of
from fw_agents.reports.verdicts import verdicts, yardstick
from fw_agents.search.attacks import AttackResult, AttackResults
from fw_env import State
from fw_env.errors import listing
from fw_env.rules import describe_rules
from fw_env.solver.cache import oracle_for


class _Plot(NamedTuple):
    png: str
    description: str


class _Board(NamedTuple):
    state: State
    caption: str


class _Section(NamedTuple):
    table: Table
    plot: _Plot | None = None
    blunders: Sequence[_Board] = ()
    game: Sequence[_Board] = ()


def report_page(result: Record, flags: str) -> str:
    """The text of the report: the result's tables, with its plots and boards inside.

    `flags` are those that it takes to load the policy again, for the commands that it suggests.
    """
    title = f"Freak Wave: {result.kind} under {describe_rules(result.rules)}"  # type: ignore[attr-defined]
    return render("report.html", title=title, sections=list(_sections(result, flags)))


def _sections(result: Record, flags: str) -> Iterator[_Section]:
    match result:
        case Evaluation():
            opening = Table(f"{result.policy}, in short", [], [], [yardstick(result.rules)])
            closing = Table("What to do next", [], [], next_steps(result, flags))
            yield from map(_Section, [opening, *verdicts(result), closing])
            for grade in result.sides.values():
                yield from _grade(grade)
            yield from map(_Section, summary_tables(result))
        case AttackResults():
            yield from map(_refutation, result.sides.values())
        case AttackResult():
            yield _refutation(result)
        case TournamentResult():
            ranking, pairings = tables_of(result)
            yield _Section(ranking, _plot(plots.ratings_plot(result), "the ratings of each side"))
            yield _Section(pairings)
        case _:
            yield from map(_Section, tables_of(result))


def _grade(grade: Grade) -> Iterator[_Section]:
    groups = blunder_groups(grade.suite) if grade.suite else {}
    rates = {name: blunders.rate for name, blunders in groups.items()}
    for name, table in grade_tables(grade, details=True).items():
        if name == "blunders" and rates:
            label = "blunders on the fixed suite, in %"
            figure = plots.rates_plot(rates, label, grade.side)
            yield _Section(table, _plot(figure, label))
        elif name == "state_values" and grade.state_values:
            figure = plots.calibration_plot(grade.state_values)
            yield _Section(table, _plot(figure, "calibration of the state values"))
        elif name == "worst_case" and grade.worst_case:
            yield _refutation(grade.worst_case)
        else:
            yield _Section(table)


def _plot(figure: Figure, description: str) -> _Plot:
    return _Plot(base64.b64encode(plots.as_bytes(figure, "png")).decode(), description)


def _refutation(result: AttackResult) -> _Section:
    (table,) = tables_of(result)
    if result.value is None:  # It was made without the oracle, so there may be none.
        return _Section(table)
    moves = review(result.moves, oracle_for(result.rules))
    blunders = [move for move in moves if move.regret and move.before.to_move == result.side]
    boards = [
        _Board(
            move.before,
            f"Move {move.number}: it plays {move.action}, and the value goes from {move.best_value}"
            f" to {move.values[move.action]}. Best: {listing(move.best_actions)}.",
        )
        for move in blunders
    ]
    # Each turn is drawn as it ends.
    turns = [moves[first : first + 3] for first in range(0, len(moves), 3)]
    game = [
        _Board(
            turn[-1].after,
            f"After the {turn[0].before.to_move} play {''.join(str(m.action) for m in turn)}",
        )
        for turn in turns
    ]
    figure = plots.value_plot(moves, result.side, [move.number for move in blunders])
    return _Section(table, _plot(figure, "the exact value through the game"), boards, game)
