"""An attack for training: not one worst game, but many lines that come close to failing."""

from typing import NamedTuple

import numpy as np

from fw_agents.evaluation.lines import Walk
from fw_agents.evaluation.search import lowest_possible
from fw_env import Oracle, Policy
from fw_env.arrays import Integers, Positions
from fw_env.engine import game, stepping
from fw_env.rules import SIDES, Side, sign_of
from fw_env.solver.oracle import position_values

_MOST_SLACK = 6
# A few lines go on after the goal is lost or secure, so that the network plays those well too.
_LOST_LINES, _SECURE_LINES = 100, 500


class Harvest(NamedTuple):
    """`turns` are the starts of the policy's turns, and `failed` says whether it fell short of
    the goal on some line. If it did not and the attack was `exhaustive`, the goal is proved."""

    turns: Positions
    failed: bool
    exhaustive: bool


def attack_lines(
    policy: Policy, side: Side, oracle: Oracle, goal: int, width: int, seed: int
) -> Harvest:
    """Follow at most about `width` lines a round. `goal` is the number saved to hold out for."""
    rules, sign = oracle.rules, sign_of(side)
    random = np.random.default_rng(seed)
    merge = getattr(policy, "ignores_score", False)
    walk = Walk(policy, side, rules, game.initial_position(rules), merge_scores=merge)
    turns, failed, exhaustive = [], False, True
    while len(walk.frontier):
        lines = walk.frontier
        slack = sign * (position_values(oracle, lines).astype(np.int64) - goal)
        is_secure = lowest_possible(lines, side, rules.cleaners) >= sign * goal
        lost, secure = np.flatnonzero(slack < 0), np.flatnonzero(is_secure)
        undecided = np.flatnonzero((slack >= 0) & ~is_secure)
        failed = failed or len(lost) > 0
        if len(undecided) > width:
            undecided, exhaustive = undecided[_tightest(slack[undecided], width, random)], False
        decided = [
            random.choice(rows, min(len(rows), most), replace=False)
            for rows, most in ((lost, _LOST_LINES), (secure, _SECURE_LINES))
        ]
        kept = lines[np.sort(np.concatenate([undecided, *decided]))]
        kept = kept[~stepping.finished(kept)]
        turns.append(kept[game.mover_of(kept) == SIDES.index(side)])
        walk.advance(kept)
    return Harvest(np.concatenate(turns), failed, exhaustive)


def _tightest(slack: Integers, count: int, random: np.random.Generator) -> Integers:
    """A sample in which each level of slack has half the room of the level below it."""
    levels = np.minimum(slack, _MOST_SLACK)
    crowding = np.bincount(levels) * 2.0 ** np.arange(levels.max() + 1)
    return np.argsort(random.random(len(levels)) * crowding[levels])[:count]
