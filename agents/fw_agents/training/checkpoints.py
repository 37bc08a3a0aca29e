"""A run's checkpoint: one safetensors file that holds all that resuming needs, and no pickle.

Its tensors are named, for each side (a learner of both sides counts as the cleaners'):

    learner/SIDE/...     the learner's own state
    last/SIDE/...        its policy, and `best/SIDE/...` its best so far
    league/SIDE/N/...    its past opponents
    trained_on/SIDE      which positions of the fixed suite it has trained on
"""

import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydantic
import safetensors
import safetensors.numpy

from fw_agents.files import read_bytes, write_atomically
from fw_agents.policies.stored import Architecture, StoredPolicy
from fw_agents.tensors import Tensors, under
from fw_agents.training.format_1 import upgraded
from fw_env.errors import InputError, quote
from fw_env.rules import Side

FORMAT = 2
MAX_CHECKPOINT_BYTES = 8_000_000_000
Row = dict[str, int | float | str | None]


class RunState(pydantic.BaseModel, ser_json_inf_nan="constants"):
    """All of a checkpoint but its tensors."""

    format: int = FORMAT
    phases_done: int = 0
    phases_in_budget: int | None = None  # As many as `cpu_seconds` is expected to allow.
    seconds: float = 0
    cpu_seconds: float = 0
    rows: list[Row] = []
    best: dict[Side, tuple[float, int]] = {}  # Its selection score, and its steps.
    finished: list[Side] = []
    architectures: dict[Side, Architecture] = {}

    def steps_of(self, side: Side) -> int:
        return max((int(row["steps"] or 0) for row in self.rows if row["side"] == side), default=0)


class Checkpoint(NamedTuple):
    state: RunState
    tensors: Tensors

    def policies(self, which: str) -> dict[Side, StoredPolicy]:
        """Each side's "last" or "best"."""
        sides = self.state.best if which == "best" else self.state.architectures
        return {
            side: StoredPolicy(
                self.state.architectures[side], under(f"{which}/{side}", self.tensors)
            )
            for side in sides
        }


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    arrays = {name: np.asarray(tensor, order="C") for name, tensor in checkpoint.tensors.items()}
    # As a tensor, since safetensors limits the size of its header.
    arrays["progress"] = np.frombuffer(checkpoint.state.model_dump_json().encode(), np.uint8)
    arrays["sha256"] = np.frombuffer(_digest(arrays), np.uint8)
    write_atomically(path, safetensors.numpy.save(arrays))


def read_checkpoint(path: Path, reward: str) -> Checkpoint:
    """`reward` is the run's, which format 1 does not record."""
    content = read_bytes(path, MAX_CHECKPOINT_BYTES)
    try:
        tensors = safetensors.numpy.load(content)
        if tensors.pop("sha256").tobytes() != _digest(tensors):
            raise ValueError
        fields: dict[str, Any] = json.loads(tensors.pop("progress").tobytes())
        if fields["format"] == 1:
            fields, tensors = upgraded(fields, tensors, reward)
        if (found := fields["format"]) == FORMAT:
            return Checkpoint(RunState.model_validate(fields), tensors)
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is cut or damaged") from None
    raise InputError(f"{path} has format {quote(found)}; this release reads 1 to {FORMAT}")


def _digest(tensors: Tensors) -> bytes:
    digest = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {tensor.shape}".encode() + tensor.tobytes())
    return digest.digest()
