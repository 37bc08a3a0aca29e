"""Positions other than the initial one for practice games to begin from."""

import numpy as np

from fw_agents.evaluation.games import Games, draw_starts
from fw_agents.policies.network import Network, NetworkPolicy
from fw_agents.training.config import Config
from fw_agents.training.harvest import attack_lines
from fw_env import State
from fw_env.arrays import Positions
from fw_env.policy import RandomPolicy
from fw_env.rules import SIDES, Side
from fw_env.solver.cache import oracle_for


def start_positions(config: Config, side: Side, learner: Network, seed: int) -> Positions:
    """Positions with `side` to move: from random games, or from an attack on `learner`."""
    rules, starts = config.game_rules, config.starts
    if starts.kind == "random":
        anyone = RandomPolicy()
        played = Games(anyone, anyone, rules, draw_starts(rules, starts.width, 0, seed), seed)
        return played.decisions_of(SIDES.index(side)).positions
    if starts.kind == "adversarial":
        oracle = oracle_for(rules)
        goal = oracle.value(State.initial(rules))
        return attack_lines(NetworkPolicy(learner), side, oracle, goal, starts.width, seed).turns
    return np.empty(0, np.int64)
