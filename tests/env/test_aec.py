import copy
import functools
import pickle
import random
import warnings

import numpy as np
import pettingzoo
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pettingzoo import test as checks

import fw_env
from fw_env import Rules, State, StateArray
from support import ROOT, SIDES, any_rules, random_game, seeds


def started(**keywords):
    env = fw_env.env(**keywords)
    env.reset(seed=0)
    return env


def play(env, seed, moves=10**6):
    """Rewards summed from last(), and from `rewards`."""
    choose = random.Random(seed).choice
    from_last, from_rewards = dict.fromkeys(SIDES, 0), dict.fromkeys(SIDES, 0)
    for agent in env.agent_iter(moves):
        observation, reward, terminated, truncated, _ = env.last()
        assert not truncated
        from_last[agent] += reward
        env.step(None if terminated else choose(np.flatnonzero(observation["action_mask"])))
        for side, earned in env.rewards.items():
            from_rewards[side] += earned
    return from_last, from_rewards


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"reward": "win", "opening_moves": 5, "cleaners": 4},
        {"mask_in": "info", "max_cycles": 4},
    ],
)
def test_pettingzoo_checks_pass(keywords):
    def make(**more):
        return pettingzoo.make("aec", "fw_env/freak_wave-v0", **keywords, **more)

    checks.api_test(make(), num_cycles=300)
    checks.seed_test(make)
    from pettingzoo.test.state_test import test_state, test_state_space

    test_state_space(make())
    test_state(make(), 300)
    parallel = functools.partial(pettingzoo.make, "parallel", "fw_env/freak_wave-v0", **keywords)
    checks.parallel_api_test(parallel(), num_cycles=300)
    checks.parallel_seed_test(parallel)
    assert fw_env.raw_env(**keywords).rules == parallel().rules == make().rules
    assert make().rules.cleaners == keywords.get("cleaners", 11)


@pytest.mark.filterwarnings("ignore:.*(illegal|masked)")
def test_max_cycles_test_fails_as_documented_because_a_cycle_is_a_round():
    with pytest.raises(AssertionError) as caught:
        checks.max_cycles_test(fw_env)
    assert "max_cycles == pstep" in str(caught.traceback[-1].statement)
    assert "`max_cycles_test` fails" in (ROOT / "docs" / "wrappers.md").read_text()
    env, steps = fw_env.parallel_env(max_cycles=4), 0
    env.reset(seed=0)
    while env.agents:
        env.step(dict.fromkeys(SIDES, 0))
        steps += 1
    assert steps == 24


@given(any_rules, seeds, st.sampled_from(["score", "win"]), st.integers(0, 8))
def test_both_ways_of_summing_rewards_give_the_margin(rules, seed, reward, opening_moves):
    env = fw_env.env(rules=rules, reward=reward, opening_moves=opening_moves)
    env.reset(seed=seed)
    start_margin = env.infos["cleaners"]["start_margin"]
    assert env.infos["waves"]["start_margin"] == -start_margin
    from_last, from_rewards = play(env, seed)
    end = env.position
    margin = end.saved - end.swallowed
    total = margin - start_margin if reward == "score" else np.sign(margin)
    assert from_last == from_rewards == {"cleaners": total, "waves": -total}
    assert State.from_moves(env.moves, rules) == end


def test_masks_are_zero_off_turn_and_at_the_end():
    env = started(cleaners=1)
    assert env.observe("cleaners")["action_mask"].dtype == np.int8
    assert not env.observe("waves")["action_mask"].any()
    assert np.array_equal(env.observe("waves")["observation"], env.state())
    play(env, 0)
    assert not any(env.observe(side)["action_mask"].any() for side in SIDES)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_in_mid_game_plays_on_independently(duplicate):
    env = started()
    play(env, 1, moves=40)
    twin, position = duplicate(env), env.position
    result = play(twin, 2)
    assert env.position == position
    assert (play(env, 2), env.moves) == (result, twin.moves)


def test_outputs_that_the_caller_keeps_never_change():
    env, kept = started(), []
    while env.agents:
        outputs = (env.last(), env.rewards, env.infos, env.state())
        kept.append((outputs, copy.deepcopy(outputs)))
        if any(env.terminations.values()):
            break
        play(env, 0, moves=1)
    assert len(kept) > 50
    for outputs, copies in kept:
        np.testing.assert_equal(outputs, copies)


def test_writing_into_outputs_does_not_reach_the_environment():
    env, untouched = started(), started()
    for _ in range(3):
        observation, *_, info = env.last()
        observation["observation"][:] = env.state()[:] = info["saved"] = 9
        assert np.array_equal(env.state(), untouched.state())
        env.step(0)
        untouched.step(0)
        assert env.infos == untouched.infos


def test_agent_iter_stops_at_its_limit():
    assert list(started().agent_iter(2)) == ["cleaners"] * 2


def test_agent_iter_can_be_looped_over_again():
    turns = started().agent_iter(2)
    assert list(turns) == list(turns) == ["cleaners"] * 2


def test_a_masked_action_is_substituted_counted_and_warned_of_once():
    env = started()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        env.step(5)
        env.step(np.array(6))
    assert len(caught) == 1
    assert env.moves == "00"
    assert [env.infos[side]["illegal_actions"] for side in SIDES] == [2, 0]


@pytest.mark.parametrize(
    ("on_illegal", "action"),
    [("raise", 3), *(("substitute", action) for action in (7, -1, None, 0.0, "0", [0]))],
)
def test_a_refused_action_leaves_the_game_untouched(on_illegal, action):
    env = started(on_illegal=on_illegal)
    with pytest.raises(ValueError, match="legal actions: 0"):
        env.step(action)
    assert (env.position, env.infos["cleaners"]["illegal_actions"]) == (State.initial(), 0)


def test_reset_to_a_state():
    env, state = started(), State.from_moves("012 2")
    env.reset(options={"state": state, "junk": 1})
    assert (env.position, env.agent_selection) == (state, "waves")
    for action in (4, 6, 0):
        env.step(action)
    assert env.moves == "46 0"
    env.reset(options={"state": StateArray.of([state])})
    assert env.position == state
    for wrong in (State.initial(Rules(cleaners=2)), random_game(Rules(), 0)[-1], "012"):
        with pytest.raises(ValueError, match=r"cleaners=2|finished|expected a"):
            env.reset(options={"state": wrong})


@pytest.mark.parametrize("flags", ["truncations", "terminations"])
@pytest.mark.parametrize("agents", [SIDES, ("cleaners",), ("waves",)])
def test_a_wrapper_can_end_the_game(flags, agents):
    env, seen = started(), []
    env.step(0)
    getattr(env, flags).update(dict.fromkeys(agents, True))
    for agent in env.agent_iter(20):
        observation, _, terminated, truncated, _ = env.last()
        np.testing.assert_equal(observation, env.observe(agent))
        assert observation["action_mask"].any() != (terminated or truncated)
        seen += [agent] * (terminated or truncated)
        env.step(None if terminated or truncated else 0)
    assert (sorted(seen), env.agents) == (list(SIDES), [])
    assert env.moves == ("0" if "cleaners" in agents else "000")
    env.reset()
    assert play(env, 0) == play(started(), 0)


def test_the_mask_can_be_in_the_info():
    env, reference = started(mask_in="info"), started()
    for _ in env.agent_iter():
        (observation, *rest, info), (expected, *expected_rest, _) = env.last(), reference.last()
        assert rest == expected_rest
        assert np.array_equal(observation, expected["observation"])
        assert np.array_equal(info["action_mask"], expected["action_mask"])
        for each in (env, reference):
            each.step(None if rest[1] else info["action_mask"].argmax())
    assert env.position.is_over


def test_the_parallel_env_plays_the_movers_action_alone():
    env, state, total = fw_env.parallel_env(cleaners=3, on_illegal="raise"), None, 0
    observations, infos = env.reset()
    while env.agents:
        (mover,) = [agent for agent in SIDES if infos[agent]["is_to_move"]]
        (other,) = set(SIDES) - {mover}
        state, action = env.position, observations[mover]["action_mask"].argmax()
        assert observations[other]["action_mask"].tolist() == [0, 1, 0, 0, 0, 0, 0]
        with pytest.raises(ValueError, match=f"an action for '{mover}'"):
            env.step({other: 1})
        observations, rewards, terminated, _, infos = env.step({mover: action, other: 0})
        assert (mover, env.position) == (state.to_move, state.play(action))
        total += rewards["waves"]
    assert terminated == dict.fromkeys(SIDES, True)
    assert total == env.position.swallowed - env.position.saved


def test_openings_are_seeded():
    env = fw_env.env(opening_moves=12)
    records = [env.reset(seed=seed) or env.moves for seed in (1, None, 1, None)]
    assert records[:2] == records[2:]
    assert records[0] != records[1]
    assert len(records[0]) == 15


def test_misuse_is_named():
    with pytest.raises(ValueError, match="reset"):
        fw_env.env().step(0)
    with pytest.raises(ValueError, match="reset"):
        fw_env.env().agent_iter()
    with pytest.raises(ValueError, match="did you mean 'cleaners'"):
        fw_env.env(cleaner=3)
    with pytest.raises(ValueError, match="score, win"):
        fw_env.env(reward="margin")
