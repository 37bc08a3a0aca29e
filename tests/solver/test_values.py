import pickle

import numpy as np
import pytest

import fw_env
from fw_env import Rules, State
from fw_env.solver.plan import make_plan
from support import RULE_OPTIONS, inputs_for, minimax, random_game, random_states, vectors


def test_reference_values(oracle):
    rows = vectors("values.jsonl")
    states = [State.from_moves(row["moves"]) for row in rows]
    observations, _ = inputs_for(states)
    assert len(rows) == 400
    assert [oracle.value(state) for state in states] == [row["value"] for row in rows]
    assert oracle.values(observations).tolist() == [row["value"] for row in rows]
    for row, state, values in zip(
        rows, states, oracle.action_value_array(observations), strict=True
    ):
        assert oracle.action_values(state) == {int(a): value for a, value in row["after"].items()}
        assert values.tolist() == [row["after"].get(str(action), -1) for action in range(7)]


@pytest.mark.slow
def test_known_results_of_perfect_play(oracle):
    variants = [*(Rules(cleaners=n) for n in range(1, 12)), Rules(first_wave="rising")]
    saved = [fw_env.solve(rules).value(State.initial(rules)) for rules in variants]
    assert saved == [0, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 4]


def test_the_longest_games_fit_the_encoding():
    assert [len(make_plan(Rules(cleaners=n)).rows) for n in (11, 15)] == [42, 57]


@pytest.mark.parametrize("options", RULE_OPTIONS, ids=lambda o: "-".join(map(str, o.values())))
def test_agrees_with_plain_minimax(options):
    rules = Rules(cleaners=2, **options)
    oracle, value = fw_env.solve(rules, threads=2), minimax(rules)
    for state in random_states(rules, 30):
        assert oracle.value(state) == value(state)
        assert oracle.action_values(state) == {
            a: value(state.play(a)) for a in state.legal_actions()
        }


def test_values_are_consistent_through_whole_games(oracle):
    for state in (state for seed in range(30) for state in random_game(Rules(), seed)):
        pick = max if state.to_move == "cleaners" else min
        assert oracle.covers(state)
        assert oracle.value(state) == pick(
            oracle.action_values(state).values(), default=state.saved
        )


@pytest.mark.parametrize(
    "text",
    [
        "11/0/0/0/0/0/0 erfrfr c1 - 1 0 0",  # The wrong parity.
        "10/1/0/0/0/0/0 erfrfr c2 - 1 0 0",
        "0/0/0/0/0/0/11 frfrfr c1 - 1 0 0",  # No such row.
        "0/0/0/0/0/0/11 frfrfr c3 - 1 0 0",
        "0/0/0/0/0/0/1 frfrfr c1 - 45 5 5",  # No such round.
    ],
)
def test_a_position_that_cannot_arise_gets_an_error_not_a_value(oracle, text):
    state = State.parse(text)
    observations = [State.initial().observation(), state.observation()]
    assert not oracle.covers(state)
    for ask, argument in [
        (oracle.value, state),
        (oracle.action_values, state),
        (oracle.values, observations),
        (oracle.action_value_array, observations),
    ]:
        with pytest.raises(ValueError, match=f"does not cover {text}"):
            ask(argument)


def test_other_rules_are_not_covered(oracle):
    state = State.initial(Rules(jet_ski=False))
    assert not oracle.covers(state)
    with pytest.raises(ValueError, match="jet_ski=false"):
        oracle.value(state)


def test_an_oracle_pickles_as_a_reference(oracle):
    pickled = pickle.dumps(oracle)
    assert len(pickled) < 1000
    assert pickle.loads(pickled).value(State.initial()) == 5
    assert oracle.values(np.empty((0, 84))).shape == (0,)
