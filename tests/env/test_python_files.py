"""The spec `FILE.py:attribute`."""

import pickle
import sys
import types

import cloudpickle
import numpy as np
import pytest

from fw_env.specs import load, outside_code

INPUTS = np.zeros((1, 84), np.float32), np.ones((1, 7), np.int8)
AGENTS = [
    "from model import MOVE\npolicy = lambda o, m: [MOVE]",
    "def policy(o, m):\n    import model\n    return [model.MOVE]",
    "import helper\npolicy = lambda o, m: [helper.move()]",
    "from parts import inner\npolicy = lambda o, m: [inner.MOVE]",
    "import pickle\nmove = pickle.loads(b'cmodel\\nMOVE\\n.')\npolicy = lambda o, m: [move]",
]


def hand_in(folder, agent, move):
    (folder / "parts").mkdir(parents=True)
    (folder / "agent.py").write_text(agent)
    (folder / "model.py").write_text(f"MOVE = {move}")
    (folder / "helper.py").write_text("def move():\n    import model\n    return model.MOVE")
    (folder / "parts" / "inner.py").write_text("from .deep import MOVE")
    (folder / "parts" / "deep.py").write_text(f"MOVE = {move}")
    return f"{folder}/agent.py:policy"


@pytest.mark.parametrize("agent", AGENTS)
def test_files_that_import_modules_of_one_name_stay_apart(agent, tmp_path, monkeypatch):
    callers = types.ModuleType("model")
    monkeypatch.setitem(sys.modules, "model", callers)
    before = [*sys.path, *sys.meta_path]
    policies = [load(hand_in(tmp_path / f"student {move}", agent, move)) for move in (2, 5)]
    assert [policy(*INPUTS) for policy in policies * 2] == [[2], [5], [2], [5]]
    assert sys.modules["model"] is callers
    assert not {"agent", "helper", "parts"} & sys.modules.keys()
    assert [*sys.path, *sys.meta_path] == before


def test_an_edited_file_plays_as_it_is_now(tmp_path):
    spec = hand_in(tmp_path, AGENTS[0], 2)
    first = load(spec)
    (tmp_path / "model.py").write_text("MOVE = 3")
    assert (first(*INPUTS), load(spec)(*INPUTS)) == ([2], [3])


def test_a_classmate_s_file_does_not_stand_for_a_library(tmp_path):
    (tmp_path / "random.py").write_text("raise SystemExit")
    (tmp_path / "yaml").mkdir()
    (tmp_path / "yaml" / "notes.py").touch()
    code = "from __future__ import annotations\nimport dataclasses, random\nfrom yaml import dump\n"
    code += "@dataclasses.dataclass\nclass Move:\n    number: int = random.choice([4])\n"
    (tmp_path / "a-b.c.py").write_text(f"{code}policy = lambda o, m: [Move().number]")
    assert load(f"{tmp_path}/a-b.c.py:policy")(*INPUTS) == [4]


def test_its_policy_can_be_sent_to_another_process(tmp_path):
    sent = cloudpickle.dumps(load(hand_in(tmp_path, "def policy(o, m): return [6]", 0)))
    for name in [name for name in sys.modules if name.endswith("_agent")]:
        del sys.modules[name]
    assert pickle.loads(sent)(*INPUTS) == [6]


def test_it_takes_options_and_counts_as_outside_code(tmp_path):
    spec = hand_in(tmp_path, AGENTS[0], 2)
    assert load(f"{spec}:error_rate=0.5").error_rate == 0.5
    assert outside_code(f"{spec}:error_rate=0.5") == spec
