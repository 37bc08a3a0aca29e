"""A game as a start and the moves made since."""

from dataclasses import dataclass

from fw_env import State
from fw_env.drawing.events import Event, events_of
from fw_env.engine import game
from fw_env.notation import read_record, write_record
from fw_env.state import position_of, states_along


@dataclass(frozen=True)
class Game:
    """`states` holds the start, and the position after each of the `actions`."""

    states: tuple[State, ...]
    actions: tuple[int, ...] = ()

    @classmethod
    def of(cls, start: State, moves: str = "") -> "Game":
        return cls(tuple(states_along(moves, start)), tuple(read_record(moves)))

    @property
    def start(self) -> State:
        return self.states[0]

    @property
    def end(self) -> State:
        return self.states[-1]

    @property
    def setup(self) -> str | None:
        """The position that it starts from, unless that is the initial one."""
        return None if self.start == State.initial(self.start.rules) else str(self.start)

    @property
    def digits(self) -> str:
        return "".join(map(str, self.actions))

    def then(self, *actions: int) -> "Game":
        """With more moves. The error for an illegal one counts from the game's start."""
        return Game.of(self.start, self.digits + "".join(map(str, actions)))

    def until(self, count: int) -> "Game":
        return Game(self.states[: count + 1], self.actions[:count])

    def events(self, number: int) -> list[Event]:
        """What happened in a move, counted from 1. Nothing led to the start, which is number 0."""
        return events_after(self.states[number - 1], self.actions[number - 1]) if number else []

    def __str__(self) -> str:
        record = write_record(self.actions, first_ply=game.ply_of(position_of(self.start)))
        return "  ".join(filter(None, (self.setup, record)))


def events_after(state: State, action: int) -> list[Event]:
    return events_of(position_of(state), action, state.rules)
