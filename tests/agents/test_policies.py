import functools
from importlib import metadata

import numpy as np
import pytest

import fw_agents
import fw_env
from fw_agents import NetworkPolicy
from fw_env import Rules, specs
from support import inputs_for, lowest, random_states


@pytest.mark.parametrize("spec", ["random", "lookahead", "perfect:error_rate=0.3"])
def test_a_policy_follows_its_seed_and_its_probabilities(spec, oracle):
    observations, masks = (
        np.repeat(a[:40], 400, axis=0) for a in inputs_for(random_states(Rules(), 1))
    )
    policy = fw_agents.load(spec, seed=1)
    twin = policy.reseeded(1)
    actions = policy(observations, masks)
    assert np.array_equal(actions, twin(observations, masks))
    assert not np.array_equal(actions, policy.reseeded(2)(observations, masks))
    shares = np.eye(7)[actions].reshape(40, 400, 7).mean(axis=1)
    assert shares == pytest.approx(policy.probabilities(observations[::400], masks[::400]), abs=0.1)
    assert masks[np.arange(len(masks)), actions].all()
    for protocol in (fw_env.Reseedable, fw_env.HasProbabilities):
        assert isinstance(policy, protocol)
        assert not isinstance(lowest, protocol)


@pytest.mark.parametrize("depth", [1, 2, 3, 4])
def test_lookahead_agrees_with_plain_minimax_on_the_score(depth):
    @functools.cache
    def margin(state, mover, turns):
        turns -= state.to_move != mover
        if state.is_over or not turns:
            return state.saved - state.swallowed
        pick = max if state.to_move == "cleaners" else min
        return pick(margin(state.play(a), state.to_move, turns) for a in state.legal_actions())

    rules = Rules(cleaners=4)
    states = random_states(rules, 2, seed=depth)[::depth]
    policy = fw_agents.load(f"lookahead:depth={depth}", rules=rules)
    for state, probabilities in zip(states, policy.probabilities(*inputs_for(states)), strict=True):
        values = {a: margin(state.play(a), state.to_move, depth) for a in state.legal_actions()}
        best = (max if state.to_move == "cleaners" else min)(values.values())
        assert np.flatnonzero(probabilities).tolist() == [a for a in values if values[a] == best]


def test_perfect_spreads_evenly_over_the_optimal_actions(oracle):
    states = random_states(Rules(), 3)
    for state, row in zip(
        states, fw_agents.load("perfect").probabilities(*inputs_for(states)), strict=True
    ):
        best = [
            a for a, value in oracle.action_values(state).items() if value == oracle.value(state)
        ]
        assert row[best] == pytest.approx(1 / len(best))


def test_exact_ties_go_to_the_lowest_action():
    policy = NetworkPolicy([(np.zeros((84, 7)), np.zeros(7))])
    inputs = inputs_for(random_states(Rules(), 1))
    assert np.array_equal(policy(*inputs), lowest(*inputs))


def test_a_spec_can_name_a_modules_attribute():
    assert fw_agents.load("support:lowest") is lowest


def test_other_packages_add_entries_that_load_only_when_asked_for(monkeypatch, tmp_path):
    (tmp_path / "plug.py").write_text(
        "def make(*, rules, side, seed, **options):\n    return lambda o, m: options\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    entries = {
        name: metadata.EntryPoint(name, value, "fw_env.policies")
        for name, value in [("mine", "plug:make"), ("broken", "no_such_module:make")]
    }
    monkeypatch.setattr(specs, "_entries", lambda: entries)
    assert fw_agents.load("mine:a=1, b=2.5,c=True,d=x")(0, 0) == {
        "a": 1,
        "b": 2.5,
        "c": True,
        "d": "x",
    }


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("lookahed", "did you mean 'lookahead'.*perfect, random"),
        ("lookahed:depth=3", "did you mean 'lookahead'"),
        ("lookahead:dept=3", "valid: depth"),
        ("lookahead:depth=0", "from 1 to 8"),
        ("lookahead:depth", "key=value"),
        ("perfect:error_rate=2", "from 0 to 1"),
        ("random:seed=1", "unknown option"),
        ("runs/missing", "no such file or folder"),
        ("no_such_module:policy", "unknown policy or module"),
        ("support:lowst", "did you mean 'lowest'"),
        ("support:SIDES", "is no policy"),
        ("saved", "needs an option"),
        (".", "holds no agent"),
        (3, "is no policy"),
    ],
)
def test_a_wrong_spec_is_named(spec, message):
    with pytest.raises(ValueError, match=message):
        fw_agents.load(spec)
