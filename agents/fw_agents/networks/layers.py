"""Plain layers as data: checking them, and naming their arrays."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from fw_agents.common.tensors import Tensors, as_array
from fw_env import OBSERVATION_LAYOUT
from fw_env.arrays import Doubles, Floats
from fw_env.errors import InputError

Activation = Literal["relu", "tanh"]


class Layer(NamedTuple):
    weight: Floats  # [inputs, outputs]
    bias: Floats  # [outputs]


def checked_layers(layers: Iterable[Any], outputs: int) -> list[Layer]:
    """Copies as float32, if they lead from an observation to `outputs` numbers."""
    try:
        checked = [Layer(*(as_array(part, np.float32) for part in layer)) for layer in layers]
    except (TypeError, ValueError):
        raise InputError(
            "a network is a torch module, a function, or a list of (weight [in, out], bias [out])"
        ) from None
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


def activate(hidden: Floats | Doubles, activation: Activation) -> None:
    """Apply the activation to `hidden`, which is [n, units], in place."""
    if activation == "relu":
        # NumPy is slower with the number 0 than with a row of them.
        np.maximum(hidden, np.zeros(hidden.shape[1], hidden.dtype), out=hidden)
    else:
        np.tanh(hidden, out=hidden)


def layer_tensors(layers: Iterable[Layer]) -> Tensors:
    """Their arrays, under the names 0.weight, 0.bias, 1.weight and so on."""
    return {
        f"{number}.{name}": array
        for number, layer in enumerate(layers)
        for name, array in layer._asdict().items()
    }


def layers_from(tensors: Mapping[str, Any]) -> list[Layer]:
    """The layers that `layer_tensors` was given."""
    names = [(f"{number}.weight", f"{number}.bias") for number in range(len(tensors) // 2)]
    if set(tensors) != {name for pair in names for name in pair}:
        raise InputError("the tensors should be named 0.weight, 0.bias, 1.weight and so on")
    return [Layer(tensors[weight], tensors[bias]) for weight, bias in names]
