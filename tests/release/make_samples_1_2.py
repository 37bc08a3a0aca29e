"""Stores what the users of 1.2.0 have: `python -m release.make_samples_1_2 FOLDER`, run in tests/.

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
from release.make_samples_1_1 import INPUTS
from support import inputs_for, random_states

MENDING = {
    "method": "value_iteration",
    "oracle": False,
    "rules": RULES,
    "steps": 128,
    "phase_steps": 128,
    "network": {"width": 8, "depth": 1},
    "value_iteration": {"games": 8, "turns": 8, "batch_size": 64, "mending": 2},
    "monitor": {"games": 2, "width": 2},
}


def stop_while_mending(report):
    if "fatal_turns" in report.figures:
        report.stop()


def moves():
    full_size = inputs_for(random_states(Rules(), 100))
    return {
        "mending": "".join(map(str, fw_agents.load("mending")(*INPUTS))),
        "master": "".join(map(str, fw_agents.load("master")(*full_size))),
    }


def main(folder):
    folder.mkdir()
    os.chdir(folder)
    fw_agents.train(MENDING, output="mending", callbacks=[stop_while_mending], grade=False)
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
    shutil.rmtree("mending/tensorboard")
    Path("mending/.lock").unlink(missing_ok=True)


if __name__ == "__main__":
    os.environ.setdefault("FW_CACHE_DIR", tempfile.mkdtemp())
    main(Path(sys.argv[1]).absolute())
