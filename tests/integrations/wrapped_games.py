"""Plays one game through a wrapper, and fails unless what comes out is true to the game."""

import numpy as np

from support import SIDES


def legal_action(mask, env):
    """Chosen from the mask as the wrapper delivers it, which must be the right one."""
    legal = env.unwrapped.position.legal_actions()
    assert np.flatnonzero(np.asarray(mask)).tolist() == legal
    return np.int64(legal[-1])


def mask_of(observation, info):
    return (observation if isinstance(observation, dict) else info)["action_mask"]


def margin(state):
    assert state.is_over
    return state.saved - state.swallowed


def assert_within(observation, space):
    if hasattr(observation, "__dlpack__"):
        observation = np.asarray(observation)
    assert observation in space


def play_single(env, convert):
    """The cleaners' return, and their true margin."""
    (observation, info), total, ended = env.reset(seed=0), 0, False
    while not ended:
        assert_within(observation, env.observation_space)
        action = convert(np.array(legal_action(info["action_mask"], env)))
        observation, reward, terminated, truncated, info = env.step(action)
        total, ended = total + float(reward), terminated or truncated
        if env.render_mode:
            env.render()
    return total, margin(env.unwrapped.position)


def play_vector(envs, convert):
    (observations, infos), total, ended = envs.reset(seed=0), 0, False
    while not ended:
        assert_within(observations, envs.observation_space)
        is_list = isinstance(infos, list)
        masks = np.array([i["action_mask"] for i in infos] if is_list else infos["action_mask"])
        assert np.array_equal(masks, envs.unwrapped.action_masks())
        observations, rewards, terminated, _, infos = envs.step(convert(masks.argmax(axis=1)))
        total, ended = total + float(rewards[0]), terminated[0]
    return total, margin(envs.unwrapped.states()[0])


def play_aec(env, convert):
    env.reset(seed=0)
    totals = dict.fromkeys(SIDES, 0)
    for agent in env.agent_iter(1000):
        observation, reward, terminated, truncated, info = env.last()
        assert_within(observation, env.observation_space(agent))
        totals[agent] += reward
        ended = terminated or truncated
        env.step(None if ended else convert(legal_action(mask_of(observation, info), env)))
    assert not env.agents and totals["cleaners"] == -totals["waves"]
    return totals["cleaners"], margin(env.unwrapped.position)


def play_parallel(env, convert):
    (observations, infos), total = env.reset(seed=0), 0
    while env.agents:
        actions = dict.fromkeys(SIDES, np.int64(1))
        for agent in SIDES:
            assert_within(observations[agent], env.observation_space(agent))
            if infos[agent]["is_to_move"]:
                actions[agent] = legal_action(mask_of(observations[agent], infos[agent]), env)
        observations, rewards, _, _, infos = env.step({a: convert(actions[a]) for a in SIDES})
        assert rewards["cleaners"] == -rewards["waves"]
        total += rewards["cleaners"]
    return total, margin(env.unwrapped.position)
