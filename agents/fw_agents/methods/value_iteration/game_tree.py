"""A best-first minimax search, which looks deeper than a value network along a few games."""

import itertools

import numpy as np

from fw_agents.common.grouping import distinct_rows
from fw_agents.common.tensors import Tensors
from fw_agents.methods.value_iteration.backups import NEARLY_GREEDY, TurnValues, ValueFunction
from fw_env import StateArray
from fw_env.arrays import Bools, Doubles, Floats

_FEWEST_GAMES = 3  # From each start of a search.
_MOST_GAMES = 16
_UNCLEAR = 0.2  # True values are whole numbers. A search goes on while it is further from one.


class GameTree:
    """Holds the starts of the turns that its games came through, each with its minimax backup.

    All other positions are its leaves, and have the network's estimate.
    """

    def __init__(self) -> None:
        self._more_saved: dict[int, float] = {}  # By the code without the score.
        self.turns = 0  # In how many positions it has valued every end, with repeats.

    def __len__(self) -> int:
        return len(self._more_saved)

    def clear(self) -> None:
        self._more_saved.clear()

    def has(self, states: StateArray) -> Bools:
        return ~np.isnan(self._backups(states))

    def estimates(self, states: StateArray, values: ValueFunction) -> Doubles:
        """How many more get saved: its own backup where it has one, or else the network's guess."""
        return self._backups_or(states, values(states))

    def search(
        self, starts: StateArray, values: ValueFunction, random: np.random.Generator
    ) -> None:
        """Play a few more games from each start. All starts are of one turn."""
        # An end that the games avoid would keep an old backup, though a reply has since won.
        ends = _distinct(starts.turn_ends().states)
        if known := ends[self.has(ends)]:
            self._back_up(known, self._turn(known, values))
        for games in range(_MOST_GAMES):
            if games >= _FEWEST_GAMES:
                backups = self._backups(starts)
                starts = starts[abs(backups - backups.round()) > _UNCLEAR]
            self._grow(starts, values, random)

    def _grow(self, states: StateArray, values: ValueFunction, random: np.random.Generator) -> None:
        """Play one nearly greedy game from each position, and back up along it from its end.

        A turn that proves bad leaves the backup to the next best, which the next game tries.
        """
        history = []
        while states := _distinct(states):
            turn = self._turn(states, values)
            history.append((states, turn))
            states = turn.ends[turn.draw(turn.payoffs() / NEARLY_GREEDY, random)]
        for states, turn in reversed(history):
            self._back_up(states, turn)

    def _turn(self, states: StateArray, values: ValueFunction) -> TurnValues:
        self.turns += len(states)
        return TurnValues.of(states, lambda ends: self.estimates(ends, values))

    def _back_up(self, states: StateArray, turn: TurnValues) -> None:
        estimates = self._backups_or(turn.ends, turn.estimates).astype(np.float32)
        more_saved = turn._replace(estimates=estimates).backup().tolist()
        self._more_saved.update(zip(states.codes_without_score.tolist(), more_saved, strict=True))

    def _backups_or(self, states: StateArray, estimates: Doubles | Floats) -> Doubles:
        backups = self._backups(states)
        return np.where(np.isnan(backups), estimates, backups)

    def _backups(self, states: StateArray) -> Doubles:
        """NaN for a leaf."""
        codes = states.codes_without_score.tolist()
        return np.fromiter(map(self._more_saved.get, codes, itertools.repeat(np.nan)), float)

    def state_dict(self) -> Tensors:
        return {
            "codes": np.fromiter(self._more_saved, np.int64),
            "more_saved": np.fromiter(self._more_saved.values(), float),
        }

    def load_state_dict(self, state: Tensors) -> None:
        pairs = zip(state["codes"].tolist(), state["more_saved"].tolist(), strict=True)
        self._more_saved = dict(pairs)


def _distinct(states: StateArray) -> StateArray:
    """The unfinished ones, whatever their score."""
    states = states[~states.is_over]
    return states[distinct_rows(states.codes_without_score)[0]]
