"""An attack for training: not one worst game, but many lines that come close to failing."""

from typing import NamedTuple

import numpy as np

from fw_agents.evaluation.lines import Walk
from fw_agents.evaluation.search import lowest_possible
from fw_env import Oracle, Policy
from fw_env.engine import game, stepping
from fw_env.engine.arrays import Integers, Positions
from fw_env.rules import SIDES, Side, sign_of
from fw_env.solver.oracle import position_values

_MOST_SLACK = 6
_FAILED_SHARE = 0.05


class Harvest(NamedTuple):
    """`turns` are the starts of the policy's turns, and `failing` counts the lines on which it
    fell short of the goal. If none did and the attack was `exhaustive`, the goal is proved."""

    turns: Positions
    failing: int
    exhaustive: bool


def attack_lines(
    policy: Policy, side: Side, oracle: Oracle, goal: int, width: int, seed: int
) -> Harvest:
    """Follow at most about `width` lines a round. `goal` is the number saved to hold out for."""
    rules, sign = oracle.rules, sign_of(side)
    random = np.random.default_rng(seed)
    merge = getattr(policy, "ignores_score", False)
    walk = Walk(policy, side, rules, game.initial_position(rules), merge_scores=merge)
    turns, failing, exhaustive = [], 0, True
    while len(walk.frontier):
        lines = walk.frontier[lowest_possible(walk.frontier, side, rules.cleaners) < sign * goal]
        slack = sign * (position_values(oracle, lines).astype(np.int64) - goal)
        failing += int((slack < 0).sum())
        sound, failed = np.flatnonzero(slack >= 0), np.flatnonzero(slack < 0)
        if len(sound) > width:
            sound, exhaustive = sound[_tightest(slack[sound], width, random)], False
        # A few failed lines go on, so that one mistake does not lead to the next.
        most_failed = int(_FAILED_SHARE * len(sound)) or width // 100 + 1
        kept = lines[np.sort(np.concatenate([sound, random.permutation(failed)[:most_failed]]))]
        kept = kept[~stepping.finished(kept)]
        turns.append(kept[game.mover_of(kept) == SIDES.index(side)])
        walk.advance(kept)
    return Harvest(np.concatenate(turns), failing, exhaustive)


def _tightest(slack: Integers, count: int, random: np.random.Generator) -> Integers:
    """A sample in which each level of slack has half the room of the level below it."""
    levels = np.minimum(slack, _MOST_SLACK)
    crowding = np.bincount(levels) * 2.0 ** np.arange(levels.max() + 1)
    return np.argsort(random.random(len(levels)) * crowding[levels])[:count]
