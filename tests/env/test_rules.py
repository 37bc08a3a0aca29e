import random

import numpy as np
import pytest
from hypothesis import given, settings

import fw_env
from fw_env import OBSERVATION_LAYOUT, Batch, Rules, State
from literal_model import LiteralGame
from support import RULE_OPTIONS, actions_of, any_rules, seeds, vectors

LETTERS = {"ebb": "e", "rising": "r", "flood": "F", "falling": "f"}


def through_state(rules, actions):
    state = State.initial(rules)
    for action in actions:
        yield state
        state = state.play(action)
    yield state


def through_aec(rules, actions):
    env = fw_env.env(rules=rules, on_illegal="raise")
    env.reset()
    for action in actions:
        yield State.from_observation(env.last()[0]["observation"], rules)
        env.step(action)
    assert all(env.terminations.values())
    assert actions_of(env.unwrapped.moves) == actions
    yield env.unwrapped.position


def through_batch(rules, actions):
    batch = Batch(2, rules, autoreset=False)
    for action in actions:
        yield State.from_observation(batch.observations[1], rules)
        batch.step([action, action])
    assert batch.final_saved.tolist() == [batch.states()[0].saved] * 2
    yield batch.states()[1]


@pytest.mark.parametrize("replay", [through_state, through_aec, through_batch])
def test_reference_games_replay_exactly(replay):
    games = vectors("games.jsonl")
    assert len(games) == 40
    for game in games:
        *states, end = replay(Rules(**game["rules"]), actions_of(game["moves"]))
        rounds = [
            [list(s.counts), "".join(LETTERS[wave] for wave in s.waves), s.saved]
            for s in states[::6]
        ]
        assert rounds == game["rounds"]
        assert (end.is_over, end.saved, end.swallowed) == (True, game["saved"], game["swallowed"])


@settings(max_examples=200)
@given(any_rules, seeds)
def test_engine_agrees_with_the_literal_model(rules, seed):
    choose = random.Random(seed).choice
    model, state, batch = LiteralGame(rules), State.initial(rules), Batch(1, rules, autoreset=False)
    while True:
        facts = model.facts()
        assert {name: getattr(state, name) for name in facts} == facts
        assert state.legal_actions() == model.legal_actions()
        assert batch.states() == [state]
        if state.is_over:
            break
        assert np.flatnonzero(batch.masks[0]).tolist() == model.legal_actions()
        action = choose(model.legal_actions())
        model, state = model.after(action), state.play(action)
        batch.step([action])


def test_the_barrel_hits_the_foremost_of_those_nearest_to_the_water():
    before = State.from_moves("012 246 001 135 003 456 012")
    assert str(before) == "5/3/1/1/1/0/0 eFefrf w1 - 4 0 0"
    assert str(before.play(1).play(2).play(3)) == "6/3/1/1/0/0/0 rfrfrf c1 - 5 0 0"


@pytest.mark.slow
def test_ten_million_random_moves_break_no_invariant():
    size, steps, moves = 220, 200, 0
    for seed, (options, cleaners) in enumerate((o, n) for o in RULE_OPTIONS for n in range(1, 16)):
        batch = Batch(size, Rules(cleaners=cleaners, **options), seed=seed)
        margins = np.zeros(size)
        for _ in range(steps):
            batch.step(batch.random_actions())
            margins += batch.rewards[:, 0]
            ended = batch.terminated
            assert (margins[ended] == 2 * batch.final_saved[ended] - cleaners).all()
            margins[ended] = 0
            part = {
                name: batch.observations[:, where] for name, where in OBSERVATION_LAYOUT.items()
            }
            counts, score = np.rint(part["cleaners"] * 15), np.rint(part["score"] * 15)
            assert (counts.sum(axis=1) + score.sum(axis=1) == cleaners).all()
            assert (score[:, 0] - score[:, 1] == margins).all()
            assert (batch.rewards[:, 0] == -batch.rewards[:, 1]).all()
            legal = np.where(batch.to_move[:, None], 1 - part["moved"], counts[:, 1:] > 0)
            assert (batch.masks[:, 1:] == legal).all()
            assert batch.masks.any(axis=1).all()
            assert 0 <= batch.observations.min() <= batch.observations.max() <= 1
            moves += size
    assert moves >= 10_000_000


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"cleaners": 0}, "from 1 to 15"),
        ({"cleaners": 16}, "from 1 to 15"),
        ({"cleaners": 2.0}, "whole number"),
        ({"cleaners": True}, "whole number"),
        ({"first_wave": "ebb"}, "falling, rising"),
        ({"barrel_target": "watr"}, "did you mean 'water'"),
        ({"jet_ski": "no"}, "true or false"),
    ],
)
def test_wrong_rules_are_refused(fields, message):
    with pytest.raises(ValueError, match=message):
        Rules(**fields)
