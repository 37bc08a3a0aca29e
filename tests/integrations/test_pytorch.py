import torch

import fw_env
from examples import pytorch_self_play as example
from integrations.truth import margin_of, true_margin, whole_games


def collect():
    torch.manual_seed(0)
    rollout = example.collect(example.Agent(), fw_env.Batch(4), steps=500)
    waves_move = rollout["observations"][..., fw_env.OBSERVATION_LAYOUT["side"]].argmax(-1)
    games = [(steps, i) for i in range(4) for steps in whole_games(rollout["carry"][:, i] == 0)]
    return rollout, 1 - 2 * waves_move, games


def test_rewards_are_the_true_margins_and_actions_are_legal():
    rollout, signs, games = collect()
    for game in games:
        assert (signs * rollout["rewards"])[game].sum() == true_margin(rollout["actions"][game])


def test_each_return_is_what_its_mover_goes_on_to_gain():
    rollout, signs, games = collect()
    returns = rollout["values"] + example.advantages_of(rollout, torch.zeros(4), gae_lambda=1)
    for game in games:
        so_far = torch.tensor([margin_of(o.numpy()) for o in rollout["observations"][game]])
        to_come = true_margin(rollout["actions"][game]) - so_far
        assert torch.allclose(returns[game], (signs[game] * to_come).float(), atol=1e-3)


def test_the_example_learns(saved_against_random):
    example.train(updates=15)
    assert saved_against_random("examples.pytorch_self_play:policy", "cleaners") > 7
    assert saved_against_random("examples.pytorch_self_play:policy", "waves") < 3
