"""The default training as a newcomer meets it: it compiles every kernel and solves the game.

What the folder holds already is reused.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import fw_agents
from measuring import markdown, remembered, spread, timed

HERE = Path(__file__).resolve().parent.parent
COLUMNS = {
    "seconds": ("seconds by the clock", "{:.0f}"),
    "cpu_seconds": ("CPU seconds of learning", "{:.1f}"),
    "cleaners": ("most likely move: blunders as the cleaners", "{:.1%}"),
    "waves": ("as the waves", "{:.1%}"),
    "nash_conv": ("sampling: estimate of NashConv", "{:.2f}"),
}


def train_cold(run: Path, settings: list[str]) -> dict[str, float]:
    shutil.rmtree(run, ignore_errors=True)  # A run that was stopped cannot be timed any more.
    command = [sys.executable, HERE / "train.py", f"output={run}", *settings]
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | {"NUMBA_CACHE_DIR": empty, "FW_CACHE_DIR": empty}
        seconds = timed(
            lambda: subprocess.run(command, env=environment, stdout=sys.stderr, check=True)
        )
    result = json.loads((run / "result.json").read_text())
    return {"seconds": seconds, "cpu_seconds": result["cpu_seconds"]}


def blunder_rates(run: Path) -> dict[str, float]:
    grades = fw_agents.evaluate(run, grades="suite")
    return {side: grade.suite.overall.rate.mean for side, grade in grades.sides.items()}


def nash_conv(run: Path, width: int) -> dict[str, float]:
    found = fw_agents.nash_conv(f"{run}:sample=true", width=width, progress=True)
    return {"nash_conv": found.value if found.exact else found.estimate.mean}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the runs and their figures")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--width", type=int, default=50_000, help="of the estimate; 0 for none")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="for every run")
    given = parser.parse_args()
    if 0 < given.width < 1000:
        parser.error("a width below 1,000 is too narrow for an estimate")
    given.folder.mkdir(parents=True, exist_ok=True)

    figures = {}
    for seed in range(given.seeds):
        run = given.folder / f"default-{seed}"
        train = partial(train_cold, run, [f"seed={seed}", *given.set])
        figures[run] = remembered(run.with_suffix(".json"), train)

    for run, found in figures.items():
        found.update(remembered(Path(f"{run}-blunders.json"), partial(blunder_rates, run)))
        if given.width:
            path = Path(f"{run}-width-{given.width}.json")
            found.update(remembered(path, partial(nash_conv, run, given.width)))

    columns = [key for key in COLUMNS if given.width or key != "nash_conv"]
    cells = [spread([seed[key] for seed in figures.values()], COLUMNS[key][1]) for key in columns]
    print("The mean and the range over the seeds:\n")
    print(markdown([COLUMNS[key][0] for key in columns], [cells]))


if __name__ == "__main__":
    main()
