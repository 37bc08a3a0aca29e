"""One game, move by move, beside the truth."""

from typing import NamedTuple

from fw_env import Oracle, State
from fw_env.notation import read_record
from fw_env.state import states_along


class ReviewedMove(NamedTuple):
    """`number` counts from 1; `values` holds the value after each legal action of `before`."""

    number: int
    before: State
    action: int
    after: State
    values: dict[int, int]

    @property
    def best_value(self) -> int:
        return (max if self.before.to_move == "cleaners" else min)(self.values.values())

    @property
    def best_actions(self) -> list[int]:
        return [action for action, value in self.values.items() if value == self.best_value]

    @property
    def regret(self) -> int:
        """What the move cost its side, in cleaners; a blunder if it is not 0."""
        return abs(self.best_value - self.values[self.action])


def review(moves: str, oracle: Oracle, start: State | None = None) -> list[ReviewedMove]:
    states = states_along(moves, start or State.initial(oracle.rules))
    return [
        ReviewedMove(
            index + 1, states[index], action, states[index + 1], oracle.action_values(states[index])
        )
        for index, action in enumerate(read_record(moves))
    ]
