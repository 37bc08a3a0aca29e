"""A method keeps its games and its replay once for each variant, and the variants take turns."""

from collections.abc import Sequence
from typing import Protocol

from fw_agents.common.tensors import Tensors, prefixed, under


class Stateful(Protocol):
    def state_dict(self) -> Tensors: ...

    def load_state_dict(self, state: Tensors) -> None: ...


def state_of_each(parts: Sequence[Stateful]) -> Tensors:
    """The first variant's names have no prefix, so they are those of a run without variants."""
    state = parts[0].state_dict()
    for number, part in enumerate(parts[1:], start=1):
        state |= prefixed(f"variant/{number}", part.state_dict())
    return state


def load_each(parts: Sequence[Stateful], state: Tensors) -> None:
    for number, part in enumerate(parts):
        part.load_state_dict(under(f"variant/{number}", state) if number else state)
