"""Fitted minimax value iteration: one network values the start of either side's turn."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import torch

from fw_agents import NetworkPolicy, Phase, Setup, ValuePolicy
from fw_agents.methods.torch_parts import MuonNetwork, relu_layers_of
from fw_agents.methods.value_iteration.distillation import distil
from fw_agents.methods.value_iteration.self_play import Labels, SelfPlay, Values
from fw_agents.tensors import Tensors, prefixed, under
from fw_env import Policy, StateArray
from fw_env.arrays import Floats, Observations
from fw_env.rules import Side

_PER_CLEANER = 0.45  # About the share that gets saved, so the network learns only the rest.
_COUNT_SCALE = 5
_ADAM_SHARE = 0.15  # Of Muon's learning rate.
_ROWS_AT_ONCE = 2048


class ValueIterationLearner:
    """One thread plays while another fits the labels so far.

    The games use a copy of the weights from before each fit, so timing changes no result.
    """

    plays_both_sides = True

    def __init__(self, setup: Setup) -> None:
        config, self._rules = setup.config, setup.rules
        self._settings = settings = config.value_iteration
        hidden = [config.network.width] * config.network.depth
        self._network, self._student = (
            MuonNetwork(
                hidden,
                outputs,
                count_scale=_COUNT_SCALE,
                weight_decay=settings.weight_decay,
                device=config.device,
                bfloat16=settings.bfloat16,
            )
            for outputs in (1, 7)
        )
        self._games = SelfPlay(
            self._rules, settings.games, settings.exploration, settings.temperature
        )
        self._replay = Labels(StateArray.initial(0, self._rules), np.empty(0, np.float32))

    def warm_start(self, policy: Policy) -> None:
        self._network.load_layers(relu_layers_of(policy))

    def learn(self, phase: Phase) -> dict[str, float]:
        settings, losses = self._settings, []
        playing, fitting = np.random.default_rng(phase.seed).spawn(2)
        size = settings.games * settings.turns
        with ThreadPoolExecutor(1) as player, _denormals_flushed():
            for steps in range(0, phase.steps, size):
                left = 1 - phase.share_done(steps)
                values = _values_by(self._network.frozen())
                labels = player.submit(
                    self._games.play, values, settings.turns, settings.td_lambda * left, playing
                )
                batches = max(size * settings.reuse // settings.batch_size, 1)
                losses += [self._fit(left, fitting) for _ in range(batches) if self._replay.states]
                self._remember(labels.result())
                phase.advance(size, labels.result().states)
            figures = {"loss": float(np.mean(losses))} if losses else {}
            if settings.distil:
                teacher, starts = _values_by(self._network.frozen()), self._replay.states
                regret = distil(self._student, teacher, starts, phase, settings, fitting)
                figures["distilled_regret"] = regret
        return figures

    def _fit(self, left: float, random: np.random.Generator) -> float:
        rows = random.integers(len(self._replay.states), size=self._settings.batch_size)
        states = self._replay.states[rows]
        outputs = self._network(states.observations())[:, 0]
        wanted = torch.from_numpy(self._replay.more_saved[rows] - _PER_CLEANER * _in_play(states))
        loss = torch.nn.functional.mse_loss(outputs, wanted.to(outputs.device))
        rate = self._settings.learning_rate * left
        self._network.descend(loss, rate, _ADAM_SHARE * rate)
        return loss.item()

    def _remember(self, labels: Labels) -> None:
        newest = slice(-self._settings.replay, None)
        self._replay = Labels(
            StateArray.concatenate([self._replay.states, labels.states])[newest],
            np.concatenate([self._replay.more_saved, labels.more_saved])[newest],
        )

    def policy(self, side: Side) -> Policy:
        if self._settings.distil:
            return NetworkPolicy(self._student.layers())
        return ValuePolicy(self._network.layers(), rules=self._rules, per_cleaner=_PER_CLEANER)

    def state_dict(self) -> Tensors:
        return {
            **prefixed("values", self._network.state_dict()),
            **prefixed("student", self._student.state_dict() if self._settings.distil else {}),
            "replay/codes": self._replay.states.codes,
            "replay/more_saved": self._replay.more_saved,
            "games/codes": self._games.states.codes,
            "games/random_rates": self._games.random_rates,
        }

    def load_state_dict(self, state: Tensors) -> None:
        self._network.load_state_dict(under("values", state))
        if self._settings.distil:
            self._student.load_state_dict(under("student", state))
        remembered = StateArray.from_codes(state["replay/codes"], self._rules)
        self._replay = Labels(remembered, state["replay/more_saved"])
        self._games.states = StateArray.from_codes(state["games/codes"], self._rules)
        self._games.random_rates = state["games/random_rates"]


def _in_play(states: StateArray) -> Floats:
    return (states.rules.cleaners - states.saved - states.swallowed).astype(np.float32)


def _values_by(network: Callable[[Observations], Floats]) -> Values:
    def values(states: StateArray) -> Floats:
        parts = (states[row : row + _ROWS_AT_ONCE] for row in range(0, len(states), _ROWS_AT_ONCE))
        outputs = np.concatenate([network(part.observations())[:, 0] for part in parts])
        estimates: Floats = (outputs + _PER_CLEANER * _in_play(states)) * ~states.is_over
        return estimates

    return values


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """Dead units' momentum decays into denormals, which are many times slower to compute with."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
