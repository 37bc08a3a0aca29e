"""An agent as one safetensors file, and the description that every exported file carries."""

import hashlib
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pydantic
import safetensors
import safetensors.numpy

from fw_agents.files import opening, write_atomically
from fw_agents.policies.storage import MAX_WEIGHTS_BYTES, Agent, first_fault
from fw_agents.policies.stored import Architecture, StoredPolicy
from fw_agents.tensors import Tensors
from fw_env import OBSERVATION_LAYOUT
from fw_env.errors import InputError, quote
from fw_env.rules import SIDES, Side, rules_from

FORMAT = 1
METADATA_KEY = "freak_wave"
MAX_FILE_BYTES = MAX_WEIGHTS_BYTES + 1_000_000  # Any saved agent, and its description.


class _Versions(pydantic.BaseModel, strict=True, frozen=True):
    format: int
    observation_version: int


class Description(_Versions, frozen=True):
    """`trained` and `settings`, a run's whole config, are for people: playing ignores them."""

    rules: dict[str, Any] | None
    sides: Annotated[list[Side], pydantic.Field(min_length=1, max_length=2)]
    architecture: Architecture
    ignores_score: bool
    trained: dict[str, Any]
    settings: dict[str, Any] | None

    @property
    def side(self) -> Side | None:
        return None if set(self.sides) == set(SIDES) else self.sides[0]


def read_description(text: str) -> Description:
    try:
        found = _Versions.model_validate_json(text)
        if (found.format, found.observation_version) != (FORMAT, OBSERVATION_LAYOUT.version):
            raise InputError(
                f"it has format {quote(found.format)} and observation format"
                f" {quote(found.observation_version)}, and this release reads {FORMAT} and"
                f" {OBSERVATION_LAYOUT.version}"
            )
        return Description.model_validate_json(text)
    except pydantic.ValidationError as error:
        raise first_fault(METADATA_KEY, error) from None


def write_safetensors(path: Path, tensors: Tensors, description: Description) -> None:
    text = description.model_dump_json()
    metadata = {METADATA_KEY: text, "sha256": _digest(text, tensors)}
    write_atomically(path, safetensors.numpy.save(tensors, metadata))


def read_safetensors(path: Path) -> Agent:
    with opening(path, "safetensors file"):
        return _read(path)


def _read(path: Path) -> Agent:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"it is too large: the limit is {MAX_FILE_BYTES:,} bytes")
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata() or {}
        if METADATA_KEY not in metadata:
            raise InputError(
                "freakwave export did not write it; name a run or an agent by its folder, or make"
                " an agent from your own weights with fw_agents.save"
            )
        description = read_description(metadata[METADATA_KEY])
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (no dict)
    if metadata.get("sha256") != _digest(metadata[METADATA_KEY], tensors):
        raise InputError("it does not match its checksum")
    if description.architecture.kind == "learner":
        raise InputError("it holds no network")
    stored = StoredPolicy(description.architecture, tensors)
    rules: Any = None if description.rules is None else rules_from(description.rules)
    stored.restore(rules, None)  # Checks the layers, while the error can still name the file.
    return Agent(stored, rules, description.side, description.trained)


def _digest(description: str, tensors: Tensors) -> str:
    digest = hashlib.sha256(description.encode())
    for name in sorted(tensors):
        tensor = np.ascontiguousarray(tensors[name])
        digest.update(f"\n{name} {tensor.dtype.str} {list(tensor.shape)}\n".encode())
        digest.update(tensor.tobytes())
    return digest.hexdigest()
