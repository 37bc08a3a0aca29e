import functools

import gymnasium
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor

import fw_agents
from fw_env import State
from support import SIDES, highest

ID = "fw_env:fw_env/FreakWave-v0"


@pytest.mark.filterwarnings("ignore:.*lowest legal action")
@pytest.mark.parametrize("side", SIDES)
def test_sb3_check_passes(side):
    env = gymnasium.make(ID, side=side)
    check_env(env)
    assert env.unwrapped.side == side


@pytest.mark.parametrize("side", SIDES)
def test_our_vec_env_equals_sb3s_loop_of_single_envs(side):
    keywords = {"side": side, "opponent": highest, "cleaners": 3, "on_illegal": "raise"}
    ours = fw_agents.sb3.make_vec_env(3, **keywords)
    theirs = VecMonitor(DummyVecEnv([lambda: gymnasium.make(ID, **keywords)] * 3))
    assert np.array_equal(ours.reset(), theirs.reset())
    random, games = np.random.default_rng(0), 0
    for _ in range(60):
        masks = np.stack(ours.env_method("action_masks"))
        assert np.array_equal(masks, theirs.env_method("action_masks"))
        actions = (masks * (1 + random.random(masks.shape))).argmax(axis=1)
        (*arrays, infos), (*expected, expected_infos) = ours.step(actions), theirs.step(actions)
        np.testing.assert_equal(arrays, expected)
        for info, reference in zip(infos, expected_infos, strict=True):
            assert ("terminal_observation" in info) == ("terminal_observation" in reference)
            reference.get("episode", {}).pop("t", None)
            np.testing.assert_equal(info, {key: reference[key] for key in info})
        games += arrays[2].sum()
    assert games > 5
    assert ours.get_attr("render_mode") == [None] * 3


def test_our_vec_env_takes_seeds_and_start_states():
    envs = [fw_agents.sb3.make_vec_env(4, seed=seed, opening_moves=9) for seed in (1, 1, 2)]
    first, again, other = (env.reset() for env in envs)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    envs[0].set_options([{}, {"state": State.from_moves("0")}, {}, {}])
    envs[0].reset()
    assert [state.round for state in envs[0].get_attr("position")] == [3, 1, 3, 3]


def test_training_works_in_subprocesses_under_spawn():
    make = functools.partial(
        gymnasium.make, ID, side="waves", opponent="lookahead", on_illegal="raise"
    )
    env = VecMonitor(SubprocVecEnv([make, make], start_method="spawn"))
    try:
        model = MaskablePPO("MlpPolicy", env, n_steps=128, n_epochs=1, seed=0).learn(256)
    finally:
        env.close()
    assert len(model.ep_info_buffer) >= 2
