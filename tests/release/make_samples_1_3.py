"""Stores what the users of 1.3.0 have: `python -m release.make_samples_1_3 FOLDER`, run in tests/.

The samples were made once, by that release's own code. Its other formats are in data/formats.
"""

import json
import os
import shutil
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import fw_agents
from fw_env import Rules
from release import interface
from release.make_samples import RULES
from release.make_samples_1_1 import INPUTS, stop_half_way
from release.make_samples_1_2 import MENDING, stop_while_mending
from support import inputs_for, random_states

SMALL = {
    "rules": RULES,
    "steps": 512,
    "phase_steps": 128,
    "network": {"width": 8, "depth": 1},
    "monitor": {"games": 2, "width": 2},
}
SELF_PLAY = {"games": 8, "moves": 8, "batch_size": 32}
STOPPED = {
    "ppo": {"ppo": {"games": 16, "n_steps": 8, "batch_size": 64}},
    "klent": {"method": "klent", "klent": SELF_PLAY, "variants": [{}, {"jet_ski": False}]},
    "alphazero": {"method": "alphazero", "alphazero": SELF_PLAY},
}
SPECS = [*STOPPED, "alphazero:simulations=8", "mending"]
SHIPPED = [
    "grandmaster",
    "baseline-ppo",
    "baseline-klent",
    "baseline-alphazero",
    "baseline-alphazero:simulations=16",
]


def moves():
    full_size = inputs_for(random_states(Rules(), 50))
    inputs = dict.fromkeys(SPECS, INPUTS) | dict.fromkeys(SHIPPED, full_size)
    return {spec: "".join(map(str, fw_agents.load(spec)(*inputs[spec]))) for spec in inputs}


def main(folder):
    folder.mkdir()
    os.chdir(folder)
    weak = fw_agents.blunders("lookahead", side="waves", rules=RULES, count=10)
    for name, settings in STOPPED.items():
        starts = {"starts": {"positions": weak}} if name == "ppo" else {}
        config = SMALL | settings
        fw_agents.train(config, **starts, output=name, callbacks=[stop_half_way], grade=False)
    habit = {"value_iteration.habit": 0.15}
    fw_agents.train(MENDING, **habit, output="mending", callbacks=[stop_while_mending], grade=False)
    names = [*interface.public_names(), *(f"fw_agents.text.{n}" for n in fw_agents.text.__all__)]
    stored = {
        "moves.json": moves(),
        "interface.json": {
            "names": {path: interface.describe(path) for path in names},
            "commands": interface.commands(),
            "policies": sorted(metadata.entry_points(group="fw_env.policies").names),
            "methods": sorted(metadata.entry_points(group="fw_agents.methods").names),
        },
    }
    for name, content in stored.items():
        Path(name).write_text(json.dumps(content) + "\n")
    for name in [*STOPPED, "mending"]:
        shutil.rmtree(f"{name}/tensorboard")
        Path(name, ".lock").unlink(missing_ok=True)


if __name__ == "__main__":
    os.environ.setdefault("FW_CACHE_DIR", tempfile.mkdtemp())
    main(Path(sys.argv[1]).absolute())
