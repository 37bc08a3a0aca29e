"""Fitted minimax value iteration: one network values the start of either side's turn."""

import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch

from fw_agents import NetworkPolicy, Phase, Setup, ValuePolicy
from fw_agents.methods.muon_network import MuonNetwork
from fw_agents.methods.value_iteration.distillation import distil
from fw_agents.methods.value_iteration.self_play import Labels, SelfPlay, Values
from fw_agents.methods.value_iteration.settings import ValueIterationSettings
from fw_agents.policies.value_search import in_play
from fw_agents.tensors import Tensors, prefixed, under
from fw_env import Policy, StateArray
from fw_env.arrays import Floats, Observations
from fw_env.errors import InputError
from fw_env.rules import Side

_PER_CLEANER = 0.45  # About the share that gets saved, so the network learns only the rest.
_COUNT_SCALE = 5
_ADAM_SHARE = 0.15  # Of Muon's learning rate.
_ROWS_AT_ONCE = 2048


@dataclass(eq=False)
class ValueIterationLearner(ValueIterationSettings):
    """One thread plays while another fits the labels so far.

    The games use a copy of the weights from before each fit, so timing changes no result.
    """

    setup: Setup

    plays_both_sides = True
    needs_opponent = False
    # Its rates fall to 0, so its last weights are its best. Its search makes grades cost more.
    config_defaults = {"monitor": {"keep": "last", "every": 8, "games": 200, "width": 200}}  # noqa: RUF012
    config_ignored = ("reward", "simultaneous")

    def __post_init__(self) -> None:
        self._rules, self.steps_multiple = self.setup.rules, self.games * self.turns
        self._network = self._new_network(1)
        self._student = self._new_network(7) if self.distil else None
        self._games = SelfPlay(self._rules, self.games, self.exploration, self.temperature)
        self._replay = Labels(StateArray.initial(0, self._rules), np.empty(0, np.float32))

    def _new_network(self, outputs: int) -> MuonNetwork:
        return MuonNetwork(
            self.setup.config,
            outputs,
            count_scale=_COUNT_SCALE,
            weight_decay=self.weight_decay,
            bfloat16=self.bfloat16,
        )

    def warm_start(self, policy: Policy) -> None:
        self._network.warm_start(policy)

    def learn(self, phase: Phase) -> dict[str, float]:
        playing, fitting = np.random.default_rng(phase.seed).spawn(2)
        size, losses = self.games * self.turns, []
        batches = max(size * self.reuse // self.batch_size, 1)
        with ThreadPoolExecutor(1) as player, _denormals_flushed():
            for steps in range(0, phase.steps, size):
                left = 1 - phase.share_done(steps)
                values = _values_by(self._network.frozen())
                play = functools.partial(
                    self._games.play, values, self.turns, self.td_lambda * left, playing
                )
                if self.setup.config.device == "cpu":  # Not every device takes two threads.
                    play = player.submit(play).result  # type: ignore[assignment]
                if self._replay.states:
                    losses += [self._fit(left, fitting) for _ in range(batches)]
                labels = play()
                self._remember(labels)
                phase.advance(size, labels.states)
            figures = {"loss": float(np.mean(losses))} if losses else {}
            if self._student:
                teacher, starts = _values_by(self._network.frozen()), self._replay.states
                regret = distil(self._student, teacher, starts, phase, self, fitting)
                figures["distilled_regret"] = regret
        return figures

    def _fit(self, left: float, random: np.random.Generator) -> float:
        rows = random.integers(len(self._replay.states), size=self.batch_size)
        states = self._replay.states[rows]
        outputs = self._network(states.observations())[:, 0]
        wanted = torch.from_numpy(self._replay.more_saved[rows] - _expected_share(states))
        loss = torch.nn.functional.mse_loss(outputs, wanted.to(outputs.device))
        rate = self.learning_rate * left
        self._network.descend(loss, rate, _ADAM_SHARE * rate)
        return loss.item()

    def _remember(self, labels: Labels) -> None:
        newest = slice(-self.replay, None)
        self._replay = Labels(
            StateArray.concatenate([self._replay.states, labels.states])[newest],
            np.concatenate([self._replay.more_saved, labels.more_saved])[newest],
        )

    def policy(self, side: Side) -> Policy:
        if self._student:
            return NetworkPolicy(self._student.for_playing(), hide_score=True)
        network = self._network.for_playing()
        return ValuePolicy(network, rules=self._rules, per_cleaner=_PER_CLEANER, hide_score=True)

    def state_dict(self) -> Tensors:
        return {
            **prefixed("values", self._network.state_dict()),
            **prefixed("student", self._student.state_dict() if self._student else {}),
            "replay/codes": self._replay.states.codes,
            "replay/more_saved": self._replay.more_saved,
            "games/codes": self._games.states.codes,
            "games/random_rates": self._games.random_rates,
        }

    def load_state_dict(self, state: Tensors) -> None:
        self._network.load_state_dict(under("values", state))
        if self._student:
            self._student.load_state_dict(under("student", state))
        remembered = StateArray.from_codes(state["replay/codes"], self._rules)
        self._replay = Labels(remembered, state["replay/more_saved"])
        self._games.states = StateArray.from_codes(state["games/codes"], self._rules)
        self._games.random_rates = state["games/random_rates"]


def _expected_share(states: StateArray) -> Floats:
    return _PER_CLEANER * in_play(states).astype(np.float32)


def _values_by(network: Callable[[Observations], Floats]) -> Values:
    def values(states: StateArray) -> Floats:
        parts = (states[row : row + _ROWS_AT_ONCE] for row in range(0, len(states), _ROWS_AT_ONCE))
        outputs = np.concatenate([network(part.observations())[:, 0] for part in parts])
        if not np.isfinite(outputs).all():
            raise InputError("the network's output is not finite")
        estimates: Floats = (outputs + _expected_share(states)) * ~states.is_over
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
