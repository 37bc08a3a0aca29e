"""Every kind of agent stays itself in every format that takes it, and the others refuse it."""

import json
import shutil
import zipfile

import numpy as np
import pytest
import torch

import fw_agents
from fw_agents import NetworkPolicy, ValuePolicy
from fw_agents.policies.rollouts import random_positions
from fw_env import Rules
from learners import Counting
from networks import random_layers
from support import DATA, SIDES
from tiny import TINY

RULES = Rules(cleaners=2, barrel=False)
SUFFIXES = (".safetensors", ".onnx", ".zip")
QUICK = {"rules": RULES, "steps": 10, "monitor": {"games": 4, "width": 4}, "grade": False}


def layers(**options):
    return NetworkPolicy(random_layers(0), rules=RULES, **options)


def critic():
    return random_layers(1, (5,), outputs=1, sees_score=True)


def module(outputs):
    torch.manual_seed(0)
    return torch.nn.Linear(84, outputs)


NO_VALUES = dict.fromkeys([".onnx", ".zip"], "searching over a value network")
NO_MODULES = {".zip": "a zip holds only plain layers"}
# For each kind, a function that makes it, and the words with which formats refuse it.
KINDS = {
    "relu": (layers, {}),
    "tanh, sampling": (lambda: layers(activation="tanh", sample=True, side="waves"), {}),
    "critic": (lambda: layers(critic=critic(), side="cleaners"), {}),
    "critic of wins": (lambda: layers(critic=critic(), reward="win", sample=True), {}),
    "critic without biases": (lambda: layers(critic=[(np.ones((84, 1)), np.zeros(1))]), {}),
    "values": (
        lambda: ValuePolicy(critic(), rules=RULES, per_cleaner=0.5, depth=2, habit=0.5),
        NO_VALUES,
    ),
    "precise values": (lambda: ValuePolicy(critic(), rules=RULES, precise=True), NO_VALUES),
    "module": (
        lambda: NetworkPolicy(module(7), rules=RULES, side="waves", sample=True),
        NO_MODULES,
    ),
    "module as critic": (lambda: layers(critic=module(1)), NO_MODULES),
    "module of values": (lambda: ValuePolicy(module(1), rules=RULES, side="waves"), NO_VALUES),
}
kinds = pytest.mark.parametrize(
    "kind", [pytest.param(k, marks=[pytest.mark.slow] * ("module" in k)) for k in KINDS]
)


class Giving(Counting):
    """Its policy is one of the kinds."""

    def policy(self, side):
        return KINDS[self.label][0]()


class Hiding(Giving):
    """Its policy is of a class of its own, so its agent is a learner's state."""

    def policy(self, side):
        policy = super().policy(side)
        policy.__class__ = type("Own", (type(policy),), {})
        return policy


def assert_same(spec, original, sides):
    policy = fw_agents.load(spec, trust=True)
    assert (policy.rules, policy.sides) == (original.rules, sides)
    for name in "deterministic", "reward":
        assert getattr(policy, name) == getattr(original, name), name
    for side in sides:
        agent = getattr(policy, "agents", {}).get(side, policy)
        if type(agent) is ValuePolicy:
            assert agent.precise == original.precise
        states = random_positions(original.rules, side, 4, 0)
        inputs = states.observations(), states.masks()
        for name, given in ("probabilities", 2), ("priors", 2), ("state_values", 1):
            assert hasattr(policy, name) == hasattr(original, name), name
            if hasattr(original, name):
                found, expected = (getattr(p, name)(*inputs[:given]) for p in (policy, original))
                np.testing.assert_allclose(found, expected, atol=1e-4, err_msg=name)
        # Each agent of a pair has a seed of its own.
        agents = (getattr(p, "agents", {}).get(side, p) for p in (policy, original))
        np.testing.assert_equal(*(fw_agents.load(agent, seed=1)(*inputs) for agent in agents))


@pytest.fixture
def export(freakwave, tmp_path):
    """The new file; or, if `refusal` is given, None after it was refused with those words."""

    def export(source, name, sides, refusal=None):
        path, side = tmp_path / name, "both" if sides == SIDES else sides[0]
        status, _, errors = freakwave("export", source, path, "--side", side)
        assert (status, path.exists()) == ((2, False) if refusal else (0, True)), errors
        assert (refusal or "") in errors
        return None if refusal else path

    return export


@kinds
def test_a_saved_agent_its_exports_and_theirs_are_the_policy(kind, export, tmp_path):
    make, refusals = KINDS[kind]
    original = make()
    sides, folder = original.sides, fw_agents.save(original, tmp_path / "agent")
    assert_same(folder, original, sides)
    for first in SUFFIXES:
        if path := export(folder, f"x{first}", sides, refusals.get(first)):
            assert_same(path, original, sides)
            for second in SUFFIXES:
                refusal = "goes into no other format" if first == ".onnx" else refusals.get(second)
                if again := export(path, f"x{first}{second}", sides, refusal):
                    assert_same(again, original, sides)


def train(folder, method, kind, sides):
    """A finished run, and an unfinished one that has only its checkpoint."""
    side = "both" if sides == SIDES else sides[0]
    settings = {"options": {"label": kind}, "side": side, "opponent": "random"}
    fw_agents.train(method=method, output=folder / "run", **settings, **QUICK)
    ignore = shutil.ignore_patterns("result.*", "last", *SIDES)
    return folder / "run", shutil.copytree(folder / "run", folder / "unfinished", ignore=ignore)


@kinds
def test_a_run_its_checkpoint_and_their_exports_are_the_policy(kind, export, tmp_path):
    make, refusals = KINDS[kind]
    original = make()
    sides = original.sides
    for run in train(tmp_path, Giving, kind, sides):
        assert_same(run, original, sides)
        for suffix in SUFFIXES:
            if path := export(run, f"{run.name}{suffix}", sides[-1:], refusals.get(suffix)):
                assert_same(path, original, sides[-1:])


@pytest.mark.parametrize("kind", ["tanh, sampling", "critic of wins", "values"])
def test_a_learners_state_is_the_policy_and_has_no_export(kind, export, tmp_path):
    original = KINDS[kind][0]()
    for run in train(tmp_path, Hiding, kind, original.sides):
        assert_same(run, original, original.sides)
        for suffix in SUFFIXES:
            export(run, f"x{suffix}", ("waves",), "only its code can play")
    with pytest.raises(ValueError, match="holds one NetworkPolicy or ValuePolicy, not a"):
        fw_agents.save(fw_agents.load(run, trust=True), tmp_path / "agent")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_options_take_effect_in_every_format_or_are_refused(suffix, export, tmp_path):
    folder = fw_agents.save(layers(critic=critic(), sample=True), tmp_path / "agent")
    path = export(folder, f"x{suffix}", SIDES)
    greedy = layers(critic=critic())
    assert_same(f"{path}:sample=false", greedy, SIDES)
    assert_same(export(f"{folder}:sample=false", f"greedy{suffix}", SIDES), greedy, SIDES)
    searches = f"{path}:simulations=4", fw_agents.MctsPolicy(greedy, simulations=4)
    assert_same(*searches, SIDES)
    for option in "depth=1", "depth=2", "device=mps":
        with pytest.raises(ValueError, match=f"{option.partition('=')[0]} is an option of"):
            fw_agents.load(f"{path}:{option}")


def test_a_zip_is_graded_as_its_run_and_keeps_its_settings_through_safetensors(export, tmp_path):
    settings = {"rules.cleaners": 2, "side": "waves", "opponent": "random", "reward": "win"}
    run = fw_agents.train(TINY | settings, output=tmp_path / "run", grade=False).folder
    path = export(export(run, "x.safetensors", ("waves",)), "ppo_lr0.001", ("waves",))
    assert_same(path, fw_agents.load(run), ("waves",))
    graded, expected = (fw_agents.evaluate(spec, grades="suite") for spec in (path, run))
    assert (graded.rules, list(graded.sides)) == (Rules(cleaners=2), ["waves"])
    assert graded.sides["waves"].suite == expected.sides["waves"].suite
    with zipfile.ZipFile(path) as archive:
        assert json.loads(archive.read("data"))["n_steps"] == TINY["ppo.n_steps"]


def test_a_zip_of_an_earlier_release_has_its_rules_side_and_critic():
    folder = DATA / "release-1.1.0"
    assert_same(folder / "ppo.zip", fw_agents.load(folder / "ppo/last/waves"), ("waves",))


def test_an_agent_in_the_other_sides_folder_is_refused(tmp_path):
    for side in SIDES:
        fw_agents.save(layers(side="waves"), tmp_path / side)
    with pytest.raises(ValueError, match="cleaners holds an agent of the waves"):
        fw_agents.load(tmp_path)
