"""Fitting a value network to the lines that an opponent could force on one side.

Self-play spreads a network's accuracy over the whole game. A proof needs it only on one side's own
lines, where the goal is at stake. As in TreeStrap (Veness and others, 2009), each position of a
search is fitted to its minimax backup. Here the search is a narrow attack to the end of the game.
"""

import itertools
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from fw_agents.common.grouping import distinct_rows
from fw_agents.common.tensors import Tensors
from fw_agents.methods.replay import Replay
from fw_agents.methods.value_iteration.backups import NEARLY_GREEDY, TurnValues, ValueFunction
from fw_agents.methods.value_iteration.value_network import ValueNetwork, fitting_threads
from fw_agents.policies.value_search import in_play
from fw_env import Rules, StateArray
from fw_env.arrays import Floats, Integers
from fw_env.rules import SIDES, Side, other_side, sign_of

_WIDTH = 1000
_ATTACKS_PER_PHASE = 100
_REPLAY_PER_ATTACK = 4000  # So the replay holds about the last eighth of a fit.
_BATCH_SIZE = 4096
_TEMPERATURES = 0.05, 0.2  # Of the attacker's choice, in cleaners. Each attack draws its own.
_AT_STAKE = -0.9, -0.3  # The attacker likes lines best whose estimate misses the goal by so much.


class AttackFitting:
    """Fits a copy of `network` to so many `attacks` on the `side` that is to hold out for `goal`.

    A long fit takes several phases, so that a stopped run loses little of it.
    """

    def __init__(self, network: ValueNetwork, side: Side, goal: int, attacks: int) -> None:
        self.network = network.with_new_optimisers()
        self._attack = NarrowAttack(network.config.rules, side, goal, network.habit)
        self._replay = Replay(attacks * _REPLAY_PER_ATTACK, network.config.rules)
        self._attacks = attacks
        self._done = 0

    @property
    def is_done(self) -> bool:
        return self._done == self._attacks

    def go_on(self, learning_rate: float, random: np.random.Generator) -> int:
        """Fit for one phase, at a rate that falls to 0. Returns the turns that the attacks play."""
        playing_random, fitting_random = random.spawn(2)
        own = self._attack
        attacks = itertools.cycle([own, own, own.on_opponent(), own, own])
        turns = 0
        batches = 0
        with fitting_threads(self.network) as begin:
            for _ in range(min(self._attacks - self._done, _ATTACKS_PER_PHASE)):
                values = self.network.value_function()
                finish = begin(partial(next(attacks).run, values, playing_random))
                rate = learning_rate * (1 - self._done / self._attacks)
                self.network.fit(self._replay, batches, _BATCH_SIZE, rate, fitting_random)
                states, targets = finish()
                self._replay.add(states, more_saved=targets)
                batches = len(states) // _BATCH_SIZE + 1
                turns += len(states)
                self._done += 1
        return turns

    def state_dict(self) -> Tensors:
        counts = np.array([self._attack.goal, self._attacks, self._done])
        return {**self.network.state_dict(), **self._replay.state_dict(), "counts": counts}

    @classmethod
    def resumed(cls, network: ValueNetwork, side: Side, state: Tensors) -> Self:
        goal, attacks, done = state["counts"].tolist()
        fitting = cls(network, side, goal, attacks)
        fitting.network.load_state_dict(state)
        fitting._replay.load_state_dict(state)
        fitting._done = done
        return fitting


@dataclass
class NarrowAttack:
    """`goal` is the number saved that `side` is to hold out for."""

    rules: Rules
    side: Side
    goal: int
    habit: float

    def on_opponent(self) -> "NarrowAttack":
        """The attack on the other side, whose goal is to stop this one.

        That finds this side's winning lines. Without them, a side that only just holds its goal
        learns to give it up.
        """
        goal = self.goal - sign_of(self.side)
        return NarrowAttack(self.rules, other_side(self.side), goal, self.habit)

    def run(self, values: ValueFunction, random: np.random.Generator) -> tuple[StateArray, Floats]:
        """The positions of one attack, and their targets."""
        temperature = random.uniform(*_TEMPERATURES)
        history = []  # For each turn, the positions in the order of their codes, and their ends.
        states = StateArray.initial(1, self.rules)
        while states:
            turn = TurnValues.of(states, values)
            history.append((states, turn))
            if states.to_move[0] == SIDES.index(self.side):
                # Near ties are tried too, as fitting will reorder them.
                rows = turn.draw(turn.payoffs(self.habit) / NEARLY_GREEDY, random)
                rows = self._undecided(turn, rows)
            else:
                rows = self._undecided(turn, np.arange(len(turn.ends)))
                saved = turn.ends[rows].saved + turn.estimates[rows]
                surplus = sign_of(self.side) * (saved - self.goal)
                logits = -abs(surplus - surplus.clip(*_AT_STAKE)) / temperature
                # With Gumbel noise, the highest logits are a sample from the softmax.
                ranked = np.argsort(logits + random.gumbel(size=len(rows)))
                rows = rows[np.sort(ranked[-_WIDTH:])]
            states = turn.ends[rows]
        return _back_up(history)

    def _undecided(self, turn: TurnValues, rows: Integers) -> Integers:
        """Of these rows, one for each end where the goal could still be missed, by their codes."""
        ends = turn.ends[rows]
        is_cleaners = self.side == "cleaners"
        is_open = ends.saved < self.goal if is_cleaners else ends.saved + in_play(ends) > self.goal
        rows = rows[is_open & ~ends.is_over]
        return rows[distinct_rows(turn.ends[rows].codes)[0]]


def _back_up(history: list[tuple[StateArray, TurnValues]]) -> tuple[StateArray, Floats]:
    """The positions of an attack, and their minimax backups from the end of the game.

    An end that the attack has not followed keeps its estimate.
    """
    later_states, last_turn = history[-1]
    backups = [last_turn.backup()]
    for states, turn in reversed(history[:-1]):
        rows = np.searchsorted(later_states.codes[:-1], turn.ends.codes)
        was_followed = later_states.codes[rows] == turn.ends.codes
        estimates = np.where(was_followed, backups[-1][rows], turn.estimates)
        backups.append(turn._replace(estimates=estimates).backup())
        later_states = states
    return StateArray.concatenate(states for states, _ in history), np.concatenate(backups[::-1])
