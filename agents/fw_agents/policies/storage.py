"""A saved agent: a folder with `agent.json` and `weights.safetensors`."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import pydantic
import safetensors
import safetensors.numpy

from fw_agents.files import new_folder, read_bytes, write_atomically
from fw_agents.policies.layers import Activation
from fw_agents.policies.network import NetworkPolicy
from fw_agents.policies.stored import Architecture, StoredPolicy, store_network
from fw_env import OBSERVATION_LAYOUT, Rules
from fw_env.errors import InputError, quote
from fw_env.rules import SIDES, Side, check_rules, check_side, rules_from

FORMAT = 2  # Format 1 is a policy network without a critic, and lacks the keys that say so.
DESCRIPTION, WEIGHTS = "agent.json", "weights.safetensors"
MAX_DESCRIPTION_BYTES = 100_000
MAX_WEIGHTS_BYTES = 256_000_000


class _Versioned(pydantic.BaseModel, strict=True):
    format: int


class _Description(Architecture, _Versioned, frozen=True):  # type: ignore[misc]
    observation_version: int
    rules: dict[str, Any]
    sides: Annotated[list[Side], pydantic.Field(min_length=1, max_length=2)]
    activation: Activation
    weights_sha256: str
    trained: dict[str, Any]


class Agent(NamedTuple):
    """`side` is None for both. `trained` says how it came about; playing does not depend on it."""

    policy: StoredPolicy
    rules: Rules
    side: Side | None
    trained: dict[str, Any]


def save(
    layers: Iterable[Any] | Any,
    path: str | os.PathLike[str],
    *,
    rules: Rules | None = None,
    side: Side | None = None,
    activation: Activation = "relu",
) -> Path:
    """Write a multilayer perceptron as a saved agent into the new folder `path`, and return that.

    Args:
        layers: `[(weight [in, out], bias [out]), ...]` from 84 inputs to 7 logits, as arrays or
            tensors. A `NetworkPolicy` or `ValuePolicy` will do too, and brings its own activation.
        rules: The variant that it is for.
        side: The side that it plays; by default both.
        activation: "relu" or "tanh", between the layers.
    """
    policy: Any = layers if store_network(layers) else NetworkPolicy(layers, activation=activation)
    stored, folder = store_network(policy), Path(path).expanduser()
    assert stored is not None
    own_side = None if policy.sides == SIDES else policy.sides[0]
    side = own_side if side is None else check_side(side)
    agent = Agent(stored, check_rules(policy.rules if rules is None else rules), side, {})
    folder.parent.mkdir(parents=True, exist_ok=True)
    with new_folder(folder) as unfinished:
        write_agent(unfinished, agent)
    return folder


def write_agent(folder: Path, agent: Agent) -> None:
    weights = safetensors.numpy.save(agent.policy.tensors)
    if len(weights) > MAX_WEIGHTS_BYTES:
        raise InputError(
            f"an agent holds at most {MAX_WEIGHTS_BYTES:,} bytes, not {len(weights):,}; in a"
            " learner's state, begin the names of what only training needs with training/"
        )
    description = _Description(
        format=FORMAT,
        observation_version=OBSERVATION_LAYOUT.version,
        rules=vars(agent.rules),
        sides=list(SIDES) if agent.side is None else [agent.side],
        weights_sha256=hashlib.sha256(weights).hexdigest(),
        trained=agent.trained,
        **dict(agent.policy.architecture),
    )
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / WEIGHTS, weights)
    text = description.model_dump_json(indent=2, exclude_defaults=True)
    write_atomically(folder / DESCRIPTION, text + "\n")


def read_agent(folder: Path) -> Agent:
    description = _read_description(folder / DESCRIPTION)
    content = read_bytes(folder / WEIGHTS, MAX_WEIGHTS_BYTES)
    try:
        tensors = safetensors.numpy.load(content)
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{WEIGHTS} is cut or damaged ({quote(str(error))})") from None
    fields = {name: getattr(description, name) for name in Architecture.model_fields}
    stored, rules = StoredPolicy(Architecture(**fields), tensors), rules_from(description.rules)
    if description.kind != "learner":
        if any(tensor.dtype != np.float32 for tensor in tensors.values()):
            raise InputError(f"{WEIGHTS} should hold float32 tensors")
        stored.restore(rules, None)  # A wrong layer is a clearer cause than the checksum.
    if hashlib.sha256(content).hexdigest() != description.weights_sha256:
        raise InputError(f"{WEIGHTS} does not match its checksum in {DESCRIPTION}")
    side = description.sides[0] if len(set(description.sides)) == 1 else None
    return Agent(stored, rules, side, description.trained)


def first_fault(source: str, error: pydantic.ValidationError) -> InputError:
    first = error.errors()[0]
    return InputError(": ".join([source, *map(str, first["loc"]), first["msg"]]))


def _read_description(path: Path) -> _Description:
    text = read_bytes(path, MAX_DESCRIPTION_BYTES).decode("utf-8-sig", errors="replace")
    try:
        found = _Versioned.model_validate_json(text).format
        if not 1 <= found <= FORMAT:
            raise InputError(f"it has format {quote(found)}, and this release reads 1 to {FORMAT}")
        description = _Description.model_validate_json(text)
    except pydantic.ValidationError as error:
        raise first_fault(path.name, error) from None
    if description.observation_version != OBSERVATION_LAYOUT.version:
        raise InputError(
            f"it takes observation format {quote(description.observation_version)},"
            f" and this release has {OBSERVATION_LAYOUT.version}"
        )
    return description
