"""The examples of a user's own method, search and table."""

import ast
import csv
import os
import runpy
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

import fw_agents
import fw_env
from fw_env import Rules, StateArray
from support import ROOT, inputs_for, random_states

EXAMPLES = ROOT / "examples"
FILES = ["own_method/my_dqn.py", "batched_search.py", "tabular_q_learning.py"]
DQN = "rules.cleaners=5 side=cleaners opponent=random phase_steps=2560 monitor.games=50"


@pytest.mark.parametrize("name", FILES)
def test_it_uses_public_names_only(name):
    used = set()
    for node in ast.walk(ast.parse((EXAMPLES / name).read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = [node.module] if isinstance(node, ast.ImportFrom) else []
            used |= {".".join([*module, alias.name]) for alias in node.names}
        elif isinstance(node, ast.Attribute):
            assert not node.attr.startswith("_")
            used.add(f"{getattr(node.value, 'id', '')}.{node.attr}")
    public = {f"{p.__name__}.{n}" for p in (fw_env, fw_agents) for n in p.__all__}
    ours = {name for name in used if name.startswith(("fw_env.", "fw_agents."))}
    assert set() < ours <= public


@pytest.fixture
def command(tmp_path):
    """Starts `freakwave` outside our tree, with the example's package laid out as pip would."""
    site = tmp_path / "site"
    (site / "my_dqn-0.1.dist-info").mkdir(parents=True)
    shutil.copy(EXAMPLES / FILES[0], site)
    (site / "my_dqn-0.1.dist-info/METADATA").write_text("Name: my-dqn\nVersion: 0.1\n")
    (site / "my_dqn-0.1.dist-info/entry_points.txt").write_text(
        "[fw_agents.methods]\nmy-dqn = my_dqn:Dqn\n"
    )
    path = os.pathsep.join([str(site), *filter(None, [os.environ.get("PYTHONPATH")])])
    program = [sys.executable, "-c", "import sys, fw_agents.cli; sys.exit(fw_agents.cli.main())"]
    return lambda words: subprocess.Popen(
        [*program, *words.split()], cwd=tmp_path, env={**os.environ, "PYTHONPATH": path}
    )


def losses(folder):
    if not (folder / "metrics.csv").exists():
        return []
    return [row["loss"] for row in csv.DictReader((folder / "metrics.csv").read_text().split("\n"))]


@pytest.mark.slow
def test_dqn_beats_random_and_resumes_after_a_kill(command, tmp_path, monkeypatch):
    with command(f"train method=my_dqn:Dqn {DQN} steps=30720 output=killed") as process:
        while len(losses(tmp_path / "killed")) < 3:
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "killed" / "result.json").exists()
    monkeypatch.syspath_prepend(tmp_path / "site")
    resumed = fw_agents.train(resume=tmp_path / "killed", trust=True)
    settings = dict(word.split("=") for word in DQN.split())
    fw_agents.train(settings, method="my_dqn:Dqn", steps=30720, output=tmp_path / "whole")
    assert losses(tmp_path / "killed") == losses(tmp_path / "whole")
    by_chance = fw_agents.match("random", "random", rules=Rules(cleaners=5)).cleaners_win_rate
    learnt = resumed.grades.sides["cleaners"].results["random"].cleaners_win_rate
    assert learnt.low > by_chance.high + 0.25


@pytest.mark.slow
def test_dqn_runs_in_a_sweep_by_its_entry_point(command, tmp_path):
    base = ", ".join(word.replace("=", ": ") for word in DQN.split())
    (tmp_path / "rates.yaml").write_text(
        f"base: {{method: my-dqn, steps: 640, {base}}}\n"
        "grid: {options.learning_rate: [1e-2, 1e-5]}\nseeds: [0]\n"
    )
    assert command("sweep rates.yaml --workers 1").wait() == 0
    first, second = map(losses, tmp_path.glob("sweeps/rates/trials/*seed0"))
    assert first != second
    assert "options.learning_rate=1e-5" in (tmp_path / "sweeps/rates/summary.csv").read_text()


def test_the_search_is_exact_when_it_reaches_the_end_and_is_graded():
    example, rules = runpy.run_path(EXAMPLES / FILES[1]), Rules(cleaners=1, barrel=False)
    states = random_states(rules, 3)
    values = example["minimax"](StateArray.of(states), 6)
    np.testing.assert_equal(values, fw_env.solve(rules).values(inputs_for(states)[0]))
    search = example["Search"](Rules(cleaners=5))
    grades = fw_agents.evaluate(search, games=30, width=20).sides
    assert grades["cleaners"].results["random"].saved.mean > 3
    assert grades["waves"].results["random"].saved.mean < 1.5


@pytest.mark.slow
def test_q_learning_comes_close_to_dynamic_programming():
    example = runpy.run_path(EXAMPLES / FILES[2])
    rules = Rules(cleaners=2)
    untrained, exact = example["Table"](rules), example["Table"](rules)
    example["dynamic_programming"](exact)
    states, legal = exact.game.states, exact.legal
    margins = (states.saved - states.swallowed)[:, None] + exact.q
    np.testing.assert_equal(
        margins[legal], 2 * fw_env.solve(rules).action_value_array(states)[legal] - 2
    )
    learnt = example["train"](rules, seed=0)
    assert (untrained.q == exact.q)[legal].mean() < 0.59 < (learnt.q == exact.q)[legal].mean()
    assert example["worst_cases"](untrained) == [0, 2]
    assert example["worst_cases"](learnt) == [1, 1]
