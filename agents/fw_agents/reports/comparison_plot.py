"""A comparison of methods as a plot."""

import numpy as np
from matplotlib.figure import Figure

from fw_agents.evaluation.comparison import BLUNDER_RATE, Comparison
from fw_agents.reports.comparison import label_of
from fw_agents.reports.plots import SIDE_COLOURS, draw_estimates


def plot(result: Comparison) -> Figure:
    """A row of panels for each side, and a panel for each figure."""
    height = len(result.sides) * (1.5 + 0.35 * len(result.methods)) + 0.3
    picture = Figure(figsize=(13, height), layout="constrained")
    rows = picture.subfigures(len(result.sides), squeeze=False)[:, 0]
    for row, (side, figures) in zip(rows, result.sides.items(), strict=True):
        row.suptitle(f"As the {side}", fontweight="bold")
        panels = row.subplots(1, len(figures), sharey=True, squeeze=False)[0]
        for axes, (figure, found) in zip(panels, figures.items(), strict=True):
            scale, unit = (100, "%") if figure == BLUNDER_RATE else (1, "saved")
            draw_estimates(axes, found.iqm, SIDE_COLOURS[side], scale)
            for line, scores in enumerate(found.scores.values()):
                below = np.full(len(scores), line + 0.25)
                axes.plot(scale * np.array(scores), below, "|", color="#495057")
            better = "more" if found.more_is_better else "fewer"
            axes.set(title=label_of(figure), xlabel=f"{unit} ({better} is better)")
    picture.supxlabel("interquartile mean, with 95% interval; a tick for each seed")
    return picture
