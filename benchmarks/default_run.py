"""The default training on three seeds, each from an empty cache, and the exact attack on the first.

The first seed compiles every kernel too, as a newcomer's run does.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import fw_agents
from measuring import isolated, markdown, timed

TRAIN = Path(__file__).parent.parent / "train.py"


def attack(run: Path, side: str) -> tuple[float, str, int]:
    started = time.perf_counter()
    found = fw_agents.attack(run, side=side, exact=True)
    return time.perf_counter() - started, f"{found.lower} to {found.upper}", found.positions


def grade_row(run: Path, side: str) -> list[str]:
    grade = json.loads((run / "result.json").read_text())["grades"]["sides"][side]
    results, worst = grade["results"], grade["worst_case"]
    bound = "" if worst["exact"] else "at most " if side == "cleaners" else "at least "
    return [
        f"{results['random'][f'{side}_win_rate']['mean']:.1%}",
        f"{results['lookahead']['saved']['mean']:.2f}",
        f"{results['perfect']['saved']['mean']:.2f}",
        f"{grade['suite']['overall']['rate']['mean']:.1%}",
        f"{bound}{worst['saved']}",
    ]


def main() -> None:
    rows, attacks = [], []
    with tempfile.TemporaryDirectory() as scratch:
        environment = {**os.environ, "NUMBA_CACHE_DIR": f"{scratch}/kernels"}
        for seed in range(3):
            run = Path(scratch, f"seed{seed}")
            command = [sys.executable, TRAIN, f"seed={seed}", f"output={run}"]
            environment["FW_CACHE_DIR"] = f"{scratch}/cache{seed}"
            seconds = timed(
                partial(subprocess.run, command, env=environment, check=True, capture_output=True)
            )
            rows += [
                [seed, f"{seconds:.0f}", side, *grade_row(run, side)]
                for side in ("cleaners", "waves")
            ]
        header = ["seed", "seconds", "side", "beats random", "against lookahead", "against perfect"]
        print(markdown([*header, "blunders", "worst case"], rows), flush=True)
        for side in ("cleaners", "waves"):
            (seconds, bounds, positions), peak = isolated(
                attack, Path(scratch, "seed0"), side, cores=2
            )
            attacks.append([side, bounds, f"{positions:,}", f"{seconds:.0f}", f"{peak:,.0f}"])
    print(
        markdown(["exact attack, seed 0", "worst case", "positions", "seconds", "peak MB"], attacks)
    )


if __name__ == "__main__":
    main()
