"""A comparison of methods as tables, as CSV and as LaTeX. A method's name stays text in each."""

import itertools
import math
from collections.abc import Iterator

from fw_agents.common.intervals import vary
from fw_agents.evaluation.comparison import Compared, Comparison, rank_columns
from fw_agents.evaluation.scores import BEST_RESPONSE, BLUNDER_RATE
from fw_agents.reports.cells import Table, csv_text, number, outwards, percent
from fw_agents.reports.latex import tabulars
from fw_agents.reports.ranking import NO_WAY, SHARED_RANKS, compact, rank_text
from fw_agents.reports.standings import (
    BOTH,
    FEW_METHODS,
    Figures,
    figures_by_side,
    figures_of,
    label_of,
    main_figures,
    mean_bounds,
    title_of,
)
from fw_env.errors import listing
from fw_env.rules import describe_rules

_CSV_COLUMNS = "side figure method plays seeds iqm low high lower_bound upper_bound fault"


def comparison_tables(result: Comparison, *, details: bool) -> list[Table]:
    """The ranking; with `details`, each side's figures and how often one method beats another."""
    tables = [_ranking(result)]
    if details:
        by_side = figures_by_side(result).items()
        tables += [_means(result, *each) for each in by_side if each[0] != BOTH]
        tables += [_pairs(result, *each) for each in by_side if len(result.ranks) > 1]
    return tables


def _ranking(result: Comparison) -> Table:
    figures = main_figures(result)
    header = ["method", "rank", "plays", "seeds"]
    header += [f"{label_of(name)}\n{side}".removesuffix(f"\n{BOTH}") for side, name in figures]
    rows = []
    for method, rank in result.ranks.items():
        cells = [cell_of(name, compared, method) for (_, name), compared in figures.items()]
        seeds = str(len(result.methods[method]))
        rows.append([method, rank_text(rank), result.plays[method] or NO_WAY, seeds, *cells])
    faults = [
        (method, "not graded: " + cause if run == method else f"{run} is not graded: {cause}")
        for method, causes in result.faults.items()
        for run, cause in causes.items()
    ]
    title = f"Ranked by {label_of(result.ranked_by)}"
    notes = [*_rank_notes(result), *_notes(result, figures)] if rows else []
    if result.interrupted:
        notes.append("Grading was interrupted, so only the seeds that were finished count.")
    return compact(Table(title, header, rows, notes, faults))


def _rank_notes(result: Comparison) -> Iterator[str]:
    if result.ranked_by != BLUNDER_RATE:
        yield f"Where {label_of(result.ranked_by)} is equal, fewer blunders rank first."
    if any(rank and rank[0] < rank[1] for rank in result.ranks.values()):
        yield SHARED_RANKS
    if not all(result.ranks.values()):
        yield "Without an exact value of what ranks, a method comes last, in order of blunders."
        if result.ranked_by != BEST_RESPONSE:
            yield "A rank needs both sides, unless you choose one with --side."


def _notes(result: Comparison, figures: Figures) -> list[str]:
    notes = [f"Blunders are counted on the fixed suite, under {describe_rules(result.rules)}."]
    if result.nash_conv:
        notes.append("NashConv is in cleaners, and 0 for perfect play.")
    if any(compared.bounds for compared in figures.values()):
        notes.append(f'"a to b" gives proved bounds, from beams of width {result.width:,}.')
        notes.append("A larger --width narrows them, and --exact settles small variants.")
    spreads = {
        vary(seeds) for each in figures_of(result).values() for seeds in each.scores.values()
    }
    if True in spreads:
        notes.append("Figures are interquartile means. ± or [ ] gives a 95% interval over seeds.")
    if False in spreads:
        notes.append("One seed, or seeds that agree, show no spread, and so they get no interval.")
    if len(set(result.plays.values())) > 1:
        notes.append("The methods do not all play in the same way, and that alone can decide.")
    if cut := dict.fromkeys(row["method"] for row in result.rows if row["reduced"]):
        notes.append(f"The time was too short to grade these in full: {listing(cut)}.")
    gaps = (gap for missing in result.missing.values() for gap in missing.items())
    return notes + [f"No {name.replace('_', ' ')}: {why}." for name, why in dict.fromkeys(gaps)]


def cell_of(figure: str, compared: Compared, method: str) -> str:
    """A score that is known to flatter is never shown: its bounds are."""
    if method not in compared.iqm:
        return ""
    if bounds := mean_bounds(compared, method):
        return outwards(*bounds)
    iqm = compared.iqm[method]
    is_rate = figure == BLUNDER_RATE
    text = f"{iqm.mean:{'.1%' if is_rate else '.2f'}}"
    if not vary(compared.scores[method]):
        return text
    if not math.isclose(iqm.high - iqm.mean, iqm.mean - iqm.low):  # The figure's range cuts it.
        return percent(iqm) if is_rate else number(iqm)
    reach = iqm.high - iqm.mean
    return f"{text} ±{max(100 * reach, 0.1):.1f}" if is_rate else f"{text} ±{max(reach, 0.01):.2f}"


def _means(result: Comparison, side: str, figures: Figures) -> Table:
    header = ["method", "plays", *(label_of(name) for _, name in figures)]
    rows = [
        [
            method,
            result.plays[method] or NO_WAY,
            *(cell_of(key[1], f, method) for key, f in figures.items()),
        ]
        for method in result.ranks
    ]
    better = "More" if side == "cleaners" else "Fewer"
    note = f"{better} saved is better. Each policy played {result.games:,} games in each match."
    title = f"{title_of(side)}: the number saved against each opponent, and blunders"
    return compact(Table(title, header, rows, [note]))


def _pairs(result: Comparison, side: str, figures: Figures) -> Table:
    notes = ["Each plays as in the ranking. A tie counts half. Brackets hold 95% intervals."]
    pairs = list(itertools.combinations(result.ranks, 2))
    if len(result.ranks) > FEW_METHODS:
        pairs = list(itertools.pairwise(result.ranks))
        notes.append("Only neighbours in the ranking are listed. The JSON has every pair.")
    rows = [
        [f"{first} beats {second}", *(_beats(each, first, second) for each in figures.values())]
        for first, second in pairs
    ]
    if any(len(runs) == 1 for runs in result.methods.values()):
        notes.append("Two single seeds get 0 or 1 even where only the luck of their games differs.")
    if any("undecided" in row for row in rows):
        notes.append("A pair is undecided where the bounds of their seeds overlap.")
    title = f"{title_of(side)}: probability that a seed of one method beats a seed of another"
    return Table(title, ["", *(label_of(name) for _, name in figures)], rows, notes)


def _beats(compared: Compared, first: str, second: str) -> str:
    if first not in compared.iqm or second not in compared.iqm:
        return ""
    if compared.bounds:
        for own, other in itertools.product(compared.bounds[first], compared.bounds[second]):
            is_exact = own[0] == own[1] and other[0] == other[1]
            if not is_exact and own[0] <= other[1] and other[0] <= own[1]:
                return "undecided"
    chance = compared.beats[first][second]
    has_interval = min(len(compared.scores[method]) for method in (first, second)) > 1
    return number(chance) if has_interval else f"{chance.mean:.2f}"


def as_csv(result: Comparison) -> str:
    """A row has `iqm`, or its bounds, or a `fault`. Seeds that vary have an interval too."""
    empty: dict[str, object] = dict.fromkeys(_CSV_COLUMNS.split(), "")
    rows = []
    for (side, figure), compared in figures_of(result).items():
        for method, iqm in compared.iqm.items():
            scores = compared.scores[method]
            row = empty | {"side": side, "figure": figure, "method": method}
            row |= {"plays": result.plays[method], "seeds": len(scores)}
            row |= rank_columns(result.ranks[method])
            if bounds := mean_bounds(compared, method):
                row["lower_bound"], row["upper_bound"] = bounds
            else:
                row["iqm"] = iqm.mean
            rows.append(row | {"low": iqm.low, "high": iqm.high} if vary(scores) else row)
    for method, causes in result.faults.items():
        rows += [
            empty | {"method": method, "fault": f"{run}: {why}"} for run, why in causes.items()
        ]
    return csv_text(rows)


def as_latex(result: Comparison) -> str:
    """The ranking, and each side's figures."""
    return tabulars(comparison_tables(result, details=True)[: 1 + len(result.sides)])
