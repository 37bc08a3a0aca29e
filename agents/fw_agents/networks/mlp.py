"""A multilayer perceptron, which plays with NumPy and Numba alone."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from fw_agents.common.tensors import Tensors, checksum
from fw_agents.networks.first_layer import FirstLayer
from fw_agents.networks.fused import MOST_OUTPUTS, FusedLayers
from fw_agents.networks.layers import Activation, Layer, activate, checked_layers, layer_tensors
from fw_agents.networks.network import Network, check_finite
from fw_agents.networks.sparse_product import SparseProduct
from fw_env import OBSERVATION_LAYOUT, StateArray
from fw_env.arrays import Floats, Observations

CACHED_ROWS = 1024  # So many at a time leave a layer's output in the processor's cache.


class Mlp(Network):
    thread_safe = True
    layers: list[Layer]

    def __init__(
        self, layers: Iterable[Any], outputs: int, activation: Activation, *, hide_score: bool
    ) -> None:
        self.layers = checked_layers(layers, outputs)
        self.activation = activation
        score_weights = self.layers[0].weight[OBSERVATION_LAYOUT["score"]]
        if hide_score:
            score_weights[:] = 0
        super().__init__(self._forward, outputs, hide_score=not score_weights.any())
        self.content = checksum(self.tensors(), activation)

    def _forward(self, hidden: Observations) -> Floats:
        for number, (weight, bias) in enumerate(self.layers):
            if number:
                activate(hidden, self.activation)
            hidden = hidden @ weight + bias
        return hidden

    def on_states(self, states: StateArray) -> Floats:
        """It makes no observations. Its sums have one order, so no row depends on the others."""
        outputs = (self._fused or self._layer_by_layer)(states)
        check_finite(outputs)
        return outputs

    @functools.cached_property
    def _fused(self) -> FusedLayers | None:
        is_usual = (
            self.activation == "relu" and len(self.layers) > 2 and self.outputs <= MOST_OUTPUTS
        )
        return self._fuse() if is_usual else None

    def _fuse(self) -> FusedLayers | None:
        return FusedLayers(self.layers)

    def _layer_by_layer(self, states: StateArray) -> Floats:
        outputs = np.empty((len(states), self.outputs), np.float32)
        codes = states.codes
        for start in range(0, len(codes), CACHED_ROWS):
            rows = slice(start, start + CACHED_ROWS)
            hidden = self._first_layer(codes[rows], states.rules)
            for product in self._later_layers:
                if self.activation != "relu":
                    activate(hidden, self.activation)
                hidden = product(hidden)
            outputs[rows] = hidden
        return outputs

    @functools.cached_property
    def _first_layer(self) -> FirstLayer:
        return FirstLayer(self.layers[0], relu=self.activation == "relu" and len(self.layers) > 1)

    @functools.cached_property
    def _later_layers(self) -> list[SparseProduct]:
        return sparse_products(self.layers[1:], self.activation, np.float32)

    def tensors(self) -> Tensors:
        return layer_tensors(self.layers)


def sparse_products(
    layers: list[Layer], activation: Activation, dtype: type[Any]
) -> list[SparseProduct]:
    """One for each layer. All but the last apply ReLU themselves, but none applies tanh."""
    return [
        SparseProduct(weight.astype(dtype), bias, relu=activation == "relu" and n < len(layers))
        for n, (weight, bias) in enumerate(layers, start=1)
    ]


def side_by_side(first: Mlp, second: Mlp) -> list[Mlp]:
    """The two, or one with the outputs of both if they have the same hidden layers."""
    if checksum(layer_tensors(first.layers[:-1])) != checksum(layer_tensors(second.layers[:-1])):
        return [first, second]
    head = map(np.hstack, zip(first.layers[-1], second.layers[-1], strict=True))
    outputs = first.outputs + second.outputs
    return [Mlp([*first.layers[:-1], head], outputs, first.activation, hide_score=False)]
