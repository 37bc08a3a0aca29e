"""The report's plots. Figures are made without pyplot, so they need no display."""

import io
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fw_agents.common.intervals import Estimate
from fw_agents.evaluation.review import ReviewedMove
from fw_agents.evaluation.tournaments import TournamentResult
from fw_agents.evaluation.transfer import Transfer
from fw_agents.evaluation.value_errors import ValueReport
from fw_agents.reports.cells import printable
from fw_agents.reports.players import player_name, way_in_transfer
from fw_agents.reports.tables import blunders_by_variant
from fw_env.rules import Side

SIDE_COLOURS = {"cleaners": "#d9480f", "waves": "#1864ab"}
GREY = "#495057"
_LONGEST_LABEL = 70


def as_bytes(figure: Figure, image_format: str) -> bytes:
    """The content of a picture's file, in the format "png", "svg" or "pdf"."""
    content = io.BytesIO()
    figure.savefig(content, format=image_format, dpi=110)
    return content.getvalue()


def draw_estimates(
    axes: Axes, estimates: Mapping[str, Estimate], colour: str, scale: float = 1
) -> None:
    """A dot and an interval for each name."""
    for row, estimate in enumerate(estimates.values()):
        axes.plot([scale * estimate.low, scale * estimate.high], [row, row], color=colour)
        axes.plot(scale * estimate.mean, row, "o", color=colour)
    label_rows(axes, list(estimates))


def label_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), list(map(as_label, names)), parse_math=False)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(True, axis="x", alpha=0.3)


def as_label(name: str) -> str:
    """A long one loses its beginning, or it would leave no room for the figures."""
    text = printable(name)
    return text if len(text) <= _LONGEST_LABEL else f"...{text[-_LONGEST_LABEL:]}"


def rates_plot(rates: Mapping[str, Estimate], label: str, side: Side) -> Figure:
    figure = Figure(figsize=(8, 1 + 0.3 * len(rates)), layout="constrained")
    axes = figure.add_subplot(xlabel=f"{label}, with 95% interval")
    draw_estimates(axes, rates, SIDE_COLOURS[side], 100)
    return figure


def ratings_plot(result: TournamentResult) -> Figure:
    """A panel for each side, one below the other, as names may be long."""
    heights = [1 + 0.25 * len(ratings) for ratings in result.ratings.values()]
    figure = Figure(figsize=(9, sum(heights)), layout="constrained")
    panels = figure.subplots(len(heights), height_ratios=heights)
    for axes, (side, ratings) in zip(panels, result.ratings.items(), strict=True):
        draw_estimates(axes, ratings, SIDE_COLOURS[side])
        axes.set_xlabel(f"rating as the {side}, with 95% interval")
    return figure


def transfer_plot(result: Transfer) -> Figure:
    by_side = blunders_by_variant(result)
    height = len(by_side) * (1 + 0.3 * len(result.grades))
    figure = Figure(figsize=(9, height + 0.5), layout="constrained")
    grid = figure.subplots(len(by_side) or 1, 2, sharex="col", sharey="row", squeeze=False)
    for (side, rows), (rates, regrets) in zip(by_side.items(), grid, strict=False):
        colour = SIDE_COLOURS[side]
        draw_estimates(rates, {name: each.rate for name, each in rows}, colour, 100)
        draw_estimates(regrets, {name: each.mean_regret for name, each in rows}, colour)
        rates.set_title(player_name(f"blunders as the {side}, in %", way_in_transfer(result, side)))
        regrets.set_title("mean regret, in cleaners")
    for axes in grid[-1]:
        axes.set_xlim(left=0)
    figure.supxlabel("on each variant's fixed suite, with 95% intervals")
    return figure


def calibration_plot(report: ValueReport) -> Figure:
    """Mean true value against mean estimate, a line for each stage."""
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.add_subplot(
        xlabel="state value, by tenths", ylabel="value of perfect play, on average"
    )
    for (stage, errors), marker in zip(report.by_stage.items(), "os^", strict=False):
        points = [(point.estimated, point.true) for point in errors.calibration]
        axes.plot(*zip(*points, strict=True), marker=marker, label=f"{stage} game")
    axes.axline((0, 0), slope=1, color=GREY, linestyle=":", label="calibrated")
    axes.legend()
    axes.grid(alpha=0.3)
    return figure


def value_plot(moves: Sequence[ReviewedMove], side: Side, blunders: list[int]) -> Figure:
    """The exact value through a game, with a cross at the number of each of the side's blunders."""
    figure = Figure(figsize=(8, 2.6), layout="constrained")
    axes = figure.subplots()
    values = [moves[0].best_value, *(move.values[move.action] for move in moves)]
    axes.step(range(len(values)), values, where="post", color=GREY)
    axes.plot(blunders, [values[n] for n in blunders], "X", color=SIDE_COLOURS[side], markersize=9)
    axes.set(xlabel=f"move (crosses: blunders of the {side})", ylabel="saved with perfect play")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(alpha=0.3)
    return figure
