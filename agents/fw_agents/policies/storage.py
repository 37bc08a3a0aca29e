"""A saved agent: a folder with `agent.json` and `weights.safetensors`."""

import hashlib
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pydantic
import safetensors
import safetensors.numpy

from fw_agents.files import read_bytes, write_atomically
from fw_agents.policies.network import Activation, Layer, Network, NetworkPolicy
from fw_env import OBSERVATION_LAYOUT, Rules
from fw_env.arrays import Floats
from fw_env.errors import InputError, quote
from fw_env.rules import Side, rules_from

FORMAT = 1
DESCRIPTION, WEIGHTS = "agent.json", "weights.safetensors"
MAX_DESCRIPTION_BYTES = 100_000
MAX_WEIGHTS_BYTES = 256_000_000


class _Versioned(pydantic.BaseModel, strict=True):
    format: int


class _Description(_Versioned):
    observation_version: int
    rules: dict[str, Any]
    sides: Annotated[list[Side], pydantic.Field(min_length=1, max_length=2)]
    activation: Activation
    weights_sha256: str
    trained: dict[str, Any]


def network_tensors(network: Network, prefix: str = "") -> dict[str, Floats]:
    return {
        f"{prefix}{number}.{name}": array
        for number, layer in enumerate(network.layers)
        for name, array in layer._asdict().items()
    }


def network_from(tensors: dict[str, Any], activation: Activation, prefix: str = "") -> Network:
    own = {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}
    names = [(f"{number}.weight", f"{number}.bias") for number in range(len(own) // 2)]
    if set(own) != {name for pair in names for name in pair}:
        raise InputError("the tensors should be named 0.weight, 0.bias, 1.weight and so on")
    return Network([Layer(own[weight], own[bias]) for weight, bias in names], activation)


def save_agent(
    folder: Path, network: Network, *, rules: Rules, side: Side, trained: dict[str, Any]
) -> None:
    """`trained` says how the agent came about; playing does not depend on it."""
    weights = safetensors.numpy.save(network_tensors(network))
    description = _Description(
        format=FORMAT,
        observation_version=OBSERVATION_LAYOUT.version,
        rules=vars(rules),
        sides=[side],
        activation=network.activation,
        weights_sha256=hashlib.sha256(weights).hexdigest(),
        trained=trained,
    )
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / WEIGHTS, weights)
    write_atomically(folder / DESCRIPTION, description.model_dump_json(indent=2) + "\n")


def load_agent(folder: Path, *, sample: bool = False, seed: int = 0) -> NetworkPolicy:
    try:
        description = _read_description(folder / DESCRIPTION)
        network = _read_network(folder / WEIGHTS, description)
        rules = rules_from(description.rules)
    except InputError as error:
        raise InputError(f"cannot open the agent {folder}: {error}") from None
    return NetworkPolicy(network, rules=rules, sides=description.sides, sample=sample, seed=seed)


def _read_description(path: Path) -> _Description:
    text = read_bytes(path, MAX_DESCRIPTION_BYTES).decode("utf-8-sig", errors="replace")
    try:
        found = _Versioned.model_validate_json(text).format
        if found != FORMAT:
            raise InputError(f"it has format {quote(found)}, and this release reads {FORMAT}")
        description = _Description.model_validate_json(text)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise InputError(": ".join([path.name, *map(str, first["loc"]), first["msg"]])) from None
    if description.observation_version != OBSERVATION_LAYOUT.version:
        raise InputError(
            f"it takes observation format {quote(description.observation_version)},"
            f" and this release has {OBSERVATION_LAYOUT.version}"
        )
    return description


def _read_network(path: Path, description: _Description) -> Network:
    content = read_bytes(path, MAX_WEIGHTS_BYTES)
    try:
        tensors = safetensors.numpy.load(content)
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path.name} is cut or damaged ({quote(str(error))})") from None
    if any(tensor.dtype != np.float32 for tensor in tensors.values()):
        raise InputError(f"{path.name} should hold float32 tensors")
    network = network_from(tensors, description.activation)
    if hashlib.sha256(content).hexdigest() != description.weights_sha256:
        raise InputError(f"{path.name} does not match its checksum in {DESCRIPTION}")
    return network
