"""Playing by a value network: value every end of the turn, and take the best."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np

from fw_agents.policies.layers import activate, check_layers, ignores_score
from fw_env import Rules, StateArray
from fw_env.arrays import Actions, Doubles, Floats, Integers, Masks, Observations
from fw_env.errors import InputError, check_int, check_number
from fw_env.rules import SIDES, Side, check_rules, check_side

MAX_DEPTH = 4
_POSITIONS_AT_ONCE = 1 << 17  # Each has up to 84 ends, and many of those are shared.
_ROWS_AT_ONCE = 512  # So that a layer's output stays in the processor's cache.
# A layer's inputs are rounded to whole numbers up to _LEVELS, and its weights to whole numbers
# whose sizes add up to at most _WEIGHT_SUM. All sums then stay below 2^24, where float32 is exact
# in any order, so a value depends on neither batch size, thread count nor processor.
_LEVELS = 1020  # A multiple of 15, which keeps the observation's counts exact.
_WEIGHT_SUM = 2**24 // _LEVELS
_MOST_INPUTS = 8192
# Estimates have 24 bits, on this grid and up to this size, so that adding a score to one is exact.
# Otherwise two ends of a turn could tie after its first move, though they did not before it.
_GRID, _LARGEST_ESTIMATE = 2.0**-30, 2.0**50


class ValuePolicy:
    """Plays by a network that values the start of a turn, as how many more cleaners get saved.

    It needs NumPy alone, and is deterministic: of equally good turns it takes the first.

    Args:
        layers: `[(weight [in, out], bias [out]), ...]` from 84 inputs to 1 output, with ReLU.
        rules: The variant that the network was trained under.
        side: The side that it plays; by default both.
        per_cleaner: What each cleaner in play adds to the network's output.
        depth: How many turns it searches, its own included.
    """

    deterministic = True
    reward = "score"

    def __init__(
        self,
        layers: Iterable[Any],
        *,
        rules: Rules | None = None,
        side: Side | None = None,
        per_cleaner: float = 0.0,
        depth: int = 1,
    ) -> None:
        self.layers = check_layers(layers, outputs=1)
        self.rules = check_rules(rules)
        self.sides = SIDES if side is None else (check_side(side),)
        self.per_cleaner = check_number("per_cleaner", per_cleaner, -1, 1)
        self.depth = check_int("depth", depth, 1, MAX_DEPTH)
        self.ignores_score = ignores_score(self.layers)
        self._rounded = [(*_round_weights(weight), bias) for weight, bias in self.layers]

    def __call__(self, observations: Observations, masks: Masks, /) -> Actions:
        return self.turns(StateArray.from_observations(observations, self.rules))[:, 0]

    def with_rules(self, rules: Rules) -> "ValuePolicy":
        """The same network, searching under other rules."""
        twin = copy.copy(self)
        twin.rules = rules
        return twin

    def turns(self, states: StateArray) -> Actions:
        """int64 [n, 3]: the rest of its turn in unfinished positions, padded with -1."""
        return self._search(states, self.depth)[1]

    def state_values(self, observations: Observations, /) -> Doubles:
        """float64 [n]: the score rewards that it expects the mover still to get."""
        states = StateArray.from_observations(observations, self.rules)
        more_saved, going_on = np.zeros(len(states)), ~states.is_over
        more_saved[going_on] = self._search(states[going_on], self.depth)[0]
        return (1 - 2 * states.to_move) * (2 * more_saved - _in_play(states))

    def _search(self, states: StateArray, depth: int) -> tuple[Doubles, Actions]:
        """How many more get saved after the best turn, and that turn."""
        if states.is_over.any():
            raise InputError("a finished game has no move to choose")
        values, turns = np.empty(len(states)), np.empty((len(states), 3), np.int64)
        for start in range(0, len(states), _POSITIONS_AT_ONCE):
            rows = slice(start, start + _POSITIONS_AT_ONCE)
            part = states[rows]
            ends = part.turn_ends()
            gains = ends.states.saved - part.saved[ends.parents]
            after = gains + self.more_saved(ends.states, depth - 1)
            best = _first_best(np.where(part.to_move[ends.parents], -after, after), ends.parents)
            values[rows], turns[rows] = after[best], ends.actions[best]
        return values, turns

    def more_saved(self, starts: StateArray, depth: int = 0) -> Doubles:
        """float64 [n]: its estimate for the starts of turns, after searching `depth` turns."""
        codes = starts.codes_without_score if self.ignores_score else starts.codes
        order = np.argsort(codes)
        is_new = np.diff(codes[order], prepend=-1) > 0
        distinct = starts[order[is_new]]
        found, going_on = np.zeros(len(distinct)), ~distinct.is_over
        distinct = distinct[going_on]
        found[going_on] = self._search(distinct, depth)[0] if depth else self._estimate(distinct)
        values = np.empty(len(starts))
        values[order] = found[np.cumsum(is_new) - 1]
        return values

    def _estimate(self, starts: StateArray) -> Doubles:
        values: Doubles = self.per_cleaner * _in_play(starts).astype(np.float64)
        for start in range(0, len(starts), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            hidden, largest = starts[rows].observations(), np.ones((1, 1), np.float32)
            for number, (weight, unit, bias) in enumerate(self._rounded):
                if number:
                    activate(hidden, "relu")
                    largest = np.maximum(hidden.max(axis=1, keepdims=True), 1e-30)
                hidden *= _LEVELS / largest
                hidden = np.rint(hidden, out=hidden) @ weight
                hidden *= unit
                hidden *= largest / _LEVELS
                hidden += bias
            values[rows] += hidden[:, 0]
        if not np.isfinite(values).all():
            raise InputError("the network's output is not finite")
        values = values.clip(-_LARGEST_ESTIMATE, _LARGEST_ESTIMATE).astype(np.float32).astype(float)
        return np.rint(values / _GRID) * _GRID


def _first_best(scores: Doubles, parents: Integers) -> Integers:
    """For each parent, the first of its rows with the highest score. `parents` count up from 0."""
    firsts = np.flatnonzero(np.diff(parents, prepend=-1))
    best = np.flatnonzero(scores == np.maximum.reduceat(scores, firsts)[parents])
    return best[np.searchsorted(best, firsts)]


def _in_play(states: StateArray) -> Integers:
    return states.rules.cleaners - states.saved - states.swallowed


def _round_weights(weight: Floats) -> tuple[Floats, Floats]:
    """Whole numbers, and for each output the weight that 1 stands for."""
    if len(weight) > _MOST_INPUTS:
        raise InputError(f"a value network's layers are at most {_MOST_INPUTS:,} wide")
    sizes = np.abs(weight).sum(axis=0, dtype=np.float64)
    # Rounding adds up to a half to each weight.
    unit = np.maximum(sizes / (_WEIGHT_SUM - len(weight)), 1e-30).astype(np.float32)
    return np.rint(weight / unit), unit
