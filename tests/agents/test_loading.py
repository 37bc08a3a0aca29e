"""Saving one's own network, and what loading does once for each spec."""

from importlib import metadata

import numpy as np
import pytest

import fw_agents
from fw_agents.config.loading import read_config, read_overrides
from fw_env import Rules, specs
from fw_env.rules import parse_rules
from networks import random_layers
from support import SIDES, inputs_for, lowest, random_states

SMALL = Rules(cleaners=3)
LOADS = []


@pytest.mark.extras
@pytest.mark.parametrize("name", ["relu", "tanh"])
def test_a_saved_torch_network_plays_as_it_did(tmp_path, name):
    import torch

    module = {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}[name]
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(84, 32), module(), torch.nn.Linear(32, 7))
    layers = [(linear.weight.T, linear.bias) for linear in model[::2]]
    path = fw_agents.save(layers, tmp_path / "a/b", rules=SMALL, side="waves", activation=name)
    (observations, masks), policy = inputs_for(random_states(SMALL, 5)), fw_agents.load(path)
    logits = model(torch.from_numpy(observations)).detach().numpy()
    np.testing.assert_equal(policy(observations, masks), np.where(masks, logits, -9).argmax(axis=1))
    assert (policy.rules, policy.sides) == (SMALL, ("waves",))


@pytest.mark.parametrize(
    ("layers", "options", "message"),
    [
        ([(np.zeros((7, 84)), np.zeros(7))], {}, "transpose"),
        ([(np.zeros((84, 6)), np.zeros(6))], {}, "6 outputs"),
        ([np.zeros((84, 7))], {}, r"list of \(weight"),
        (random_layers(0), {"activation": "gelu"}, "valid: relu, tanh"),
        (fw_agents.NetworkPolicy(random_layers(0)), {"activation": "tanh"}, "given as arrays"),
        (random_layers(0), {"side": "sea"}, "valid: cleaners, waves"),
    ],
)
def test_save_names_a_slip_and_writes_nothing(tmp_path, layers, options, message):
    with pytest.raises(ValueError, match=message):
        fw_agents.save(layers, tmp_path / "agent", **options)
    assert not list(tmp_path.iterdir())


def test_save_overwrites_nothing(tmp_path):
    with pytest.raises(ValueError, match="exists already"):
        fw_agents.save(random_layers(0), tmp_path)


def test_without_rules_an_agent_is_graded_under_its_own(tmp_path, freakwave):
    agent = fw_agents.save(random_layers(0), tmp_path / "agent", rules=SMALL)
    results = [
        fw_agents.match("perfect", agent, games=2),
        fw_agents.attack(agent, side="waves"),
        fw_agents.evaluate(agent, games=2),
        fw_agents.tournament(["lookahead", agent], openings=2),
    ]
    assert [result.rules for result in results] == [SMALL] * 4
    assert fw_agents.match("random", agent, games=2, allow_other_rules=True).rules == SMALL
    assert fw_agents.match("expert", agent, games=2, allow_other_rules=True).rules == Rules()
    said = [freakwave("match", each, "random")[2] for each in ("champion", agent, agent)]
    assert said == ["", "Playing under the rules cleaners=3, which the policy was made for.\n", ""]
    assert "(--rule cleaners=3)" in freakwave("eval", agent, "--rule", "cleaners=4")[2]
    with pytest.raises(ValueError, match="is for the default rules, not the rules cleaners=3"):
        fw_agents.match(agent, "champion")


def counted(*, rules, side, seed, careful: bool = False, tries: int = 1, label: str = ""):
    LOADS.append((careful, tries, label))
    return lowest


@pytest.fixture
def loads(monkeypatch):
    entry = metadata.EntryPoint("counted", f"{__name__}:counted", "fw_env.policies")
    entries = {**specs._entries(), "counted": entry}
    monkeypatch.setattr(specs, "_entries", lambda: entries)
    LOADS.clear()
    return LOADS


def test_a_spec_is_loaded_once(loads, freakwave):
    assert tuple(fw_agents.evaluate("counted", rules=SMALL, games=2).sides) == SIDES
    assert freakwave("attack", "counted", "--rule", "cleaners=3")[0] == 0
    assert len(loads) == 2


def test_specs_rules_and_configs_read_the_same_words_alike(loads):
    fw_agents.load("counted:careful=Yes, tries = 1e1,label=007")
    assert loads == [(True, 10, "007")]
    words = ["barrel=Off", " cleaners = 1e1", "first_wave=RISING"]
    config = read_config(read_overrides(f"rules.{word.strip()}" for word in words))
    assert (
        parse_rules(",".join(words))
        == config.rules
        == Rules(cleaners=10, barrel=False, first_wave="rising")
    )
    for read in (parse_rules, lambda text: read_overrides(text.split(",")), fw_agents.load):
        with pytest.raises(ValueError, match="give each setting once"):
            read("counted:tries=1,tries=2,tries=3")
