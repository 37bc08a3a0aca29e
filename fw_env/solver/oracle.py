"""Asking a solved table about positions."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fw_env.arrays import Floats, Positions, Values
from fw_env.engine import encoding, game, stepping
from fw_env.errors import InputError, ResourceError
from fw_env.rules import Reward, Rules, describe_rules, pays_wins_only, rule_flags
from fw_env.solver.lookup import NOT_COVERED, action_values_of, rounds_among, values_of
from fw_env.solver.table import DamagedTableError, Table
from fw_env.state import State, check_state
from fw_env.state_array import StateArray, check_array


class _Guard(NamedTuple):
    reason: str | None
    earlier_threads: frozenset[threading.Thread]
    refusals: list[InputError]


_guards: dict[threading.Thread, _Guard] = {}  # By the thread that set each.


@contextmanager
def oracle_forbidden(reason: str | None) -> Iterator[list[InputError]]:
    """Within the block, solving, opening or asking a table is an error that names `reason`.

    That holds in this thread and in all that start meanwhile. An inner block with None lifts it.
    It yields a list that holds the latest such error, as the code that asks may catch it.
    """
    thread = threading.current_thread()
    outer = _guards.get(thread)
    earlier = outer.earlier_threads if outer else frozenset(threading.enumerate())
    guard = _guards[thread] = _Guard(reason, earlier, [])
    try:
        yield guard.refusals
    finally:
        if outer:
            _guards[thread] = outer
        else:
            del _guards[thread]


def check_oracle_allowed() -> None:
    thread = threading.current_thread()
    for guard in [_guards[thread]] if thread in _guards else list(_guards.values()):
        if guard.reason and (thread in _guards or thread not in guard.earlier_threads):
            error = InputError(f"the solved table is asked for, but {guard.reason} forbids it")
            guard.refusals[:] = [error]
            raise error


class _NotCoveredError(InputError):
    """The table has no value for a position."""


class Oracle:
    """Exact values: the final number saved if both sides play perfectly from a position on.

    Get one from `fw_env.solve`. It covers every position that can arise in play; asking about
    one that it does not cover is a ValueError. It pickles as a reference to its file.

    Attributes:
        rules: The variant.
        path: The table's file.
    """

    def __init__(self, path: Path, rules: Rules) -> None:
        self.path = path
        self.rules = rules
        self._table = Table(path, rules)

    def covers(self, state: State) -> bool:
        """Whether the table has this position."""
        if isinstance(state, State) and state.rules != self.rules:
            return False
        try:
            self.value(state)
        except _NotCoveredError:
            return False
        return True

    def value(self, state: State) -> int:
        """The final number saved, those saved so far included."""
        return int(self._look_up(values_of, self._one(state))[0])

    def action_values(self, state: State) -> dict[int, int]:
        """The value after each legal action."""
        values = self._look_up(action_values_of, self._one(state))[0]
        return {action: int(values[action]) for action in state.legal_actions()}

    def values(self, observations: StateArray | ArrayLike) -> Values:
        """int8 [n], for a `StateArray` or observations."""
        return self._look_up(values_of, self._many(observations))

    def action_value_array(self, observations: StateArray | ArrayLike) -> Values:
        """int8 [n, 7], the value after each action, and -1 where it is masked."""
        return self._look_up(action_values_of, self._many(observations))

    def regrets(self, states: StateArray | ArrayLike) -> Floats:
        """float32 [n, 7]: the cleaners that each action loses for the mover, and NaN where it is
        masked. An optimal action loses 0."""
        positions = self._many(states)
        after = self._look_up(action_values_of, positions)
        lost = abs(after - self._look_up(values_of, positions)[:, None])
        return np.where(after < 0, np.nan, lost).astype(np.float32)

    def returns(self, states: StateArray | ArrayLike, *, reward: Reward = "score") -> Floats:
        """float32 [n]: the rewards that the mover still gets if both sides play perfectly."""
        win_only = pays_wins_only(reward)
        positions = self._many(states)
        margins = 2 * self._look_up(values_of, positions).astype(np.int64) - self.rules.cleaners
        remaining = np.sign(margins) if win_only else margins - game.margin_of(positions)
        signs = (1 - 2 * game.mover_of(positions)) * ~stepping.finished(positions)
        return np.asarray(signs * remaining, np.float32)

    def _many(self, states: StateArray | ArrayLike) -> Positions:
        if isinstance(states, StateArray):
            return check_array(states, self.rules)
        return encoding.decode(states, self.rules)

    def _one(self, state: State) -> Positions:
        return np.array([check_state(state, self.rules)])

    def _look_up(self, read: Callable[..., Values], positions: Positions) -> Values:
        check_oracle_allowed()
        table = self._table
        try:
            table.verify(rounds_among(positions))
        except DamagedTableError as error:
            command = solve_command(self.rules)
            raise DamagedTableError(f"{error}; run `{command} --force`") from None
        values = read(positions, game.options_of(self.rules), table.numbers, table.rows)
        if values.size and values.min() == NOT_COVERED:
            index = np.unravel_index(values.argmin(), values.shape)[0]
            raise _NotCoveredError(
                f"the table does not cover {State(self.rules, int(positions[index]))}:"
                f" it cannot arise under {describe_rules(self.rules)}"
            )
        return values

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.path, self.rules)

    def __repr__(self) -> str:
        return f"<Oracle for {describe_rules(self.rules)} in {self.path}>"


def solve_command(rules: Rules) -> str:
    """The command line that solves `rules`, for messages."""
    return f"freakwave solve {rule_flags(rules)}".rstrip()


_open_oracles: dict[tuple[Path, Rules], Oracle] = {}


def open_oracle(path: Path, rules: Rules) -> Oracle:
    """The oracle in a file, shared within the process so that each block is verified once."""
    check_oracle_allowed()
    oracle = _open_oracles.get((path, rules))
    if oracle is None or not oracle._table.is_current():
        _open_oracles.pop((path, rules), None)
        oracle = _open_oracles[path, rules] = Oracle(path, rules)
    return oracle


def verify_all(oracle: Oracle) -> None:
    """Check the whole table now, and not each round at its first use. A damaged one raises."""
    oracle._table.verify((2 << game.LAST_ROUND) - 1)


def _reopen(path: Path, rules: Rules) -> Oracle:
    try:
        return open_oracle(path, rules)
    except FileNotFoundError:
        raise ResourceError(f"the table {path} is missing; run `{solve_command(rules)}`") from None
