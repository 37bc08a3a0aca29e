"""Picking out the positions worth learning while a network is under attack."""

import numpy as np
import torch

from fw_agents.evaluation.blunders import ILLEGAL, action_merits, choice_matters
from fw_agents.policies.network import Network
from fw_agents.training.config import ImitationSection
from fw_agents.training.imitation_loss import imitation_losses
from fw_env import Oracle
from fw_env.engine import encoding, game
from fw_env.engine.arrays import Actions, Floats, Masks, Observations, Positions, Values
from fw_env.rules import Side, sign_of

_HARD_LOSS = 0.05  # A position with this loss is always kept; an easier one, in proportion.
_EASY_SHARE = 0.03
_EASY_WIDTH = 4000  # Wider attacks yield more hard positions, but no more easy ones.


class Miner:
    """A policy that plays exactly as the saved network would, and keeps what it finds hard."""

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
        self._thinning = min(1, _EASY_WIDTH / width)
        self._found: list[tuple[Positions, Values, Floats]] = [
            (np.empty(0, np.int64), np.empty((0, game.ACTIONS), np.int8), np.empty(0, np.float32))
        ]

    def __call__(self, observations: Observations, masks: Masks, /) -> Actions:
        logits = self._network.stable_logits(observations, masks)
        positions = encoding.decode(observations, self._oracle.rules)
        merits = action_merits(self._oracle, positions, self._side)
        slack = np.where(merits == ILLEGAL, merits, merits - self._goal_merit)
        tensors = torch.from_numpy(logits).float(), torch.from_numpy(slack)
        value, habit = (loss.numpy() for loss in imitation_losses(*tensors, self._settings))
        chance = value / _HARD_LOSS + (habit / _HARD_LOSS + _EASY_SHARE) * self._thinning
        kept = np.flatnonzero(self._random.random(len(chance)) < chance)
        if not self._settings.habit:
            kept = kept[choice_matters(slack[kept])]
        self._found.append((positions[kept], slack[kept], (value + habit)[kept]))
        actions: Actions = logits.argmax(axis=1)
        return actions

    def findings(self) -> tuple[Positions, Values, Floats]:
        """The positions kept, the slack of their actions, and their losses."""
        positions, slack, losses = map(np.concatenate, zip(*self._found, strict=True))
        return positions, slack, losses
