"""What there is to say about the moves of a game."""

from collections.abc import Callable
from typing import NamedTuple

from fw_agents.evaluation.review import ReviewedMove, review
from fw_agents.playing.lines import Line
from fw_env import FreakWaveError, Oracle
from fw_env.errors import listing


class Judgement(NamedTuple):
    """`values` has an entry for each position and `moves` one for each move, unless `problem`
    says why both are empty."""

    values: list[int]
    moves: list[ReviewedMove]
    problem: str | None = None

    def blunder(self, number: int) -> str | None:
        """The verdict on a move, counted from 1, if it cost its side something."""
        if not self.moves or not number or not (move := self.moves[number - 1]).regret:
            return None
        return (
            f"Blunder: the value goes from {move.best_value} to {move.values[move.action]}."
            f" Best: {listing(move.best_actions)}"
        )


def judge(line: Line, get_oracle: Callable[[], Oracle]) -> Judgement:
    try:
        oracle = get_oracle()
        moves = review(line.digits, oracle, line.start)
        first = oracle.value(line.start)
    except FreakWaveError as error:  # No table, a damaged one, or a position that cannot arise.
        return Judgement([], [], str(error))
    return Judgement([first, *(move.values[move.action] for move in moves)], moves)


def narration(line: Line, number: int) -> str:
    return ". ".join(event.text for event in line.events(number))
