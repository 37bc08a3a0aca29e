"""A network's first layer, straight from the codes of positions.

Each field of a position's code sets its own numbers of the observation. So the first layer is a sum
of one row for each field, from a table that is worked out once, as in the NNUE of chess programs.
"""

import functools

import numpy as np

from fw_agents.networks.layers import Layer
from fw_agents.networks.sparse_product import SparseProduct, aligned
from fw_env import Rules
from fw_env.arrays import Floats, Observations, Positions
from fw_env.engine import game
from fw_env.engine.compiling import kernel
from fw_env.engine.encoding import observe

# The bits at which the fields begin, and at which the last one ends.
_EDGES = np.array([*range(0, game.MOVED_AT + 1, 8), game.ROUND_AT, game.SAVED_AT, 63])
_SIZES = 1 << np.diff(_EDGES)
_FIRST_ROWS = _SIZES.cumsum() - _SIZES


class FirstLayer:
    """With `levels`, its inputs are the observation times that, rounded to whole numbers."""

    def __init__(self, layer: Layer, *, relu: bool, levels: int = 0) -> None:
        self._levels = levels
        self._layer = layer
        self._floor = np.float32(0 if relu else -np.inf)
        self._tables: dict[int, Floats] = {}

    def __call__(self, codes: Positions, rules: Rules) -> Floats:
        """Its outputs [n, units] in n positions."""
        sums = np.empty((len(codes), len(self._layer.bias)), np.float32)
        add_rows(codes, self.table(rules), self._floor, sums, sums.shape[1])
        return sums

    def table(self, rules: Rules) -> Floats:
        """[rows, units], for `add_rows`."""
        options = game.options_of(rules)
        if options not in self._tables:
            table = aligned(SparseProduct(self._layer.weight)(_parts(options, self._levels)))
            table[: _SIZES[0]] += self._layer.bias
            self._tables[options] = table
        return self._tables[options]


@functools.cache
def _parts(options: int, levels: int) -> Observations:
    """What each value of each field adds to the observation."""
    codes = [np.arange(size) << edge for size, edge in zip(_SIZES, _EDGES[:-1], strict=True)]
    observations = observe(np.concatenate(codes), options)[0]
    if levels:
        observations = np.rint(observations * levels)
    observations[_SIZES[0] :] -= observations[0]
    return observations


@kernel
def add_rows(codes: Positions, table: Floats, floor: np.float32, sums: Floats, units: int) -> None:
    """Write the layer's first so many outputs in each position into its row of `sums`."""
    for row, code in enumerate(codes):
        for unit in range(units):
            total = np.float32(0)
            for field in range(len(_SIZES)):
                value = code >> _EDGES[field] & _SIZES[field] - 1
                total += table[np.uint64(_FIRST_ROWS[field] + value), unit]
            sums[row, unit] = max(total, floor)
