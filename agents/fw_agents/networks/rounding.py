"""A value network's layers in whole numbers, so that its values cannot depend on the batch.

A layer's inputs and weights are rounded to whole numbers so small that a float holds all of their
sums exactly, in any order. So a value depends on neither batch size, thread count nor processor.
"""

import functools
import itertools
import math
from typing import Any

import numpy as np

from fw_agents.networks.fused import FusedLayers
from fw_agents.networks.layers import Layer
from fw_agents.networks.mlp import Mlp
from fw_agents.networks.rounded_relu import activate_and_round
from fw_agents.networks.sparse_product import Numbers, SparseProduct
from fw_env import Rules, StateArray
from fw_env.arrays import Floats, Observations
from fw_env.errors import InputError

Arrays = list[tuple[Numbers, Numbers]]

_ROWS_AT_ONCE = 512  # So that a layer's output stays in the processor's cache.
# The largest input of a layer. A multiple of 15 keeps the observation's counts exact.
_SINGLE_LEVELS = 1020
_DOUBLE_LEVELS = 15 << 18
_MOST_INPUTS = 8192
_MOST_UNEVEN = 16  # Well above that of ordinary networks, trained or not.
_MOST_ERROR = 0.15  # Of the values' spread. Very wide networks come nearest to it.


class RoundedMlp(Mlp):
    """With ReLU between its layers. It uses float32, or float64 where that is too coarse."""

    same_in_any_batch = True

    @functools.cached_property
    def _rounded(self) -> "_Rounded":
        layers: Arrays = list(self.layers)
        double = _in_double(layers)
        if _unevenness(layers) > _MOST_UNEVEN:
            return double
        single = _Rounded(layers, np.float32, _SINGLE_LEVELS)
        # Both passes and `fsum` are exact, so every machine makes the same choice.
        values = double(_probes()).astype(np.float64).ravel()
        error = math.fsum(abs(single(_probes()).ravel() - values))
        spread = math.fsum(abs(values - np.median(values)))
        return single if error <= _MOST_ERROR * spread else double

    def __call__(self, observations: Observations, /) -> Floats:
        return self._rounded(observations)

    def _fuse(self) -> FusedLayers | None:
        return self._rounded.fuse()

    def _layer_by_layer(self, states: StateArray) -> Floats:
        return self(states.observations())


class PreciseMlp(RoundedMlp):
    """Always in float64. Its rounding errors are thousands of times smaller, and it is slower."""

    @functools.cached_property
    def _rounded(self) -> "_Rounded":
        return _in_double(list(self.layers))


def _in_double(layers: Arrays) -> "_Rounded":
    return _Rounded(_balanced(layers), np.float64, _DOUBLE_LEVELS)


class _Rounded:
    def __init__(self, layers: Arrays, dtype: type[Any], levels: int) -> None:
        self._dtype = dtype
        self._levels = dtype(levels)
        weight_sum = 2 ** (np.finfo(dtype).nmant + 1) // levels
        self._layers = [
            (*_round_weights(w.astype(dtype), weight_sum), b.astype(dtype)) for w, b in layers
        ]

    def fuse(self) -> FusedLayers | None:
        """The same sums in one kernel, which takes float32 alone."""
        if self._dtype != np.float32:
            return None
        layers = [Layer(product.weight, bias) for product, _, bias in self._layers]
        return FusedLayers(layers, [unit for _, unit, _ in self._layers], _SINGLE_LEVELS)

    def __call__(self, observations: Observations) -> Floats:
        *hidden_layers, (last_product, last_unit, last_bias) = self._layers
        outputs = np.empty((len(observations), len(last_bias)), np.float32)
        integers = f"i{self._levels.itemsize}"
        for start in range(0, len(outputs), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            hidden = np.rint(observations[rows].astype(self._dtype) * self._levels)
            largest = np.ones(len(hidden), self._dtype)  # What `levels` stands for in each row.
            for product, unit, bias in hidden_layers:
                hidden = np.ascontiguousarray(product(hidden))
                bits = hidden.view(integers), largest.view(integers)
                activate_and_round(hidden, largest, *bits, unit, bias, self._levels)
            steps = largest[:, None] / self._levels
            outputs[rows] = last_product(hidden) * last_unit * steps + last_bias
        return outputs


def _round_weights(weight: Numbers, weight_sum: int) -> tuple[SparseProduct, Numbers]:
    """Whole numbers whose sizes add up to `weight_sum` at most, and what 1 stands for in each
    output."""
    if len(weight) > _MOST_INPUTS:
        raise InputError(f"a value network's layers are at most {_MOST_INPUTS:,} wide")
    sizes = np.abs(weight).sum(axis=0, dtype=np.float64)
    # Rounding adds up to a half to each weight.
    unit = np.maximum(sizes / (weight_sum - len(weight)), 1e-30).astype(weight.dtype)
    return SparseProduct(np.rint(weight / unit)), unit


def _unevenness(layers: Arrays) -> float:
    """By what factor the scales of a layer's units make rounding coarser than it need be.

    It is the largest weight into the layer times the largest out of it, over the largest such
    product for one unit. That last one stays the same however the units are scaled.
    """
    worst = 1.0
    for (weight, bias), (following, _) in itertools.pairwise(layers):
        into = np.maximum(abs(weight).max(axis=0), abs(bias)).astype(np.float64)
        out = abs(following).max(axis=1).astype(np.float64)
        if (into * out).any():
            worst = max(worst, into.max() * out.max() / (into * out).max())
    return worst


def _balanced(layers: Arrays) -> Arrays:
    """The same function in float64, with each hidden unit scaled so that its largest weight is
    near 1. A factor passes through ReLU, and a power of two rounds nothing."""
    balanced = []
    scales = np.ones(len(layers[0][0]))
    for number, (weight, bias) in enumerate(layers, start=1):
        weight = weight * scales[:, None]
        largest = np.maximum(abs(weight).max(axis=0), abs(bias))
        scales = np.ones(len(bias))
        if number < len(layers):
            scales = np.ldexp(scales, np.frexp(largest)[1])
        balanced.append((weight / scales, bias / scales))
    return balanced


@functools.cache
def _probes() -> Observations:
    """Starts of both sides' turns, from small and large games."""
    parts = []
    for cleaners in (2, 4, 7, 11):
        for turns in range(cleaners - 1, 2 * cleaners, cleaners // 4 * 2 + 1):
            states = StateArray.initial(16, Rules(cleaners=cleaners), opening_moves=3 * turns)
            parts.append(states.observations())
    return np.concatenate(parts)
