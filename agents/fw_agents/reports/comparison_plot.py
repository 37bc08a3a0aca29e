"""A comparison of methods as a plot."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from fw_agents.common.intervals import vary
from fw_agents.evaluation.comparison import Compared, Comparison
from fw_agents.evaluation.scores import BLUNDER_RATE, NASH_CONV
from fw_agents.reports.curves import Curves
from fw_agents.reports.players import player_name
from fw_agents.reports.plots import GREY, SIDE_COLOURS, label_rows
from fw_agents.reports.standings import (
    BOTH,
    FEW_METHODS,
    Figures,
    figures_by_side,
    label_of,
    main_figures,
    mean_bounds,
    title_of,
)

_CURVES_HEIGHT = 3.2
_KEY = (
    "dot: interquartile mean;  line: its 95% interval over the seeds;  tick: one seed;"
    "  bar: proved bounds"
)


def plot(result: Comparison) -> Figure:
    """Rows of panels: the methods' figures in the order of their ranking, and then any curves."""
    by_side = {title_of(side): figures for side, figures in figures_by_side(result).items()}
    is_small = by_side and len(result.methods) <= FEW_METHODS
    means = by_side if is_small else {"": main_figures(result)}
    curves = by_side if result.curves_against else {}
    lines = list(result.ranks)
    lines += [method for method in result.faults if method not in lines]
    heights = [1.3 + 0.25 * len(lines)] * len(means) + [_CURVES_HEIGHT] * len(curves)
    picture = Figure(figsize=(13, sum(heights) + 0.3), layout="constrained")
    rows = iter(picture.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0])
    labels = [player_name(method, result.plays.get(method, "not graded")) for method in lines]
    for (title, figures), row in zip(means.items(), rows, strict=False):
        for axes, (side, name) in _panels(row, title, figures, sharey=True):
            _draw_means(axes, name, figures[side, name], lines, SIDE_COLOURS.get(side, GREY))
            axes.set_title(label_of(name) + ("" if title or side == BOTH else f" as the {side}"))
            axes.set_xlabel(_unit(name, figures[side, name]))
        label_rows(row.axes[0], labels)
    row.supxlabel(_KEY, fontsize="medium")
    if curves:
        _draw_curves(list(rows), curves, Curves(result))
    return picture


def _draw_curves(rows: list[SubFigure], by_side: dict[str, Figures], curves: Curves) -> None:
    for row, (title, figures) in zip(rows, by_side.items(), strict=True):
        heading = f"{title}: each seed thinly, and their interquartile mean"
        for axes, (side, name) in _panels(row, heading, figures):
            curves.draw(axes, name if side == BOTH else f"{side}_{name}", _scale(name))
            axes.set(title=label_of(name), ylabel=_unit(name, figures[side, name]))
    curves.add_legend(rows[0])


def _panels(
    row: SubFigure, title: str, figures: Figures, *, sharey: bool = False
) -> Iterator[tuple[Axes, tuple[str, str]]]:
    row.suptitle(title, fontweight="bold")
    panels = row.subplots(1, len(figures) or 1, sharey=sharey, squeeze=False)[0]
    return zip(panels, figures, strict=False)


def _scale(figure: str) -> int:
    return 100 if figure == BLUNDER_RATE else 1


def _unit(figure: str, compared: Compared) -> str:
    unit = {BLUNDER_RATE: "%", NASH_CONV: "cleaners"}.get(figure, "saved")
    return f"{unit} ({'more' if compared.more_is_better else 'fewer'} is better)"


def _draw_means(axes: Axes, figure: str, compared: Compared, lines: list[str], colour: str) -> None:
    scale = _scale(figure)
    for method, iqm in compared.iqm.items():
        line = lines.index(method)
        scores = scale * np.array(compared.scores[method])
        if bounds := mean_bounds(compared, method):
            axes.barh(line, bounds[1] - bounds[0], 0.5, bounds[0], color=colour, alpha=0.4)
        else:
            axes.plot(scale * iqm.mean, line, "o", color=colour)
        if vary(scores):
            axes.plot([scale * iqm.low, scale * iqm.high], [line, line], color=colour)
        if len(scores) > 1 and not bounds:
            axes.plot(scores, np.full(len(scores), line + 0.25), "|", color=GREY)
    axes.use_sticky_edges = False
    axes.grid(alpha=0.3)
