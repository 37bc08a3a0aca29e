"""A run's figures as CSV, TensorBoard events and a picture. The checkpoint is their source."""

import csv
import io
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from torch.utils.tensorboard import SummaryWriter

from fw_agents.files import write_atomically
from fw_agents.reports.plots import SIDE_COLOURS, as_bytes

Row = Mapping[str, Any]
_CURVES = {
    "saved_against_random": "saved against random",
    "saved_against_lookahead": "saved against lookahead",
    "saved_against_perfect": "saved against perfect",
    "blunder_rate": "blunder rate on validation positions",
    "attack_bound": "saved in the worst game found (a bound)",
}


def csv_text(rows: Sequence[Row]) -> str:
    text = io.StringIO()
    names = dict.fromkeys(name for row in rows for name in row)
    writer = csv.DictWriter(text, names, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


class Logs:
    """Starts its files anew, so that a kill leaves neither a gap nor a repeat in them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        shutil.rmtree(folder / "tensorboard", ignore_errors=True)
        self._events = SummaryWriter(str(folder / "tensorboard"))
        self._written = 0

    def update(self, rows: Sequence[Row]) -> None:
        for row in rows[self._written :]:
            for name, value in row.items():
                if name not in ("side", "steps"):
                    self._events.add_scalar(f"{row['side']}/{name}", value, row["steps"])
        self._written = len(rows)
        self._events.flush()
        write_atomically(self._folder / "metrics.csv", csv_text(rows))

    def close(self) -> None:
        self._events.close()


def draw_curves(rows: Sequence[Row], path: Path) -> None:
    names = [name for name in _CURVES if any(name in row for row in rows)]
    figure = Figure(figsize=(10, 3.2 * (len(names) + 1 >> 1)), layout="constrained")
    for index, name in enumerate(names, start=1):
        axes = figure.add_subplot(len(names) + 1 >> 1, 2, index)
        for side, colour in SIDE_COLOURS.items():
            points = [
                (row["steps"], row[name]) for row in rows if row["side"] == side and name in row
            ]
            if points:
                marker = "o" if side == "cleaners" else "s"
                axes.plot(
                    *zip(*points, strict=True), color=colour, marker=marker, label=f"as the {side}"
                )
        axes.set(title=_CURVES[name], xlabel="steps")
        axes.xaxis.set_major_formatter(EngFormatter())
        axes.grid(alpha=0.3)
        axes.legend()
    write_atomically(path, as_bytes(figure, "png"))
