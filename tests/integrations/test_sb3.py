import numpy as np
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import fw_env
from examples import sb3_maskable_ppo as example
from fw_env import State
from integrations.truth import true_margin, whole_games


class RecordingMonitor(Monitor):
    """Keeps each finished game's true margin."""

    def __init__(self, env):
        super().__init__(env)
        self.margins = []

    def step(self, action):
        result = super().step(action)
        if result[2]:
            self.margins.append(true_margin(self.unwrapped.moves.replace(" ", "")))
        return result


def test_the_rollout_buffer_holds_true_rewards_and_legal_actions():
    env = RecordingMonitor(example.make_env())
    model = MaskablePPO("MlpPolicy", env, n_steps=512, n_epochs=1, seed=0).learn(512)
    buffer = model.rollout_buffer
    games = whole_games(buffer.episode_starts.ravel()[1:])
    assert [buffer.rewards[game].sum() for game in games] == env.margins[: len(games)]
    for observation, action in zip(buffer.observations, buffer.actions.ravel(), strict=True):
        assert action in State.from_observation(observation).legal_actions()


def test_masked_evaluation_reports_true_margins():
    env = RecordingMonitor(example.make_env())
    model = MaskablePPO("MlpPolicy", env, seed=0)
    returns, _ = evaluate_policy(model, env, 5, return_episode_rewards=True)
    assert returns == env.margins


def test_masks_are_found_through_the_wrappers():
    env = example.make_env()
    _, info = env.reset(seed=0)
    assert np.array_equal(env.get_wrapper_attr("action_masks")(), info["action_mask"])


def test_the_example_learns(saved_against_random):
    example.train(steps=10_000)
    assert saved_against_random(f"{example.FOLDER}/best_model.zip", "cleaners") > 7


def test_a_movers_own_move_never_costs_it_a_point():
    """Which is why the docs warn of the wrapper in PettingZoo's SB3 tutorial."""
    env, earned, suffered = fw_env.env(), set(), set()
    env.reset(seed=0)
    while not env.position.is_over:
        mover = env.agent_selection
        env.step(env.position.legal_actions()[-1])
        earned.add(env.rewards.pop(mover))
        suffered.update(env.rewards.values())
    assert (earned, suffered) == ({0, 1}, {0, -1})
