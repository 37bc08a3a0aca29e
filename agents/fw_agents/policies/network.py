"""A multilayer perceptron that plays with NumPy alone."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from fw_agents.policies.interface import SeededPolicy, mask_array
from fw_agents.policies.layers import (
    ACTIONS,
    Activation,
    activate,
    check_activation,
    check_layers,
    ignores_score,
)
from fw_env import OBSERVATION_LAYOUT, Rules
from fw_env.arrays import Actions, Doubles, Floats, Masks, Observations
from fw_env.errors import InputError, check_choice, check_flag
from fw_env.rules import SIDES, Side, check_rules, check_side

_REWARDS: tuple[Literal["score", "win"], ...] = ("score", "win")
_CHUNK = 2048  # Rows at a time, so that a layer's output stays in the processor's cache.
# Two logits closer than this share of the terms summed for them count as a near-tie. Float32
# rounding moves a logit by about a hundredth of that.
_NEAR_TIE = 2.0**-15


class Network:
    """Observations to logits, with `activation` between the layers."""

    def __init__(self, layers: Iterable[Any], activation: Activation = "relu") -> None:
        self.layers = check_layers(layers, ACTIONS)
        self.activation = check_activation(activation)
        weight, bias = self.layers[-1]
        self._term_sizes = np.abs(weight).max(axis=1)
        self._bias_size = np.abs(bias).max()

    def quick_logits(self, observations: Observations, masks: Masks) -> tuple[Floats, Floats]:
        """Masked logits, and for each row the gap below which rounding may decide their order."""
        logits = np.empty((len(observations), ACTIONS), np.float32)
        doubt = np.empty(len(observations), np.float32)
        for start in range(0, len(observations), _CHUNK):
            rows = slice(start, start + _CHUNK)
            hidden = observations[rows]
            for weight, bias in self.layers[:-1]:
                hidden = hidden @ weight
                hidden += bias
                activate(hidden, self.activation)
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
                activate(hidden, self.activation)
            # Without `optimize`, einsum uses no BLAS: it adds up the weight's rows in turn.
            hidden = np.einsum("ni,io->no", hidden, weight.astype(np.float64)) + bias
        return hidden


class Critic:
    """Observations to one number each."""

    def __init__(self, layers: Iterable[Any], activation: Activation) -> None:
        self.layers, self._activation = check_layers(layers, outputs=1), activation

    def __call__(self, observations: Observations, /) -> Floats:
        hidden = np.asarray(observations, np.float32)
        for number, (weight, bias) in enumerate(self.layers):
            if number:
                activate(hidden, self._activation)
            hidden = hidden @ weight + bias
        return hidden[:, 0]


class NetworkPolicy(SeededPolicy):
    """Plays a multilayer perceptron's most likely move (the lowest of equals), with NumPy alone.

    Args:
        layers: `[(weight [in, out], bias [out]), ...]` from 84 inputs to 7 logits.
        rules: The variant that it was made for, if any.
        side: The side that it plays; by default both.
        activation: "relu" or "tanh", between the layers.
        critic: Layers from 84 inputs to 1 output, which it then offers as `state_values`.
        reward: "score" or "win", the reward whose sum the critic estimates.
        sample: Draw moves from the softmax instead, by `seed`.
    """

    def __init__(
        self,
        layers: Iterable[Any],
        *,
        rules: Rules | None = None,
        side: Side | None = None,
        activation: Activation = "relu",
        critic: Iterable[Any] | None = None,
        reward: str = "score",
        sample: bool = False,
        seed: int = 0,
    ) -> None:
        super().__init__(seed)
        self.network = Network(layers, activation)
        self.layers, self.activation = self.network.layers, self.network.activation
        self.rules = None if rules is None else check_rules(rules)
        self.sides = SIDES if side is None else (check_side(side),)
        self.reward = check_choice("reward", reward, _REWARDS)
        self.deterministic = not check_flag("sample", sample)
        self.ignores_score = ignores_score(self.layers)
        self.critic = None
        if critic is not None:
            self.state_values = Critic(critic, self.activation)
            self.critic = self.state_values.layers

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
