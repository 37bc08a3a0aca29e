"""Plain layers with ReLU in one kernel, from the codes of positions to the outputs.

A few positions at a time go through all layers, so nothing leaves the fastest cache. A search's
neighbouring positions have nearly the same active units, so they share each load of a weight.
The sums are those of `SparseProduct`, to the bit, as a unit that is not active adds 0.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from numba.core.registry import cpu_target
from numpy.typing import NDArray

from fw_agents.networks.first_layer import FirstLayer, add_rows
from fw_agents.networks.layers import Layer
from fw_agents.networks.rounded_relu import activate_and_round
from fw_agents.networks.sparse_product import WORD, aligned, in_blocks, nonzero_bits, sum_rows
from fw_env import StateArray
from fw_env.arrays import Floats, Positions
from fw_env.engine.compiling import kernel

MOST_OUTPUTS = 8
_TILE = 8  # Positions that go through the layers together.
_PAIR = 2  # Those that share the loads in a hidden layer.
_GROUP = 8  # And in the last layer.
_RELU = np.float32(0)
_NO_FLOOR = np.float32(-np.inf)


class FusedLayers:
    """For at least two hidden layers, whose widths it pads to multiples of 64.

    With `levels`, it computes as `RoundedMlp` does. The weights are then whole numbers, and `units`
    says for each layer what 1 stands for in each output.
    """

    def __init__(self, layers: list[Layer], units: Sequence[Floats] = (), levels: int = 0) -> None:
        self._outputs = len(layers[-1].bias)
        widest = max(len(bias) + -len(bias) % WORD for _, bias in layers)
        self._scales = aligned(np.zeros((len(units), 2, widest), np.float32))
        if levels:  # The biases are no whole numbers, so they are added after the sums.
            for scale, unit, (_, bias) in zip(self._scales, units, layers, strict=True):
                scale[:, : len(bias)] = unit, bias
            layers = [Layer(weight, np.zeros_like(bias)) for weight, bias in layers]
        padding = [0, *(-len(bias) % WORD for _, bias in layers[:-1]), 0]
        first, *hidden, last = (
            Layer(np.pad(weight, [(0, before), (0, after)]), np.pad(bias, (0, after)))
            for (weight, bias), before, after in zip(layers, padding, padding[1:], strict=False)
        )
        widths = [len(bias) for _, bias in (first, *hidden)]
        # The sums of a pair must fit in the registers, of which AVX-512 has four times the room.
        _, _, features = cpu_target.target_context.codegen().magic_tuple()
        size = int(np.gcd.reduce([128 if "+avx512f" in features else 32, *widths[1:]]))
        self._constants = size, widths[0], widest, levels
        self._widest = widest
        self._first = FirstLayer(first, relu=True, levels=levels)
        self._hidden = tuple(in_blocks(*layer, size) for layer in hidden)
        self._last = in_blocks(*last, MOST_OUTPUTS)[0]

    def __call__(self, states: StateArray) -> Floats:
        """[n, outputs]."""
        outputs = np.empty((len(states), self._outputs), np.float32)
        room = aligned(np.zeros((2, _TILE, self._widest), np.float32))
        active = np.empty((_TILE, self._widest // WORD), np.uint64)
        layers = self._first.table(states.rules), self._hidden, self._last, self._scales
        largest = np.empty(_TILE, np.float32)
        _forward(*self._constants)(states.codes, *layers, room, largest, active, outputs)
        return outputs


@functools.cache
def _forward(size: int, first_width: int, widest: int, levels: int) -> Callable[..., None]:
    floor = _NO_FLOOR if levels else _RELU

    @kernel
    def forward(
        codes: Positions,
        table: Floats,
        hidden: tuple[Floats, ...],
        last: Floats,
        scales: Floats,
        room: Floats,
        largest: Floats,
        active: NDArray[np.uint64],
        outputs: Floats,
    ) -> None:
        for first in range(0, len(codes), _TILE):
            tile = codes[first : first + _TILE]
            add_rows(tile, table, floor, room[0], first_width)
            if levels:
                largest[:] = 1
                _round(room[0], largest, scales[0], widest, levels)
            for number, blocks in enumerate(hidden):
                inputs = room[number % 2]
                sums = room[1 - number % 2]
                words = blocks.shape[1] // WORD
                _find_active(inputs, _PAIR, words, active)
                for block in range(len(blocks)):
                    for row in range(0, _TILE, _PAIR):
                        units = active[row, :words]
                        out = sums[row:, block * size :]
                        sum_rows(blocks[block], inputs[row:], units, floor, out, size, _PAIR)
                if levels:
                    _round(sums, largest, scales[number + 1], widest, levels)
            inputs = room[len(hidden) % 2]
            sums = room[1 - len(hidden) % 2]
            words = len(last) // WORD
            _find_active(inputs, _GROUP, words, active)
            for row in range(0, _TILE, _GROUP):
                units = active[row, :words]
                sum_rows(last, inputs[row:], units, _NO_FLOOR, sums[row:], MOST_OUTPUTS, _GROUP)
            for row in range(len(tile)):
                for output in range(outputs.shape[1]):
                    total = sums[row, output]
                    if levels:
                        step = largest[row] / np.float32(levels)
                        total = total * scales[-1, 0, output] * step + scales[-1, 1, output]
                    outputs[first + row, output] = total

    # It allocates nothing, and threads that count references to the weights slow each other down.
    cast(Any, forward).targetoptions["_nrt"] = False
    return forward


@kernel
def _round(sums: Floats, largest: Floats, scale: Floats, width: int, levels: int) -> None:
    bits = sums.view(np.int32), largest.view(np.int32)
    activate_and_round(sums, largest, *bits, scale[0, :width], scale[1], np.float32(levels))


@kernel
def _find_active(inputs: Floats, count: int, words: int, active: NDArray[np.uint64]) -> None:
    """For each group of so many rows, a bit for each unit that is not 0 in one of them."""
    for first in range(0, _TILE, count):
        for word in range(words):
            bits = np.uint64(0)
            for row in range(first, first + count):
                bits |= nonzero_bits(inputs[row, word * WORD :])
            active[first, word] = bits
