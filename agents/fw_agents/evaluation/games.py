"""Playing many games between two policies."""

import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fw_env import Policy, Rules
from fw_env.arrays import Actions, Integers, Positions
from fw_env.engine import game, stepping
from fw_env.engine.openings import Openings
from fw_env.errors import check_int
from fw_env.policy import ask, reseed
from fw_env.seeds import derive_seed, new_streams
from fw_env.specs import PolicySpec

MAX_GAMES = 10_000_000
_CHUNK = 1 << 15
_HASH_FACTOR = 0x5851F42D4C957F2D


class Decisions(NamedTuple):
    """Moves of one side: in which game, from which position, and which action."""

    games: Integers
    positions: Positions
    actions: Actions


def name_of(spec: PolicySpec) -> str:
    if isinstance(spec, str | os.PathLike):
        return os.fspath(spec)
    return str(getattr(spec, "__name__", type(spec).__name__))


def draw_starts(rules: Rules, games: int, opening_moves: int, seed: int) -> Positions:
    streams = new_streams(derive_seed(seed, 2), check_int("games", games, 1, MAX_GAMES))
    return Openings(rules, opening_moves).draw_new(streams)


class Games:
    """Games from `starts` to their ends. Iterate to see the moves, or call `finish`.

    Attributes:
        positions: Where each game stands.
    """

    def __init__(
        self, cleaners: Policy, waves: Policy, rules: Rules, starts: Positions, seed: int
    ) -> None:
        self._players = [reseed(p, derive_seed(seed, i)) for i, p in enumerate((cleaners, waves))]
        self._options = game.options_of(rules)
        self.positions = starts.copy()
        self._hashes = starts.copy()

    def __iter__(self) -> Iterator[tuple[int, Decisions]]:
        """Yield the mover and a batch of its moves."""
        for first in range(0, len(self.positions), _CHUNK):
            positions = self.positions[first : first + _CHUNK]
            while not stepping.finished(positions).all():
                for mover, player in enumerate(self._players):
                    while len(waiting := stepping.waiting_for(positions, mover)):
                        before, games = positions[waiting], waiting + first
                        actions = ask(player, before, self._options)
                        positions[waiting] = stepping.play_all(before, actions, self._options)
                        self._hashes[games] = self._hashes[games] * _HASH_FACTOR + actions + 1
                        yield mover, Decisions(games, before, actions)

    def finish(self) -> Integers:
        """Play on, and return each game's number saved."""
        for _ in self:
            pass
        return game.saved_of(self.positions)

    def decisions_of(self, mover: int) -> Decisions:
        """Play on, and return all of one side's moves."""
        nothing = Decisions(*np.empty((3, 0), np.int64))
        batches = [nothing, *(batch for who, batch in self if who == mover)]
        return Decisions(*map(np.concatenate, zip(*batches, strict=True)))

    def count_distinct(self) -> int:
        return len(np.unique(self._hashes))
