"""The libraries' keywords are as docs/wrappers.md says, and the metadata as they expect."""

import functools
import inspect

import gymnasium
import pettingzoo
import pytest
from gymnasium.vector import AutoresetMode

import fw_env
from support import documented_rows

ID = "fw_env/FreakWave-v0"
MAKERS = {
    "`gymnasium.make`": functools.partial(gymnasium.make, ID),
    "`gymnasium.make_vec`": functools.partial(gymnasium.make_vec, ID),
    "`pettingzoo.make`": functools.partial(pettingzoo.make, "aec", "fw_env/freak_wave-v0"),
}
KEYWORDS = documented_rows("wrappers.md", "Keywords")


def steps_to_truncation(env):
    env.reset(seed=0)
    for step in range(1, 50):
        if isinstance(env, pettingzoo.AECEnv):
            env.step(env.last()[0]["action_mask"].argmax())
            truncated = all(env.truncations.values())
        else:
            truncated = env.step(env.unwrapped.action_masks().argmax(axis=-1))[3]
        if truncated:
            return step
    return None


def first_frame(env):
    env.reset()
    return str(env.render())


SAME_STEP = {"autoreset_mode": AutoresetMode.SAME_STEP}
# A value, and whether it has had its effect.
TRIALS = {
    "max_episode_steps": (5, lambda env: steps_to_truncation(env) == 5),
    "max_cycles": (2, lambda env: steps_to_truncation(env) == 12),
    "disable_env_checker": (True, lambda env: "Checker" not in str(env)),
    "render_mode": ("ansi", lambda env: "11" in first_frame(env)),
    "num_envs": (3, lambda env: len(env.reset()[0]) == 3),
    "vectorization_mode": ("sync", lambda env: len(env.envs) == 1),
    "autoreset_mode": ("SameStep", lambda env: SAME_STEP.items() <= env.metadata.items()),
    "vector_kwargs": (SAME_STEP, lambda env: SAME_STEP.items() <= env.metadata.items()),
    "wrappers": ([gymnasium.wrappers.Autoreset], lambda env: "Autoreset" in str(env.envs[0])),
}


@pytest.mark.parametrize("maker", MAKERS)
@pytest.mark.parametrize("keyword", KEYWORDS)
def test_a_keyword_does_what_its_row_says(keyword, maker):
    value, has_effect = TRIALS[keyword]
    if KEYWORDS[keyword][maker] == "yes":
        loop = {"vectorization_mode": "sync"} if keyword in ("vector_kwargs", "wrappers") else {}
        assert has_effect(MAKERS[maker](**{keyword: value}, **loop))
    else:
        with pytest.raises(ValueError, match=f"unknown option '{keyword}'"):
            MAKERS[maker](**{keyword: value})


@pytest.mark.parametrize("maker", MAKERS)
def test_no_keyword_is_missing_from_the_table(maker):
    named = set(inspect.signature(MAKERS[maker]).parameters) - {"kwargs"}
    assert named and all(KEYWORDS[keyword][maker] == "yes" for keyword in named)


def test_minus_one_means_no_limit():
    assert steps_to_truncation(gymnasium.make_vec(ID, max_episode_steps=-1)) is None
    assert steps_to_truncation(fw_env.env(max_cycles=-1)) is None


def test_frames_are_collected_in_a_list():
    env = gymnasium.make(ID, render_mode="ansi_list")
    envs = gymnasium.make_vec(ID, 2, "sync", render_mode="ansi_list")
    for each, action in ((env, 0), (envs, [0, 0])):
        each.reset()
        each.step(action)
    assert [len(frames) for frames in (env.render(), *envs.render())] == [2, 2, 2]


def test_the_metadata():
    envs = {
        "single": gymnasium.make(ID),
        "vector": gymnasium.make_vec(ID),
        "AEC": fw_env.env(),
        "parallel": fw_env.parallel_env(),
    }
    own = {
        "single": {},
        "vector": {"autoreset_mode": gymnasium.vector.AutoresetMode.NEXT_STEP},
        "AEC": {"name": "freak_wave_v0", "is_parallelizable": False},
        "parallel": {"name": "freak_wave_v0", "is_parallelizable": True},
    }
    rendering = {"render_modes": ["ansi", "rgb_array", "human"], "render_fps": 4}
    for view, env in envs.items():
        assert env.metadata == rendering | own[view]
