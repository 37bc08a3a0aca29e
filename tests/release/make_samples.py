"""Stores what a release's users have: `python -m release.make_samples FOLDER`, run in tests/.

The samples of a release are made once, by its own code, and never again.
"""

import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from importlib import metadata
from pathlib import Path

import fw_agents
import fw_env
from release import interface

RULES = fw_env.Rules(cleaners=3)
SMALL = [
    "rules.cleaners=3", "phase_steps=128", "network.width=4", "network.depth=1", "ppo.games=16",
    "ppo.n_steps=8", "ppo.batch_size=64", "league.size=2", "league.games=8", "starts.width=20",
    "imitation.batch_size=64", "imitation.width=5", "imitation.replay=500", "monitor.games=20",
    "monitor.width=20",
]  # fmt: skip
STOPPED = {
    "stopped-ppo": ["opponent=league", "starts.kind=adversarial"],
    "stopped-imitation": ["method=imitation", "imitation.mending=2"],
}
COMMAND = [sys.executable, "-c", "import sys, fw_agents.cli; sys.exit(fw_agents.cli.main())"]


def freakwave(*words):
    subprocess.run([*COMMAND, *words], check=True)


def stop_half_way(name, words):
    metrics = Path(name, "metrics.csv")
    with subprocess.Popen([*COMMAND, "train", *words, f"output={name}"]) as process:
        while not (metrics.exists() and metrics.read_text().count("\n") > 8):
            time.sleep(0.001)
        process.kill()


def grades():
    """Seeded results of policies whose moves do not depend on how a processor rounds."""
    players = ["lookahead", "perfect:error_rate=0.2", "random"]
    return {
        "match": fw_agents.match(*players[:2], games=200, opening_moves=6, seed=1, rules=RULES),
        "attack": fw_agents.attack("champion", side="waves", width=50, seed=2),
        "exact": fw_agents.attack("lookahead", side="cleaners", rules=RULES, width=2, exact=True),
        "evaluation": fw_agents.evaluate(players[1], rules=RULES, games=100, width=20, seed=3),
        "run": fw_agents.evaluate("finished", rules=RULES, games=100, seed=4),
        "tournament": fw_agents.tournament(players, rules=RULES, openings=50, seed=5),
    }


def main(folder):
    folder.mkdir()
    os.chdir(folder)
    freakwave("train", *SMALL, "steps=256", "output=finished")
    for name, words in STOPPED.items():
        stop_half_way(name, [*SMALL, *words, "steps=1024"])
    base = dict(word.split("=") for word in [*SMALL, "steps=128", "side=waves"])
    sweep = {"base": base, "grid": {"ppo.entropy": [0.01]}, "seeds": [0]}
    Path("sweep.yaml").write_text(json.dumps(sweep, indent=2))
    freakwave("sweep", "sweep.yaml", "--output", "sweep")
    freakwave("export", "finished", "waves.zip", "--side", "waves")
    freakwave("dataset", "positions", "--rows", "60", "--rule", "cleaners=3", "--seed", "6")
    Path("state.pickle").write_bytes(pickle.dumps(fw_env.State.from_moves("012 246 0", RULES)))
    shutil.copy(fw_env.solve(fw_env.Rules(cleaners=1)).path, ".")
    stored = {
        "grades.json": {name: result.to_dict() for name, result in grades().items()},
        "interface.json": {
            "names": {path: interface.describe(path) for path in interface.public_names()},
            "commands": interface.commands(),
            "policies": sorted(metadata.entry_points(group="fw_env.policies").names),
        },
    }
    for name, content in stored.items():
        Path(name).write_text(json.dumps(content, indent=1) + "\n")
    # Logs are written anew from the checkpoint, and their names and pictures hold nothing to read.
    for path in [*Path().rglob("tensorboard")]:
        shutil.rmtree(path)
    for path in [*Path().rglob("*.png"), *Path().rglob(".lock")]:
        path.unlink()


if __name__ == "__main__":
    os.environ.setdefault("FW_CACHE_DIR", tempfile.mkdtemp())
    main(Path(sys.argv[1]).absolute())
