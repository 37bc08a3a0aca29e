"""Fitted minimax value iteration: one network values the start of either side's turn.

It follows no single paper. Where plain fitted value iteration fits the one-step backups of given
positions, this one finds its positions by self-play, backs up over a whole turn of three moves, and
fits λ-returns of those backups from a replay buffer. Distillation and mending are optional.
"""

import warnings
from dataclasses import KW_ONLY, dataclass
from functools import partial
from itertools import cycle
from typing import Annotated

import numpy as np
from pydantic import Field

from fw_agents import NetworkPolicy, Phase, Setup
from fw_agents.common.tensors import Tensors, under
from fw_agents.methods.games import Games
from fw_agents.methods.muon import COUNT_SCALE, MuonNetwork
from fw_agents.methods.natural_gradient import correctable_layers
from fw_agents.methods.parts import Parts, by_variant, load_parts, state_of
from fw_agents.methods.replay import replays_for
from fw_agents.methods.settings import (
    BatchSize,
    Flag,
    GameCount,
    Goal,
    PhaseCount,
    Rate,
    ReplaySize,
    Reuse,
    RolloutLength,
    Share,
    linear_schedule,
)
from fw_agents.methods.torch_parts import ACTIONS
from fw_agents.methods.value_iteration.distillation import distillation_loss, label_moves
from fw_agents.methods.value_iteration.mending import Mending
from fw_agents.methods.value_iteration.self_play import compute_targets, play_turns
from fw_agents.methods.value_iteration.value_network import ValueNetwork, fitting_threads
from fw_env import Policy
from fw_env.errors import InputError, listing
from fw_env.rules import Side


@dataclass(eq=False)
class ValueIterationLearner:
    """Fitted minimax value iteration, with one network for both sides.

    One thread plays while another fits the targets so far. The games use a copy of the weights from
    before each fit, so timing changes no result.

    Attributes:
        games: How many games are played at once.
        turns: How many turns each game plays between two fits.
        exploration: How much self-play explores. Each side of each game draws its own rate of
            random turns, between 0 and this; low rates are likelier.
        temperature: The temperature of the softmax which chooses all other turns, in cleaners.
        td_lambda: The λ of the returns, which are cut at random turns. It falls linearly to 0.
        replay: How many positions are kept.
        reuse: How often each position is fitted, on average.
        batch_size: The positions in one minibatch.
        learning_rate: Muon's learning rate at the start of training.
        final_learning_rate: The learning rate at the end, which it approaches linearly.
        weight_decay: Muon's weight decay, for each step and unit of learning rate.
        bfloat16: Compute in bfloat16. That is quicker on processors that have it, else slower.
        distil: After each phase, teach a policy network the search's moves. That network is then
            the run's agent.
        habit: The agent's `ValuePolicy.habit`, which leaves the mending fewer positions to correct.
        mending: The most phases after the last step, in which each side attacks its own moves and
            corrects the fatal ones. If those are many, it is first fitted to its own lines, at most
            twice, and for a time in proportion to `steps`. The phases end once both sides are
            proved to hold their goals. A side that keeps failing first proves an easier goal.
        cleaners_goal: The number saved that the mending is to prove for the cleaners. By default
            it is what the game's value seems to be. If the waves are proved to allow fewer, the
            goal becomes that number.
        waves_goal: The number saved that the mending is to prove for the waves, in the same way.
    """

    setup: Setup
    _: KW_ONLY
    games: GameCount = 256
    turns: RolloutLength = 16
    exploration: Share = 1.0
    temperature: Annotated[float, Field(gt=0, le=10)] = 0.2
    td_lambda: Share = 0.7
    replay: ReplaySize = 200_000
    reuse: Reuse = 4
    batch_size: BatchSize = 2048
    learning_rate: Rate = 0.04
    final_learning_rate: Share = 0.0
    weight_decay: Share = 0.01
    bfloat16: Flag = False
    distil: Flag = False
    habit: Share = 0.0
    mending: PhaseCount = 0
    cleaners_goal: Goal = None
    waves_goal: Goal = None

    plays_both_sides = takes_variants = True
    needs_opponent = False
    # Its rates fall, so its last weights are its best. Its search makes grades cost more.
    config_defaults = {"monitor": {"keep": "last", "every": 8, "games": 200, "width": 200}}  # noqa: RUF012
    config_ignored = ("reward", "simultaneous")

    def __post_init__(self) -> None:
        setup = self.setup
        self._check_settings()
        self.steps_multiple = self.games * self.turns * len(setup.variants)
        self.extra_phases = self.mending
        self._network = ValueNetwork(
            setup, weight_decay=self.weight_decay, bfloat16=self.bfloat16, habit=self.habit
        )
        if self.mending:
            correctable_layers(self._network.model)  # Refuse a module now, not after training.
        self._student = None
        if self.distil:
            self._student = MuonNetwork(
                setup.config,
                ACTIONS,
                count_scale=COUNT_SCALE,
                weight_decay=self.weight_decay,
                bfloat16=self.bfloat16,
            )
        self._games = [
            Games(setup, rules, self.games, self.exploration) for rules in setup.variants
        ]
        self._replays = replays_for(setup.variants, self.replay)
        self._mending: Mending | None = None

    def _check_settings(self) -> None:
        if self.mending and self.distil:
            raise InputError(
                "value_iteration.mending corrects the value network, but with distil another plays:"
                " leave out distil, or set mending=0 and go without a proof"
            )
        if max(self.cleaners_goal or 0, self.waves_goal or 0) > self.setup.rules.cleaners:
            raise InputError("a goal of value_iteration must be at most rules.cleaners")
        is_ignored = {
            "value_iteration.habit": self.habit and self.distil,
            "value_iteration.cleaners_goal": self.cleaners_goal is not None and not self.mending,
            "value_iteration.waves_goal": self.waves_goal is not None and not self.mending,
        }
        if keys := [key for key in is_ignored if is_ignored[key]]:
            cause = f"method=value_iteration, mending={self.mending} and distil={self.distil}"
            warnings.warn(f"{listing(keys)}: ignored with {cause}", stacklevel=2)

    def learn(self, phase: Phase) -> dict[str, float]:
        if phase.share_done() < 1:
            self._mending = None  # A run that was given more steps mends afresh after them.
            return self._iterate(phase)
        self._mending = self._mending or self._begin_mending()
        return self._mending.mend(phase, {"cleaners": self.cleaners_goal, "waves": self.waves_goal})

    def _begin_mending(self) -> Mending:
        return Mending(self._network, self.setup.rules, self.learning_rate)

    def _iterate(self, phase: Phase) -> dict[str, float]:
        playing_random, fitting_random = np.random.default_rng(phase.seed).spawn(2)
        rollout_size = self.games * self.turns
        batches = max(rollout_size * self.reuse // self.batch_size, 1)
        losses = []
        with fitting_threads(self._network) as begin:
            # The variants take turns.
            for steps, games, replay in zip(
                range(0, phase.steps, rollout_size), cycle(self._games), cycle(self._replays)
            ):
                remaining_fraction = 1 - phase.share_done(steps)
                learning_rate = linear_schedule(
                    self.learning_rate, self.final_learning_rate, remaining_fraction
                )

                # Play by the values as they are now.
                values = self._network.value_function()
                play = partial(
                    play_turns, games, values, self.turns, self.temperature, phase, playing_random
                )
                finish = begin(play)

                # Meanwhile, fit the network to the targets of the earlier rollouts.
                losses += self._network.fit(
                    replay, batches, self.batch_size, learning_rate, fitting_random
                )

                # Compute the targets of this rollout, once it is played.
                states, returns = compute_targets(finish(), self.td_lambda * remaining_fraction)
                replay.add(states, more_saved=returns)
                phase.advance(rollout_size, states)

            figures = {"loss": float(np.mean(losses))} if losses else {}
            if self._student:
                figures["distilled_regret"] = self._distil(self._student, phase, fitting_random)
        return figures

    def _distil(self, student: MuonNetwork, phase: Phase, random: np.random.Generator) -> float:
        """Fit the student to the search's moves, and return its mean regret by the search."""
        teacher = self._network.value_function()
        starts = [replay.states for replay in self._replays]
        observations, payoffs = label_moves(teacher, starts, phase.steps, random)
        batches = max(len(payoffs) * self.reuse // self.batch_size, 1)
        regrets = []
        for batch in range(batches):
            remaining_fraction = 1 - phase.share_done(phase.steps * batch / batches)
            learning_rate = linear_schedule(
                self.learning_rate, self.final_learning_rate, remaining_fraction
            )
            rows = random.integers(len(payoffs), size=self.batch_size)
            loss, regret = distillation_loss(student(observations[rows]), payoffs[rows])
            student.descend(loss, learning_rate, learning_rate / 5)
            regrets.append(regret)
        return float(np.mean(regrets))

    def policy(self, side: Side) -> Policy:
        if self._student:
            return NetworkPolicy(self._student.for_playing(), hide_score=True)
        return self._mending.policy(side) if self._mending else self._network.policy()

    @property
    def proved(self) -> dict[Side, int]:
        return self._mending.proved() if self._mending else {}

    def warm_start(self, policy: Policy) -> None:
        self._network.warm_start(policy)

    def state_dict(self) -> Tensors:
        return state_of(self._parts())

    def load_state_dict(self, state: Tensors) -> None:
        if under("mending", state):
            self._mending = self._begin_mending()
        load_parts(self._parts(), state)

    def _parts(self) -> Parts:
        parts = [("values/", self._network), *by_variant(self._games), *by_variant(self._replays)]
        if self._student:
            parts.append(("student/", self._student))
        if self._mending:
            parts.append(("mending/", self._mending))
        return parts
