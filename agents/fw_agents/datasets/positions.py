"""The positions of many games, a few games at a time, and their split into train and test."""

import math
from collections.abc import Iterator

import numpy as np

from fw_agents.datasets.source import Source
from fw_agents.evaluation.games import Decisions, Games, draw_starts
from fw_env import Policy
from fw_env.arrays import Bools, Positions
from fw_env.engine import game
from fw_env.engine.compiling import kernel
from fw_env.engine.streams import scramble
from fw_env.seeds import derive_seed

_MOST_GAMES_AT_ONCE = 128  # It bounds the memory: about 16,000 rows under the default rules.


def stream_decisions(
    cleaners: Policy, waves: Policy, source: Source, count: int
) -> Iterator[Decisions]:
    """`count` moves, game by game, so that only the last game is cut short."""
    games = moves = 0
    while moves < count:
        # No more games than needed, as a policy may be slow.
        moves_per_game = moves / games if games else game.LONGEST_GAME
        size = min(math.ceil((count - moves) / moves_per_game), _MOST_GAMES_AT_ONCE)
        seed = derive_seed(source.seed, games)
        starts = draw_starts(source.rules, size, source.opening_moves, seed)
        batches = [batch for _, batch in Games(cleaners, waves, source.rules, starts, seed)]
        numbers, positions, actions = map(np.concatenate, zip(*batches, strict=True))
        order = np.argsort(numbers, kind="stable")[: count - moves]
        yield Decisions(games + numbers[order], positions[order], actions[order])
        games += size
        moves += len(order)


@kernel
def held_out(positions: Positions, fraction: float) -> Bools:
    """Which positions belong to the test set.

    The score is left out because it only shifts the values. No seed enters, so that all datasets
    agree. A change to this hash is a change of the format.
    """
    chosen = np.empty(len(positions), np.bool_)
    for row in range(len(positions)):
        chosen[row] = scramble(positions[row] & game.SCORELESS_BITS) >> 31 < fraction * 2**32
    return chosen
