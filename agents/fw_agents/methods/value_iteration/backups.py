"""The minimax backup over one turn. A value is how many more cleaners get saved."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fw_agents.common.grouping import best_rows, highest_by_parent
from fw_agents.policies.value_search import habit_bonus
from fw_env import StateArray
from fw_env.arrays import Doubles, Floats, Integers

NEARLY_GREEDY = 0.03  # A temperature, in cleaners, at which only near ties are drawn.
ValueFunction = Callable[[StateArray], Floats | Doubles]  # From n starts of turns to [n] values.


class TurnValues(NamedTuple):
    """All m ways to end the mover's turn in n positions.

    Attributes:
        ends: The m positions after the turn, and `parents` [m] the row that each came from.
        rewards: [m], the number saved on the way.
        estimates: [m], the value of each end.
        signs: [n], 1 where the cleaners move and -1 where the waves do.
    """

    ends: StateArray
    parents: Integers
    rewards: Floats
    estimates: Floats
    signs: Floats

    @classmethod
    def of(cls, states: StateArray, values: ValueFunction) -> "TurnValues":
        ends = states.turn_ends()
        return cls(
            ends=ends.states,
            parents=ends.parents,
            rewards=(ends.states.saved - states.saved[ends.parents]).astype(np.float32),
            estimates=values(ends.states).astype(np.float32, copy=False),
            signs=(1 - 2 * states.to_move).astype(np.float32),
        )

    def payoffs(self, habit: float = 0) -> Floats:
        """[m]: what each end is worth to a mover with this habit, for whom more is better."""
        payoffs = self.signs[self.parents] * (self.rewards + self.estimates)
        if habit:
            payoffs += habit_bonus(self.ends, habit)
        return payoffs

    def draw(self, logits: Floats | Doubles, random: np.random.Generator) -> Integers:
        """[n]: for each position the row of one end, drawn from the softmax of `logits` [m]."""
        # With Gumbel noise, the highest logit is such a draw.
        return best_rows(logits + random.gumbel(size=len(logits)), self.parents)

    def backup(self) -> Floats:
        """[n]: the value after the mover's best turn."""
        best: Floats = highest_by_parent(self.payoffs(), self.parents)
        return self.signs * best
