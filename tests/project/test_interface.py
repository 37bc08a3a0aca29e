"""What is pinned here is released: it may grow, but nothing in it may go or change."""

import inspect

import pytest
import typer.main

import fw_agents
import fw_env
from fw_agents.cli import app
from fw_agents.training.config import Config
from support import run_python


def test_the_export_lists():
    assert fw_env.__all__ == [
        "OBSERVATION_LAYOUT", "Batch", "DeclaresDeterminism", "DeclaresRules", "DeclaresScoreUse",
        "DeclaresSides", "FreakWaveError", "HasProbabilities", "Oracle", "Policy", "Reseedable",
        "Rules", "State", "env", "solve",
    ]  # fmt: skip
    assert fw_agents.__all__ == ["attack", "evaluate", "load", "match", "tournament", "train"]
    assert fw_agents.sb3.__all__ == ["make_vec_env"]


@pytest.mark.parametrize(
    ("function", "positional", "keywords"),
    [
        (fw_env.Batch, "size rules", "seed reward opening_moves autoreset threads"),
        (fw_env.env, "", "reward on_illegal opening_moves render_mode rules"),
        (fw_env.solve, "rules", "force threads progress"),
        (fw_agents.load, "spec", "rules side seed allow_other_rules"),
        (fw_agents.match, "cleaners waves", "games rules seed opening_moves allow_other_rules"),
        (fw_agents.attack, "policy", "side rules exact threshold width seed "
                                     "max_positions max_seconds allow_other_rules progress"),
        (fw_agents.evaluate, "policy", "side rules games seed width exact "
                                       "max_positions max_seconds allow_other_rules progress"),
        (fw_agents.tournament, "policies", "openings opening_moves rules seed "
                                           "allow_other_rules progress"),
        (fw_agents.train, "config", "resume progress"),
    ],
)  # fmt: skip
def test_the_signatures(function, positional, keywords):
    parameters = inspect.signature(function).parameters.values()
    assert [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD] == positional.split()
    assert [p.name for p in parameters if p.kind is p.KEYWORD_ONLY] == keywords.split()


def test_the_commands_and_config_sections():
    assert sorted(typer.main.get_command(app).commands) == [
        "attack", "dataset", "eval", "export", "match", "play", "replay", "serve", "solve",
        "sweep", "tournament", "train",
    ]  # fmt: skip
    assert list(Config.model_fields)[-7:] == [
        "rules", "network", "ppo", "league", "starts", "imitation", "monitor",
    ]  # fmt: skip


def test_the_core_imports_no_extra():
    code = """
import sys, fw_env
assert "fw_agents" not in sys.modules
import fw_agents.cli
print({"torch", "matplotlib", "fastapi", "pyarrow", "distributed", "pygame"} & set(sys.modules))
"""
    assert run_python(code) == "set()\n"
