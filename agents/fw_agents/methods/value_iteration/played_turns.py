"""The turns that an attack has played, so that it need not play them all again after a correction.

A correction changes the values only a little. So it can upset only the turns that were near ties.
"""

import numpy as np

from fw_agents import ValuePolicy
from fw_agents.common.grouping import best_rows
from fw_env import Rules, StateArray
from fw_env.arrays import Actions, Bools, Doubles, Integers
from fw_env.rules import Side, sign_of

_NEAR_TIE = 0.05  # In cleaners.
_SCORES = 16  # How many different numbers can be saved.


class PlayedTurns:
    """Of a policy that plays `side`, and ignores the score."""

    def __init__(self, side: Side, rules: Rules) -> None:
        self._sign = sign_of(side)
        self._rules = rules
        self._keys = np.array([np.iinfo(np.int64).max])  # Sorted. Every search ends at one.
        self._new_keys: list[Integers] = []
        self._ties = [np.empty((3, 0), np.int64)]  # A start, the end that it chose, and a rival.

    def play(self, policy: ValuePolicy, states: StateArray) -> Actions:
        """The same as `policy.turns`. Several threads may call it at once."""
        turn = states.turn_ends()
        payoffs = self._payoffs(policy, turn.states)
        best = best_rows(payoffs, turn.parents)
        is_rival = payoffs > payoffs[best][turn.parents] - _NEAR_TIE
        is_rival[best] = False
        parents = turn.parents[is_rival]
        ends = turn.states.codes
        self._ties.append(np.stack([states.codes[parents], ends[best[parents]], ends[is_rival]]))
        self._new_keys.append(self._keys_of(states))
        return turn.actions[best]

    def recheck(self, policy: ValuePolicy) -> StateArray:
        """The starts of the near ties that the corrected policy decides otherwise."""
        self._keys = np.sort(np.concatenate([self._keys, *self._new_keys]))
        self._new_keys = []
        ties = np.concatenate(self._ties, axis=1)
        starts, chosen, rivals = (StateArray.from_codes(row, self._rules) for row in ties)
        upset = starts[self._payoffs(policy, rivals) > self._payoffs(policy, chosen)]
        self._ties = [ties[:, ~np.isin(starts.codes, upset.codes)]]
        return upset

    def covers(self, states: StateArray) -> Bools:
        """Whether each was played before the last `recheck`, with the same score or a worse one."""
        keys = self._keys_of(states)
        worst = self._keys[np.searchsorted(self._keys, keys - keys % _SCORES)]
        is_covered: Bools = worst <= keys
        return is_covered

    def _keys_of(self, states: StateArray) -> Integers:
        """They sort by position first, and then from the side's worst score to its best."""
        scores = states.saved if self._sign > 0 else states.swallowed
        return states.codes_without_score * _SCORES + scores

    def _payoffs(self, policy: ValuePolicy, ends: StateArray) -> Doubles:
        return self._sign * (ends.saved + policy.more_saved(ends, habit=policy.habit))
