"""Between our networks and MaskablePPO's policies and zips."""

import io
import json
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from sb3_contrib import MaskablePPO

from fw_agents.files import replacing
from fw_agents.policies.layers import Activation, Layer
from fw_agents.policies.network import Network, NetworkPolicy
from fw_agents.sb3.vec_env import make_vec_env
from fw_env.errors import InputError, quote

MAX_MEMBER_BYTES = 256_000_000
ACTIVATIONS: dict[Activation, type[torch.nn.Module]] = {
    "relu": torch.nn.ReLU,
    "tanh": torch.nn.Tanh,
}
_HIDDEN = "mlp_extractor.policy_net."
_KNOWN_TENSOR = re.compile(
    r"(mlp_extractor\.(policy|value)_net\.\d+|(action|value)_net)\.(weight|bias)"
)


def actor_layers(count: int) -> list[str]:
    """The names of an MlpPolicy's `count` layers from observations to logits."""
    return [*(f"{_HIDDEN}{2 * number}" for number in range(count - 1)), "action_net"]


def network_of(tensors: Mapping[str, torch.Tensor], activation: Activation) -> Network:
    """The actor in an MlpPolicy's `state_dict`."""
    names = actor_layers(sum(name.startswith(_HIDDEN) for name in tensors) // 2 + 1)

    def array(name: str) -> Any:
        return tensors[name].detach().cpu().float().numpy()

    return Network([Layer(array(f"{n}.weight").T, array(f"{n}.bias")) for n in names], activation)


def read_network(path: Path) -> Network:
    """The actor in a MaskablePPO zip. Nothing in the file gets to run.

    SB3's pickled objects are never opened: their readable descriptions are enough. The tensors go
    through torch's `weights_only` reader, which builds tensors and plain containers alone.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            data = json.loads(_member(archive, "data"))
            weights = _member(archive, "policy.pth")
        activation = _activation(data)
        with zipfile.ZipFile(io.BytesIO(weights)) as inner:
            _check_size(sum(member.file_size for member in inner.infolist()))
        tensors = torch.load(io.BytesIO(weights), map_location="cpu", weights_only=True)
        if strange := [name for name in tensors if not _KNOWN_TENSOR.fullmatch(name)]:
            raise InputError(f"its policy is no plain MlpPolicy: it has {quote(strange[0])}")
        _check_size(sum(4 * tensor.numel() for tensor in tensors.values()))
        return network_of(tensors, activation)
    except InputError as error:
        raise InputError(f"cannot open {path}: {error}") from None
    except Exception as error:  # Three readers of foreign bytes, each with errors of its own.
        raise InputError(
            f"cannot open {path}: it is no sound MaskablePPO zip ({type(error).__name__})"
        ) from error


def _check_size(size: int) -> None:
    if size > MAX_MEMBER_BYTES:
        raise InputError(f"it unpacks to more than {MAX_MEMBER_BYTES:,} bytes")


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    _check_size(archive.getinfo(name).file_size)
    return archive.read(name)


def _activation(data: dict[str, Any]) -> Activation:
    advice = "wrap the model in a function and name it as module:attribute"
    module = data["policy_class"].get("__module__")
    options = data["policy_kwargs"]
    if module != "sb3_contrib.common.maskable.policies":
        raise InputError(f"its policy is from {quote(module)}, not MaskablePPO's own; {advice}")
    if "FlattenExtractor" not in options.get("features_extractor_class", "FlattenExtractor"):
        raise InputError(f"it has a features extractor of its own; {advice}")
    described = options.get("activation_fn", str(torch.nn.Tanh))
    for name, activation in ACTIVATIONS.items():
        if described == str(activation):
            return name
    raise InputError(f"its activation {quote(described)} is neither ReLU nor Tanh; {advice}")


def new_model(env: Any, widths: list[int], activation: Activation, **settings: Any) -> MaskablePPO:
    options = {"net_arch": widths, "activation_fn": ACTIVATIONS[activation]}
    return MaskablePPO("MlpPolicy", env, policy_kwargs=options, **settings)


def write_zip(path: Path, policy: NetworkPolicy) -> None:
    """An ordinary MaskablePPO zip. Its critic is untrained if the policy has none."""
    widths = [len(layer.bias) for layer in policy.layers[:-1]]
    model = new_model(make_vec_env(1), widths, policy.activation, device="cpu")
    tensors, names = model.policy.state_dict(), actor_layers(len(policy.layers))
    critic_names = [
        name.replace("policy_net", "value_net").replace("action", "value") for name in names
    ]
    for name, layer in zip(
        names + critic_names, policy.layers + (policy.critic or []), strict=False
    ):
        tensors[f"{name}.weight"] = torch.from_numpy(layer.weight.T.copy())
        tensors[f"{name}.bias"] = torch.from_numpy(layer.bias)
    model.policy.load_state_dict(tensors)
    with replacing(path) as unfinished, unfinished.open("wb") as file:
        model.save(file)
