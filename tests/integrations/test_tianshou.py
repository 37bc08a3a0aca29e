import numpy as np
import pytest
import torch
from tianshou.utils.torch_utils import policy_within_training_step

import fw_env
from examples import tianshou_dqn as example
from integrations.truth import margin_of, true_margin, whole_games


@pytest.fixture(scope="module")
def collected():
    np.random.seed(0)  # noqa: NPY002 (Tianshou explores with the global generator)
    torch.manual_seed(0)
    agents = example.make_agents()
    collector = example.make_collector(agents)
    with policy_within_training_step(agents.policy):
        collector.collect(n_step=260 * example.ENVS)
    return agents, collector.buffer


def test_rewards_are_the_true_margins_and_actions_are_legal(collected):
    for buffer in collected[1].buffers:
        steps = buffer[:]
        for game in whole_games(steps.done):
            margin = true_margin(steps.act[game])
            assert steps.rew[game].sum(axis=0).tolist() == [margin, -margin]


def test_the_agents_explore(collected):
    assert len({buffer[:].act[:60].tobytes() for buffer in collected[1].buffers}) == example.ENVS


def test_a_return_spans_one_round_and_ends_on_the_same_side(collected, monkeypatch):
    agents, buffer = collected
    cleaners = agents.get_algorithm("cleaners")
    monkeypatch.setattr(cleaners, "gamma", 1.0)
    monkeypatch.setattr(cleaners, "_target_q", lambda _, indices: torch.zeros(len(indices)))
    game = np.arange(whole_games(buffer.buffers[0][:].done)[0].stop)
    observations = [*buffer[game].obs.obs, buffer[game].obs_next.obs[-1]]
    states = [fw_env.State.from_observation(observation) for observation in observations]
    own = [step for step in game if states[step].to_move == "cleaners"]
    ends = [min(step + cleaners.n_step, len(game)) for step in own]
    assert all(states[end].is_over or states[end].to_move == "cleaners" for end in ends)
    expected = [
        margin_of(observations[end]) - margin_of(observations[step])
        for step, end in zip(own, ends, strict=True)
    ]
    returns = agents._preprocess_batch(buffer[game], buffer, game)["cleaners"].returns
    assert returns.ravel().tolist() == expected
    assert min(expected) < 0  # Losses come in the opponent's turn alone.


def test_the_example_learns(saved_against_random):
    example.train(steps=30_000)
    assert saved_against_random("examples.tianshou_dqn:policy", "cleaners") > 7
    assert saved_against_random("examples.tianshou_dqn:policy", "waves") < 3
