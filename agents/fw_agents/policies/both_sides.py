"""Two agents as one policy."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fw_agents.policies.interface import reseed
from fw_env import OBSERVATION_LAYOUT, Policy, Rules
from fw_env.arrays import Actions, Masks, Observations
from fw_env.errors import InputError
from fw_env.rules import SIDES, Side
from fw_env.seeds import derive_seed


class BothSides:
    """Each position goes to the agent whose turn it is. It has the members that both have."""

    sides = SIDES

    def __init__(self, agents: Mapping[Side, Policy]) -> None:
        self.agents = dict(agents)
        both = [agents[side] for side in SIDES]
        self.rules, other_rules = (getattr(agent, "rules", None) for agent in both)
        if self.rules != other_rules:
            raise InputError("the two agents were trained under different rules")
        claims = {getattr(agent, "deterministic", None) for agent in both}
        self.deterministic = False if False in claims else None if None in claims else True
        self.ignores_score = all(getattr(agent, "ignores_score", False) for agent in both)
        self.reward, other_reward = (getattr(agent, "reward", "score") for agent in both)
        if all(hasattr(agent, "probabilities") for agent in both):
            self.probabilities = functools.partial(self._ask, "probabilities")
        if all(hasattr(agent, "state_values") for agent in both) and self.reward == other_reward:
            self.state_values = functools.partial(self._ask, "state_values")

    def __call__(self, observations: Observations, masks: Masks, /) -> Actions:
        return self._ask("__call__", observations, masks)

    def reseeded(self, seed: int) -> "BothSides":
        return BothSides(
            {side: reseed(self.agents[side], derive_seed(seed, n)) for n, side in enumerate(SIDES)}
        )

    def with_rules(self, rules: Rules) -> "BothSides":
        agents: dict[Side, Any] = self.agents
        if not all(hasattr(agent, "with_rules") for agent in agents.values()):
            return self
        return BothSides({side: agent.with_rules(rules) for side, agent in agents.items()})

    def _ask(self, member: str, observations: Observations, *more: NDArray[Any]) -> NDArray[Any]:
        inputs = [np.asarray(array) for array in (observations, *more)]
        waves_move = inputs[0][:, OBSERVATION_LAYOUT["side"].start + 1] > 0.5
        answers = []
        for side, rows in zip(SIDES, (~waves_move, waves_move), strict=True):
            if rows.all():
                return np.asarray(getattr(self.agents[side], member)(*inputs))
            if rows.any():
                answers.append(
                    np.array(getattr(self.agents[side], member)(*(a[rows] for a in inputs)))
                )
        by_side = np.concatenate(answers)
        merged = np.empty_like(by_side)
        merged[np.argsort(waves_move, kind="stable")] = by_side
        return merged


def one_policy(agents: Mapping[Side, Policy]) -> Policy:
    """From the agents of one side or of both."""
    return BothSides(agents) if len(agents) == len(SIDES) else next(iter(agents.values()))
