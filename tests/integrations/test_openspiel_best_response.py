"""OpenSpiel walks every history, not every position, which limits what it can finish."""

import functools

import numpy as np
import pyspiel
import pytest
from open_spiel.python import policy as spiel_policy
from open_spiel.python.algorithms import exploitability
from open_spiel.python.algorithms.best_response import BestResponsePolicy

import fw_agents
import fw_env.adapters.openspiel  # noqa: F401 (it registers the game)
from fw_env import Rules, StateArray
from networks import random_layers
from support import inputs_for


class ForOpenSpiel(spiel_policy.Policy):
    def __init__(self, game, policy):
        super().__init__(game, [0, 1])
        self.chances = functools.cache(lambda state: policy.probabilities(*inputs_for([state]))[0])

    def action_probabilities(self, state, player_id=None):
        return {action: p for action, p in enumerate(self.chances(state.position)) if p}


class TwoOpenings:
    """Waves that draw between their two lowest moves once a turn, in the first three rounds."""

    deterministic = False

    def __init__(self, rules):
        self.rules, self.random = rules, np.random.default_rng(0)

    def probabilities(self, observations, masks):
        ranks = masks * masks.cumsum(axis=1)
        is_early = StateArray.from_observations(observations, self.rules).round <= 3
        second = 0.3 * (is_early & (masks.sum(axis=1) == 4))[:, None]
        return (1 - second) * (ranks == 1) + second * (ranks == 2)

    def __call__(self, observations, masks):
        limits = self.probabilities(observations, masks).cumsum(axis=1)
        return (limits > self.random.random((len(masks), 1))).argmax(axis=1)


def test_nash_conv_with_one_cleaner_is_half_of_openspiels():
    game = pyspiel.load_game("freak_wave(cleaners=1,reward=score)")
    policy = fw_agents.NetworkPolicy(random_layers(0), sample=True)
    ours = fw_agents.nash_conv(policy, rules=Rules(cleaners=1), exact=True, width=1).value
    assert 0.05 < ours < 0.999
    assert exploitability.nash_conv(game, ForOpenSpiel(game, policy)) == pytest.approx(2 * ours)


def test_a_best_response_with_two_cleaners_gets_what_openspiels_does():
    game, rules = pyspiel.load_game("freak_wave(cleaners=2,reward=score)"), Rules(cleaners=2)
    policy = TwoOpenings(rules)
    ours = fw_agents.best_response(policy, side="waves", exact=True, width=1).value
    margin = BestResponsePolicy(game, 0, ForOpenSpiel(game, policy)).value(game.new_initial_state())
    assert ours % 1 > 0.01
    assert margin == pytest.approx(2 * ours - rules.cleaners)
