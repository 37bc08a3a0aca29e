"""A comparison of methods as tables."""

import itertools
from collections.abc import Iterator

from fw_agents.evaluation.comparison import BEST_RESPONSE, BLUNDER_RATE, Comparison
from fw_agents.reports.tables import Table, number, percent
from fw_env.rules import Side, describe_rules


def label_of(figure: str) -> str:
    if figure == BEST_RESPONSE:
        return "best response found"
    return "blunders" if figure == BLUNDER_RATE else figure.removeprefix("saved_against_")


def comparison_tables(result: Comparison) -> list[Table]:
    *tables, last = (table for side in result.sides for table in _side_tables(result, side))
    notes = [
        f"Each policy played {result.games:,} games against each opponent, under"
        f" {describe_rules(result.rules)}. Brackets hold 95% intervals over the seeds."
    ]
    if any(len(seeds) == 1 for seeds in result.methods.values()):
        notes.append(
            "One seed cannot show how a method varies, so its interval is the whole range."
        )
    return [*tables, last._replace(notes=last.notes + notes)]


def _side_tables(result: Comparison, side: Side) -> Iterator[Table]:
    figures = result.sides[side]
    labels = [label_of(figure) for figure in figures]
    styles = {figure: percent if figure == BLUNDER_RATE else number for figure in figures}
    means = [
        [method, str(len(seeds)), *(styles[f](found.iqm[method]) for f, found in figures.items())]
        for method, seeds in result.methods.items()
    ]
    notes = [
        f"The number saved against each opponent ({'more' if side == 'cleaners' else 'fewer'} is"
        " better), and the blunders on the fixed suite."
    ]
    if BEST_RESPONSE in figures:
        notes.append(f"A search wider than {result.width:,} may find a better response.")
    notes += [f"No {name.replace('_', ' ')}: {why}." for name, why in result.missing[side].items()]
    yield Table(f"As the {side}: interquartile means", ["method", "seeds", *labels], means, notes)
    chances = [
        [f"{first} beats {second}", *(number(f.beats[first][second]) for f in figures.values())]
        for first, second in itertools.combinations(result.methods, 2)
    ]
    title = f"As the {side}: probability that a seed of one method beats a seed of another"
    yield Table(title, ["", *labels], chances, ["A tie counts half."])
