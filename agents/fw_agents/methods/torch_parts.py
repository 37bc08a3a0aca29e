"""What our methods share of torch: their networks, their optimisers, and the state of both."""

import copy
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from fw_agents.methods.muon import Muon
from fw_agents.tensors import Tensors, prefixed, under
from fw_env import OBSERVATION_LAYOUT
from fw_env.arrays import Floats, Observations
from fw_env.errors import InputError, quote

Layers = Sequence[tuple[Floats, Floats]]


def check_device(name: str) -> None:
    try:
        torch.ones(1, device=name).cpu()
    except (AssertionError, ImportError, RuntimeError):
        valid = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
        valid += ["mps"] * torch.backends.mps.is_available()
        raise InputError(f"device {quote(name)} is not here; valid: {', '.join(valid)}") from None


def as_arrays(state: Mapping[str, torch.Tensor]) -> Tensors:
    return {name: tensor.detach().cpu().numpy() for name, tensor in state.items()}


def as_torch(tensors: Tensors) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(array) for name, array in tensors.items()}


def optimiser_state(optimiser: torch.optim.Optimizer) -> Tensors:
    tensors: Tensors = {}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= prefixed(str(index), as_arrays(state))
    return tensors


def load_optimiser_state(optimiser: torch.optim.Optimizer, tensors: Tensors) -> None:
    indices = {name.partition("/")[0] for name in tensors}
    state = {int(index): as_torch(under(index, tensors)) for index in indices}
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})


def layers_of(linears: Sequence[torch.nn.Linear]) -> list[tuple[Floats, Floats]]:
    return [(a["weight"].T, a["bias"]) for a in (as_arrays(each.state_dict()) for each in linears)]


def load_layers(linears: Sequence[torch.nn.Linear], layers: Layers) -> None:
    """For a warm start, which needs layers of the same sizes."""
    ours, theirs = [each.out_features for each in linears], [len(bias) for _, bias in layers]
    if ours[-1] != theirs[-1]:
        kinds = {1: "a value network", 7: "a policy network"}
        raise InputError(f"init is {kinds[theirs[-1]]}, but this method trains {kinds[ours[-1]]}")
    if ours != theirs:
        raise InputError(
            f"init has hidden layers of {theirs[:-1]}, but network.width and network.depth"
            f" give {ours[:-1]}"
        )
    for linear, (weight, bias) in zip(linears, layers, strict=True):
        linear.load_state_dict(as_torch({"weight": weight.T, "bias": bias}))


def relu_layers_of(policy: Any) -> Layers:
    """The layers of the policy that `init` names."""
    if not hasattr(policy, "layers") or getattr(policy, "activation", "relu") != "relu":
        raise InputError("init must be a run or a saved agent with a network of ReLU layers")
    layers: Layers = policy.layers
    return layers


class MuonNetwork:
    """A ReLU network over observations. Muon fits its inner weights, and Adam all others.

    Counts are enlarged by `count_scale` to matter as much as one-hot inputs. Score and round are
    left out, as they never change the best move.
    """

    def __init__(
        self,
        hidden: Sequence[int],
        outputs: int,
        *,
        count_scale: float,
        weight_decay: float,
        device: str,
        bfloat16: bool,
    ) -> None:
        check_device(device)
        self._scale = np.ones(OBSERVATION_LAYOUT.size, np.float32)
        self._scale[OBSERVATION_LAYOUT["cleaners"]] = count_scale
        self._scale[OBSERVATION_LAYOUT["score"]] = self._scale[OBSERVATION_LAYOUT["round"]] = 0
        self._device = torch.device(device)
        self._dtype = torch.bfloat16 if bfloat16 else torch.float32
        sizes = [OBSERVATION_LAYOUT.size, *hidden, outputs]
        self.linears = [torch.nn.Linear(*pair) for pair in itertools.pairwise(sizes)]
        stack = [part for each in self.linears for part in (each, torch.nn.ReLU(inplace=True))]
        self._model = torch.nn.Sequential(*stack[:-1]).to(device)
        *inner, last = (each.weight for each in self.linears)
        self._optimisers: dict[str, torch.optim.Optimizer] = {
            "muon": Muon(inner, self._dtype, weight_decay),
            "adam": torch.optim.Adam([last, *(each.bias for each in self.linears)]),
        }

    def inputs(self, observations: Observations) -> torch.Tensor:
        return torch.from_numpy(observations * self._scale).to(self._device)

    def __call__(self, observations: Observations) -> torch.Tensor:
        with torch.autocast(self._device.type, torch.bfloat16, self._dtype == torch.bfloat16):
            outputs: torch.Tensor = self._model(self.inputs(observations))
        return outputs.float()

    def frozen(self) -> Callable[[Observations], Floats]:
        """The network as it is now, for another thread to ask while this one trains."""
        dtype, model = self._dtype, copy.deepcopy(self._model).to(self._dtype)

        def outputs(observations: Observations) -> Floats:
            with torch.inference_mode():
                found: Floats = model(self.inputs(observations).to(dtype)).float().cpu().numpy()
            return found

        return outputs

    def descend(self, loss: torch.Tensor, muon_rate: float, adam_rate: float) -> None:
        self._model.zero_grad()
        loss.backward()
        for optimiser, rate in zip(self._optimisers.values(), (muon_rate, adam_rate), strict=True):
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()

    def layers(self) -> Layers:
        """For plain observations."""
        (weight, bias), *rest = layers_of(self.linears)
        return [(weight * self._scale[:, None], bias), *rest]

    def load_layers(self, layers: Layers) -> None:
        (weight, bias), *rest = layers
        unscaled = weight / np.maximum(self._scale, 1)[:, None]
        load_layers(self.linears, [(unscaled.astype(np.float32), bias), *rest])

    def state_dict(self) -> Tensors:
        tensors = prefixed("model", as_arrays(self._model.state_dict()))
        for name, optimiser in self._optimisers.items():
            tensors |= prefixed(name, optimiser_state(optimiser))
        return tensors

    def load_state_dict(self, tensors: Tensors) -> None:
        self._model.load_state_dict(as_torch(under("model", tensors)))
        for name, optimiser in self._optimisers.items():
            load_optimiser_state(optimiser, under(name, tensors))
