"""Writing the bits of an integer as zeros and ones, in one vector store."""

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
