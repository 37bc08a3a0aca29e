"""Instructions that Numba cannot express."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def spread_bits(_typing: Any, array: Any, row: Any, column: Any, bits: Any, width: Any) -> Any:
    """Set `array[row, column + i]` to bit i of `bits`, for each i below the constant `width`.

    Numba does not vectorise the same loop, and the one-hot stores are most of a batch step.
    """
    if not isinstance(width, types.IntegerLiteral) or array.layout != "C":
        return None
    lanes = width.literal_value

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        target = context.make_array(array)(context, builder, arguments[0])
        first = cgutils.get_item_pointer(context, builder, array, target, arguments[1:3])
        vector = ir.VectorType(context.get_data_type(array.dtype), lanes)
        chosen = builder.bitcast(
            builder.trunc(arguments[3], ir.IntType(lanes)), ir.VectorType(ir.IntType(1), lanes)
        )
        ones, zeros = (ir.Constant(vector, [vector.element(bit)] * lanes) for bit in (1, 0))
        values = builder.select(chosen, ones, zeros)
        builder.store(values, builder.bitcast(first, vector.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.void(array, types.intp, types.intp, types.int64, width), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_typing: Any, array: Any, offset: Any) -> Any:
    """Start fetching the memory `offset` bytes into `array`. Past its end, that is harmless."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        start = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.gep(builder.bitcast(start, cgutils.voidptr_t), [arguments[1]])
        for_writing, into_all_caches, as_data = map(cgutils.int32_t, (1, 3, 1))
        signature = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], signature)
        builder.call(function, [address, for_writing, into_all_caches, as_data])
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def peek(_typing: Any, array: Any) -> Any:
    """The first int64 of `array`, read anew each time, as another thread may change it."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        start = context.make_array(array)(context, builder, arguments[0]).data
        return builder.load_atomic(start, "acquire", 8)

    return types.int64(array), generate
