"""Exact values, where each side either follows a policy or takes its best move.

It lists the positions at the start of each step of the game, and then sweeps backwards over them.
The lists take a few bits a position. Only two steps' values are needed at once, and it keeps those
at the starts of the policies' turns.
"""

import functools
import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fw_agents.common.log import log
from fw_agents.policies.player import Player
from fw_agents.search.budget import Budget
from fw_agents.search.checkpoints import Checkpoint
from fw_agents.search.position_sets import STEPS, Grid, Marks, PositionSet, Table, most_members
from fw_agents.search.steps import MOVERS, Step, positions_each
from fw_env import StateArray
from fw_env.arrays import Doubles, Integers
from fw_env.errors import OutOfMemoryError
from fw_env.machine import available_memory, megabytes
from fw_env.progress import Progress, progress_bar
from fw_env.rules import Side

_LISTED_BYTES = 3 / 8  # For a position: two bits, and 32 bits of offset for each 64 of them.
_FIRST_FORECAST = 20.0  # After so many seconds, and again whenever they have grown fourfold.
_WORTH_A_FORECAST = 120.0  # Seconds.


class Sweep:
    """A side that has none of the `players`, which are checked, takes its best move.

    Attributes:
        most_starts: [rounds, 4]: a bound on the positions from which each step starts.
        steps: Those that are listed so far. The last of the game has no starts.
    """

    def __init__(
        self, players: dict[Side, Player], budget: Budget, progress: Progress = False
    ) -> None:
        self._players = players
        self._budget = budget
        self._progress = progress
        rules = next(iter(players.values())).rules
        merge_scores = all(each.score_merging != "none" for each in players.values())
        self._grid = Grid(rules, merge_scores=merge_scores)
        self.most_starts = most_members(rules, merge_scores=merge_scores)
        self._weights = [positions_each(side, is_policy=side in players) for side in MOVERS]
        self._checkpoint = Checkpoint()
        self.steps: list[Step] = []

    def most_positions(self) -> int:
        return int((self.most_starts @ self._weights).sum())

    def most_memory(self) -> float:
        """In bytes."""
        return self._memory_for(self.most_starts) + _LISTED_BYTES * float(self.most_starts.sum())

    def run(self, *, everywhere: bool, checkpoint: Checkpoint | None = None) -> tuple[float, Table]:
        """The value of the initial position, and the values at the starts of the policies' turns.

        It covers all positions that can arise if `everywhere`, and else those that the policies may
        reach. It goes on from what `checkpoint` holds.
        """
        self._checkpoint = checkpoint or self._checkpoint
        sides = " and the ".join(self._players)
        with self._task(f"Listing the positions of the {sides}", self.most_starts.sum()) as advance:
            self._list_steps(advance, everywhere=everywhere)
        sizes = np.array([len(step.starts) for step in self.steps])
        held = sum(values.nbytes for _, values in self._kept().values())
        check_memory(f"the exact values of the {sides}", self._memory_for(sizes), held)
        work = sizes * np.resize(self._weights, len(sizes))
        first, known = self._first_valued()
        is_response = len(self._players) == 1
        label = f"Responding to the {sides}, exactly" if is_response else "Valuing the positions"
        with self._task(label, work.sum(), done=work[first:].sum() + known) as advance:
            for number in reversed(range(first)):
                self._value_step(self.steps[number], self.steps[number + 1], advance)
        return float(self._values(0)[0]), self._kept()

    def _list_steps(self, advance: Callable[[float], None], *, everywhere: bool) -> None:
        for number in itertools.count():
            if entry := self._entry("starts", number):
                self._spend(int(entry["positions"][0]))
            else:
                spent = self._budget.spent.positions
                entry = self._marked_starts(everywhere=everywhere).packed()
                entry["positions"] = np.array([self._budget.spent.positions - spent])
                self._checkpoint.put(f"starts-{number}", entry)
            starts = PositionSet(self._grid, number, entry["rows"], entry["bits"])
            self.steps.append(Step(number, starts, self._players))
            if not len(starts):
                return
            advance(int(self.most_starts.flat[number]))

    def _marked_starts(self, *, everywhere: bool) -> Marks:
        """Those of the next step."""
        marks = Marks(self._grid)
        if not self.steps:
            marks.set(self._grid.cells(StateArray.initial(1, self._grid.rules)))
            return marks
        step = self.steps[-1]
        if step.player:
            self._checkpoint.note_answers(f"answers-{step.number}", step.player, step.starts)
        asks = bool(step.player) and not everywhere
        mark_ends = step.mark_reached_ends if asks else step.mark_all_ends
        mark = functools.partial(mark_ends, marks=marks)
        for _, positions in step.each(mark, self._budget, asks=asks):
            self._spend(positions)
        return marks

    def _value_step(self, step: Step, following: Step, advance: Callable[[float], None]) -> None:
        later = self._values(following.number)
        value = functools.partial(step.values, following=following.starts, later=later)
        known = self._values(step.number)
        values = np.empty(len(step.starts))
        values[: len(known)] = known
        for part, found in step.each(value, self._budget, asks=True, first=len(known)):
            values[part] = found
            self._checkpoint.put(f"values-{step.number}", {"values": values[: part.stop]})
            advance(len(found) * self._weights[step.number % STEPS])
        if _is_kept(step):
            self._checkpoint.put(f"kept-{step.number}", {"values": values.astype(np.float32)})
        self._checkpoint.entries.pop(f"values-{following.number}", None)

    def _first_valued(self) -> tuple[int, int]:
        """The earliest step that has all its values, and after which no entry is missing. Also the
        work that is done on the step before it."""
        first = len(self.steps) - 1
        for step in reversed(self.steps[:-1]):
            if _is_kept(step) and not self._entry("kept", step.number):
                break
            if len(self._values(step.number)) == len(step.starts):
                first = step.number
        return first, len(self._values(first - 1)) * self._weights[(first - 1) % STEPS]

    def _kept(self) -> Table:
        entries = ((step, self._entry("kept", step.number)) for step in self.steps)
        return Table({step.number: (step.starts, kept["values"]) for step, kept in entries if kept})

    def _entry(self, kind: str, number: int) -> dict[str, NDArray[Any]]:
        return self._checkpoint.entries.get(f"{kind}-{number}", {})

    def _values(self, number: int) -> Doubles:
        """Those of a step's first starts, as far as they are known."""
        return self._entry("values", number).get("values", np.empty(0))

    def _spend(self, positions: int) -> None:
        self._budget.check(positions)
        self._budget.spend(positions)

    def _memory_for(self, sizes: Integers) -> float:
        """For the values that are kept, and for two steps' while one of them is saved."""
        kept = sum(sizes.flat[MOVERS.index(side) :: STEPS].sum() for side in self._players)
        return float(4 * kept + 3 * 8 * sizes.max())

    @contextmanager
    def _task(self, label: str, total: float, done: float = 0) -> Iterator[Callable[[float], None]]:
        """A progress bar, which also says how long the rest will take at the pace so far."""
        started = time.monotonic()
        due = _FIRST_FORECAST
        worked = 0.0

        def advance(work: float) -> None:
            nonlocal due, worked
            advance_bar(work)
            worked += work
            seconds = time.monotonic() - started
            if seconds > due:
                due = 4 * seconds
                left = min(seconds * (total - done - worked) / worked, self._budget.seconds_left())
                if left > _WORTH_A_FORECAST:
                    log.warning("%s: at this pace, %s more minutes.", label, f"{left / 60:,.0f}")

        with progress_bar(label, total, shown=self._progress, done=done) as advance_bar:
            yield advance


def _is_kept(step: Step) -> bool:
    return step.starts_turn and bool(step.player)


def check_memory(what: str, needed: float, held: float = 0) -> None:
    """Raises an OutOfMemoryError unless so many bytes, less those that are `held`, are free."""
    free = available_memory() + held
    if needed > free:
        raise OutOfMemoryError(
            f"{what} need {megabytes(needed)} of memory, but only {megabytes(free)} are free"
        )
