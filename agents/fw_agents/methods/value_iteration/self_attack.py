"""A value network's attack on its own moves, which finds the turns that lose its goal."""

from functools import partial
from typing import NamedTuple

import numpy as np

from fw_agents.common.grouping import distinct_rows
from fw_agents.methods.value_iteration.game_tree import GameTree
from fw_agents.methods.value_iteration.played_turns import PlayedTurns
from fw_agents.methods.value_iteration.value_network import ValueNetwork
from fw_agents.policies.player import player_of
from fw_agents.search.frontier import Walk
from fw_env import StateArray
from fw_env.arrays import Bools, Doubles, Integers
from fw_env.rules import SIDES, Side, sign_of

_SPARE = 0.5  # An estimate that is further above the goal rounds to a better number,
_SAFE = -0.5  # and one that is further below it to a worse one.
_LOST = -0.7  # Between the last two, only following a line can tell.
_SPARE_SHARE = 0.25  # Of the beam's width, for lines with a cleaner to spare. Few of them fail.
_SEARCHED = 200, 2000  # The fewest and the most positions of one round.
_TURNS_PER_SEARCH = 200  # A search from one position takes about as long as so many turns.
_NOISE = 0.5  # In the beam's order, so that each attack tries other lines.


class AttackOutcome(NamedTuple):
    """The goal is proved if the attack was exhaustive and has not failed.

    Attributes:
        mistakes: Positions whose turn loses the goal, though they have a safe one.
        lines: For each round, the positions that the attack went on from.
    """

    has_failed: bool
    is_exhaustive: bool
    mistakes: StateArray
    lines: list[StateArray]


class SelfAttack:
    """`goal` is the number saved to hold out for. The `tree` judges what is lost, and grows."""

    def __init__(
        self,
        network: ValueNetwork,
        side: Side,
        goal: int,
        tree: GameTree,
        random: np.random.Generator,
    ) -> None:
        self._network = network
        self._values = network.value_function()
        self._played = PlayedTurns(side, network.config.rules)
        self._side = side
        self._goal = goal
        self._tree = tree
        self._random = random

    def run(self, width: int) -> AttackOutcome:
        """Follow about `width` lines a round, those that the network itself likes least."""
        return self._follow(StateArray.initial(0, self._network.config.rules), width)

    def rerun(self, corrected: StateArray, width: int) -> AttackOutcome:
        """After a correction, follow only the turns that it has changed, and the lines from there.

        That is far quicker than a run, but proves nothing.
        """
        self._values = self._network.value_function()
        changed = StateArray.concatenate([corrected, self._played.recheck(self._network.policy())])
        found = self._follow(changed[distinct_rows(changed.codes)[0]], width)
        return found._replace(is_exhaustive=False)

    def _follow(self, changed: StateArray, width: int) -> AttackOutcome:
        """The lines from the start that it has not played yet, and those from `changed`."""
        policy = self._network.policy()
        turns = partial(self._played.play, policy)
        walk = Walk(player_of(policy, self._side)._replace(turns=turns))
        # The waves' first turn comes after one advance of the walk.
        advances = changed.round - 1 + changed.to_move
        lost: list[StateArray] = []
        followed = []
        most_searched = int(np.clip(width // _TURNS_PER_SEARCH, *_SEARCHED))

        def rating(rows: Integers) -> Doubles:
            # What follows from a lost line is lost too, and would fill the beam.
            noisy = surplus[rows] + _NOISE * self._random.random(len(rows))
            return np.where(surplus[rows] < _LOST, np.inf, noisy)

        while walk.frontier or (advances >= len(lost)).any():
            lines = walk.frontier[walk.lowest_possible() < sign_of(self._side) * self._goal]
            lines = lines[~self._played.covers(lines)]
            lines = StateArray.concatenate([lines, changed[advances == len(lost)]])
            surplus = self._surplus(lines)
            # Search some of the lines that seem lost, before giving them up.
            seems_lost = (surplus < _LOST) & ~lines.is_over
            doubted = self._at_most(np.flatnonzero(seems_lost), most_searched)
            self._search(lines[doubted])
            surplus[doubted] = self._surplus(lines[doubted])
            is_lost = lines.is_over.copy()
            is_lost[doubted] = surplus[doubted] < _LOST
            lost.append(lines[is_lost])

            tight, _ = walk.narrow(np.flatnonzero(~is_lost & (surplus < _SPARE)), width, rating)
            spare = np.flatnonzero(~is_lost & (surplus >= _SPARE))
            spare, _ = walk.narrow(spare, int(_SPARE_SHARE * width), rating)
            followed.append(lines[np.sort(np.concatenate([tight, spare]))])
            walk.advance(followed[-1])
        mistakes = self._trace_back(walk, lost, most_searched)
        return AttackOutcome(any(map(len, lost)), walk.is_exhaustive, mistakes, followed)

    def is_safe(self, states: StateArray) -> Bools:
        """Whether each holds the goal, by more evidence than the network's estimate."""
        is_searched = self._tree.has(states) | states.is_over
        return is_searched & (self._surplus(states) >= _SAFE)

    def _trace_back(self, walk: Walk, lost: list[StateArray], most: int) -> StateArray:
        """From the lost positions of each round to the last ones before them that were not."""
        lost_parents = walk.frontier[:0]
        mistakes = [lost_parents]
        for rounds in range(len(lost) - 1, 0, -1):
            if children := StateArray.concatenate([lost[rounds], lost_parents]):
                parents = walk.parents(rounds, children)
                own_turns = np.flatnonzero(parents.to_move == SIDES.index(self._side))
                parents = parents[self._at_most(own_turns, most)]
                has_safe_end = self._has_safe_end(parents)
                mistakes.append(parents[has_safe_end])
                lost_parents = parents[~has_safe_end]
        return StateArray.concatenate(mistakes)

    def _has_safe_end(self, states: StateArray) -> Bools:
        """Searches each new end that seems to hold, so that no correction rests on an estimate."""
        self._search(states)
        turn = states.turn_ends()
        is_hopeful = (self._surplus(turn.states) >= _SAFE) & ~self._tree.has(turn.states)
        self._search(turn.states[is_hopeful])
        has_safe_end = np.zeros(len(states), np.bool_)
        has_safe_end[turn.parents[self.is_safe(turn.states)]] = True
        return has_safe_end

    def _search(self, states: StateArray) -> None:
        self._tree.search(states, self._values, self._random)

    def _surplus(self, states: StateArray) -> Doubles:
        """By how many cleaners each position seems to beat the goal."""
        more_saved = self._tree.estimates(states, self._values)
        return sign_of(self._side) * (states.saved + more_saved - self._goal)

    def _at_most(self, rows: Integers, most: int) -> Integers:
        return self._random.choice(rows, min(len(rows), most), replace=False)
