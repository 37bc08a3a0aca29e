"""Playing many games between two policies, for grading, training and datasets alike."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fw_env import Policy, Rules, StateArray
from fw_env.arrays import Actions, Bools, Integers
from fw_env.errors import check_int
from fw_env.policy import RandomPolicy, ask, reseed
from fw_env.rules import SIDES, Side
from fw_env.seeds import derive_seed

MAX_GAMES = 10_000_000
MOVES_PER_CLEANER = 6  # One side's moves in a game. The longest games take twice as many.
_CHUNK = 1 << 15
_HASH_FACTOR = 0x5851F42D4C957F2D


class Decisions(NamedTuple):
    """Moves: in which game, from which position, and which action."""

    games: Integers
    states: StateArray
    actions: Actions

    @classmethod
    def concatenate(cls, parts: Sequence["Decisions"]) -> "Decisions":
        games, states, actions = zip(*parts, strict=True)
        return cls(np.concatenate(games), StateArray.concatenate(states), np.concatenate(actions))

    def rows(self, chosen: Bools | Integers) -> "Decisions":
        return Decisions(self.games[chosen], self.states[chosen], self.actions[chosen])

    def answers_of(self, policy: Policy) -> "Decisions":
        """The same positions, with the moves that `policy` makes there."""
        return self._replace(actions=ask(policy, self.states))


def draw_starts(rules: Rules, games: int, opening_moves: int, seed: int) -> StateArray:
    """A position for each game, after so many random moves."""
    games = check_int("games", games, 1, MAX_GAMES)
    return StateArray.initial(games, rules, opening_moves=opening_moves, seed=derive_seed(seed, 2))


def waiting_for(states: StateArray, side: Side) -> Integers:
    """The rows of the unfinished games in which `side` is to move."""
    return np.flatnonzero((states.to_move == SIDES.index(side)) & ~states.is_over)


def replaced(states: StateArray, rows: Integers, others: StateArray) -> StateArray:
    """`states` with `others` in the ascending `rows`."""
    if len(rows) == len(states):
        return others
    order = np.arange(len(states))
    order[rows] = np.arange(len(states), len(states) + len(rows))
    return StateArray.concatenate([states, others])[order]


def in_batches(
    ask: Callable[[StateArray], NDArray[Any]], states: StateArray, size: int
) -> NDArray[Any]:
    """`ask(states)`, from calls with at most `size` positions each, which bounds their memory."""
    firsts = range(0, len(states) or 1, size)
    return np.concatenate([ask(states[first : first + size]) for first in firsts])


class Rollout:
    """Games from `starts` to their ends. Iterate to see the moves, or call `finish`."""

    mover: Side | None = None  # The side whose policy is being asked.

    def __init__(self, cleaners: Policy, waves: Policy, starts: StateArray, seed: int) -> None:
        self._players = [reseed(p, derive_seed(seed, i)) for i, p in enumerate((cleaners, waves))]
        self._chunks = [starts[first : first + _CHUNK] for first in range(0, len(starts), _CHUNK)]
        self._hashes = starts.codes.copy()

    def __iter__(self) -> Iterator[tuple[Side, Decisions]]:
        """Yield a side and a batch of its moves."""
        for number, states in enumerate(self._chunks):
            while not states.is_over.all():
                for side, player in zip(SIDES, self._players, strict=True):
                    while len(waiting := waiting_for(states, side)):
                        before = states[waiting]
                        self.mover = side
                        actions = ask(player, before)
                        self.mover = None
                        states = replaced(states, waiting, before.play(actions))
                        self._chunks[number] = states
                        games = waiting + number * _CHUNK
                        self._hashes[games] = self._hashes[games] * _HASH_FACTOR + actions + 1
                        yield side, Decisions(games, before, actions)

    def finish(self) -> Integers:
        """Play on, and return each game's number saved."""
        for _ in self:
            pass
        return np.concatenate([states.saved for states in self._chunks])

    def decisions_of(self, side: Side | None) -> Decisions:
        """Play on, and return all of one side's moves."""
        nothing = Decisions(np.empty(0, np.int64), self._chunks[0][:0], np.empty(0, np.int64))
        return Decisions.concatenate([nothing, *(moves for mover, moves in self if mover == side)])

    def count_distinct(self) -> int:
        """How many of the games so far differ in their start or their moves."""
        return len(np.unique(self._hashes))


def rollout_as(
    side: Side, policy: Policy, opponent: Policy, starts: StateArray, seed: int
) -> Rollout:
    """Games in which `policy` plays `side`."""
    cleaners, waves = (policy, opponent) if side == "cleaners" else (opponent, policy)
    return Rollout(cleaners, waves, starts, seed)


def random_positions(rules: Rules, side: Side, games: int, seed: int) -> StateArray:
    """The positions in which `side` is to move in some games of random play."""
    anyone = RandomPolicy()
    starts = draw_starts(rules, games, 0, seed)
    return Rollout(anyone, anyone, starts, seed).decisions_of(side).states
