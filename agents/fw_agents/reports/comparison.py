"""A comparison of methods as tables, as CSV and as LaTeX. A method's name stays text in each."""

import itertools
import re

from fw_agents.common.intervals import middle_mean
from fw_agents.evaluation.comparison import Compared, Comparison
from fw_agents.evaluation.scores import BLUNDER_RATE, NASH_CONV
from fw_agents.reports.cells import Table, csv_text, number, outwards, percent
from fw_agents.reports.players import player_name
from fw_env.errors import listing
from fw_env.rules import describe_rules

BOTH = "both"
_MEANINGS = {
    "cleaners": "The number saved against each opponent (more is better), and the blunders on the"
    " fixed suite.",
    "waves": "The number saved against each opponent (fewer is better), and the blunders on the"
    " fixed suite.",
    BOTH: "NashConv is in cleaners, and 0 for perfect play.",
}
_LATEX = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def label_of(figure: str) -> str:
    labels = {BLUNDER_RATE: "blunders", NASH_CONV: "NashConv"}
    return labels.get(figure, figure.removeprefix("saved_against_").replace("_", " "))


def title_of(side: str) -> str:
    return "On both sides" if side == BOTH else f"As the {side}"


def figures_by_side(result: Comparison) -> dict[str, dict[str, Compared]]:
    """NashConv stands under BOTH."""
    by_side = {str(side): figures for side, figures in result.sides.items()}
    if result.nash_conv:
        by_side[BOTH] = {NASH_CONV: result.nash_conv}
    return by_side


def mean_bounds(compared: Compared, method: str) -> tuple[float, float] | None:
    """Bounds on the interquartile mean; None where all of the method's searches were exact."""
    if compared.bounds is None:
        return None
    lowers, uppers = zip(*compared.bounds[method], strict=True)
    return None if lowers == uppers else (middle_mean(lowers), middle_mean(uppers))


def mean_text(figure: str, compared: Compared, method: str) -> str:
    """A score that is known to flatter is never shown: its bounds are."""
    if method not in compared.iqm:
        return ""
    if bounds := mean_bounds(compared, method):
        return outwards(*bounds)
    return percent(compared.iqm[method]) if figure == BLUNDER_RATE else number(compared.iqm[method])


def comparison_tables(result: Comparison, *, details: bool) -> list[Table]:
    """For each side, the methods' means; with `details`, how often one beats another."""
    tables: list[Table] = []
    for side, figures in figures_by_side(result).items():
        tables.append(_means(result, side, figures))
        if details:
            tables.append(_pairs(result, side, figures))
    faults = [f"{run}: {cause}" for own in result.faults.values() for run, cause in own.items()]
    if faults:
        tables.append(Table("Not graded", [], [], faults))
    notes = tables[-1].notes
    notes.append(
        f"Each policy played {result.games:,} games against each opponent, under"
        f" {describe_rules(result.rules)}. Brackets hold 95% intervals over the seeds."
    )
    if result.interrupted:
        notes.append("Grading was interrupted, so only the seeds that were finished count.")
    if any(len(seeds) == 1 for seeds in result.methods.values()):
        notes.append(
            "One seed cannot show how a method varies, so its interval is the whole range."
        )
    if len(set(result.plays.values())) > 1:
        notes.append(
            "The methods do not all play in the same way, and that alone can decide which one wins."
            " A network samples with :sample=true after its spec."
        )
    return tables


def _means(result: Comparison, side: str, figures: dict[str, Compared]) -> Table:
    labels = [label_of(figure) for figure in figures]
    means = []
    for method, seeds in result.methods.items():
        cells = [mean_text(figure, compared, method) for figure, compared in figures.items()]
        means.append([method, result.plays[method], str(len(seeds)), *cells])
    notes = [_MEANINGS[side]]
    if any(compared.bounds for compared in figures.values()):
        notes.append(
            f'"a to b" gives proved bounds, from beams of width {result.width:,}.'
            " A larger --width narrows them, and --exact settles small variants."
        )
    for each, missing in result.missing.items():
        if each == side:
            notes += [f"No {name.replace('_', ' ')}: {why}." for name, why in missing.items()]
    header = ["method", "plays", "seeds", *labels]
    return Table(f"{title_of(side)}: interquartile means", header, means, notes)


def _pairs(result: Comparison, side: str, figures: dict[str, Compared]) -> Table:
    chances = [
        [
            f"{first} beats {second}",
            *(_beats(compared, first, second) for compared in figures.values()),
        ]
        for first, second in itertools.combinations(result.methods, 2)
    ]
    title = f"{title_of(side)}: probability that a seed of one method beats a seed of another"
    players = listing(itertools.starmap(player_name, result.plays.items()))
    notes = [f"The players are {players}. A tie counts half."]
    if any("undecided" in row for row in chances):
        notes.append("A pair is undecided where the bounds of their seeds overlap.")
    return Table(title, ["", *map(label_of, figures)], chances, notes)


def _beats(compared: Compared, first: str, second: str) -> str:
    if not {first, second} <= compared.iqm.keys():
        return ""
    if compared.bounds:
        for own, other in itertools.product(compared.bounds[first], compared.bounds[second]):
            is_exact = own[0] == own[1] and other[0] == other[1]
            if not is_exact and own[0] <= other[1] and other[0] <= own[1]:
                return "undecided"
    return number(compared.beats[first][second])


def as_csv(result: Comparison) -> str:
    """A row has either `iqm` or its bounds. `low` and `high` are the 95% interval."""
    rows = []
    for side, figures in figures_by_side(result).items():
        for figure, compared in figures.items():
            for method, seeds in compared.scores.items():
                iqm = compared.iqm[method]
                bounds = mean_bounds(compared, method)
                rows.append(
                    {
                        "side": side,
                        "figure": figure,
                        "method": method,
                        "plays": result.plays[method],
                        "seeds": len(seeds),
                        "iqm": "" if bounds else iqm.mean,
                        "low": iqm.low,
                        "high": iqm.high,
                        "lower_bound": bounds[0] if bounds else "",
                        "upper_bound": bounds[1] if bounds else "",
                    }
                )
    return csv_text(rows)


def as_latex(result: Comparison) -> str:
    """A column for each method, as there are usually fewer methods than figures."""
    methods = list(result.methods)
    lines = [
        "% Interquartile means over seeds, with 95% intervals; 'a to b' gives proved bounds.",
        f"% The number saved against each opponent, under {describe_rules(result.rules)}.",
        f"\\begin{{tabular}}{{l{'r' * len(methods)}}}",
        r"\toprule",
        _latex_row("", *methods),
        _latex_row("plays", *result.plays.values()),
        _latex_row("seeds", *(str(len(seeds)) for seeds in result.methods.values())),
    ]
    for side, figures in figures_by_side(result).items():
        lines += [r"\midrule", f"\\emph{{{title_of(side)}}} \\\\"]
        for figure, compared in figures.items():
            label = label_of(figure)
            if figure.startswith("saved_against_"):
                label = f"saved against {label}"
            lines.append(_latex_row(label, *(mean_text(figure, compared, m) for m in methods)))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _latex_row(*cells: str) -> str:
    """LaTeX would join spaces, and with them two methods' names."""
    texts = [re.sub(r"\s", " ", cell.translate(_LATEX)) for cell in cells]
    texts = [re.sub("(?<= ) ", r"\\ ", text) for text in texts]
    return " & ".join(texts) + r" \\"
