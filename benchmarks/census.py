"""Counts the positions that can arise, and plays random games: the game's known figures."""

import numpy as np

import fw_agents
import fw_env
from fw_env.arrays import Bools, Integers, Positions
from fw_env.engine import game
from fw_env.engine.compiling import kernel
from fw_env.engine.turns import MOST_TURN_ENDS, turn_ends
from fw_env.solver import indexing


@kernel
def after_waves(reached: Bools, counts: Positions, clock: int, options: int) -> Bools:
    following, ends = np.zeros_like(reached), np.empty(MOST_TURN_ENDS, np.int64)
    parity = indexing.parity_at(clock)
    for rank in range(1, len(reached)):
        for column in range(indexing.COLUMNS):
            if reached[rank, column]:
                position = (
                    counts[rank] | indexing.layout_in(column, parity) << game.LAYOUT_AT | clock
                )
                for end in ends[: turn_ends(position, game.WAVES, options, ends)]:
                    following[indexing.rank_of(end), indexing.column_of(end)] = True
    return following


def after_step(reached: Bools, counts: Integers) -> Bools:
    following = np.zeros_like(reached)
    for rank in np.flatnonzero(reached.any(axis=1)):
        for place in range(game.PLACES):
            if game.count_on(counts[rank], place):
                following[indexing.rank_of(game.step_cleaner(counts[rank], place))] |= reached[rank]
    return following


def positions_by_step(rules: fw_env.Rules) -> tuple[list[int], int]:
    """How many can arise after 0 to 3 of a round's steps, scores aside; and the last round."""
    counts, start = indexing.distributions(rules.cleaners), game.initial_position(rules)
    reached = np.zeros((len(counts), indexing.COLUMNS), np.bool_)
    reached[indexing.rank_of(start), indexing.column_of(start)] = True
    totals, rounds = [0] * 4, 0
    while reached[1:].any():  # Rank 0 is the empty board: a finished game.
        rounds += 1
        for steps in range(4):
            reached = after_step(reached, counts) if steps else reached
            totals[steps] += np.count_nonzero(reached[1:])
        clock = rounds << game.ROUND_AT | game.TURN << game.PLY_AT
        reached = after_waves(reached, counts, clock, game.options_of(rules))
    return totals, rounds


def main() -> None:
    totals, rounds = positions_by_step(fw_env.Rules())
    print(f"Positions at the start of a round: {totals[0]:,}")
    print(f"At the start of either side's turn: {totals[0] + totals[-1]:,}")
    print(f"At the start of a round, or after one, two or three steps: {sum(totals):,}")
    print(f"The last round of the longest game: {rounds}")
    result = fw_agents.match("random", "random", games=2_000_000)
    print(f"Random play saves {result.saved}; the cleaners win {result.cleaners_win_rate}")


if __name__ == "__main__":
    main()
