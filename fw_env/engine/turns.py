"""Whole turns, for everything that searches."""

from numba.cpython.unsafe.numbers import trailing_zeros

from fw_env.arrays import Positions
from fw_env.engine import game
from fw_env.engine.compiling import kernel

MOST_TURN_ENDS = 84  # Three steps from seven places, in ascending order.


@kernel
def lowest_action(bits: int) -> int:
    action: int = trailing_zeros(bits)
    return action


@kernel
def turn_is_done(position: int, mover: int) -> bool:
    return game.is_over(position) or game.mover_of(position) != mover


@kernel
def turn_ends(position: int, mover: int, options: int, ends: Positions) -> int:
    """Write where the rest of `mover`'s turn can lead into `ends`, and return how many there are.

    The order of a turn's moves does not change where it leads, and ascending order is legal
    whenever any order is, so only that one is tried. If the turn is done, its end is `position`.
    """
    if turn_is_done(position, mover):
        ends[0] = position
        return 1
    found = 0
    firsts = game.legal_bits(position)
    while firsts:
        first = lowest_action(firsts)
        firsts &= firsts - 1
        after_one = game.play(position, first, options)
        if turn_is_done(after_one, mover):
            ends[found] = after_one
            found += 1
            continue
        seconds = game.legal_bits(after_one) >> first << first
        while seconds:
            second = lowest_action(seconds)
            seconds &= seconds - 1
            after_two = game.play(after_one, second, options)
            if turn_is_done(after_two, mover):
                ends[found] = after_two
                found += 1
                continue
            thirds = game.legal_bits(after_two) >> second << second
            while thirds:
                ends[found] = game.play(after_two, lowest_action(thirds), options)
                thirds &= thirds - 1
                found += 1
    return found
