"""Saved agents: a folder with `agent.json` and its tensors, or one exported safetensors file."""

import hashlib
import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from fw_agents.common.files import new_folder, opening, read_bytes, write_atomically
from fw_agents.common.tensors import Tensors, checksum, sealed, unsealed
from fw_agents.networks.layers import Activation
from fw_agents.policies.both_sides import BothSides
from fw_agents.policies.network_policy import NetworkPolicy
from fw_agents.storage.agents import Agent, is_network_policy, refuse_error_rate, store_network
from fw_agents.storage.description import FORMAT, METADATA_KEY, WEIGHTS, read_description
from fw_env import Rules
from fw_env.errors import InputError
from fw_env.rules import Side, check_rules, check_side

DESCRIPTION = "agent.json"
STATE = "learner.safetensors"
MAX_DESCRIPTION_BYTES = 100_000
MAX_WEIGHTS_BYTES = 256_000_000
MAX_FILE_BYTES = 2 * MAX_WEIGHTS_BYTES + 1_000_000  # An actor, a critic and their description.


def save(
    layers: Any,
    path: str | os.PathLike[str],
    *,
    rules: Rules | None = None,
    side: Side | None = None,
    activation: Activation = "relu",
) -> Path:
    """Write a saved agent into the new folder `path`, and return that.

    It loads as the policy that was saved, with its depth and sampling. A torch module is saved as
    an ONNX graph, which needs the extra `onnx` and opens without the module's source.

    A temperature is divided into the last of plain layers, so a further one multiplies it. A policy
    with an `error_rate` is refused.

    Args:
        layers: A `NetworkPolicy` or a `ValuePolicy`, or the network for a `NetworkPolicy`.
        rules: The variant that it is for; by default the policy's own.
        side: The side that it plays; by default the policy's own, or both. Of a loaded run, this
            side's agent is saved.
        activation: "relu" or "tanh", between layers that are given as arrays. A policy keeps
            its own.
    """
    if side is not None and isinstance(layers, BothSides):
        layers = layers.agents[check_side(side)]
    refuse_error_rate(layers)
    if is_network_policy(layers):
        policy = layers
    elif hasattr(layers, "sides"):
        raise InputError(
            f"a saved agent holds one NetworkPolicy or ValuePolicy, not a {type(layers).__name__}"
            + (": name a side" if isinstance(layers, BothSides) else "")
        )
    else:
        policy = NetworkPolicy(layers, activation=activation)
    if activation not in ("relu", getattr(policy.network, "activation", None)):
        raise InputError("activation is for layers that are given as arrays, and these are not")
    rules = check_rules(policy.rules if rules is None else rules)
    agent = store_network(policy, rules, None if side is None else check_side(side))
    folder = Path(path).expanduser()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with new_folder(folder) as unfinished:
        write_agent(unfinished, agent)
    return folder


def files_of(agent: Agent) -> dict[str, bytes]:
    """The files that hold its tensors, by name. One that could not be read again is refused."""
    arrays = dict(agent.tensors)
    files = {}
    if agent.description.kind != "learner":
        files = {
            name: arrays.pop(name).tobytes() for name in agent.tensors if name.endswith(".onnx")
        }
    if arrays or not files:
        files[WEIGHTS] = safetensors.numpy.save(arrays)
    size = max(map(len, files.values()))
    if size > MAX_WEIGHTS_BYTES:
        raise InputError(
            f"an agent's network holds at most {MAX_WEIGHTS_BYTES:,} bytes, not {size:,}; in a"
            " learner's state, begin the names of what only training needs with training/"
        )
    return files


def write_agent(folder: Path, agent: Agent) -> None:
    """Write it into `folder`. Its description comes last, so it is whole once that is there."""
    files = files_of(agent)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, content)
    if agent.state:
        write_atomically(folder / STATE, sealed(agent.state))
    description = agent.description.changed(
        format=FORMAT, files=sorted(files), sha256=checksum(agent.tensors)
    )
    write_atomically(folder / DESCRIPTION, description.model_dump_json(indent=2) + "\n")


def read_agent(folder: Path) -> Agent:
    """Open a saved agent's folder, in any format, and check it against its checksum."""
    with opening(f"the agent {folder}", "saved agent"):
        text = read_bytes(folder / DESCRIPTION, MAX_DESCRIPTION_BYTES)
        description = read_description(text.decode("utf-8-sig", errors="replace"), DESCRIPTION)
        tensors: Tensors = {}
        content = b""
        for name in description.files:
            content = read_bytes(folder / name, MAX_WEIGHTS_BYTES)
            if name == WEIGHTS:
                with opening(name, "safetensors file"):
                    tensors |= safetensors.numpy.load(content)
            else:
                tensors[name] = np.frombuffer(content, "u1")
        agent = Agent(description, tensors)
        if description.kind != "learner" and description.files == [WEIGHTS]:
            agent.restore()  # A wrong layer is a clearer cause than the checksum.
        # The older formats have the checksum of the file.
        found = checksum(tensors) if description.format > 2 else hashlib.sha256(content).hexdigest()
        if found != description.sha256:
            raise InputError(f"its weights do not match their checksum in {DESCRIPTION}")
        if (folder / STATE).exists():
            return agent._replace(state=unsealed(read_bytes(folder / STATE, 2 * MAX_WEIGHTS_BYTES)))
        return agent


def write_safetensors(path: Path, agent: Agent) -> None:
    """Export it as one file, whose metadata holds its description and a checksum."""
    text = agent.description.model_dump_json()
    metadata = {METADATA_KEY: text, "sha256": checksum(agent.tensors, text)}
    write_atomically(path, safetensors.numpy.save(agent.tensors, metadata))


def read_safetensors(path: Path) -> Agent:
    """Open a file that `write_safetensors` wrote."""
    with opening(path, "safetensors file"):
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"it is too large: the limit is {MAX_FILE_BYTES:,} bytes")
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if METADATA_KEY not in metadata:
                raise InputError(
                    "freakwave export did not write it; name a run or an agent by its folder, or"
                    " make an agent from your own weights with fw_agents.save"
                )
            text = metadata[METADATA_KEY]
            description = read_description(text, METADATA_KEY)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if metadata.get("sha256") != checksum(tensors, text):
            raise InputError("it does not match its checksum")
        if description.kind == "learner":
            raise InputError("it holds no network")
        agent = Agent(description, tensors)
        agent.restore()  # Checks the network, while the error can still name the file.
        return agent
