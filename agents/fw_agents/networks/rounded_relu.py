"""The step between two layers in whole numbers."""

from typing import Any

import numpy as np

from fw_agents.networks.sparse_product import Numbers
from fw_env.engine.compiling import kernel


@kernel
def activate_and_round(
    sums: Numbers,
    largest: Numbers,
    sum_bits: Numbers,
    largest_bits: Numbers,
    unit: Numbers,
    bias: Numbers,
    levels: Any,
) -> None:
    """Turn a layer's `sums` [n, units] into the next one's inputs, and update `largest` [n].

    The bits are those two arrays, viewed as integers. Positive numbers have the same order there,
    and only a loop that compares integers becomes vector code.
    """
    zero = levels - levels
    for row in range(len(sums)):
        step = largest[row] / levels
        for column in range(len(unit)):
            value = sums[row, column] * unit[column] * step + bias[column]
            sums[row, column] = zero if value < zero else value
        largest[row] = 1e-30
        highest = largest_bits[row]
        for column in range(len(unit)):
            highest = max(highest, sum_bits[row, column])
        largest_bits[row] = highest
        factor = levels / largest[row]
        for column in range(len(unit)):
            sums[row, column] = np.rint(sums[row, column] * factor)
