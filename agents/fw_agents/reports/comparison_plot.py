"""A comparison of methods as a plot."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from fw_agents.common.intervals import middle_mean
from fw_agents.evaluation.comparison import Compared, Comparison, Curve
from fw_agents.evaluation.scores import BLUNDER_RATE, NASH_CONV
from fw_agents.reports.cells import printable
from fw_agents.reports.comparison import figures_by_side, label_of, mean_bounds, title_of
from fw_agents.reports.plots import GREY, SIDE_COLOURS, label_rows
from fw_env.rules import Side

_CURVE_HEIGHT = 3.2
_CURVE_POINTS = 30


def plot(result: Comparison) -> Figure:
    """A row of panels for each side, for NashConv, and for each side's learning curves."""
    by_side = figures_by_side(result)
    heights = [1.5 + 0.45 * len(result.methods)] * len(by_side)
    heights += [_CURVE_HEIGHT] * len(result.curves)
    picture = Figure(figsize=(13, sum(heights) + 0.3), layout="constrained")
    rows = iter(picture.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0])
    for side, figures in by_side.items():
        row = next(rows)
        row.suptitle(title_of(side), fontweight="bold")
        panels = row.subplots(1, len(figures), sharey=True, squeeze=False)[0]
        for axes, (figure, compared) in zip(panels, figures.items(), strict=True):
            _draw_means(axes, figure, compared, SIDE_COLOURS.get(side, GREY))
            label_rows(axes, [f"{method} ({way})" for method, way in result.plays.items()])
    for each in result.curves:
        _draw_curves(next(rows), result, each)
    picture.supxlabel(
        "interquartile mean, with 95% interval; a tick for each seed; a bar spans proved bounds"
    )
    return picture


def _unit(figure: str, compared: Compared) -> tuple[int, str]:
    """A factor for its scores, and the label of their axis."""
    better = "more" if compared.more_is_better else "fewer"
    unit = {BLUNDER_RATE: "%", NASH_CONV: "cleaners"}.get(figure, "saved")
    return 100 if figure == BLUNDER_RATE else 1, f"{unit} ({better} is better)"


def _draw_means(axes: Axes, figure: str, compared: Compared, colour: str) -> None:
    scale, label = _unit(figure, compared)
    for line, (method, iqm) in enumerate(compared.iqm.items()):
        axes.plot([scale * iqm.low, scale * iqm.high], [line, line], color=colour)
        if bounds := mean_bounds(compared, method):
            axes.barh(line, bounds[1] - bounds[0], 0.3, bounds[0], color=colour, alpha=0.4)
        else:
            scores = scale * np.array(compared.scores[method])
            axes.plot(scale * iqm.mean, line, "o", color=colour)
            axes.plot(scores, np.full(len(scores), line + 0.25), "|", color=GREY)
    axes.set(title=label_of(figure), xlabel=label)


def _draw_curves(row: SubFigure, result: Comparison, side: Side) -> None:
    curves = result.curves[side]
    figures = next(iter(curves.values()))[0].scores
    row.suptitle(f"{title_of(side)}, while training", fontweight="bold")
    panels = row.subplots(1, len(figures), squeeze=False)[0]
    for axes, figure in zip(panels, figures, strict=True):
        compared = result.sides[side][figure]
        scale, label = _unit(figure, compared)
        for number, method in enumerate(result.methods):
            if method in curves:
                _draw_curve(axes, curves[method], figure, scale, f"C{number}")
            else:
                axes.axhline(scale * compared.iqm[method].mean, color=f"C{number}", linestyle="--")
        spent = "steps" if result.curves_against == "steps" else "CPU seconds"
        axes.set(title=label_of(figure), xlabel=spent, ylabel=label)
        axes.margins(y=0.08)
        axes.locator_params(axis="x", nbins=4)
        axes.grid(alpha=0.3)
    handles = [panels[0].plot([], color=f"C{n}")[0] for n in range(len(result.methods))]
    legend = row.legend(handles, map(printable, result.methods), loc="outside right center")
    for text in legend.get_texts():
        text.set_parse_math(False)


def _draw_curve(axes: Axes, seeds: tuple[Curve, ...], figure: str, scale: int, colour: str) -> None:
    """A thin line for each seed, and their interquartile mean where all of them have a value."""
    for seed in seeds:
        scores = scale * np.array(seed.scores[figure])
        axes.plot(seed.spent, scores, ".-", color=colour, alpha=0.35, linewidth=0.8, markersize=4)
    first = max(seed.spent[0] for seed in seeds)
    last = min(seed.spent[-1] for seed in seeds)
    if first < last:
        grid = np.linspace(first, last, _CURVE_POINTS)
        values = np.array([np.interp(grid, seed.spent, seed.scores[figure]) for seed in seeds])
        axes.plot(grid, [scale * middle_mean(each) for each in values.T], color=colour, linewidth=2)
