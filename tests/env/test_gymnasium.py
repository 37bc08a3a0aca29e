import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

from fw_env import Rules, State
from support import SIDES, highest, lowest, run_python

ID = "fw_env/FreakWave-v0"


def play(env, steps=10**6):
    total, terminated = 0, False
    while not terminated and (steps := steps - 1) >= 0:
        _, reward, terminated, truncated, _ = env.step(env.unwrapped.action_masks().argmax())
        assert not truncated
        total += reward
    return total


@pytest.mark.filterwarnings("ignore:.*lowest legal action")
@pytest.mark.parametrize("side", SIDES)
def test_gymnasium_check_passes(side):
    env = gymnasium.make(ID, side=side, opening_moves=4).unwrapped
    check_env(env, skip_render_check=True)
    assert env.side == side


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("reward", ["score", "win"])
@pytest.mark.parametrize(("cleaners", "opening_moves"), [(11, 0), (11, 40), (1, 9)])
def test_rewards_sum_to_the_margin(side, reward, cleaners, opening_moves):
    env = gymnasium.make(
        ID, side=side, reward=reward, cleaners=cleaners, opening_moves=opening_moves
    )
    for seed in range(10):
        _, info = env.reset(seed=seed)
        assert env.unwrapped.position.to_move == side
        total, end = play(env), env.unwrapped.position
        margin = (end.saved - end.swallowed) * (1 if side == "cleaners" else -1)
        assert total == (margin - info["start_margin"] if reward == "score" else np.sign(margin))
        assert State.from_moves(env.unwrapped.moves, Rules(cleaners=cleaners)) == end
        assert env.unwrapped.action_masks().tolist() == [0, 1, 0, 0, 0, 0, 0]


def test_a_seed_replays_across_processes_with_its_opponent():
    code = f"""
import gymnasium, fw_env
env = gymnasium.make({ID!r}, side="waves", opponent="lookahead", opening_moves=3)
for seed in (7, None, 8):
    _, info = env.reset(seed=seed)
    for _ in range(12):
        info = env.step(info["action_mask"].argmax())[-1]
    print(env.unwrapped.moves)
"""
    records = run_python(code, PYTHONHASHSEED="1")
    assert records == run_python(code, PYTHONHASHSEED="2")
    assert len(set(records.splitlines())) == 3


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_in_mid_game_plays_on_independently(duplicate):
    env = gymnasium.make(ID).unwrapped
    env.reset(seed=0)
    play(env, 10)
    twin = duplicate(env)
    assert (play(twin), twin.moves) == (play(env), env.moves)


def test_an_opponents_illegal_action_raises_and_changes_nothing():
    env = gymnasium.make(ID, opponent=lambda observations, masks: np.zeros(len(masks), int))
    env.reset()
    play(env, 2)
    with pytest.raises(ValueError, match=r"position '8/3/0/0/0/0/0 frfrfr w1.*action 0"):
        env.step(0)
    assert (env.unwrapped.position, env.unwrapped.moves) == (State.from_moves("00"), "00")


def test_reset_to_a_state_lets_the_opponent_finish_its_turn():
    env = gymnasium.make(ID, opponent=highest)
    env.reset(options={"state": State.from_moves("012 1")})
    assert env.unwrapped.position == State.from_moves("012 165")
    assert env.unwrapped.moves == "65"


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_native_vector_env_equals_a_loop_of_single_ones(side, mode):
    keywords = {"num_envs": 4, "side": side, "opponent": highest, "cleaners": 3}
    native = gymnasium.make_vec(ID, autoreset_mode=mode, **keywords)
    looped = gymnasium.make_vec(
        ID, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}, **keywords
    )
    assert type(native).__module__.startswith("fw_env")
    assert native.metadata["autoreset_mode"] is mode
    np.testing.assert_equal(native.reset(seed=0), looped.reset(seed=0))
    random, kept, games = np.random.default_rng(0), [], 0
    for _ in range(80):
        actions = (native.action_masks() * (1 + random.random((4, 7)))).argmax(axis=1)
        ours, theirs = native.step(actions), looped.step(actions)
        kept.append((ours, copy.deepcopy(ours)))
        np.testing.assert_equal(ours[:4], theirs[:4])
        assert_infos_equal(ours[4], theirs[4])
        games += ours[2].sum()
        if mode is AutoresetMode.DISABLED and ours[2].any():
            after = [env.reset(options={"reset_mask": ours[2]})[0] for env in (native, looped)]
            np.testing.assert_equal(*after)
    assert games > 8
    for outputs, copies in kept:
        np.testing.assert_equal(outputs[:4], copies[:4])
        assert_infos_equal(outputs[4], copies[4])


def assert_infos_equal(ours, theirs):
    assert set(ours) == set(theirs)
    for key in (key for key in ours if key[0] != "_"):
        present = theirs[f"_{key}"]
        assert np.array_equal(ours[f"_{key}"], present)
        if key == "final_info":
            assert_infos_equal(ours[key], theirs[key])
        else:
            np.testing.assert_equal(list(ours[key][present]), list(theirs[key][present]))


def test_the_vector_env_substitutes_or_refuses_wrong_actions():
    envs = gymnasium.make_vec(ID, num_envs=3, opponent=lowest)
    envs.reset(seed=[1, 2, 3])
    actions = np.array([4, 0, 5])
    with pytest.warns(UserWarning, match="game 0"):
        assert envs.step(actions)[-1]["illegal_actions"].tolist() == [1, 0, 1]
    assert actions.tolist() == [4, 0, 5]
    with pytest.raises(ValueError, match="game 2: action 9"):
        envs.step([0, 6, 9])
    assert envs.states() == [State.from_moves("0")] * 3
