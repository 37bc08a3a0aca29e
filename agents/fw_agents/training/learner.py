"""What the trainer needs from a method, and what the methods share."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import torch
from numpy.typing import NDArray

from fw_agents.policies.network import Network
from fw_env.arrays import Positions

Tensors = dict[str, NDArray[Any]]


class Phase(NamedTuple):
    """A stretch of training between two checkpoints.

    All of its randomness comes from `seed`, so a resumed run goes on exactly as an unbroken one.
    """

    number: int
    seed: int
    on_steps: Callable[[int], None]


class Lesson(NamedTuple):
    """What a phase did: figures for the logs, and the positions that it took up for training.

    `is_proved` says that it changed nothing, as the network is proved to reach its goal.
    """

    figures: dict[str, float]
    positions: Positions
    is_proved: bool = False


class Learner(Protocol):
    def learn(self, phase: Phase) -> Lesson: ...

    def network(self) -> Network: ...

    def tensors(self) -> Tensors: ...

    def restore(self, tensors: Tensors) -> None: ...


def prefixed(prefix: str, tensors: Mapping[str, Any]) -> Tensors:
    return {
        f"{prefix}/{name}": value.detach().cpu().numpy() if torch.is_tensor(value) else value
        for name, value in tensors.items()
    }


def under(prefix: str, tensors: Tensors) -> Tensors:
    start = f"{prefix}/"
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}


def as_torch(tensors: Tensors) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(array) for name, array in tensors.items()}


def optimiser_tensors(optimiser: torch.optim.Optimizer) -> Tensors:
    tensors: Tensors = {}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= prefixed(str(index), state)
    return tensors


def restore_optimiser(optimiser: torch.optim.Optimizer, tensors: Tensors) -> None:
    indices = {name.partition("/")[0] for name in tensors}
    state = {int(index): as_torch(under(index, tensors)) for index in indices}
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
