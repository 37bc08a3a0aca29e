"""Stores what the users of 1.4.0 have: `python -m release.make_samples_1_4 FOLDER`, run in tests/.

The samples were made once, by that release's own code. Its other formats are in data/formats.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import numpy as np

import fw_agents
from fw_env import Rules, StateArray
from release import interface
from release.make_samples import COMMAND, RULES, freakwave
from release.make_samples_1_1 import INPUTS, stop_half_way
from release.make_samples_1_2 import MENDING, stop_while_mending
from release.make_samples_1_3 import SMALL
from support import inputs_for, random_states

PPO = {
    "games": 16,
    "n_steps": 8,
    "batch_size": 64,
    "optimizer": "muon",
    "entropy": 0.3,
    "final_entropy": 0.1,
    "final_learning_rate": 1e-3,
}
RUNS = {
    "ppo": (SMALL | {"ppo": PPO}, stop_half_way),
    "mending": (MENDING, stop_while_mending),
}
SAMPLERS = ["ppo:sample=true,temperature=2", "ppo:error_rate=0.1"]
SHIPPED = ["baseline-ppo-2", "baseline-ppo-2:sample=true,temperature=0.5", "expert:error_rate=0.1"]
PAIR = ("perfect:error_rate=0.2", "lookahead")
DATASET = [
    "--rows", "40", "--split", "games", "--test-fraction", "0.5", "--cleaners", PAIR[0],
    "--waves", PAIR[1], "--rule", "cleaners=3", "--seed", "8",
]  # fmt: skip
HANDED_IN = {
    "honest": "def policy(observations, masks):\n    return masks.argmax(axis=1)\n",
    "peeking": """import fw_env

oracle = fw_env.solve(fw_env.Rules(cleaners=2))


def policy(observations, masks):
    return (oracle.regrets(observations) == 0).argmax(axis=1)
""",
}
GRADE_A_CLASS = [
    "compare", "handed-in/*.py:policy", "--each", "--max-seconds", "600", "--forbid-oracle",
    "--workers", "2", "--rule", "cleaners=2", "--games", "50", "--rows", "grades.csv",
]  # fmt: skip


def rows():
    methods = {"mine": ["handed-in/honest.py:policy"], "careless": [PAIR[0], "random"]}
    return fw_agents.compare(methods, rules=Rules(cleaners=2), games=50).rows


def moves():
    full_size = inputs_for(random_states(Rules(), 20))
    inputs = dict.fromkeys([*RUNS, *SAMPLERS], INPUTS) | dict.fromkeys(SHIPPED, full_size)
    return {spec: "".join(map(str, fw_agents.load(spec, seed=1)(*inputs[spec]))) for spec in inputs}


def figures():
    """Arrays about a few positions. A masked action's NaN is written as -1."""
    states = StateArray.from_observations(INPUTS[0][:40:4], RULES)
    inputs = states.observations(), states.masks()
    truth = fw_agents.policy_values(*PAIR, rules=RULES)
    found = {
        "saved": truth.saved,
        "values": truth.values(states),
        "action_value_array": truth.action_value_array(states),
        "returns": truth.returns(states),
        "occupancy": truth.occupancy(states),
        "priors": fw_agents.load("ppo").priors(*inputs),
        **{spec: fw_agents.load(spec).probabilities(*inputs) for spec in ["ppo", *SAMPLERS]},
    }
    return {name: np.nan_to_num(array, nan=-1).tolist() for name, array in found.items()}


def main(folder):
    folder.mkdir()
    os.chdir(folder)
    for name, (config, stop) in RUNS.items():
        fw_agents.train(config, output=name, callbacks=[stop], grade=False)
    freakwave("dataset", "positions", *DATASET)
    Path("handed-in").mkdir()
    for name, code in HANDED_IN.items():
        Path("handed-in", f"{name}.py").write_text(code)
    subprocess.run([*COMMAND, *GRADE_A_CLASS], check=False)  # It ends with 1, as one file peeks.
    names = [*interface.public_names(), *(f"fw_agents.text.{n}" for n in fw_agents.text.__all__)]
    stored = {
        "moves.json": moves(),
        "figures.json": figures(),
        "rows.json": rows(),
        "match.json": json.loads(fw_agents.policy_values(*PAIR, rules=RULES).to_json()),
        "interface.json": {
            "names": {path: interface.describe(path) for path in names},
            "commands": interface.commands(),
            "policies": sorted(metadata.entry_points(group="fw_env.policies").names),
            "methods": sorted(metadata.entry_points(group="fw_agents.methods").names),
        },
    }
    for name, content in stored.items():
        Path(name).write_text(json.dumps(content) + "\n")
    shutil.rmtree("handed-in/__pycache__", ignore_errors=True)
    for name in RUNS:
        shutil.rmtree(f"{name}/tensorboard")
        Path(name, ".lock").unlink(missing_ok=True)


if __name__ == "__main__":
    os.environ.setdefault("FW_CACHE_DIR", tempfile.mkdtemp())
    main(Path(sys.argv[1]).absolute())
