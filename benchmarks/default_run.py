"""The default training as a newcomer meets it: it compiles every kernel and solves the game."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import timed

TRAIN = Path(__file__).parent.parent / "train.py"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new one, for the run")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    command = [sys.executable, TRAIN, f"output={given.folder}", f"seed={given.seed}"]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(NUMBA_CACHE_DIR=scratch, FW_CACHE_DIR=scratch)
        seconds = timed(lambda: subprocess.run(command, check=True))
    learning = json.loads((given.folder / "result.json").read_text())["cpu_seconds"]
    print(f"{seconds:.0f} s by the clock, and {learning:.0f} CPU seconds of learning")


if __name__ == "__main__":
    main()
