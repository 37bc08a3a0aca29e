"""Named arrays, with `/` between the parts of a name, as checkpoints and agents hold them."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]


def prefixed(prefix: str, tensors: Mapping[str, NDArray[Any]]) -> Tensors:
    return {f"{prefix}/{name}": array for name, array in tensors.items()}


def under(prefix: str, tensors: Mapping[str, NDArray[Any]]) -> Tensors:
    start = f"{prefix}/"
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}
