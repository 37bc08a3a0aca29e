"""From what users give as a network to one of ours."""

import inspect
import sys
from collections.abc import Callable, Iterable
from typing import Any

from fw_agents.policies.functions import Network
from fw_agents.policies.layers import Activation, Mlp, check_activation
from fw_env.arrays import Observations
from fw_env.errors import InputError, check_flag

NetworkLike = Iterable[Any] | Callable[[Observations], Any]


def as_network(
    given: NetworkLike,
    outputs: int,
    *,
    hide_score: bool,
    activation: Activation = "relu",
    mlp: type[Mlp] = Mlp,
) -> Network:
    """Layers become an `mlp`."""
    hide_score, activation = check_flag("hide_score", hide_score), check_activation(activation)
    if isinstance(given, Network):
        return given
    if not callable(given):
        return mlp(given, outputs, activation, hide_score=hide_score)
    if inspect.isclass(given):
        raise InputError(f"{given.__name__} is a class: give a network that you have made with it")
    torch = sys.modules.get("torch")
    if torch and isinstance(given, torch.nn.Module):
        from fw_agents.policies.modules import ModuleNetwork

        return ModuleNetwork(given, outputs, hide_score=hide_score)
    return Network(given, outputs, hide_score=hide_score)
