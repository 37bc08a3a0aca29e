"""Rank the methods by their exact NashConv after 60 CPU seconds with seven cleaners.

It prints the table, and writes methods.csv and methods.png into the folder. Finished runs and long
searches are kept, so the same command goes on after an interruption.
"""

import argparse
import shutil
from pathlib import Path

from matplotlib.figure import Figure

import fw_agents
from fw_agents.evaluation.comparison import Comparison
from fw_agents.reports.cells import csv_text
from fw_agents.reports.comparison import cell_of
from fw_agents.reports.curves import Curves
from fw_agents.reports.ranking import rank_text
from fw_agents.reports.standings import main_figures
from fw_agents.storage.files import read_agent
from measuring import markdown, trained

METHODS = {
    "value iteration": "value_iteration",
    "PPO": "ppo",
    "KLENT variant": "klent",
    "AlphaZero": "alphazero",
}
SNAPSHOT_SHARES = 1 / 10, 1 / 3  # Of the CPU seconds.


def train(folder: Path, method: str, seed: int, cleaners: int, cpu_seconds: float) -> Path:
    """A run with the method's defaults, its last snapshot and those nearest to SNAPSHOT_SHARES."""
    run = trained(
        folder / f"{method}-{seed}",
        cpu_seconds=cpu_seconds,
        method=method,
        seed=seed,
        rules={"cleaners": cleaners},
        snapshot_steps=32_768,
    )
    spent = {
        snapshot: read_agent(snapshot / "waves").description.trained["cpu_seconds"]
        for snapshot in (run / "snapshots").iterdir()
    }
    moments = [share * cpu_seconds for share in SNAPSHOT_SHARES]
    kept = {min(spent, key=lambda each: abs(spent[each] - moment)) for moment in moments}
    kept.add(max(spent, key=spent.get))
    for snapshot in spent.keys() - kept:
        shutil.rmtree(snapshot)
    return run


def table(result: Comparison) -> str:
    figures = main_figures(result)
    rows = []
    for player, rank in result.ranks.items():
        cells = (cell_of(name, f, player) for (_, name), f in figures.items())
        method = player.partition(":")[0]
        rows.append([rank_text(rank), method, result.plays[player], *cells])
    header = ["rank", "method", "plays", "NashConv", "blunders: cleaners", "waves"]
    return markdown(header, rows)


def plot(result: Comparison) -> Figure:
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    axes = figure.add_subplot(ylabel="exact NashConv, in cleaners")
    curves = Curves(result)
    curves.draw(axes, "nash_conv")
    curves.add_legend(figure, "outside right upper")
    axes.set_ylim(bottom=0)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the runs and the results")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--cleaners", type=int, default=7)
    parser.add_argument("--cpu-seconds", type=float, default=60)
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    size = arguments.cleaners, arguments.cpu_seconds
    runs = {
        name: [train(folder, method, seed, *size) for seed in range(arguments.seeds)]
        for name, method in METHODS.items()
    }
    sampling = {
        name: [f"{run}:sample=true" for run in runs[name]]
        for name in METHODS
        if name != "value iteration"  # It has no policy network.
    }
    settings = {"exact": True, "width": 1, "progress": True}  # Exact values need no beams.

    players = runs | {f"{name}: sampling": specs for name, specs in sampling.items()}
    ranking = fw_agents.compare(players, **settings)
    if ranking.interrupted or ranking.nash_conv.bounds:
        raise SystemExit("Not every value is exact.")
    print(table(ranking), flush=True)

    curves = fw_agents.compare(runs | sampling, curves="cpu_seconds", **settings)
    if curves.interrupted or any(row["nash_conv"] is None for row in curves.rows):
        raise SystemExit("Not every value is exact.")
    plot(curves).savefig(folder / "methods.png", dpi=110)
    rows = [*ranking.rows, *(row for row in curves.rows if not row["is_run"])]
    rows = [row | {"method": row["method"].partition(":")[0]} for row in rows]
    (folder / "methods.csv").write_text(csv_text(rows).replace(f"{folder}/", ""))


if __name__ == "__main__":
    main()
