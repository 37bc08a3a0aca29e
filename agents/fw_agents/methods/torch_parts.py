"""What our methods share of torch: their networks, and the state of networks and optimisers."""

from collections.abc import Mapping
from typing import Any

import torch

from fw_agents import NetworkPolicy, ValuePolicy
from fw_agents.common.tensors import Tensors, as_array, prefixed, under
from fw_agents.config.settings import Config
from fw_agents.networks.layers import Layer
from fw_agents.networks.mlp import Mlp
from fw_agents.networks.network import Network
from fw_agents.policies.player import player_of
from fw_env import OBSERVATION_LAYOUT, Policy
from fw_env.errors import InputError, ResourceError, quote
from fw_env.options import import_attribute, parameters_of, read_arguments

ACTIONS = 7
NEVER = -1e4  # A logit that no softmax can tell from minus infinity.
_HAS_ONEDNN_AVX512 = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)


def for_quick_products(inputs: torch.Tensor) -> torch.Tensor:
    """The inputs of linear layers with ReLU, whose outputs then need `to_dense()`.

    Torch's usual products leave out AVX-512 on AMD's processors, and oneDNN's do not.
    """
    return inputs.to_mkldnn() if _HAS_ONEDNN_AVX512 and inputs.is_cpu else inputs


def check_device(name: str) -> None:
    """Refuse a torch device that is not here, or that fails."""
    valid = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if torch.backends.mps.is_available():
        valid.append("mps")
    try:
        torch.ones(1, device=name).cpu()
    except (AssertionError, ImportError, RuntimeError) as error:
        if name in valid or f"{name}:0" in valid:  # It is here, but busy or full.
            raise ResourceError(f"device {quote(name)} fails: {error}".split("\n")[0]) from error
        raise InputError(f"device {quote(name)} is not here; valid: {', '.join(valid)}") from None


def make_module(config: Config, outputs: int) -> torch.nn.Module:
    """The network that `network.module` names, after a first pass shows that it fits."""
    path = str(config.network.module)
    name = f"network.module {quote(path)}"
    factory = import_attribute(path, "network.module", [])
    first = list(parameters_of(factory))[:1] if callable(factory) else []
    if not first:
        raise InputError(f"{name} must take the number of outputs as its first argument")
    module = factory(outputs, **read_arguments(factory, config.network.options, name, first))
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"{name} must make a torch.nn.Module, not {quote(module)}")
    try:
        with torch.no_grad():
            found = module.cpu().eval()(torch.zeros(2, OBSERVATION_LAYOUT.size))
    except (IndexError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{name} fails on float32 [n, 84]: {error}".split("\n")[0]) from error
    if not isinstance(found, torch.Tensor) or found.shape != (2, outputs):
        gives = list(found.shape) if isinstance(found, torch.Tensor) else type(found).__name__
        raise InputError(f"{name} must give [2, {outputs}] for 2 observations, not {gives}")
    if not any(weight.requires_grad for weight in module.parameters()):
        raise InputError(f"{name} has no weights to train")
    return module.train()


def linears_in(*modules: torch.nn.Module) -> list[torch.nn.Linear]:
    return [m for module in modules for m in module.modules() if isinstance(m, torch.nn.Linear)]


def layers_in(module: torch.nn.Module) -> list[Layer]:
    """Copies of its linear layers, as weights [inputs, outputs] and biases [outputs]."""
    return [Layer(as_array(each.weight.T), as_array(each.bias)) for each in linears_in(module)]


def network_policy_in(init: Policy) -> Any:
    """The `NetworkPolicy` or `ValuePolicy` of the agent that `init` names."""
    policy = next(iter(player_of(init).agents.values()), init)
    if type(policy) not in (NetworkPolicy, ValuePolicy):  # A subclass may play otherwise.
        raise InputError("init must be a run or a saved agent with a network")
    return policy


def load_weights(module: torch.nn.Module, network: Network, outputs: int, config: Config) -> None:
    """Copy the weights of `network` into `module`, which must be of the same shape."""
    if network.outputs != outputs:
        kinds = {1: "a value network", 7: "a policy network"}
        raise InputError(f"init is {kinds[network.outputs]}, but this trains {kinds[outputs]}")
    if config.network.module:
        theirs = network.weights()
        shared = {name: theirs[name] for name in module.state_dict() if name in theirs}
        # A graph leaves out the weights that its module does not use, and the second name of one.
        unknown = [name for name in theirs if name not in shared and "weight" in name]
        if unknown or not any(name in shared for name, _ in module.named_parameters()):
            raise InputError("init has another network than network.module")
        try:
            module.load_state_dict(as_torch(shared), strict=False)
        except RuntimeError:
            raise InputError("init has other sizes than network.options give") from None
        return
    if not isinstance(network, Mlp) or network.activation != "relu":
        raise InputError("init must have ReLU layers, or network.module must name its network")
    linears = linears_in(module)
    our_widths = [each.out_features for each in linears[:-1]]
    their_widths = [len(layer.bias) for layer in network.layers[:-1]]
    if our_widths != their_widths:
        raise InputError(
            f"init has hidden layers of {their_widths}, but network.width and network.depth"
            f" give {our_widths}"
        )
    for linear, (weight, bias) in zip(linears, network.layers, strict=True):
        linear.load_state_dict(as_torch({"weight": weight.T, "bias": bias}))


def as_arrays(state: Mapping[str, torch.Tensor]) -> Tensors:
    return {name: as_array(tensor) for name, tensor in state.items()}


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
