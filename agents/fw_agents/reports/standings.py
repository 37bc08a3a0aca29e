"""A comparison's figures as its tables and plots pick and name them."""

from typing import Any

from fw_agents.common.intervals import middle_mean
from fw_agents.evaluation.comparison import Compared, Comparison
from fw_agents.evaluation.scores import BEST_RESPONSE, BLUNDER_RATE, NASH_CONV

BOTH = "both"  # The side of NashConv.
FEW_METHODS = 10  # Of more, not every pair is listed, and not every figure drawn.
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


def main_figures(result: Comparison) -> Figures:
    """NashConv, or else what each side gets against a best response; and each side's blunders."""
    exploitability = figures_of(result, NASH_CONV if result.nash_conv else BEST_RESPONSE)
    return exploitability | figures_of(result, BLUNDER_RATE)


def mean_bounds(compared: Compared, method: str) -> tuple[float, float] | None:
    """Bounds on the interquartile mean; None where all of the method's searches were exact."""
    if compared.bounds is None:
        return None
    lowers, uppers = zip(*compared.bounds[method], strict=True)
    return None if lowers == uppers else (middle_mean(lowers), middle_mean(uppers))
