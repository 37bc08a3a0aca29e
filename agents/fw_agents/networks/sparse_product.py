"""A layer's matrix product that skips the inputs which are 0.

Most numbers of an observation are, and most outputs of a ReLU. So this takes a fraction of the time
of NumPy's product, which is most of the time that a search takes. Its sums have one order, so a
row's result does not depend on the other rows.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from fw_env.engine.compiling import kernel

Numbers = NDArray[Any]
_BLOCKS = 8, 16, 64  # Outputs at a time. The sums of the most still fit in the registers.
WORD = 64  # Inputs at a time.
_CACHE_LINE = 64


class SparseProduct:
    """`inputs @ weight + bias` in the precision of `weight`, and then ReLU if `relu`."""

    def __init__(self, weight: Numbers, bias: Numbers | float = 0, *, relu: bool = False) -> None:
        self.weight = weight
        self._outputs = weight.shape[1]
        size = next((size for size in _BLOCKS if size >= self._outputs), _BLOCKS[-1])
        self._blocks = in_blocks(weight, bias, size)
        self._floor = weight.dtype.type(0 if relu else -np.inf)

    def __call__(self, inputs: Numbers) -> Numbers:
        inputs = np.ascontiguousarray(inputs, self._blocks.dtype)
        count, rows, block = self._blocks.shape
        if inputs.shape[1:] != (rows - 1,):  # The kernel checks no bounds.
            raise ValueError(f"a layer cannot take inputs of the shape {list(inputs.shape)}")
        sums = np.empty((len(inputs), count * block), inputs.dtype)
        _multiplier(block)(inputs, self._blocks, self._floor, sums)
        return sums[:, : self._outputs]


def in_blocks(weight: Numbers, bias: Numbers | float, size: int) -> Numbers:
    """[blocks, inputs + 1, size]: the weights of so many outputs at a time, and their biases."""
    inputs, outputs = weight.shape
    padded = np.zeros((inputs + 1, -(-outputs // size) * size), weight.dtype)
    padded[:-1, :outputs] = weight
    padded[-1, :outputs] = bias
    return aligned(padded.reshape(inputs + 1, -1, size).swapaxes(0, 1))


def aligned(numbers: Numbers) -> Numbers:
    """A copy at the start of a cache line. Loads that straddle two are slower."""
    room = np.empty(numbers.nbytes + _CACHE_LINE, np.uint8)
    copy = room[-room.ctypes.data % _CACHE_LINE :][: numbers.nbytes].view(numbers.dtype)
    copy[:] = numbers.ravel()
    return copy.reshape(numbers.shape)


@functools.cache
def _multiplier(size: int) -> Callable[[Numbers, Numbers, float, Numbers], None]:
    @kernel
    def multiply(inputs: Numbers, blocks: Numbers, floor: float, sums: Numbers) -> None:
        rows, width = inputs.shape
        in_use = np.zeros((rows, (width + WORD - 1) // WORD), np.uint64)
        for row in range(rows):
            for word in range(in_use.shape[1]):
                first = word * WORD
                if row * width + first + WORD <= inputs.size:
                    # What it reads of the next row is shifted out.
                    beyond = np.uint64(max(first + WORD - width, 0))
                    in_use[row, word] = nonzero_bits(inputs[row, first:]) << beyond >> beyond
                else:
                    for bit in range(width - first):
                        is_used = np.uint64(inputs[row, first + bit] != 0)
                        in_use[row, word] |= is_used << np.uint64(bit)
        for block in range(len(blocks)):  # Outermost, so that a block stays in the cache.
            for row in range(rows):
                out = sums[row:, block * size :]
                sum_rows(blocks[block], inputs[row:], in_use[row], floor, out, size, 1)

    return multiply


@intrinsic  # type: ignore[untyped-decorator]
def nonzero_bits(_typing: Any, array: Any) -> Any:
    """A bit for each of the 64 numbers from the start of `array` on, whatever its length."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        start = context.make_array(array)(context, builder, arguments[0]).data
        vector = ir.VectorType(context.get_data_type(array.dtype), WORD)
        numbers = builder.load(builder.bitcast(start, vector.as_pointer()), align=1)
        differs = builder.fcmp_unordered("!=", numbers, vector(None))
        return builder.bitcast(differs, ir.IntType(WORD))

    return types.uint64(array), generate


def _repeated(builder: Any, vector: Any, number: Any) -> Any:
    once = builder.insert_element(vector(None), number, cgutils.int32_t(0))
    return builder.shuffle_vector(once, once, ir.VectorType(cgutils.int32_t, vector.count)(None))


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def sum_rows(
    _typing: Any, block: Any, factors: Any, words: Any, floor: Any, out: Any, size: Any, count: Any
) -> Any:
    """For the first `count` rows of `factors` and `out`, with `size` sums each:
    `out` = max(`floor`, the last row of `block` + each row with a bit in `words` x its factor).

    Numba would keep the sums in memory.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def array(argument: int) -> Any:
            return context.make_array(signature.args[argument])(
                context, builder, arguments[argument]
            )

        def address(argument: int, *indices: Any) -> Any:
            kind = signature.args[argument]
            return cgutils.get_item_pointer(context, builder, kind, array(argument), indices)

        vector = ir.VectorType(context.get_data_type(floor), size.literal_value)
        rows = list(map(cgutils.intp_t, range(count.literal_value)))

        def weights(number: Any) -> Any:
            first_row = builder.bitcast(array(0).data, vector.as_pointer())
            return builder.load(builder.gep(first_row, [number]), align=1)

        last = builder.sub(builder.extract_value(array(0).shape, 0), cgutils.intp_t(1))
        sums = [cgutils.alloca_once_value(builder, weights(last)) for _ in rows]
        with cgutils.for_range(builder, array(2).nitems) as word:
            found = builder.load(address(2, word.index))
            left = cgutils.alloca_once_value(builder, found)
            first = builder.shl(word.index, found.type(6))
            with cgutils.for_range(builder, builder.ctpop(found)):
                now = builder.load(left)
                number = builder.add(first, builder.cttz(now, cgutils.true_bit))
                for row, total in zip(rows, sums, strict=True):
                    factor = _repeated(builder, vector, builder.load(address(1, row, number)))
                    term = builder.fmul(factor, weights(number), flags=["contract"])
                    builder.store(
                        builder.fadd(builder.load(total), term, flags=["contract"]), total
                    )
                builder.store(builder.and_(now, builder.sub(now, now.type(1))), left)
        least = _repeated(builder, vector, arguments[3])
        for row, total in zip(rows, map(builder.load, sums), strict=True):
            floored = builder.select(builder.fcmp_ordered("<", total, least), least, total)
            target = builder.bitcast(address(4, row, rows[0]), vector.as_pointer())
            builder.store(floored, target, align=1)

    return types.void(block, factors, words, floor, out, size, count), generate
