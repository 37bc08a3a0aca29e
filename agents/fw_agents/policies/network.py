"""A multilayer perceptron that plays with NumPy alone."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fw_agents.policies.interface import SeededPolicy, mask_array
from fw_agents.policies.layers import (
    Activation,
    activate,
    check_layers,
    ignores_score,
)
from fw_agents.policies.logits import Network
from fw_env import OBSERVATION_LAYOUT, Rules
from fw_env.arrays import Actions, Doubles, Floats, Masks, Observations
from fw_env.errors import InputError, check_flag
from fw_env.rules import SIDES, Side, check_reward, check_rules, check_side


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
        self.reward = check_reward(reward)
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
        return self._sample(_softmax(self.network.close_logits(*inputs)))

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


def _softmax(logits: Doubles) -> Doubles:
    weights: Doubles = np.exp(logits - logits.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights
