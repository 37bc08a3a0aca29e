"""An agent that is a learner's state, and so plays through the learner's code."""

import copy
from contextlib import suppress
from typing import Any

import numpy as np

from fw_agents.config.methods import find_method
from fw_agents.config.settings import Config
from fw_agents.generators import borrowed_generators
from fw_agents.learner import make_learner
from fw_agents.learner_state import unpacked
from fw_agents.policies.answers import UngradableError, ask_probabilities, ask_values
from fw_agents.policies.interface import Player, SeededPolicy, ask, player_of, reseed
from fw_agents.policies.traits import Guarantees, traits_of
from fw_agents.rollouts import random_positions
from fw_agents.tensors import Tensors, prefixed, under
from fw_env import Policy, Rules, StateArray
from fw_env.arrays import Actions, Masks, Observations
from fw_env.errors import InputError, quote
from fw_env.rules import SIDES, Side

TRAINING = "training/"  # Names in a learner's state that its agents leave out.
_ANSWERS = f"{TRAINING}answers"  # So no name of the learner's can clash with these.
_GAMES, _POSITIONS = 8, 64
_ROUNDING = 2e-3  # Leaves room for another device.


class LearnerPolicy:
    """The learner is made anew from its state, so that no training changes the policy."""

    def __init__(self, config: Config, side: Side, tensors: Tensors, sample: bool | None) -> None:
        self._config, self._tensors, self._sample = config, tensors, sample
        self.method, self.rules, self.sides = config.method, config.rules, (side,)
        both = find_method(config.method).plays_both_sides
        with borrowed_generators():
            learner = make_learner(config, SIDES if both else self.sides)
            try:
                learner.load_state_dict(self.state())
            except KeyError as error:
                raise InputError(
                    f"the method {self.method!r} asks for {error} in load_state_dict, which its"
                    f" agent lacks; names that begin with {TRAINING} are kept only for resuming"
                ) from error
            policy = learner.policy(side)
        self._player = player_of(policy, side, self.rules)
        samples = self._player.traits.deterministic is False
        if sample is not None and sample != samples and self.can_sample():
            policy = _ByProbabilities(self._player, sample)
        self._take_up(policy)

    def state(self) -> dict[str, Any]:
        return unpacked({k: v for k, v in self._tensors.items() if not k.startswith(TRAINING)})

    def _take_up(self, policy: Policy) -> None:
        self.policy, traits = policy, traits_of(policy)._asdict()
        for name in ("probabilities", "state_values", "deterministic", "ignores_score", "reward"):
            if traits[name] is not None:
                setattr(self, name, traits[name])

    @property
    def _guarantees(self) -> Guarantees:
        return Guarantees(agents=dict.fromkeys(SIDES, self.policy))

    def __call__(self, observations: Observations, masks: Masks, /) -> Any:
        return self.policy(observations, masks)

    def reseeded(self, seed: int) -> "LearnerPolicy":
        twin = copy.copy(self)
        twin._take_up(reseed(self.policy, seed))
        return twin

    def with_rules(self, rules: Rules) -> "LearnerPolicy":
        if rules == self.rules:
            return self
        config = self._config.model_copy(update={"rules": rules})
        return LearnerPolicy(config, self.sides[0], self._tensors, self._sample)

    def can_sample(self) -> bool:
        return "probabilities" in _numbers_told(self._player, self._probes()[:4])

    def answers(self) -> Tensors:
        """A few positions with what it says there, to be saved with its state."""
        states, player = self._probes(), self._player
        found = {"codes": states.codes, **_numbers_told(player, states)}
        if player.traits.deterministic or not player.traits.probabilities:
            first, second = (ask(reseed(player.policy, 0), states) for _ in range(2))
            if np.array_equal(first, second):
                found["moves"] = first
        return prefixed(_ANSWERS, found)

    def check_answers(self) -> None:
        """Refuse it if the learner's code has changed how it plays. Before 1.2, none were kept."""
        saved = under(_ANSWERS, self._tensors)
        if not saved:
            return
        states, player = StateArray.from_codes(saved.pop("codes"), self.rules), self._player
        told = _numbers_told(player, states)
        for name, then in saved.items():
            if name == "moves":  # Twice, as a rare random move is no change of the code.
                first, second = (ask(reseed(player.policy, 0), states) for _ in range(2))
                differs = (first != then) & (second != then)
            else:
                is_close = np.isclose(told.get(name, np.nan), then, _ROUNDING, _ROUNDING)
                differs = ~is_close.reshape(len(states), -1).all(axis=1)
            if differs.any():
                module = self._config.network.module
                raise InputError(
                    f"the code of {quote(self.method)}{f' with {quote(module)}' if module else ''}"
                    f" now gives other {name} than when the agent was saved, in {differs.sum()} of"
                    f" {len(states)} positions: go back to the code that it was trained with"
                )

    def _probes(self) -> StateArray:
        states = random_positions(self.rules, self.sides[0], _GAMES, 0)
        return states[np.linspace(0, len(states) - 1, _POSITIONS, dtype=np.int64)]


def _numbers_told(player: Player, states: StateArray) -> Tensors:
    """Its probabilities and state values, where it has sound ones."""
    told = {}
    with suppress(UngradableError):
        if player.traits.probabilities:
            told["probabilities"] = ask_probabilities(player, states)
    with suppress(InputError):
        if player.traits.state_values:
            told["state_values"] = ask_values(player, states)
    return told


class _ByProbabilities(SeededPolicy):
    """Draws from another policy's probabilities, or else plays the most likely move."""

    def __init__(self, player: Player, sample: bool) -> None:
        super().__init__(0)
        self._player, self.deterministic, traits = player, not sample, player.traits
        self.probabilities, self.state_values = traits.probabilities, traits.state_values
        self.ignores_score, self.reward = traits.ignores_score, traits.reward

    def __call__(self, observations: Observations, masks: Masks, /) -> Actions:
        states = StateArray.from_observations(observations, self._player.rules)
        chances = ask_probabilities(self._player, states)
        return chances.argmax(axis=1) if self.deterministic else self._sample(chances)
