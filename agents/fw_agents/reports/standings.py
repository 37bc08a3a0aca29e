"""Which of a comparison's figures come first, and how they rank its methods."""

import math
from collections.abc import Mapping
from typing import Any

from fw_agents.common.intervals import middle_mean
from fw_agents.evaluation.comparison import Compared, Comparison
from fw_agents.evaluation.scores import BEST_RESPONSE, BLUNDER_RATE, NASH_CONV
from fw_agents.reports.cells import margin
from fw_agents.reports.ranking import ranks

BOTH = "both"  # The side of NashConv.
FEW_METHODS = 10  # Of more, not every pair is listed, and not every figure drawn.
_DIGITS = 9  # Figures that differ by rounding alone are a tie.
Figures = dict[tuple[str, str], Compared]  # By side and name.


def label_of(figure: str) -> str:
    labels = {BLUNDER_RATE: "blunders", NASH_CONV: "NashConv"}
    return labels.get(figure, figure.removeprefix("saved_against_").replace("_", " "))


def title_of(side: str) -> str:
    return "On both sides" if side == BOTH else f"As the {side}"


def figures_of(result: Comparison, word: str | None = None) -> Figures:
    """All of them, or those whose side or name is `word`."""
    sides: dict[Any, Any] = {BOTH: {NASH_CONV: result.nash_conv}, **result.sides}
    return {
        (side, name): compared
        for side, figures in sides.items()
        for name, compared in figures.items()
        if compared and word in (None, side, name)
    }


def figures_by_side(result: Comparison) -> dict[str, Figures]:
    return {side: figures_of(result, side) for side, _ in figures_of(result)}


def _exploitability(result: Comparison) -> Figures:
    """NashConv, or else what each side gets against a best response."""
    return figures_of(result, NASH_CONV if result.nash_conv else BEST_RESPONSE)


def main_figures(result: Comparison) -> Figures:
    return _exploitability(result) | figures_of(result, BLUNDER_RATE)


def deciding_figures(result: Comparison) -> Figures:
    """Loose bounds would rank nothing, so best responses decide only if all of them are exact."""
    figures = _exploitability(result)
    if figures and all(
        not f.bounds and len(f.iqm) == len(result.methods) for f in figures.values()
    ):
        return figures
    return figures_of(result, BLUNDER_RATE)


def mean_bounds(compared: Compared, method: str) -> tuple[float, float] | None:
    """Bounds on the interquartile mean; None where all of the method's searches were exact."""
    if compared.bounds is None:
        return None
    lowers, uppers = zip(*compared.bounds[method], strict=True)
    return None if lowers == uppers else (middle_mean(lowers), middle_mean(uppers))


def standings(result: Comparison) -> dict[str, str]:
    """Each graded method's rank, best first, by the sum of the deciding figures.

    One that lacks some of them has the rank "", and comes last. Blunders order those that tie.
    """
    deciding = deciding_figures(result)
    blunders = figures_of(result, BLUNDER_RATE)
    totals = {method: _total(deciding, method) for method in result.methods}
    graded = {row["method"]: row for row in result.rows if not (row["snapshot"] or row["fault"])}
    ranges = {}
    for method, seeds in result.methods.items():
        if deciding and totals[method] < math.inf:
            over_seeds = sum(margin(compared.iqm[method]) for compared in deciding.values())
            reach = over_seeds if len(seeds) > 1 else _suite_margin(graded[method], deciding)
            ranges[method] = totals[method] - reach, totals[method] + reach
    places = ranks(ranges)
    order = sorted(totals, key=lambda method: (totals[method], _total(blunders, method)))
    return {method: places.get(method, "") for method in order}


def _total(figures: Figures, method: str) -> float:
    """Less is better."""
    if any(method not in compared.iqm for compared in figures.values()):
        return math.inf
    means = (f.iqm[method].mean * (-1 if f.more_is_better else 1) for f in figures.values())
    return round(sum(means), _DIGITS)


def _suite_margin(row: Mapping[str, Any], figures: Figures) -> float:
    """One seed has no interval over seeds, but its blunders are from a sample of positions."""
    columns = [f"{side}_{name}" for side, name in figures if name == BLUNDER_RATE]
    return float(sum(row[f"{column}_high"] - row[f"{column}_low"] for column in columns) / 2)
