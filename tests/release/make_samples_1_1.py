"""Stores what the users of 1.1.0 have: `python -m release.make_samples_1_1 FOLDER`, run in tests/.

The samples were made once, by that release's own code.
"""

import json
import os
import shutil
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import numpy as np

import fw_agents
from release import interface
from release.make_samples import RULES, SMALL, freakwave
from support import inputs_for, random_states

INPUTS = inputs_for(random_states(RULES, 3))
SETTINGS = dict(word.split("=") for word in SMALL) | {
    "value_iteration.games": 8,
    "value_iteration.turns": 8,
    "value_iteration.batch_size": 64,
    "steps": 512,
}
OWN = "release.learner_1_1:Drifting"
STOPPED = {
    "ppo": {"opponent": "league", "snapshot_steps": 128},
    "imitation": {"method": "imitation", "imitation.mending": 2},
    "values": {"method": "value_iteration", "oracle": False},
    "distilled": {"method": "value_iteration", "value_iteration.distil": True},
    "own": {"method": OWN, "options.noise": 2, "opponent": "league"},
}
SPECS = [
    *STOPPED,
    "unfinished",
    "ppo/snapshots/128",
    "values:depth=2",
    "tanh",
    "ppo.safetensors",
    "ppo.onnx",
    "ppo.zip",
    "values.safetensors",
]


def stop_half_way(report):
    if report.steps >= 256:
        report.stop()


def moves():
    found = {spec: fw_agents.load(spec, trust=True)(*INPUTS).tolist() for spec in SPECS}
    found["sampled"] = fw_agents.load("ppo:sample=true", seed=1)(*INPUTS).tolist()
    full_size = inputs_for(random_states(type(RULES)(), 20))
    for name in ("champion", "expert"):
        found[name] = "".join(map(str, fw_agents.load(name)(*full_size)))
    return found


def main(folder):
    folder.mkdir()
    os.chdir(folder)
    for name, settings in STOPPED.items():
        fw_agents.train(SETTINGS | settings, output=name, callbacks=[stop_half_way])
    shutil.copytree("ppo", "unfinished", ignore=shutil.ignore_patterns("result.json", "*s", "last"))
    shutil.copy("ppo/checkpoint.safetensors", "unfinished")
    shapes = [(84, 4), (4, 7)]
    random = np.random.default_rng(0)
    layers = [(random.normal(size=shape), random.normal(size=shape[1])) for shape in shapes]
    fw_agents.save(layers, "tanh", rules=RULES, activation="tanh")
    for suffix in ("safetensors", "onnx", "zip"):
        freakwave("export", "ppo", f"ppo.{suffix}", "--side", "waves")
    freakwave("export", "values", "values.safetensors", "--side", "both")
    base = SETTINGS | {"steps": 128, "side": "waves", "opponent": "random"}
    sweep = {"base": base, "grid": {"method": ["ppo", OWN]}, "seeds": [0]}
    Path("sweep.yaml").write_text(json.dumps(sweep, indent=2))
    freakwave("sweep", "sweep.yaml", "--output", "sweep")
    stored = {
        "moves.json": moves(),
        "interface.json": {
            "names": {path: interface.describe(path) for path in interface.public_names()},
            "commands": interface.commands(),
            "policies": sorted(metadata.entry_points(group="fw_env.policies").names),
            "methods": sorted(metadata.entry_points(group="fw_agents.methods").names),
        },
    }
    for name, content in stored.items():
        Path(name).write_text(json.dumps(content) + "\n")
    for path in [*Path().rglob("*.png"), *Path().rglob(".lock")]:
        path.unlink()


if __name__ == "__main__":
    os.environ.setdefault("FW_CACHE_DIR", tempfile.mkdtemp())
    main(Path(sys.argv[1]).absolute())
