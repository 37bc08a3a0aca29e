"""A pool of one side's past agents, for the other side to practise against."""

import numpy as np

from fw_agents.evaluation.games import Games, draw_starts
from fw_agents.policies.network import Network, NetworkPolicy
from fw_agents.policies.storage import network_from, network_tensors
from fw_agents.training.config import Config
from fw_agents.training.learner import Tensors
from fw_env import Policy
from fw_env.rules import Side, sign_of

_DRAWN = 3
_TEMPERATURE = 0.25  # In cleaners: a member that does this much better is e times as likely.


class League:
    """The opponents of the learner that plays `side`."""

    def __init__(self, config: Config, side: Side) -> None:
        self._config, self._side = config, side
        self.members: list[Network] = []

    def pick(self, learner: Network, newcomer: Network, seed: int) -> list[Policy]:
        """The newcomer, who joins, and members drawn by how well they still do against `learner`.

        A full pool loses the member that the learner beats most clearly.
        """
        self.members.append(newcomer)
        strengths = np.array([-self._merit(learner, member, seed) for member in self.members])
        weights = np.exp((strengths - strengths.max()) / _TEMPERATURE)
        drawn = np.random.default_rng(seed).choice(len(weights), _DRAWN, p=weights / weights.sum())
        opponents = [newcomer, *(self.members[index] for index in drawn)]
        if len(self.members) > self._config.league.size:
            del self.members[int(strengths[:-1].argmin())]
        return [NetworkPolicy(opponent, sample=True) for opponent in opponents]

    def _merit(self, learner: Network, member: Network, seed: int) -> float:
        rules, sign = self._config.game_rules, sign_of(self._side)
        cleaners, waves = [NetworkPolicy(network, sample=True) for network in (learner, member)][
            ::sign
        ]
        starts = draw_starts(rules, self._config.league.games, 0, seed)
        return sign * float(Games(cleaners, waves, rules, starts, seed).finish().mean())

    def tensors(self) -> Tensors:
        tensors: Tensors = {}
        for number, member in enumerate(self.members):
            tensors |= network_tensors(member, f"{number}/")
        return tensors

    def restore(self, tensors: Tensors) -> None:
        count = len({name.partition("/")[0] for name in tensors})
        self.members = [network_from(tensors, "relu", f"{number}/") for number in range(count)]
