"""The self-play ladder: how much processor time it takes to become unbeatable at each size.

PPO and plain value iteration then get the median of that time, with the first seed. Every agent's
worst case is searched anew. Whatever the folder holds already is reused.
"""

import argparse
import csv
import statistics
from pathlib import Path
from typing import Any

import fw_agents
import fw_env
from census import positions_by_step
from fw_env.rules import SIDES
from measuring import markdown, remembered

CONFIG = Path(__file__).parent.parent / "configs" / "unbeatable.yaml"
BASELINES: dict[str, dict[str, Any]] = {
    "plain value iteration": {"config": CONFIG, "value_iteration": {"mending": 0}},
    "PPO": {"oracle": False, "phase_steps": 16_384, "monitor": {"every": 1000, "keep": "last"}},
}
HEADER = [
    "cleaners",
    "value",
    "positions",
    "method",
    "CPU seconds",
    "worst cases",
    "turns generated",
    "positions in the tree",
]


def trained(run: Path, **settings: Any) -> dict[str, Any]:
    """The run's CPU seconds, worst cases and counts of positions."""

    def measure() -> dict[str, Any]:
        place: dict[str, Any] = {"resume" if run.exists() else "output": run}
        seconds = fw_agents.train(grade=False, **settings, **place).cpu_seconds
        rules = fw_env.Rules(**settings["rules"])
        worst = [fw_agents.attack(run, side=side, rules=rules, exact=True) for side in SIDES]
        with (run / "metrics.csv").open(encoding="utf-8") as file:
            rows = [row for row in csv.DictReader(file) if row["side"] == "cleaners"]
        return {
            "seconds": seconds,
            "worst": " and ".join(each.bounds_in_words() for each in worst).replace("exactly ", ""),
            "turns": int(rows[-1]["steps"]) + sum(int(r.get("attacked_turns") or 0) for r in rows),
            "tree": int(rows[-1].get("tree_positions") or 0),
        }

    found: dict[str, Any] = remembered(run.with_suffix(".json"), measure)
    return found


def cells(method: str, runs: list[dict[str, Any]]) -> list[str]:
    """Each lists the seeds in order."""
    return [
        method,
        ", ".join(f"{run['seconds']:.0f}" for run in runs),
        ", ".join(run["worst"] for run in runs),
        ", ".join(f"{run['turns'] / 1e6:.1f}" for run in runs) + " M",
        "; ".join(f"{run['tree']:,}" for run in runs),
    ]


def rows_of_size(folder: Path, cleaners: int, seeds: int, seconds: float) -> list[list[object]]:
    rules, size = fw_env.Rules(cleaners=cleaners), {"rules": {"cleaners": cleaners}}
    runs = [
        trained(
            folder / f"{cleaners}-{seed}", config=CONFIG, seed=seed, max_seconds=seconds, **size
        )
        for seed in range(seeds)
    ]
    by_step = positions_by_step(rules)[0]
    value = fw_env.solve(rules).value(fw_env.State.initial(rules))
    rows: list[list[object]] = [
        [cleaners, value, f"{(by_step[0] + by_step[-1]) / 1e6:.1f} M", *cells("ours", runs)]
    ]
    budget = {"steps": 10**9, "cpu_seconds": round(statistics.median(r["seconds"] for r in runs))}
    for name, settings in BASELINES.items():
        run = trained(folder / f"{cleaners}-{name.split()[0]}", **settings, **size, **budget)
        rows.append(["", "", "", *cells(name, [run])])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cleaners", type=int, nargs="+", default=[4, 5, 7])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--max-seconds", type=float, default=7200, help="for one run")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    table = []
    for cleaners in given.cleaners:
        table += rows_of_size(given.folder, cleaners, given.seeds, given.max_seconds)
    print(markdown(HEADER, table))


if __name__ == "__main__":
    main()
