"""Kernels that start and step many games at once."""

import numpy as np

from fw_env.arrays import Actions, Bools, Bytes, Floats, Integers, Positions, Streams, Values
from fw_env.engine import game
from fw_env.engine.compiling import kernel
from fw_env.engine.encoding import mask_bits
from fw_env.engine.streams import draw_action

OPENING_TRIES = 1000
NO_OPENING = -1


@kernel
def reward_for(before: int, after: int, win_only: bool) -> int:
    """What the cleaners earn between two positions. The waves earn its negative."""
    if not win_only:
        return game.margin_of(after) - game.margin_of(before)
    if game.is_over(before) or not game.is_over(after):
        return 0
    return (game.margin_of(after) > 0) - (game.margin_of(after) < 0)


@kernel
def rewards_for(before: Positions, after: Positions, win_only: bool, sign: int) -> Floats:
    rewards = np.empty(len(before), np.float32)
    for index in range(len(before)):
        rewards[index] = sign * reward_for(before[index], after[index], win_only)
    return rewards


@kernel
def draw_opening(
    start: int, options: int, moves: int, streams: Streams, index: int, record: Bytes
) -> int:
    """The unfinished position after `moves` random actions, or NO_OPENING if none was found."""
    for _ in range(OPENING_TRIES):
        position = start
        for move in range(moves):
            record[move] = draw_action(game.legal_bits(position), streams, index)
            position = game.play(position, np.int64(record[move]), options)  # type: ignore[arg-type]
            if game.is_over(position):
                break
        if not game.is_over(position):
            return position
    return NO_OPENING


@kernel
def draw_openings(
    start: int, options: int, moves: int, where: Bools, streams: Streams, positions: Positions
) -> bool:
    """Start the chosen games anew. False if an opening was not found."""
    record = np.empty(moves, np.uint8)
    for index in range(len(positions)):
        if where[index]:
            position = draw_opening(start, options, moves, streams, index, record)
            if position == NO_OPENING:
                return False
            positions[index] = position
    return True


@kernel
def first_illegal(positions: Positions, actions: Actions) -> int:
    """The first unfinished game whose action is not legal, or -1."""
    # A pass without early exit vectorises, and nearly always finds nothing.
    faults = 0
    for index in range(len(positions)):
        faults += is_illegal(positions[index], actions[index])
    if faults:
        for index in range(len(positions)):
            if is_illegal(positions[index], actions[index]):
                return index
    return -1


@kernel
def is_illegal(position: int, action: int) -> bool:
    legal = game.legal_bits(position)
    return (legal != 0) & ((action >> 3 != 0) | (legal >> (action & 7) & 1 == 0))


@kernel
def play_all(positions: Positions, actions: Actions, options: int) -> Positions:
    """The positions after legal actions. Finished games stay as they are."""
    after = np.empty_like(positions)
    for index in range(len(positions)):
        before = positions[index]
        played = game.play(before, actions[index] & 7, options)
        after[index] = before if game.is_over(before) else played
    return after


@kernel
def step_all(
    positions: Positions,
    actions: Actions,
    options: int,
    win_only: bool,
    restart: int,
    rewards: Floats,
    terminated: Bools,
    final_saved: Values,
    to_move: Values,
) -> None:
    """Play legal actions in place. Finished games go to `restart` unless it is NO_OPENING."""
    # Loops this small compile to vector code without branches, which random play would mispredict.
    after = play_all(positions, actions, options)
    both_rewards = rewards.reshape(-1)
    for index in range(len(after)):
        reward = np.int32(reward_for(positions[index], after[index], win_only))
        both_rewards[2 * index + game.CLEANERS] = reward
        both_rewards[2 * index + game.WAVES] = -reward
    for index in range(len(after)):
        position = after[index]
        terminated[index] = game.is_over(position)
        final_saved[index] = game.saved_of(position) if game.is_over(position) else -1
    for index in range(len(after)):
        restarts = game.is_over(after[index]) & (restart != NO_OPENING)
        position = restart if restarts else after[index]
        positions[index], to_move[index] = position, game.mover_of(position)


@kernel
def draw_actions(positions: Positions, streams: Streams, actions: Actions) -> None:
    for index in range(len(positions)):
        actions[index] = draw_action(mask_bits(positions[index]), streams, index)


def finished(positions: Positions) -> Bools:
    over: Bools = positions & game.COUNT_BITS == 0
    return over


@kernel
def waiting_for(positions: Positions, mover: int) -> Integers:
    """The indices of the unfinished games in which `mover` is to move."""
    indices = np.empty(len(positions), np.int64)
    count = 0
    for index in range(len(positions)):
        indices[count] = index
        count += (game.mover_of(positions[index]) == mover) & (not game.is_over(positions[index]))
    return indices[:count]
