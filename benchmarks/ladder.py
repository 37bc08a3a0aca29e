"""The self-play ladder: how much processor time it takes to become unbeatable at each size.

An entry is a function `train(rules, seed, folder)` that returns a policy for both sides.
It runs in a process of its own, in which the oracle is forbidden. Its worst cases are then searched
anew, which is not timed. Results that the folder holds already are reused.
"""

import argparse
import csv
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

import fw_agents
import fw_env
from census import positions_by_step
from fw_agents.policies.player import player_of
from fw_agents.storage.agents import oracle_marks
from fw_env.errors import InputError
from fw_env.options import import_attribute
from fw_env.rules import SIDES
from fw_env.solver.oracle import oracle_forbidden
from measuring import isolated, markdown, remembered

CONFIG = Path(__file__).parent.parent / "configs" / "unbeatable.yaml"
LARGEST_SMALL_GAME = 8
MENDING_TURNS = ("attacked_turns", "fitted_turns", "searched_turns")
SMALL = {"network.width": 128, "value_iteration.batch_size": 1024}
HEADER = ["cleaners", "size of the game", "worst cases", "CPU seconds", "turns generated"]


def ours(rules: fw_env.Rules, seed: int, folder: Path) -> os.PathLike[str]:
    if folder.exists():
        return fw_agents.train(resume=folder, grade=False)
    settings: dict[str, Any] = {"steps": 16_384 << rules.cleaners}
    if rules.cleaners <= LARGEST_SMALL_GAME:
        settings |= SMALL
    return fw_agents.train(CONFIG, rules=rules, seed=seed, output=folder, grade=False, **settings)


def turns_generated(run: Path) -> int | None:
    """In self-play, in attacks and in searches, with repeats. Only a run's log has them."""
    if not (run / "metrics.csv").exists():
        return None
    with (run / "metrics.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["side"] == "cleaners"]
    mending = [row.get(name) or 0 for row in rows for name in MENDING_TURNS]
    return int(rows[-1]["steps"]) + sum(map(int, mending))


def cpu_seconds() -> float:
    """Of this process and of those that it has waited for."""
    return sum(os.times()[:4])


def looks_ahead(policy: object) -> bool:
    """Whether it searches beyond its own turn, as far as our own classes tell."""
    return getattr(policy, "depth", 1) > 1 or getattr(policy, "simulations", 0) > 0


def checked(entry: str, rules: fw_env.Rules, seed: int, folder: Path) -> dict[str, Any]:
    sys.path.insert(0, "")
    with oracle_forbidden("the ladder"):
        started = cpu_seconds()
        result = import_attribute(entry, "entry", ())(rules, seed, folder)
        # A run that was resumed knows the time of its earlier parts.
        seconds = max(cpu_seconds() - started, getattr(result, "cpu_seconds", 0))
        policy = fw_agents.load(result, rules=rules, trust=True)
        if oracle_marks(policy):
            sys.exit(f"{entry} gave an agent that the oracle has helped")
        if any(map(looks_ahead, (policy, *player_of(policy).agents.values()))):
            sys.exit(f"{entry} gave an agent that searches beyond its own turn")
        options: dict[str, Any] = {"rules": rules, "exact": True, "oracle": False}
        found = [fw_agents.attack(policy, side=side, **options) for side in SIDES]
    worst = " and ".join(each.bounds_in_words().removeprefix("exactly ") for each in found)
    return {"worst": worst, "seconds": seconds, "turns": turns_generated(folder)}


def measured(entry: str, rules: fw_env.Rules, seed: int, folder: Path) -> dict[str, Any]:
    found: dict[str, Any] = isolated(checked, entry, rules, seed, folder, cores=2)[0]
    return found


def row_of_size(entry: str, cleaners: int, seeds: int, folder: Path) -> list[object]:
    rules, runs = fw_env.Rules(cleaners=cleaners), []
    for seed in range(seeds):
        run = folder / f"{entry.replace(':', '.')}-{cleaners}-{seed}"
        measure = partial(measured, entry, rules, seed, run)
        runs.append(remembered(run.with_name(f"{run.name}.json"), measure))
    by_step = positions_by_step(rules)[0]
    return [
        cleaners,
        f"{(by_step[0] + by_step[-1]) / 1e6:.2f} M",
        ", ".join(dict.fromkeys(run["worst"] for run in runs)),
        ", ".join(f"{run['seconds']:,.0f}" for run in runs),
        ", ".join(f"{run['turns'] / 1e6:.2f} M" for run in runs if run["turns"]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--entry", default="ladder:ours", metavar="MODULE:FUNCTION")
    parser.add_argument("--cleaners", type=int, nargs="+", default=[2, 3, 4, 5, 6, 7])
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    if given.seeds < 1:
        parser.error("--seeds must be at least 1")
    given.folder.mkdir(parents=True, exist_ok=True)
    try:
        rows = [row_of_size(given.entry, n, given.seeds, given.folder) for n in given.cleaners]
    except InputError as error:
        parser.error(str(error))
    print(markdown(HEADER, rows))


if __name__ == "__main__":
    main()
