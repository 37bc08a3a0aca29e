"""A language model's grade as tables, for a notebook."""

from fw_agents.reports.html import render
from fw_agents.reports.tables import INTERVALS, Table, number, percent
from fw_agents.text.results import PuzzleScores, TextGrade
from fw_env.rules import describe_rules

_PUZZLE_HEADER = ["", "puzzles", "optimal", "chance", "unreadable", "illegal", "regret"]
_GAME_HEADER = ["side", "saved", "regret", "turns", "random turns"]


def as_html(grade: TextGrade) -> str:
    notes = [f"Prompt version {grade.prompt_version}, under {describe_rules(grade.rules)}."]
    if grade.error:
        notes.append(f"Grading stopped early: {grade.error}")
    tables = []
    if grade.puzzles:
        rows = [_row("in all", grade)]
        rows += [_row(side, part) for side, part in grade.by_side.items()]
        rows += [_row(f"difficulty {n}", part) for n, part in grade.by_difficulty.items()]
        tables.append(Table("Puzzles", _PUZZLE_HEADER, rows, [*notes, INTERVALS]))
    if grade.games:
        rows = []
        for game in grade.games:
            saved = "unfinished" if game.saved is None else game.saved
            cells = (game.side, saved, sum(game.regrets), len(game.regrets), game.random_turns)
            rows.append([str(cell) for cell in cells])
        tables.append(Table(f"Games against {grade.opponent}", _GAME_HEADER, rows, notes))
    return render("notebook.html", tables=tables)


def _row(label: str, scores: PuzzleScores) -> list[str]:
    assert scores.optimal and scores.unreadable and scores.illegal
    return [
        label,
        str(scores.puzzles),
        percent(scores.optimal),
        f"{scores.chance:.1%}",
        percent(scores.unreadable),
        percent(scores.illegal),
        number(scores.regret) if scores.regret else "",
    ]
