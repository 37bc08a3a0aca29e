"""Stores the files of 1.3.0 that its first samples lack: `python -m release.make_files_1_3 FOLDER`.

They were made once, in the tests/ of that release and by its own code. Its links and the games
that its page keeps are in data/formats, as link-v4.txt and page-game-v3.json.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import torch

import fw_agents
from fw_env import StateArray
from release.make_samples import RULES, SMALL, freakwave, stop_half_way
from release.make_samples_1_1 import INPUTS, OWN
from support import ROOT, blocks

EXPORTS = {
    "finished.safetensors": "finished",
    "finished.onnx": "finished",
    "finished.zip": "finished",
    "module.safetensors": "module",
    "module.onnx": "module",
}
SPECS = ["finished", "finished/snapshots/128", "killed", "module", *EXPORTS]
DATASETS = {
    "positions": ["--rows", "40", "--cleaners", "perfect:error_rate=0.3", "--waves", "lookahead"],
    "puzzles": ["--rows", "4", "--format", "puzzles", "--test-fraction", "0.5"],
}
# The pages whose programs need no library but those of `make setup`.
PAGES = [
    "comparing", "environment", "generalisation", "grading", "language-models", "own-network",
    "policies", "rules", "training", "weak-spots",
]  # fmt: skip


def module(outputs):
    return torch.nn.Sequential(
        torch.nn.Linear(84, 4), torch.nn.LayerNorm(4), torch.nn.Linear(4, outputs)
    )


def waves_inputs():
    states = StateArray.from_observations(INPUTS[0], RULES)
    states = states[states.to_move == 1][::5]
    return states.observations(), states.masks()


def answers(spec, softmax="probabilities"):
    """All that the agent says as the waves. `softmax` names the member that gives that."""
    policy = fw_agents.load(spec, side="waves", rules=RULES, seed=1, trust=True)
    observations, masks = waves_inputs()
    found = {"moves": "".join(map(str, policy(observations, masks)))}
    if hasattr(policy, softmax):
        found["softmax"] = getattr(policy, softmax)(observations, masks)[0].tolist()
    if hasattr(policy, "state_values"):
        found["values"] = policy.state_values(observations)[:5].tolist()
    return found


def dataset_command(name, output):
    return "dataset", output, *DATASETS[name], "--rule", "cleaners=3", "--seed", "7"


def main(folder):
    folder.mkdir()
    os.chdir(folder)
    freakwave("train", *SMALL, "steps=256", "snapshot_steps=128", "output=finished")
    stop_half_way("killed", [*SMALL, "opponent=league", "steps=1024"])
    torch.manual_seed(0)
    sampler = fw_agents.NetworkPolicy(module(7), critic=module(1), sample=True, reward="win")
    fw_agents.save(sampler, "module", rules=RULES)
    for name, source in EXPORTS.items():
        freakwave("export", source, name, "--side", "waves")
    base = dict(word.split("=") for word in [*SMALL, "steps=128", "side=waves", "opponent=random"])
    sweep = {"base": base, "grid": {"method": ["ppo", OWN]}, "seeds": [0]}
    Path("sweep.yaml").write_text(json.dumps(sweep, indent=2))
    freakwave("sweep", "sweep.yaml", "--output", "sweep")
    for name in DATASETS:
        freakwave(*dataset_command(name, name))
    trials = [path.as_posix() for path in Path("sweep/trials").glob("*seed0")]
    found = {spec: answers(spec) for spec in [*SPECS, *trials]}
    Path("answers.json").write_text(json.dumps(found) + "\n")
    Path("attack.json").write_text(fw_agents.attack("finished", side="waves").to_json() + "\n")
    Path("manual").mkdir()
    for page in PAGES:
        program = "\n".join(blocks(ROOT / "docs" / f"{page}.md", "python"))
        Path("manual", f"{page}.txt").write_text(program)
    for path in [*Path().rglob("*.png"), *Path().rglob(".lock")]:
        path.unlink()


if __name__ == "__main__":
    os.environ.setdefault("FW_CACHE_DIR", tempfile.mkdtemp())
    main(Path(sys.argv[1]).absolute())
