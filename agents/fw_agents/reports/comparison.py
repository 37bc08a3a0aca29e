"""A comparison of methods as tables, as CSV and as LaTeX. A method's name stays text in each."""

import itertools

from fw_agents.evaluation.comparison import Compared, Comparison
from fw_agents.evaluation.scores import BLUNDER_RATE
from fw_agents.reports.cells import Table, csv_text, margin, number, outwards, with_margin
from fw_agents.reports.latex import tabulars
from fw_agents.reports.ranking import NO_WAY, SHARED_RANKS, compact
from fw_agents.reports.standings import (
    BOTH,
    FEW_METHODS,
    Figures,
    deciding_figures,
    figures_by_side,
    figures_of,
    label_of,
    main_figures,
    mean_bounds,
    standings,
    title_of,
)
from fw_env.errors import listing
from fw_env.rules import describe_rules

_CSV_COLUMNS = "side figure method plays seeds iqm low high lower_bound upper_bound fault"


def comparison_tables(result: Comparison, *, details: bool) -> list[Table]:
    """The ranking; with `details`, each side's figures and how often one method beats another."""
    places = standings(result)
    tables = [_ranking(result, places)]
    if details:
        by_side = figures_by_side(result).items()
        tables += [_means(result, places, *each) for each in by_side if each[0] != BOTH]
        tables += [_pairs(result, places, *each) for each in by_side if len(places) > 1]
    return tables


def _ranking(result: Comparison, places: dict[str, str]) -> Table:
    figures = main_figures(result)
    deciding = deciding_figures(result)
    header = ["method", "rank", "plays", "seeds"]
    header += [f"{label_of(name)}\n{side}".removesuffix(f"\n{BOTH}") for side, name in figures]
    rows = []
    for method, place in places.items():
        cells = [
            cell_of(
                name, compared, method, brief=name == BLUNDER_RATE and (side, name) not in deciding
            )
            for (side, name), compared in figures.items()
        ]
        rows.append(
            [
                method,
                place,
                result.plays[method] or NO_WAY,
                str(len(result.methods[method])),
                *cells,
            ]
        )
    faults = [
        (method, "not graded: " + cause if run == method else f"{run} is not graded: {cause}")
        for method, causes in result.faults.items()
        for run, cause in causes.items()
    ]
    title = f"Ranked by {label_of(next(iter(deciding))[1])}" if deciding else "Not ranked"
    notes = _notes(result, figures) if places else []
    if any("-" in place for place in places.values()):
        notes.insert(0, SHARED_RANKS)
    if result.interrupted:
        notes.append("Grading was interrupted, so only the seeds that were finished count.")
    return compact(Table(title, header, rows, notes, faults))


def _notes(result: Comparison, figures: Figures) -> list[str]:
    notes = [f"Blunders are counted on the fixed suite, under {describe_rules(result.rules)}."]
    if result.nash_conv:
        notes.append("NashConv is in cleaners, and 0 for perfect play. It ranks if all are exact.")
    if any(compared.bounds for compared in figures.values()):
        notes.append(f'"a to b" gives proved bounds, from beams of width {result.width:,}.')
        notes.append("A larger --width narrows them, and --exact settles small variants.")
    seeds = set(map(len, result.methods.values()))
    if max(seeds) > 1:
        notes.append("Figures are interquartile means. ± gives a 95% interval over the seeds.")
    if 1 in seeds:
        notes.append("One seed cannot show how a method varies, so it has no such interval.")
    if len(set(result.plays.values())) > 1:
        notes.append("The methods do not all play in the same way, and that alone can decide.")
    if cut := dict.fromkeys(row["method"] for row in result.rows if row["reduced"]):
        notes.append(f"The time was too short to grade these in full: {listing(cut)}.")
    gaps = (gap for missing in result.missing.values() for gap in missing.items())
    return notes + [f"No {name.replace('_', ' ')}: {why}." for name, why in dict.fromkeys(gaps)]


def cell_of(figure: str, compared: Compared, method: str, *, brief: bool = False) -> str:
    """A score that is known to flatter is never shown: its bounds are. `brief` has no interval."""
    if method not in compared.iqm:
        return ""
    if bounds := mean_bounds(compared, method):
        return outwards(*bounds)
    iqm = compared.iqm[method]
    has_interval = len(compared.scores[method]) > 1 and not brief
    if figure == BLUNDER_RATE:
        return f"{iqm.mean:.1%}" + (f" ±{100 * margin(iqm):.1f}" if has_interval else "")
    return with_margin(iqm) if has_interval else f"{iqm.mean:.2f}"


def _means(result: Comparison, places: dict[str, str], side: str, figures: Figures) -> Table:
    header = ["method", "plays", *(label_of(name) for _, name in figures)]
    rows = [
        [
            method,
            result.plays[method] or NO_WAY,
            *(cell_of(key[1], f, method) for key, f in figures.items()),
        ]
        for method in places
    ]
    better = "More" if side == "cleaners" else "Fewer"
    note = f"{better} saved is better. Each policy played {result.games:,} games in each match."
    title = f"{title_of(side)}: the number saved against each opponent, and blunders"
    return compact(Table(title, header, rows, [note]))


def _pairs(result: Comparison, places: dict[str, str], side: str, figures: Figures) -> Table:
    notes = ["Each plays as in the ranking. A tie counts half. Brackets hold 95% intervals."]
    pairs = list(itertools.combinations(places, 2))
    if len(places) > FEW_METHODS:
        pairs = list(itertools.pairwise(places))
        notes.append("Only neighbours in the ranking are listed. The JSON has every pair.")
    rows = [
        [f"{first} beats {second}", *(_beats(each, first, second) for each in figures.values())]
        for first, second in pairs
    ]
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
    """A row has `iqm`, or its bounds, or a `fault`. Several seeds have `low` and `high` too."""
    empty: dict[str, object] = dict.fromkeys(_CSV_COLUMNS.split(), "")
    rows = []
    for (side, figure), compared in figures_of(result).items():
        for method, iqm in compared.iqm.items():
            seeds = len(compared.scores[method])
            row = empty | {"side": side, "figure": figure, "method": method}
            row |= {"plays": result.plays[method], "seeds": seeds}
            if bounds := mean_bounds(compared, method):
                row["lower_bound"], row["upper_bound"] = bounds
            else:
                row["iqm"] = iqm.mean
            rows.append(row | {"low": iqm.low, "high": iqm.high} if seeds > 1 else row)
    for method, causes in result.faults.items():
        rows += [
            empty | {"method": method, "fault": f"{run}: {why}"} for run, why in causes.items()
        ]
    return csv_text(rows)


def as_latex(result: Comparison) -> str:
    """The ranking, and each side's figures."""
    return tabulars(comparison_tables(result, details=True)[: 1 + len(result.sides)])
