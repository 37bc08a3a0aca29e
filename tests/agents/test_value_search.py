import functools

import numpy as np
import pytest
from hypothesis import given, settings

import fw_agents
from fw_agents import ValuePolicy
from fw_agents.policies.rollouts import random_positions
from fw_env import Rules, State, StateArray
from networks import random_layers
from plain_search import expected_saved
from support import SIDES, any_rules, inputs_for, random_states, run_python, seeds

THREE_CAN_LEAVE = "2/0/0/0/0/0/3 frfrfr c1 - 7 0 0"


def value_policy(seed, rules, **options):
    return ValuePolicy(random_layers(seed, outputs=1), rules=rules, per_cleaner=0.45, **options)


@settings(max_examples=15)
@given(any_rules, seeds)
def test_it_plays_minimax_on_its_own_estimates(rules, seed):
    depth = 1 + seed % 2
    policy, states = value_policy(seed, rules, depth=depth), random_states(rules, 1, seed)[::-9][:3]

    @functools.cache
    def value(state, mover, turns):
        turns -= state.to_move != mover
        if state.is_over or not turns:
            return state.saved + policy.more_saved(StateArray.of([state]))[0]
        pick = max if state.to_move == "cleaners" else min
        return pick(value(state.play(a), state.to_move, turns) for a in state.legal_actions())

    observations, masks = inputs_for(states)
    answers = policy(observations, masks), policy.state_values(observations)
    for state, action, returned in zip(states, *answers, strict=True):
        best = value(state, state.to_move, depth)
        assert value(state.play(action), state.to_move, depth) == pytest.approx(best)
        margin = 2 * best - rules.cleaners - (state.saved - state.swallowed)
        assert returned == pytest.approx(margin if state.to_move == "cleaners" else -margin)


@pytest.mark.parametrize("size", [1e-4, 1, 1e4])
def test_its_values_are_the_networks_and_the_same_in_any_batch(size):
    layers = [(size * w, size * b) for w, b in random_layers(0, (300, 300), outputs=1)]
    policy, states = ValuePolicy(layers), StateArray.initial(700, opening_moves=36)
    plain = states.observations().astype(np.float64)
    for number, (weight, bias) in enumerate(layers):
        plain = (np.maximum(plain, 0) if number else plain) @ weight + bias
    together = policy.more_saved(states)
    assert abs(together - plain[:, 0]).max() < 0.02 * abs(plain).max()
    for step in (1, 7):
        parts = [policy.more_saved(states[i : i + step]) for i in range(0, 70, step)]
        np.testing.assert_equal(np.concatenate(parts), together[:70])


@pytest.mark.parametrize(("size", "offset"), [(1, 0), (0, 0), (1e-16, 0), (0, 2.0**53)])
@pytest.mark.parametrize(("per_cleaner", "habit"), [(0, 0), (1 / 3, 0), (1 / 3, 0.1)])
def test_move_by_move_it_plays_the_turn_that_it_planned(size, offset, per_cleaner, habit):
    """A proof takes whole turns from it. Tiny and huge estimates tie by rounding."""
    rules, (*hidden, (weight, bias)) = Rules(cleaners=5), random_layers(1, outputs=1)
    layers = [*hidden, (size * weight, size * bias + offset)]
    policy = ValuePolicy(layers, rules=rules, per_cleaner=per_cleaner, habit=habit)
    states = random_positions(rules, "cleaners", 200, 0), random_positions(rules, "waves", 20, 0)
    states = StateArray.concatenate([*states, StateArray.of([State.parse(THREE_CAN_LEAVE, rules)])])
    turns = policy.turns(states)
    for move in range(3):
        states, turns = states[turns[:, move] >= 0], turns[turns[:, move] >= 0]
        np.testing.assert_equal(policy(states.observations(), states.masks()), turns[:, move])
        states = states.play(turns[:, move])


def test_a_habit_moves_the_foremost_cleaner_unless_another_turn_is_clearly_better():
    rules, flat = Rules(cleaners=3), [(np.zeros((84, 1)), np.zeros(1))]
    states = StateArray.of([State.initial(rules)])
    assert ValuePolicy(flat, rules=rules).turns(states).tolist() == [[0, 0, 0]]
    assert ValuePolicy(flat, rules=rules, habit=0.1).turns(states).tolist() == [[0, 1, 2]]
    flat[0][0][1] = 15 * 0.02  # Each cleaner on place 1 is worth that much.
    assert ValuePolicy(flat, rules=rules, habit=0.1).turns(states).tolist() == [[0, 0, 0]]


def test_a_habit_changes_neither_the_waves_moves_nor_any_value():
    rules = Rules(cleaners=5)
    plain, habitual = value_policy(0, rules), value_policy(0, rules, habit=1)
    waves, cleaners = (random_positions(rules, side, 20, 0) for side in ("waves", "cleaners"))
    np.testing.assert_equal(plain.turns(waves), habitual.turns(waves))
    assert not np.array_equal(plain.turns(cleaners), habitual.turns(cleaners))
    observations = cleaners.observations()
    np.testing.assert_equal(plain.state_values(observations), habitual.state_values(observations))


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("oracle", [True, False])
def test_a_proof_agrees_with_plain_minimax_with_or_without_the_oracle(side, oracle):
    rules = Rules(cleaners=2)
    for policy in (value_policy(2, rules), fw_agents.NetworkPolicy(random_layers(2))):
        found = fw_agents.attack(policy, side=side, rules=rules, width=1, exact=True, oracle=oracle)
        assert (found.exact, found.saved) == (True, expected_saved(policy, side, rules))


def test_a_saved_one_takes_a_depth_and_other_rules_and_needs_no_torch(tmp_path):
    rules, path = Rules(cleaners=3), tmp_path / "agent"
    fw_agents.save(value_policy(0, rules), path)
    inputs = inputs_for(random_states(rules, 3))
    shallow, deep = (value_policy(0, rules, depth=depth)(*inputs) for depth in (1, 2))
    np.testing.assert_equal(fw_agents.load(path)(*inputs), shallow)
    np.testing.assert_equal(fw_agents.load(f"{path}:depth=2")(*inputs), deep)
    assert (shallow != deep).any()
    assert (
        fw_agents.match(path, path, games=2, rules=Rules(), allow_other_rules=True).saved.high > 3
    )
    with pytest.raises(ValueError, match="sample is an option of policy networks"):
        fw_agents.load(f"{path}:sample=true")
    code = (
        "import sys, fw_agents; fw_agents.match('agent', 'random'); print('torch' in sys.modules)"
    )
    assert run_python(code, cwd=tmp_path) == "False\n"
