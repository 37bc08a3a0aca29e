"""A comparison's figures as curves: against the training spent, or against a key of a sweep."""

import re
import statistics
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import (
    EngFormatter,
    FixedLocator,
    Locator,
    LogLocator,
    MaxNLocator,
    NullLocator,
)

from fw_agents.common.intervals import middle_mean
from fw_agents.evaluation.comparison import Comparison
from fw_agents.reports.players import player_name
from fw_agents.reports.plots import as_label
from fw_agents.reports.standings import FEW_METHODS
from fw_env.arrays import Doubles

_UNITS = {"steps": "steps", "cpu_seconds": "CPU seconds"}
_MOST_TICKS = 6
_OTHERS = "0.75"  # The colour of the lines beyond the best few.
Row = Mapping[str, Any]


class Line(NamedTuple):
    """`runs` has the rows of each. Those of a baseline have no place on the horizontal axis."""

    label: str
    colour: str
    runs: list[list[Row]]
    is_baseline: bool


class Curves:
    """The lines of a comparison, in the order of its ranking."""

    def __init__(self, result: Comparison) -> None:
        self._against = against = result.curves_against or ""
        rows = [row for row in result.rows if not row["fault"]]
        is_sweep = against not in _UNITS
        points = [
            row for row in rows if (row[against] is not None if is_sweep else row["snapshot"])
        ]
        with_curves = {row["method"] for row in points}
        rows = points + [row for row in rows if row["method"] not in with_curves]
        # A sweep's methods are named by their keys, and those that differ in this one make a line.
        varied = re.compile(rf"(^| ){re.escape(against.removeprefix('config.'))}=\S+")
        runs: dict[tuple[str, bool], dict[object, list[Row]]] = {}
        for method in result.ranks:
            name = (varied.sub("", method).strip() or "base") if is_sweep else method
            line = player_name(name, result.plays[method]), method not in with_curves
            for row in rows:
                if row["method"] == method:
                    runs.setdefault(line, {}).setdefault((method, row["run"]), []).append(row)
        self._lines = [
            Line(label, f"C{n}" if n < FEW_METHODS else _OTHERS, list(own.values()), is_baseline)
            for n, ((label, is_baseline), own) in enumerate(runs.items())
        ]
        self._places = sorted({row[against] for row in points})
        self._is_logarithmic = _suits_logarithm(self._places)
        self._has_bounds = False

    def draw(self, axes: Axes, column: str, scale: float = 1) -> None:
        """The figure in this column of the rows, multiplied by `scale`."""
        for line in reversed(self._lines):
            found = [[_point(row, self._against, column) for row in run] for run in line.runs]
            runs = [np.array(run, np.float64) * (1, scale, scale) for run in found]
            runs = [run[~np.isnan(run[:, 1])] for run in runs]
            if runs := [run for run in runs if len(run)]:
                self._has_bounds |= any((run[:, 1] < run[:, 2]).any() for run in runs)
                (_draw_baseline if line.is_baseline else self._draw_line)(axes, runs, line.colour)
        axes.set_xscale("log" if self._is_logarithmic else "linear")
        axes.xaxis.set_major_locator(self._locator())
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(_tick)
        label = _UNITS.get(self._against, self._against)
        axes.set_xlabel(as_label(label), parse_math=False)
        axes.grid(alpha=0.3)

    def _locator(self) -> Locator:
        if self._against not in _UNITS and len(self._places) <= _MOST_TICKS:
            return FixedLocator(self._places)
        if not self._is_logarithmic:
            return MaxNLocator(4)
        is_narrow = self._places[-1] < 50 * self._places[0]
        return LogLocator(subs=(1, 2, 5) if is_narrow else (1,), numticks=_MOST_TICKS)

    def _draw_line(self, axes: Axes, runs: list[Doubles], colour: str) -> None:
        """Each run thinly, and their interquartile mean. A run is [points, 3], as in `_point`."""
        thin: Any = {"color": colour, "alpha": 0.4, "linewidth": 0.7, "markersize": 4}
        for x, lower, upper in (run.T for run in runs):
            axes.plot(x, np.where(lower == upper, lower, np.nan), ".-", **thin)
            if (bounded := lower < upper).any():
                axes.plot(x[bounded], lower[bounded], "^", x[bounded], upper[bounded], "v", **thin)
        places = np.unique(np.concatenate(runs)[:, 0])
        along = np.log if self._is_logarithmic else np.asarray
        ends = [
            [np.interp(along(places), along(r[:, 0]), r[:, n], np.nan, np.nan) for r in runs]
            for n in (1, 2)
        ]
        # A run of a sweep is one point. Snapshots give a mean only where all runs have a value.
        is_known = ~np.isnan(ends[0])
        shown = is_known.all(axis=0) if self._against in _UNITS else is_known.any(axis=0)
        lower, upper = (
            np.array([middle_mean(each[~np.isnan(each)]) for each in np.transpose(end)[shown]])
            for end in ends
        )
        axes.plot(places[shown], np.where(lower == upper, lower, np.nan), color=colour, linewidth=2)
        if (lower < upper).any():
            axes.fill_between(places[shown], lower, upper, color=colour, alpha=0.2)

    def add_legend(self, figure: Figure | SubFigure, place: Any = "outside right center") -> None:
        """After drawing, as it explains bounds only if there are any."""
        entries: dict[str, Any] = {
            line.label: Line2D(
                [], [], color=line.colour, linestyle="--" if line.is_baseline else "-"
            )
            for line in self._lines[:FEW_METHODS]
        }
        if others := self._lines[FEW_METHODS:]:
            entries[f"{len(others)} others, ranked lower"] = Line2D([], [], color=_OTHERS)
        if self._has_bounds:
            entries["not exact: between proved bounds"] = Patch(color="black", alpha=0.2)
        legend = figure.legend(entries.values(), map(as_label, entries), loc=place)
        for text in legend.get_texts():
            text.set_parse_math(False)


def _point(row: Row, against: str, column: str) -> tuple[float | None, ...]:
    """Its place, and the lower and upper bound of its figure. They are equal if that is exact."""
    return row[against], *(row.get(f"{column}_{end}", row[column]) for end in ("lower", "upper"))


def _draw_baseline(axes: Axes, runs: list[Doubles], colour: str) -> None:
    lower, upper = map(middle_mean, np.concatenate(runs)[:, 1:].T)
    if lower < upper:
        axes.axhspan(lower, upper, color=colour, alpha=0.2, linestyle="--")
    else:
        axes.axhline(lower, color=colour, linestyle="--")


def _suits_logarithm(places: list[float]) -> bool:
    """Whether these ascending values lie more evenly on such an axis."""
    if len(places) < 3 or places[0] <= 0:
        return False
    ends = places[0], places[-1]
    middle = statistics.median(places)
    return abs(middle - statistics.geometric_mean(ends)) < abs(middle - statistics.mean(ends))


def _tick(value: float, _: float) -> str:
    """As in "0.003", "8192" and "1.05M"."""
    return f"{value:.4g}" if abs(value) < 10_000 else EngFormatter(sep="")(float(f"{value:.3g}"))
