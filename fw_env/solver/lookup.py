"""Reading values from a table. Only the starts of turns are stored; the rest is a short search."""

import numpy as np

from fw_env.arrays import Bytes, Positions, Values
from fw_env.engine import game
from fw_env.engine.compiling import kernel
from fw_env.engine.turns import MOST_TURN_ENDS, turn_ends
from fw_env.solver.indexing import column_of, parity_at, parity_of, rank_of
from fw_env.solver.plan import ROW_BYTES, Ranks

NOT_COVERED = -2
MASKED = -1


@kernel
def _row_of(position: int, numbers: Ranks) -> int:
    """For the start of a turn. It is negative if the table has no such row."""
    block = 2 * (game.round_of(position) - 1) + game.mover_of(position)
    if block >= len(numbers):
        return NOT_COVERED
    return int(numbers[np.uint64(block), np.uint64(rank_of(position))])


@kernel
def _value_in_row(position: int, row: int, rows: Bytes) -> int:
    column = column_of(position)
    packed: int = rows[np.uint64(row), np.uint64(column & ROW_BYTES - 1)]
    return game.saved_of(position) + (packed >> 4 * (column >= ROW_BYTES) & 15)


@kernel
def _stored_value(position: int, numbers: Ranks, rows: Bytes) -> int:
    if game.is_over(position):
        return game.saved_of(position)
    row = _row_of(position, numbers)
    return NOT_COVERED if row < 0 else _value_in_row(position, row, rows)


@kernel
def _value(position: int, options: int, numbers: Ranks, rows: Bytes, ends: Positions) -> int:
    if game.is_over(position):
        return game.saved_of(position)
    if parity_of(game.layout_of(position)) != parity_at(position):
        return NOT_COVERED
    if game.ply_of(position) % game.TURN == 0:
        return _stored_value(position, numbers, rows)
    mover = game.mover_of(position)
    least, most = 15, NOT_COVERED
    for index in range(turn_ends(position, mover, options, ends)):
        value = _stored_value(ends[index], numbers, rows)
        least, most = min(least, value), max(most, value)
    return least if mover == game.WAVES or least == NOT_COVERED else most


@kernel
def values_of(positions: Positions, options: int, numbers: Ranks, rows: Bytes) -> Values:
    """int8 [n], from a `Table`'s `numbers` and `rows`."""
    values = np.empty(len(positions), np.int8)
    ends = np.empty(MOST_TURN_ENDS, np.int64)
    row_numbers = np.empty(len(positions), np.int32)
    for index, position in enumerate(positions):
        is_start = game.ply_of(position) % game.TURN == 0 and not game.is_over(position)
        is_stored = is_start and parity_of(game.layout_of(position)) == parity_at(position)
        row_numbers[index] = _row_of(position, numbers) if is_stored else NOT_COVERED
    # In a loop of its own, the processor fetches many values at once.
    for index, position in enumerate(positions):
        if row_numbers[index] >= 0:
            values[index] = _value_in_row(position, row_numbers[index], rows)
    for index, position in enumerate(positions):
        if row_numbers[index] < 0:
            values[index] = _value(position, options, numbers, rows, ends)
    return values


@kernel
def action_values_of(positions: Positions, options: int, numbers: Ranks, rows: Bytes) -> Values:
    """int8 [n, 7], the value after each action."""
    values = np.empty((len(positions), game.ACTIONS), np.int8)
    ends = np.empty(MOST_TURN_ENDS, np.int64)
    for index, position in enumerate(positions):
        legal = game.legal_bits(position)
        # One rule for both kinds of question: a position is covered if it has a value.
        is_covered = _value(position, options, numbers, rows, ends) != NOT_COVERED
        for action in range(game.ACTIONS):
            values[index, action] = MASKED if is_covered else NOT_COVERED
            if is_covered and legal >> action & 1:
                after = game.play(position, action, options)
                values[index, action] = _value(after, options, numbers, rows, ends)
    return values


@kernel
def rounds_among(positions: Positions) -> int:
    """Bit r is set where a position is in round r."""
    rounds = 0
    for position in positions:
        rounds |= 1 << game.round_of(position)
    return rounds
