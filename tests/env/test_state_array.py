import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fw_env
from fw_env import Batch, Rules, State, StateArray, tabulating
from literal_model import LiteralGame
from support import RULE_OPTIONS, SIDES, any_rules, inputs_for, random_game, seeds

few = settings(max_examples=40)


def turn_ends_of(state):
    mover, ends, open_lines = state.to_move, set(), [state]
    while open_lines:
        line = open_lines.pop()
        for child in map(line.play, line.legal_actions()):
            (ends.add if child.is_over or child.to_move != mover else open_lines.append)(child)
    return ends


@few
@given(any_rules, seeds)
def test_an_array_says_what_its_states_say(rules, seed):
    game = random_game(rules, seed)
    states = StateArray.of(game)
    assert list(states) == [states[row] for row in range(len(states))] == game
    for name in ("is_over", "round", "saved", "swallowed", "counts"):
        np.testing.assert_equal(getattr(states, name), np.array([getattr(s, name) for s in game]))
    assert [SIDES[mover] for mover in states.to_move] == [state.to_move for state in game]
    observations, masks = inputs_for(game)
    masks[-1, 1] = 1
    np.testing.assert_equal((states.observations(), states.masks()), (observations, masks))
    assert StateArray.from_observations(observations, rules) == states
    assert StateArray.from_codes(states.codes.tolist(), rules) == states
    assert pickle.loads(pickle.dumps(states)) == states
    assert StateArray.concatenate([states[:2], states[np.arange(len(game)) >= 2]]) == states


@pytest.mark.parametrize("options", RULE_OPTIONS)
@settings(max_examples=4)
@given(cleaners=st.integers(1, 15), seed=seeds)
def test_expand_and_play_follow_the_literal_model(options, cleaners, seed):
    rules, random = Rules(cleaners=cleaners, **options), np.random.default_rng(seed)
    model, states = LiteralGame(rules), StateArray.initial(1, rules)
    while legal := model.legal_actions():
        moves = states.expand()
        assert moves.actions.tolist() == legal
        for action, child in zip(legal, moves.states, strict=True):
            facts = model.after(action).facts()
            assert {name: getattr(child, name) for name in facts} == facts
        action = int(random.choice(legal))
        model, states = model.after(action), states.play([action])
        assert states[0] == moves.states[legal.index(action)]
    assert len(states.expand().states) == len(states.turn_ends().states) == 0
    assert states.play([5]) == states


@few
@given(any_rules, seeds)
def test_turn_ends_are_all_different_ends_with_a_way_to_each(rules, seed):
    whole = random_game(rules, seed)
    game = [whole[-1], *whole[:-8:7], *whole[-8:]]
    ends, moves = StateArray.of(game).turn_ends(), StateArray.of(game).expand()
    assert list(zip(moves.parents, moves.actions, strict=True)) == [
        (row, action) for row, state in enumerate(game) for action in state.legal_actions()
    ]
    assert (np.diff(ends.parents) >= 0).all()
    for row, state in enumerate(game):
        assert sorted(map(str, ends.states[ends.parents == row])) == sorted(
            map(str, turn_ends_of(state))
        )
    for parent, actions, end in zip(ends.parents, ends.actions, ends.states, strict=True):
        state = game[parent]
        for action in actions[: (actions >= 0).sum()]:
            state = state.play(action)
        assert state == end


def test_codes_keep_their_meaning_and_can_leave_out_the_score():
    texts = ["1/0/1/0/0/0/0 frfrfr c1 - 3 1 0", "1/0/1/0/0/0/0 frfrfr c1 - 3 0 1"]
    states = StateArray.of([State.parse(text, Rules(cleaners=3)) for text in texts])
    board = 0x101 | 0x777 << 28 | 3 << 49
    assert states.codes.tolist() == [board | 1 << 55, board | 1 << 59]
    assert states.codes_without_score.tolist() == [board, board]


def test_nothing_changes_an_array():
    codes = StateArray.initial(3).codes.copy()
    states = StateArray.from_codes(codes)
    codes[:] = 0
    states.observations()[:] = states.counts[:] = states.saved[:] = 9
    for write in (lambda: states.codes.fill(0), lambda: states[1:].codes.setflags(write=True)):
        with pytest.raises(ValueError):
            write()
    assert states == StateArray.initial(3) != StateArray.initial(3, Rules(barrel=False))


@given(st.integers(-(2**63), 2**63 - 1) | st.integers(0, 62).map(lambda bit: 1 << bit))
def test_any_code_gives_a_playable_position_or_our_error(flipped):
    try:
        states = StateArray.from_codes(StateArray.initial(1).codes ^ flipped)
    except fw_env.FreakWaveError as error:
        assert "code 0 is no position" in str(error)
    else:
        assert State.parse(str(states[0])) == states[0]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: StateArray.initial(2).play([0, 1]), "position 1: action 1 is illegal"),
        (lambda: StateArray.initial(2).play([0]), "2 integers"),
        (lambda: StateArray.from_codes([0.5]), "integers"),
        (lambda: StateArray.from_codes(StateArray.initial(1).codes, Rules(cleaners=3)), "add up"),
        (lambda: StateArray.of([State.initial(), State.initial(Rules(cleaners=3))]), "cleaners=3"),
        (lambda: StateArray.of(["012"]), "expected a fw_env.State"),
        (lambda: StateArray.concatenate([]), "at least one"),
        (lambda: Batch(2).reset(StateArray.initial(2, Rules(cleaners=3))), "cleaners=3"),
        (lambda: State(Rules(), 0), "add up"),
        (lambda: dataclasses.replace(State.initial(), rules=Rules(cleaners=3)), "add up"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_batch_starts_from_an_array_and_gives_one():
    starts, batch = StateArray.initial(8, opening_moves=9, seed=3), Batch(8)
    assert starts == Batch(8, opening_moves=9, seed=3).state_array()
    batch.reset(starts)
    before, actions = batch.state_array(), batch.random_actions()
    batch.step(actions)
    assert (before, batch.state_array()) == (starts, starts.play(actions))
    batch.reset(starts, np.arange(8) < 2)
    assert batch.states() == [*starts[:2], *starts.play(actions)[2:]]


@pytest.mark.parametrize(("cleaners", "unfinished"), [(1, 606), (2, 240_175), (3, 4_304_643)])
def test_tabular_has_the_known_number_of_positions(cleaners, unfinished):
    rules = Rules(cleaners=cleaners)
    states = fw_env.tabular(rules).states
    assert (~states.is_over).sum() == unfinished
    assert len(states) <= tabulating.most_positions(rules)


@pytest.mark.parametrize("reward", ["score", "win"])
@pytest.mark.parametrize("options", RULE_OPTIONS[::5])
def test_dynamic_programming_on_tabular_gives_the_oracles_returns(options, reward):
    rules = Rules(cleaners=2, **options)
    model, oracle = fw_env.tabular(rules, reward=reward), fw_env.solve(rules)
    moves, legal = model.states.expand(), model.next_index >= 0
    assert model.states[0] == State.initial(rules)
    assert model.states[model.next_index[legal]] == moves.states
    assert (model.next_index[legal] > moves.parents).all()
    # With children one ply further on, exact returns are the only fixed point of the backup.
    signs = 1 - 2 * model.states.to_move
    returns = oracle.returns(model.states, reward=reward)
    backed_up = signs[:, None] * (model.rewards + (signs * returns)[model.next_index])
    best = np.where(legal, backed_up, -np.inf).max(axis=1)
    np.testing.assert_equal(returns + 0, np.where(model.states.is_over, 0, best) + 0)
    some = model.states[::97]
    np.testing.assert_equal(oracle.values(some), oracle.values(some.observations()))
    np.testing.assert_equal(
        oracle.action_value_array(some), oracle.action_value_array(some.observations())
    )


def test_tabular_refuses_a_large_game_before_it_starts(monkeypatch):
    monkeypatch.setattr(StateArray, "expand", None)
    with pytest.raises(RuntimeError, match=r"up to [\d,]{14} positions.* MB"):
        fw_env.tabular()
