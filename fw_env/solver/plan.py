"""Which distributions of cleaners can stand in each round: the rows that need solving."""

from dataclasses import dataclass

import numpy as np

from fw_env.arrays import Bools
from fw_env.engine import game
from fw_env.rules import Rules
from fw_env.solver.indexing import COLUMNS, rank_of
from fw_env.solver.transitions import Ranks, RowMoves, column_moves, row_moves

ROW_BYTES = COLUMNS // 2


@dataclass(frozen=True)
class Plan:
    """A superset of what can arise that is closed under play: it ignores the waves' phases.

    Attributes:
        rows: bool [rounds, 5, ranks]. The stages of a round are its start, after one, two and
            three steps, and after the waves' moves. Rank 0, the empty board, is in all of them.
    """

    rules: Rules
    moves: RowMoves
    rows: Bools

    @property
    def stored_rows(self) -> Bools:
        """bool [rounds, 2, ranks]: the start of each side's turn."""
        return self.rows[:, [0, game.TURN]]

    @property
    def disk_bytes(self) -> int:
        return int(self.stored_rows.sum()) * ROW_BYTES

    @property
    def memory_bytes(self) -> int:
        """What solving adds to the process: about three stages at a byte a value."""
        return int(self.rows.sum(axis=2).max()) * 3 * COLUMNS + 30_000_000


def make_plan(rules: Rules) -> Plan:
    moves = row_moves(rules)
    start = np.zeros(len(moves.beach), np.bool_)
    start[[0, rank_of(game.initial_position(rules))]] = True
    rounds = []
    while start[1:].any():
        stages = [start]
        for _ in range(game.TURN):
            stages.append(_reached(moves.stepped[stages[-1]], len(start)))
        stages.append(_reached(moves.flooded[stages[-1]], len(start)))
        rounds.append(stages)
        victims = column_moves(rules, len(rounds)).victims
        can_hit = (victims[:, :, None] == np.arange(game.PLACES)).any(axis=1)
        start = _reached(moves.thrown[stages[-1]][can_hit[moves.beach[stages[-1]]]], len(start))
    return Plan(rules, moves, np.array(rounds))


def _reached(ranks: Ranks, count: int) -> Bools:
    reached = np.zeros(count, np.bool_)
    reached[np.maximum(ranks, 0)] = True
    reached[0] = True
    return reached


def row_numbers(rows: Bools) -> Ranks:
    """For each rank, its number among the chosen ones, or -1."""
    numbers = np.cumsum(rows, dtype=np.int32).reshape(rows.shape)
    numbers *= rows
    numbers -= 1
    return numbers
