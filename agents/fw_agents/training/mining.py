"""Picking out the positions worth learning while a network is under attack."""

import math

import numpy as np
import torch

from fw_agents.evaluation.blunders import ILLEGAL, action_merits, choice_matters
from fw_agents.policies.network import Network
from fw_agents.training.config import ImitationSection
from fw_agents.training.imitation_loss import imitation_losses
from fw_env import Oracle
from fw_env.arrays import (
    Actions,
    Bools,
    Doubles,
    Floats,
    Masks,
    Observations,
    Positions,
    Values,
)
from fw_env.engine import encoding, game, stepping
from fw_env.rules import Side, sign_of
from fw_env.solver.oracle import position_values

_HARD_LOSS = 0.05  # A position with this loss is always kept; an easier one, in proportion.
_EASY_SHARE = 0.03
_MOST_COPIES = 64


class Miner:
    """A policy that plays exactly as the saved network would, and keeps what it finds hard.

    Attributes:
        fatal_moves: How many of its moves gave the goal away.
    """

    def __init__(
        self,
        network: Network,
        side: Side,
        oracle: Oracle,
        goal: int,
        settings: ImitationSection,
        width: int,
        random: np.random.Generator,
    ) -> None:
        self.ignores_score = network.ignores_score
        self._network, self._side, self._oracle = network, side, oracle
        self._goal_merit = sign_of(side) * goal
        self._settings, self._random = settings, random
        self._width = width
        self.fatal_moves = 0
        self._found: list[tuple[Positions, Values, Floats]] = [
            (np.empty(0, np.int64), np.empty((0, game.ACTIONS), np.int8), np.empty(0, np.float32))
        ]

    def __call__(self, observations: Observations, masks: Masks, /) -> Actions:
        logits = self._network.stable_logits(observations, masks)
        actions: Actions = logits.argmax(axis=1)
        positions = encoding.decode(observations, self._oracle.rules)
        # Judged after the move, so that one which throws away all slack at once is seen too.
        after = stepping.play_all(positions, actions, game.options_of(self._oracle.rules))
        is_tight = sign_of(self._side) * position_values(self._oracle, after) <= self._goal_merit
        # A wider attack is there to find more of the positions where the goal is at stake, so the
        # others are thinned. But a mistake in one of a round's few positions, as in the opening,
        # spoils very many lines: those are all examined, and kept several times if hard.
        narrow, count = self._settings.width, len(positions)
        is_sampled = self._random.random(count) < max(narrow / self._width, (narrow / count) ** 2)
        copies = min(math.isqrt(narrow * self._width) // count + 1, _MOST_COPIES)
        rows = np.flatnonzero(is_tight | is_sampled)
        self._examine(positions[rows], logits[rows], is_sampled[rows], copies)
        return actions

    def _examine(
        self, positions: Positions, logits: Doubles, is_sampled: Bools, copies: int
    ) -> None:
        merits = action_merits(self._oracle, positions, self._side)
        slack = np.where(merits == ILLEGAL, merits, merits - self._goal_merit)
        chosen = slack[np.arange(len(slack)), logits.argmax(axis=1)]
        self.fatal_moves += int(((slack.max(axis=1, initial=ILLEGAL) >= 0) & (chosen < 0)).sum())
        tensors = torch.from_numpy(logits).float(), torch.from_numpy(slack)
        goal, beyond, habit = (loss.numpy() for loss in imitation_losses(*tensors, self._settings))
        # Outside the sample only the goal counts, or lost slack would crowd it out of the replay.
        hardness = goal + beyond * is_sampled
        chance = hardness / _HARD_LOSS + (habit / _HARD_LOSS + _EASY_SHARE) * is_sampled
        kept = np.flatnonzero(self._random.random(len(chance)) < chance)
        if not self._settings.habit:
            kept = kept[choice_matters(slack[kept])]
        kept = np.repeat(kept, np.where(hardness[kept] > _HARD_LOSS, copies, 1))
        self._found.append((positions[kept], slack[kept], goal[kept]))

    def findings(self) -> tuple[Positions, Values, Floats]:
        """The positions kept, the slack of their actions, and their goal losses."""
        positions, slack, losses = map(np.concatenate, zip(*self._found, strict=True))
        return positions, slack, losses
