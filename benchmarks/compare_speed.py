"""How long `freakwave compare` takes to grade a class on the full game, with one worker and two.

Each student hands in a folder with a NumPy network: that of baseline-ppo-2, with noise on its
weights. Every third one samples. The table, the kernels and the suite are already in the cache.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import fw_agents
from eval_speed import COMMAND
from measuring import markdown, timed

MODEL = """
from pathlib import Path
import numpy as np
import fw_env

WEIGHTS = dict(np.load(Path(__file__).with_name("weights.npz")))
WAVES_MOVE = fw_env.OBSERVATION_LAYOUT["side"].start + 1

def logits(observations, masks):
    result = np.empty(masks.shape)
    for number, side in enumerate(("cleaners", "waves")):
        rows = observations[:, WAVES_MOVE] == number
        x = observations[rows]
        for layer in range(3):
            x = x @ WEIGHTS[f"{side}-weight-{layer}"] + WEIGHTS[f"{side}-bias-{layer}"]
            x = np.maximum(x, 0) if layer < 2 else x
        result[rows] = x
    return np.where(masks, result, -np.inf)
"""
GREEDY = """
from model import logits

def policy(observations, masks):
    return logits(observations, masks).argmax(axis=1)
"""
SAMPLING = """
import numpy as np
from model import logits

random = np.random.default_rng(0)

def policy(observations, masks):
    return (logits(observations, masks) + random.gumbel(size=masks.shape)).argmax(axis=1)

def probabilities(observations, masks):
    scores = logits(observations, masks)
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)

policy.probabilities = probabilities
"""


def hand_in(folder: Path, number: int) -> None:
    random = np.random.default_rng(number)
    weights = {}
    for side, agent in fw_agents.load("baseline-ppo-2").agents.items():
        for layer, (weight, bias) in enumerate(agent.layers):
            noise = random.normal(1, 0.01 * (number % 10), weight.shape)
            weights[f"{side}-weight-{layer}"] = (weight * noise).astype(np.float32)
            weights[f"{side}-bias-{layer}"] = bias
    folder.mkdir()
    np.savez(folder / "weights.npz", **weights)
    (folder / "model.py").write_text(MODEL)
    (folder / "agent.py").write_text(SAMPLING if number % 3 == 2 else GREEDY)


def seconds(pattern: Path, workers: int) -> tuple[float, float]:
    """By the clock, and on the processor."""
    words = f"{pattern}/agent.py:policy", "--each", "--max-seconds", "60", "--forbid-oracle"
    command = [sys.executable, "-c", COMMAND, "compare", *words, "--workers", str(workers)]
    before = os.times()
    clock = timed(lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True))
    return clock, sum(os.times()[2:4]) - sum(before[2:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=30)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for number in range(arguments.students):
            hand_in(folder / f"student-{number:02}", number)
        for name in "student-00", "student-02":  # These need every kernel.
            seconds(folder / name, 1)
        found = {workers: seconds(folder / "*", workers) for workers in arguments.workers}
    slowest = max(clock for clock, _ in found.values())
    rows = [
        [workers, f"{clock:.0f}", f"{cpu:.0f}", f"{slowest / clock:.2f}"]
        for workers, (clock, cpu) in found.items()
    ]
    print(markdown(["workers", "seconds", "CPU seconds", "speed-up"], rows))


if __name__ == "__main__":
    main()
