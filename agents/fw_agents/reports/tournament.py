"""A tournament as tables."""

import statistics

from fw_agents.common.intervals import ranks
from fw_agents.evaluation.tournaments import TournamentResult
from fw_agents.reports.cells import MARGINS, Table, margin, with_margin
from fw_agents.reports.ranking import NO_WAY, SHARED_RANKS, compact, rank_text


def tournament_tables(result: TournamentResult, *, details: bool) -> list[Table]:
    """A line for each player, in the order of its mean rating; with `details`, every pairing."""
    sides = result.ratings.values()
    names = sorted(
        dict.fromkeys(name for ratings in sides for name in ratings),
        key=lambda name: -statistics.mean(each[name].mean for each in sides if name in each),
    )
    return [_ranking(result, names), *([_pairings(result, names)] if details else [])]


def _ranking(result: TournamentResult, names: list[str]) -> Table:
    header = ["policy", "plays"]
    rows = []
    for name in names:
        ways = [plays[name] or NO_WAY for plays in result.plays.values() if name in plays]
        rows.append([name, " or ".join(dict.fromkeys(ways))])
    for side, ratings in result.ratings.items():
        header += [f"rating as\n{side}", "rank"]
        places = ranks({name: (-rating.high, -rating.low) for name, rating in ratings.items()})
        for name, row in zip(names, rows, strict=True):
            rating = with_margin(ratings[name], "+.2f") if name in ratings else ""
            row += [rating, rank_text(places.get(name))]
    notes = [
        "A rating is the cleaners gained on the openings' exact values, in this field.",
        f"More is better on either side. {MARGINS}",
        SHARED_RANKS,
        f"Each pairing played the same {result.openings:,} different openings of"
        f" {result.opening_moves} random moves.",
        f"They are worth {result.opening_value:.2f} on average.",
    ]
    if result.repeats > 1:
        notes[-1] += f" Each was played {result.repeats:,} times."
    faults = [(name, f"is left out: {why}") for name, why in result.missing.items()]
    return compact(Table("Ratings", header, rows, notes, faults))


def _pairings(result: TournamentResult, names: list[str]) -> Table:
    """The columns have numbers, as names would leave room for few of them."""
    labels = {name: f"#{number}" for number, name in enumerate(names, 1)}
    columns = [name for name in names if name in result.ratings["waves"]]
    rows = []
    for name, label in labels.items():
        gains = result.table.get(name)
        cells = [f"{gains[column].mean:+.2f}" if gains else "" for column in columns]
        rows.append([f"{name} {label}", *cells])
    widest = max(margin(gain) for gains in result.table.values() for gain in gains.values())
    note = f"Each plays as in the ratings. The widest 95% interval is ±{widest:.2f}."
    header = ["cleaners \\ waves", *map(labels.__getitem__, columns)]
    return Table("Saved beyond the opening's value", header, rows, [note])
