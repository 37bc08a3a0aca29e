"""Plain layers for searches, which ask about many positions: from codes straight to outputs.

Each field of a position's code sets its own numbers of the observation. So the first layer is a sum
of one row for each field, from a table that is worked out once, as in the NNUE of chess programs.
"""

import functools

import numpy as np

from fw_agents.policies.networks import Activation, Layer, activate, check_finite
from fw_agents.policies.sparse_product import SparseProduct
from fw_env import StateArray
from fw_env.arrays import Floats, Observations, Positions
from fw_env.engine import game
from fw_env.engine.compiling import kernel
from fw_env.engine.encoding import observe

_ROWS_AT_ONCE = 1024  # So that a layer's output stays in the processor's cache.
# The bits at which the fields begin, and at which the last one ends.
_EDGES = np.array([*range(0, game.MOVED_AT + 1, 8), game.ROUND_AT, game.SAVED_AT, 63])
_SIZES = 1 << np.diff(_EDGES)
_FIRST_ROWS = _SIZES.cumsum() - _SIZES


class OrderedLayers:
    """Its sums have one order, so that a position's outputs do not depend on the others."""

    def __init__(self, layers: list[Layer], activation: Activation = "relu") -> None:
        self._first, self._activation = layers[0], activation
        self._outputs, self._tables = len(layers[-1].bias), dict[int, Floats]()
        self._floor = np.float32(0 if activation == "relu" and len(layers) > 1 else -np.inf)
        self._products = [
            SparseProduct(*layer, relu=activation == "relu" and number < len(layers))
            for number, layer in enumerate(layers[1:], start=2)
        ]

    def __call__(self, states: StateArray) -> Floats:
        options, codes = game.options_of(states.rules), states.codes
        if options not in self._tables:
            table = np.ascontiguousarray(SparseProduct(self._first.weight)(_parts(options)))
            table[: _SIZES[0]] += self._first.bias
            self._tables[options] = table
        outputs = np.empty((len(codes), self._outputs), np.float32)
        for start in range(0, len(outputs), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            hidden = _first_layer(codes[rows], self._tables[options], self._floor)
            for product in self._products:
                if self._activation != "relu":
                    activate(hidden, self._activation)
                hidden = product(hidden)
            outputs[rows] = hidden
        check_finite(outputs)
        return outputs


@functools.cache
def _parts(options: int) -> Observations:
    """What each value of each field adds to the observation."""
    codes = [np.arange(size) << edge for size, edge in zip(_SIZES, _EDGES[:-1], strict=True)]
    observations = observe(np.concatenate(codes), options)[0]
    observations[_SIZES[0] :] -= observations[0]
    return observations


@kernel
def _first_layer(codes: Positions, table: Floats, floor: np.float32) -> Floats:
    sums = np.empty((len(codes), table.shape[1]), np.float32)
    for row, code in enumerate(codes):
        for unit in range(table.shape[1]):
            total = np.float32(0)
            for field in range(len(_SIZES)):
                value = code >> _EDGES[field] & _SIZES[field] - 1
                total += table[np.uint64(_FIRST_ROWS[field] + value), unit]
            sums[row, unit] = max(total, floor)
    return sums
