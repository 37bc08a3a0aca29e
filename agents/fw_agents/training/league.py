"""A pool of one side's past agents, for the other side to practise against."""

import numpy as np

from fw_agents.config.settings import Config
from fw_agents.policies.stored import Architecture, StoredPolicy
from fw_agents.rollouts import draw_starts, rollout_as
from fw_agents.tensors import Tensors, prefixed, under
from fw_env import Policy
from fw_env.rules import Side, other_side, sign_of

_DRAWN = 3
_TEMPERATURE = 0.25  # In cleaners: a member that does this much better is e times as likely.


class League:
    """The opponents of the learner that plays `side`."""

    def __init__(self, config: Config, side: Side) -> None:
        self._config, self._side = config, side
        self.members: list[StoredPolicy] = []

    def pick(self, learner: StoredPolicy, newcomer: StoredPolicy, seed: int) -> list[Policy]:
        """The newcomer, who joins, and members drawn by how well they still do against `learner`.

        A full pool loses the member that the learner beats most clearly.
        """
        rules, side = self._config.rules, self._side
        self.members.append(newcomer)
        own = learner.restore(rules, side, sample=True)
        others = [member.restore(rules, other_side(side), sample=True) for member in self.members]
        starts = draw_starts(rules, self._config.league.games, 0, seed)
        saved = [rollout_as(side, own, other, starts, seed).finish().mean() for other in others]
        strengths = -sign_of(side) * np.array(saved)
        weights = np.exp((strengths - strengths.max()) / _TEMPERATURE)
        drawn = np.random.default_rng(seed).choice(len(weights), _DRAWN, p=weights / weights.sum())
        if len(self.members) > self._config.league.size:
            del self.members[int(strengths[:-1].argmin())]
        return [others[-1], *(others[index] for index in drawn)]

    def tensors(self) -> Tensors:
        tensors: Tensors = {}
        for number, member in enumerate(self.members):
            tensors |= prefixed(str(number), member.tensors)
        return tensors

    def restore(self, architecture: Architecture, tensors: Tensors) -> None:
        count = len({name.partition("/")[0] for name in tensors})
        self.members = [StoredPolicy(architecture, under(str(n), tensors)) for n in range(count)]
