"""It runs in a virtual environment of its own, and never starts Ray."""

import gymnasium
import pytest
import ray
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner

from examples import rllib_ppo as example
from fw_env import State
from integrations.truth import margin_of, true_margin


@pytest.fixture(autouse=True)
def without_ray(monkeypatch):
    monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("Ray was about to start"))


def sample(**env_keywords):
    runner = MultiAgentEnvRunner(example.make_config(**env_keywords))
    episodes = runner.sample(num_episodes=example.GAMES_PER_UPDATE)
    assert len(episodes) == example.GAMES_PER_UPDATE
    return [episode.agent_episodes for episode in episodes]


def test_this_is_the_oldest_gymnasium_that_we_support():
    assert gymnasium.__version__ == "1.2.2"


def test_rewards_are_the_true_margins_and_actions_are_legal():
    for sides in sample():
        waiting = {side: list(episode.get_actions()) for side, episode in sides.items()}
        state, actions = State.initial(), []
        while not state.is_over:
            actions.append(waiting[state.to_move].pop(0))
            state = state.play(actions[-1])
        assert waiting == {"cleaners": [], "waves": []}
        assert sides["cleaners"].get_return() == true_margin(actions)
        assert sides["waves"].get_return() == -true_margin(actions)


def test_after_an_opening_rewards_before_a_sides_first_move_are_dropped():
    dropped = []
    for sides in sample(opening_moves=63):  # The waves begin.
        start, first, end = (
            margin_of(sides[side].get_observations(index)["observations"])
            for side, index in (("waves", 0), ("cleaners", 0), ("cleaners", -1))
        )
        assert sides["waves"].get_return() == start - end
        assert sides["cleaners"].get_return() == end - first
        dropped.append(first - start)
    assert any(dropped)


def test_the_example_learns(saved_against_random):
    example.train(updates=6)
    assert saved_against_random("examples.rllib_ppo:policy", "cleaners") > 6
    assert saved_against_random("examples.rllib_ppo:policy", "waves") < 3
