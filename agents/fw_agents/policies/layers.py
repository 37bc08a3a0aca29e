"""The weights of a multilayer perceptron over observations."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from fw_env import OBSERVATION_LAYOUT
from fw_env.arrays import Doubles, Floats
from fw_env.errors import InputError, check_choice

Activation = Literal["relu", "tanh"]
ACTIONS = 7


class Layer(NamedTuple):
    weight: Floats  # [inputs, outputs]
    bias: Floats  # [outputs]


def check_activation(activation: object) -> Activation:
    names: tuple[Activation, ...] = get_args(Activation)
    return check_choice("activation", activation, names)


def check_layers(layers: Iterable[Any], outputs: int) -> list[Layer]:
    """Copies as float32, if they lead from an observation to `outputs` numbers."""
    try:
        checked = [Layer(*map(_own_array, layer)) for layer in layers]
    except (TypeError, ValueError):
        raise InputError("layers must be a list of (weight [in, out], bias [out]) arrays") from None
    inputs = OBSERVATION_LAYOUT.size
    for number, (weight, bias) in enumerate(checked):
        if bias.ndim != 1 or not bias.size or weight.shape != (inputs, bias.size):
            hint = "; transpose them" if weight.shape == (bias.size, inputs) else ""
            raise InputError(
                f"layer {number} should take {inputs} inputs, but its weights have the shape"
                f" {list(weight.shape)} and its biases {list(bias.shape)}{hint}"
            )
        if not (np.isfinite(weight).all() and np.isfinite(bias).all()):
            raise InputError(f"layer {number} has NaN or infinite weights")
        inputs = bias.size
    if inputs != outputs:
        raise InputError(f"the network has {inputs} outputs, not {outputs}")
    return checked


def _own_array(array: Any) -> Floats:
    if hasattr(array, "detach"):  # A torch parameter, perhaps on another device.
        array = array.detach().cpu().float().numpy()
    return np.array(array, np.float32, order="C")


def ignores_score(layers: list[Layer]) -> bool:
    return not layers[0].weight[OBSERVATION_LAYOUT["score"]].any()


def activate(hidden: Floats | Doubles, activation: Activation) -> None:
    """In place."""
    if activation == "relu":
        # NumPy takes three times as long with the number 0 as with a row of them.
        np.maximum(hidden, np.zeros(hidden.shape[1], hidden.dtype), out=hidden)
    else:
        np.tanh(hidden, out=hidden)


def layer_tensors(layers: Iterable[Layer], prefix: str = "") -> dict[str, Floats]:
    return {
        f"{prefix}{number}.{name}": array
        for number, layer in enumerate(layers)
        for name, array in layer._asdict().items()
    }


def layers_from(tensors: Mapping[str, Any]) -> list[Layer]:
    names = [(f"{number}.weight", f"{number}.bias") for number in range(len(tensors) // 2)]
    if set(tensors) != {name for pair in names for name in pair}:
        raise InputError("the tensors should be named 0.weight, 0.bias, 1.weight and so on")
    return [Layer(tensors[weight], tensors[bias]) for weight, bias in names]
