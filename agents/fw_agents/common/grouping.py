"""Rows in groups: by their parent, which counts up from 0 and leaves none out, or by a key."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fw_env.arrays import Integers
from fw_env.engine.compiling import kernel


def highest_by_parent(scores: NDArray[Any], parents: Integers) -> NDArray[Any]:
    """[groups]: each parent's highest score, from the `scores` and ascending `parents` [n]."""
    return scores[best_rows(scores, parents)]


@kernel
def best_rows(scores: NDArray[Any], parents: Integers) -> Integers:
    """[groups]: for each parent, the first of its rows with the highest score."""
    best = np.empty(len(scores), np.int64)
    groups = 0
    for row in range(len(scores)):
        if row == 0 or parents[row] != parents[row - 1]:
            groups += 1
            best[groups - 1] = row
        elif scores[row] > scores[best[groups - 1]]:
            best[groups - 1] = row
    return best[:groups]


def distinct_rows(keys: Integers) -> tuple[Integers, Integers]:
    """Group rows by their `keys` [n].

    Returns:
        One row for each distinct key, by ascending key; and [n], each row's place among those.
    """
    order = np.argsort(keys)  # Quicker than the stable sort of `np.unique`.
    ascending = keys[order]
    is_new = np.ones(len(keys), np.bool_)
    is_new[1:] = ascending[1:] != ascending[:-1]
    places = np.empty(len(keys), np.int64)
    places[order] = np.cumsum(is_new) - 1
    return order[is_new], places
