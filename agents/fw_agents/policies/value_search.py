"""Playing by a value network: value every end of the turn, and take the best."""

import copy

import numpy as np

from fw_agents.common.grouping import best_rows, distinct_rows
from fw_agents.networks.conversion import NetworkLike, as_network
from fw_agents.networks.rounding import PreciseMlp, RoundedMlp
from fw_env import Rules, StateArray
from fw_env.arrays import Actions, Doubles, Integers, Masks, Observations, Positions
from fw_env.engine import game
from fw_env.engine.compiling import kernel
from fw_env.errors import InputError, check_flag, check_int, check_number
from fw_env.rules import SIDES, Side, check_rules, check_side

MAX_DEPTH = 4
_POSITIONS_AT_ONCE = 1 << 17  # Each has up to 84 ends, and many of those are shared.
# Estimates have 24 bits, on this grid and up to this size, so that adding a score to one is exact.
# Otherwise two ends of a turn could tie after its first move, though they did not before it.
_GRID = 2.0**-30
_LARGEST_ESTIMATE = 2.0**50
# What a habit makes of a step from each place. Whole numbers, whose sums no batch can change.
_STEPS = np.array([3**place * 2 ** (6 - place) for place in range(7)])
_WAY_LEFT = np.cumsum(_STEPS[::-1])[::-1]


class ValuePolicy:
    """Plays by a network that values the start of a turn, as how many more cleaners get saved.

    It is deterministic: of equally good turns it takes the first.

    Args:
        layers: The network, with one output, in any form that `NetworkPolicy` takes. Layers that
            are given as arrays have ReLU between them.
        rules: The variant that the network was trained under.
        side: The side that it plays; by default both.
        per_cleaner: What each cleaner in play adds to the network's output.
        depth: How many turns it searches, its own included.
        habit: How much the cleaners favour their foremost. A step onto the rocks counts as this
            many cleaners more, and each earlier step as two thirds of the next. Games then run
            into the same positions, which leaves fewer to get right.
        precise: Round layers that are given as arrays far more finely, and compute them in
            float64, which is slower. Otherwise a value may be off by a hundredth of a cleaner.
        hide_score: Give the network zeros in place of the score, which makes searches quicker.
    """

    deterministic = True
    reward = "score"

    def __init__(
        self,
        layers: NetworkLike,
        *,
        rules: Rules | None = None,
        side: Side | None = None,
        per_cleaner: float = 0.0,
        depth: int = 1,
        habit: float = 0.0,
        precise: bool = False,
        hide_score: bool = False,
    ) -> None:
        mlp = PreciseMlp if check_flag("precise", precise) else RoundedMlp
        self.network = as_network(layers, 1, hide_score=hide_score, mlp=mlp)
        self.precise = isinstance(self.network, PreciseMlp)
        if precise and not self.precise:
            raise InputError("precise is for layers that are given as arrays, and these are not")
        self.layers = self.network.layers
        self.ignores_score = self.network.ignores_score
        self.rules = check_rules(rules)
        self.sides = SIDES if side is None else (check_side(side),)
        self.per_cleaner = check_number("per_cleaner", per_cleaner, -1, 1)
        self.depth = check_int("depth", depth, 1, MAX_DEPTH)
        self.habit = check_number("habit", habit, 0, 1)
        content = self.network.content
        options = self.per_cleaner, self.depth, self.habit, self.precise
        self._traits = self.network.traits()._replace(content=content and f"{content} {options}")

    def __call__(self, observations: Observations, masks: Masks, /) -> Actions:
        return self.turns(StateArray.from_observations(observations, self.rules))[:, 0]

    def with_rules(self, rules: Rules) -> "ValuePolicy":
        """The same network, searching under other rules."""
        twin = copy.copy(self)
        twin.rules = rules
        return twin

    def turns(self, states: StateArray) -> Actions:
        """int64 [n, 3]: the rest of its turn in unfinished positions, padded with -1."""
        return self._search(states, self.depth, self.habit)[1]

    def state_values(self, observations: Observations, /) -> Doubles:
        """float64 [n]: the score rewards that it expects the mover still to get."""
        states = StateArray.from_observations(observations, self.rules)
        going_on = ~states.is_over
        more_saved = np.zeros(len(states))
        more_saved[going_on] = self._search(states[going_on], self.depth)[0]
        return (1 - 2 * states.to_move) * (2 * more_saved - in_play(states))

    def _search(self, states: StateArray, depth: int, habit: float = 0) -> tuple[Doubles, Actions]:
        """How many more get saved after the best turn, and that turn."""
        if states.is_over.any():
            raise InputError("a finished game has no move to choose")
        values = np.empty(len(states))
        turns = np.empty((len(states), 3), np.int64)
        for start in range(0, len(states), _POSITIONS_AT_ONCE):
            rows = slice(start, start + _POSITIONS_AT_ONCE)
            part = states[rows]
            ends = part.turn_ends()
            gains = ends.states.saved - part.saved[ends.parents]
            after = gains + self.more_saved(ends.states, depth - 1, habit)
            best = best_rows(np.where(part.to_move[ends.parents], -after, after), ends.parents)
            values[rows] = after[best]
            turns[rows] = ends.actions[best]
        return values, turns

    def more_saved(self, starts: StateArray, depth: int = 0, habit: float = 0) -> Doubles:
        """float64 [n]: its estimate for the starts of turns, after searching `depth` turns."""
        keys = starts.codes_without_score if self.ignores_score else starts.codes
        rows, places = distinct_rows(keys)
        distinct = starts[rows]
        going_on = ~distinct.is_over
        unfinished = distinct[going_on]
        estimates = self._search(unfinished, depth)[0] if depth else self._estimate(unfinished)
        if habit:
            estimates = _on_grid(estimates + habit_bonus(unfinished, habit))
        values = np.zeros(len(distinct))
        values[going_on] = estimates
        return values[places]

    def _estimate(self, starts: StateArray) -> Doubles:
        values: Doubles = self.per_cleaner * in_play(starts).astype(np.float64)
        for start in range(0, len(starts), self.network.rows_at_once):
            rows = slice(start, start + self.network.rows_at_once)
            values[rows] += self.network.on_states(starts[rows])[:, 0]
        return _on_grid(values)


def _on_grid(values: Doubles) -> Doubles:
    values = values.clip(-_LARGEST_ESTIMATE, _LARGEST_ESTIMATE).astype(np.float32).astype(float)
    return np.rint(values / _GRID) * _GRID


def habit_bonus(ends: StateArray, habit: float) -> Doubles:
    """[n]: what a habit adds to the value of each end of a turn. The waves have none."""
    return _habit_bonus(ends.codes, float(habit))


@kernel
def _habit_bonus(ends: Positions, habit: float) -> Doubles:
    bonus = np.empty(len(ends))
    for row, end in enumerate(ends):
        way_left = 0
        for place in range(game.PLACES):
            way_left += game.count_on(end, place) * _WAY_LEFT[place]
        bonus[row] = -habit * (way_left * (game.mover_of(end) == game.WAVES)) / _STEPS[-1]
    return bonus


def in_play(states: StateArray) -> Integers:
    """[n]: how many cleaners are neither saved nor swallowed."""
    return game.in_play(states.codes)
