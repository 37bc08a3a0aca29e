"""An n-tuple network: a value is a sum of weights, one for what each part of the board shows.

It takes a tenth of the time of a small neural network, both to ask and to fit.
"""

import numpy as np

from fw_agents.search.position_sets import code_bits
from fw_env.arrays import Doubles, Floats, Integers
from fw_env.engine.compiling import kernel

_ALL = range(7)
_HASH_FACTOR = 0x5851F42D4C957F2D


def _neighbours(count: int, *, round_: bool) -> list[int]:
    groups = [range(first, first + count) for first in range(len(_ALL) - count + 1)]
    return [code_bits(cleaners=places, waves=places, round_=round_) for places in groups]


# Each part is a mask for positions' codes. The first ones see a position's context too.
_WITH_CONTEXT = (
    code_bits(),
    code_bits(round_=True, score=True),
    code_bits(cleaners=_ALL, round_=True),
    code_bits(waves=_ALL),
    code_bits(waves=_ALL, round_=True),
)
_PARTS = np.array(
    [
        *_WITH_CONTEXT,
        code_bits(cleaners=_ALL),
        code_bits(cleaners=_ALL, waves=_ALL[:4]),
        code_bits(cleaners=_ALL, waves=_ALL[4:]),
        code_bits(cleaners=_ALL, waves=_ALL, round_=True, score=True),
        *_neighbours(2, round_=True),
        *_neighbours(3, round_=False),
        *_neighbours(4, round_=True),
        *_neighbours(6, round_=False),
    ]
)
_SEEING_CONTEXT = len(_WITH_CONTEXT)


class NTuples:
    """All parts share one hash table of 2 ** `bits` weights, which begin as 0.

    A context is any small number that the caller knows about a position.
    """

    def __init__(self, bits: int) -> None:
        self._weights, self._shift = np.zeros(1 << bits, np.float32), 64 - bits

    def __call__(self, codes: Integers, contexts: Integers) -> Doubles:
        return _sums(codes, contexts, self._weights, self._shift)

    def fit(self, codes: Integers, contexts: Integers, targets: Doubles, rate: float) -> None:
        """Move each value in turn this share of the way to its target."""
        _fit(codes, contexts, targets, rate, self._weights, self._shift)


@kernel
def _place(code: int, context: int, part: int, shift: int) -> np.uint64:
    salt = (context * (part < _SEEING_CONTEXT) << 8 | part) * _HASH_FACTOR
    key = np.uint64(code & _PARTS[part] ^ salt)
    return (key ^ key >> np.uint64(32)) * np.uint64(_HASH_FACTOR) >> np.uint64(shift)


@kernel
def _sums(codes: Integers, contexts: Integers, weights: Floats, shift: int) -> Doubles:
    sums = np.zeros(len(codes))
    for part in range(len(_PARTS)):  # Outermost, so that its weights stay in the cache.
        for row in range(len(codes)):
            sums[row] += weights[_place(codes[row], contexts[row], part, shift)]
    return sums


@kernel
def _fit(
    codes: Integers, contexts: Integers, targets: Doubles, rate: float, weights: Floats, shift: int
) -> None:
    places = np.empty(len(_PARTS), np.uint64)
    for row in range(len(codes)):
        error = targets[row]
        for part in range(len(_PARTS)):
            places[part] = _place(codes[row], contexts[row], part, shift)
            error -= weights[places[part]]
        for place in places:
            weights[place] += rate * error / len(_PARTS)
