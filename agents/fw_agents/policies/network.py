"""A multilayer perceptron that plays with NumPy alone."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from fw_env import OBSERVATION_LAYOUT, Rules
from fw_env.arrays import Actions, Doubles, Floats, Masks, Observations
from fw_env.engine import game
from fw_env.errors import InputError
from fw_env.policy import SeededPolicy, mask_array
from fw_env.rules import SIDES, Side

Activation = Literal["relu", "tanh"]

_CHUNK = 2048  # Rows at a time, so that a layer's output stays in the processor's cache.
# Two logits closer than this share of the terms summed for them count as a near-tie. Float32
# rounding moves a logit by about a hundredth of that.
_NEAR_TIE = 2.0**-15


class Layer(NamedTuple):
    weight: Floats  # [inputs, outputs]
    bias: Floats  # [outputs]


class Network:
    """Observations to logits, with `activation` between the layers."""

    def __init__(self, layers: Sequence[Layer], activation: Activation = "relu") -> None:
        self.layers = [
            Layer(*(np.array(array, np.float32, order="C") for array in layer)) for layer in layers
        ]
        self.activation = activation
        self._check()
        weight, bias = self.layers[-1]
        self._term_sizes = np.abs(weight).max(axis=1)
        self._bias_size = np.abs(bias).max()

    def _check(self) -> None:
        inputs = OBSERVATION_LAYOUT.size
        for number, (weight, bias) in enumerate(self.layers):
            if bias.ndim != 1 or not bias.size or weight.shape != (inputs, bias.size):
                raise InputError(
                    f"layer {number} should take {inputs} inputs, but its weights have the shape"
                    f" {list(weight.shape)} and its biases {list(bias.shape)}"
                )
            if not (np.isfinite(weight).all() and np.isfinite(bias).all()):
                raise InputError(f"layer {number} has NaN or infinite weights")
            inputs = bias.size
        if inputs != game.ACTIONS:
            raise InputError(f"the network has {inputs} outputs, not {game.ACTIONS}")

    @property
    def ignores_score(self) -> bool:
        return not self.layers[0].weight[OBSERVATION_LAYOUT["score"]].any()

    def quick_logits(self, observations: Observations, masks: Masks) -> tuple[Floats, Floats]:
        """Masked logits, and for each row the gap below which rounding may decide their order."""
        logits = np.empty((len(observations), game.ACTIONS), np.float32)
        doubt = np.empty(len(observations), np.float32)
        for start in range(0, len(observations), _CHUNK):
            rows = slice(start, start + _CHUNK)
            hidden = observations[rows]
            for weight, bias in self.layers[:-1]:
                hidden = hidden @ weight
                hidden += bias
                self._activate(hidden)
            logits[rows] = hidden @ self.layers[-1].weight
            sizes = hidden if self.activation == "relu" else np.abs(hidden)
            doubt[rows] = sizes @ self._term_sizes
        logits += self.layers[-1].bias
        if not np.isfinite(logits).all():
            raise InputError("the network's output is not finite")
        return np.where(masks, logits, -np.inf), (doubt + self._bias_size) * _NEAR_TIE

    def stable_logits(self, observations: Observations, masks: Masks) -> Doubles:
        """Masked logits whose largest does not depend on batch size or thread count."""
        quick, doubt = self.quick_logits(observations, masks)
        # Reductions along the long axis are several times as fast.
        by_action = np.ascontiguousarray(quick.T)
        contenders = (by_action >= by_action.max(axis=0) - doubt).sum(axis=0, dtype=np.int8)
        logits = quick.astype(np.float64)
        near_ties = np.flatnonzero(contenders > 1)
        for start in range(0, len(near_ties), _CHUNK):
            rows = near_ties[start : start + _CHUNK]
            logits[rows] = np.where(masks[rows], self._ordered_logits(observations[rows]), -np.inf)
        return logits

    def _ordered_logits(self, observations: Observations) -> Doubles:
        """In float64, with each row's sums taken in one fixed order."""
        hidden = observations.astype(np.float64)
        for number, (weight, bias) in enumerate(self.layers):
            if number:
                self._activate(hidden)
            # Without `optimize`, einsum uses no BLAS: it adds up the weight's rows in turn.
            hidden = np.einsum("ni,io->no", hidden, weight.astype(np.float64)) + bias
        return hidden

    def _activate(self, hidden: Floats | Doubles) -> None:
        if self.activation == "relu":
            np.maximum(hidden, 0, out=hidden)
        else:
            np.tanh(hidden, out=hidden)


class NetworkPolicy(SeededPolicy):
    """Plays a network's most likely move (the lowest of equals), or samples if `sample`."""

    def __init__(
        self,
        network: Network,
        *,
        rules: Rules | None = None,
        sides: Sequence[Side] = SIDES,
        sample: bool = False,
        seed: int = 0,
    ) -> None:
        super().__init__(seed)
        self.network = network
        self.rules = rules
        self.sides = tuple(sides)
        self.deterministic = not sample
        self.ignores_score = network.ignores_score

    def __call__(self, observations: Observations, masks: Masks, /) -> Actions:
        inputs = _checked(observations, masks)
        if self.deterministic:
            actions: Actions = self.network.stable_logits(*inputs).argmax(axis=1)
            return actions
        return self._sample(_softmax(self.network.quick_logits(*inputs)[0]))

    def probabilities(self, observations: Observations, masks: Masks, /) -> Doubles:
        return _softmax(self.network.stable_logits(*_checked(observations, masks)))


def _checked(observations: Observations, masks: Masks) -> tuple[Observations, Masks]:
    observations, masks = np.asarray(observations, np.float32), mask_array(masks)
    if observations.shape != (len(masks), OBSERVATION_LAYOUT.size):
        raise InputError(
            f"observations must have the shape [{len(masks)}, {OBSERVATION_LAYOUT.size}],"
            f" not {list(observations.shape)}"
        )
    return observations, masks


def _softmax(logits: Floats | Doubles) -> Doubles:
    weights: Doubles = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights
