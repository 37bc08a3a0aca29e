"""A value network's layers in whole numbers, so that its values cannot depend on the batch."""

import functools

import numpy as np

from fw_agents.policies.layers import Mlp, activate
from fw_env.arrays import Floats, Observations
from fw_env.errors import InputError

_ROWS_AT_ONCE = 512  # So that a layer's output stays in the processor's cache.
# A layer's inputs are rounded to whole numbers up to _LEVELS, and its weights to whole numbers
# whose sizes add up to at most _WEIGHT_SUM. All sums then stay below 2^24, where float32 is exact
# in any order, so a value depends on neither batch size, thread count nor processor.
_LEVELS = 1020  # A multiple of 15, which keeps the observation's counts exact.
_WEIGHT_SUM = 2**24 // _LEVELS
_MOST_INPUTS = 8192


class RoundedMlp(Mlp):
    """With ReLU between its layers."""

    same_in_any_batch = True

    @functools.cached_property
    def _rounded(self) -> list[tuple[Floats, Floats, Floats]]:
        return [(*_round_weights(weight), bias) for weight, bias in self.layers]

    def __call__(self, observations: Observations, /) -> Floats:
        found = np.empty((len(observations), self.outputs), np.float32)
        for start in range(0, len(found), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            hidden, largest = observations[rows].copy(), np.ones((1, 1), np.float32)
            for number, (weight, unit, bias) in enumerate(self._rounded):
                if number:
                    activate(hidden, "relu")
                    largest = np.maximum(hidden.max(axis=1, keepdims=True), 1e-30)
                hidden *= _LEVELS / largest
                hidden = np.rint(hidden, out=hidden) @ weight
                hidden *= unit
                hidden *= largest / _LEVELS
                hidden += bias
            found[rows] = hidden
        return found


def _round_weights(weight: Floats) -> tuple[Floats, Floats]:
    """Whole numbers, and for each output the weight that 1 stands for."""
    if len(weight) > _MOST_INPUTS:
        raise InputError(f"a value network's layers are at most {_MOST_INPUTS:,} wide")
    sizes = np.abs(weight).sum(axis=0, dtype=np.float64)
    # Rounding adds up to a half to each weight.
    unit = np.maximum(sizes / (_WEIGHT_SUM - len(weight)), 1e-30).astype(np.float32)
    return np.rint(weight / unit), unit
