"""Fitting a value network to the lines that an opponent could force on one side.

Self-play spreads a network's accuracy over the whole game. A proof needs it only on one side's own
lines, where the goal is at stake. As in TreeStrap (Veness and others, 2009), each position of a
search is fitted to its minimax backup. Here the search is a narrow attack to the end of the game.
"""

import itertools
from dataclasses import dataclass
from functools import partial

import numpy as np

from fw_agents.common.grouping import distinct_rows
from fw_agents.methods.replay import Replay
from fw_agents.methods.value_iteration.backups import NEARLY_GREEDY, TurnValues, ValueFunction
from fw_agents.methods.value_iteration.value_network import ValueNetwork, fitting_threads
from fw_agents.policies.value_search import in_play
from fw_env import StateArray
from fw_env.arrays import Floats, Integers
from fw_env.rules import SIDES, Side, other_side, sign_of

_WIDTH = 1000
_REPLAY_PER_ATTACK = 4000  # So the replay holds about the last eighth of a fit.
_BATCH_SIZE = 4096
_TEMPERATURES = 0.05, 0.2  # Of the attacker's choice, in cleaners. Each attack draws its own.
_AT_STAKE = -0.9, -0.3  # The attacker likes lines best whose estimate misses the goal by so much.


@dataclass
class AttackFitting:
    """`goal` is the number saved that `side` is to hold out for, from the one position `start`."""

    start: StateArray
    side: Side
    goal: int
    habit: float

    def fit(
        self, network: ValueNetwork, attacks: int, learning_rate: float, random: np.random.Generator
    ) -> int:
        """Fit to so many attacks, at a rate that falls to 0. Returns the turns that they played."""
        playing_random, fitting_random = random.spawn(2)
        replay = Replay(attacks * _REPLAY_PER_ATTACK, self.start.rules)
        attacked = itertools.cycle([self, self, self._opponent(), self, self])
        turns = 0
        batches = 0
        with fitting_threads(network) as begin:
            for attack in range(attacks):
                values = network.value_function()
                finish = begin(partial(next(attacked)._attack, values, playing_random))
                rate = learning_rate * (1 - attack / attacks)
                network.fit(replay, batches, _BATCH_SIZE, rate, fitting_random)
                states, targets = finish()
                replay.add(states, more_saved=targets)
                batches = len(states) // _BATCH_SIZE + 1
                turns += len(states)
        return turns

    def _opponent(self) -> "AttackFitting":
        """The other side, with the goal of stopping this one.

        Attacks on that find this side's winning lines. Without them, a side that only just holds
        its goal learns to give it up.
        """
        goal = self.goal - sign_of(self.side)
        return AttackFitting(self.start, other_side(self.side), goal, self.habit)

    def _attack(
        self, values: ValueFunction, random: np.random.Generator
    ) -> tuple[StateArray, Floats]:
        """The positions of one attack, and their targets."""
        temperature = random.uniform(*_TEMPERATURES)
        history = []  # For each turn, the positions in the order of their codes, and their ends.
        states = self.start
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
