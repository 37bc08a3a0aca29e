import pytest
import torch
from tensordict.nn import TensorDictModule
from torchrl.envs import PettingZooWrapper, check_env_specs
from torchrl.objectives.value import GAE

import fw_env
from examples import torchrl_ppo as example
from integrations.truth import margin_of, true_margin, whole_games


@pytest.fixture(scope="module")
def frames():
    torch.manual_seed(0)
    [frames] = example.make_collector(example.make_network(7), example.FRAMES_PER_BATCH, seed=0)
    return frames


def games_of(frames):
    for steps in whole_games(frames["next", "done"]):
        game = frames[steps]
        sides = game["cleaners", "action"], game["waves", "action"]
        yield game, true_margin(torch.where(game["cleaners", "mask"], *sides))


def test_the_wrapper_passes_torchrls_checks():
    env = fw_env.env(on_illegal="raise")
    check_env_specs(PettingZooWrapper(env, use_mask=True, categorical_actions=True, seed=0))


def test_rewards_are_the_true_margins_and_actions_are_legal(frames):
    for game, margin in games_of(frames):
        assert game["next", "cleaners", "reward"].sum() == margin
        assert game["next", "waves", "reward"].sum() == -margin


def test_returns_take_in_the_opponents_turns(frames):
    critic = TensorDictModule(example.make_network(1), [example.OBSERVATION], ["state_value"])
    for game, margin in games_of(frames):
        moves = example.own_moves(game, GAE(gamma=1, lmbda=1, value_network=critic))
        assert len(moves) == game["cleaners", "mask"].sum()
        to_come = [margin - margin_of(o.numpy()) for o in moves[example.OBSERVATION]]
        assert moves["value_target"].ravel().tolist() == pytest.approx(to_come, abs=1e-3)


def test_the_example_learns(saved_against_random):
    example.train(batches=6)
    assert saved_against_random("examples.torchrl_ppo:policy", "cleaners") > 7
