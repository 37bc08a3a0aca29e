"""The exact values of one policy as the cleaners against another as the waves."""

import functools
import logging
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from fw_agents.common.log import log
from fw_agents.common.records import NOT_IN_JSON, Record
from fw_agents.policies.player import Player, ScoreMerging, load_players, probes_for
from fw_agents.policies.rollouts import in_batches
from fw_agents.search.budget import Budget
from fw_agents.search.checks import quick_chances_of, with_true_chances
from fw_agents.search.occupancy import occupancy_of, sweep_forwards
from fw_agents.search.position_sets import Table
from fw_agents.search.steps import Step
from fw_agents.search.sweep import Sweep, check_memory
from fw_agents.search.ways_of_playing import way_of
from fw_env import Rules, StateArray
from fw_env.arrays import Doubles
from fw_env.engine import game
from fw_env.errors import InputError, enough_memory
from fw_env.machine import megabytes
from fw_env.progress import Progress, progress_bar
from fw_env.rules import SIDES, Side, describe_rules
from fw_env.specs import PolicySpec
from fw_env.state_array import check_array

_WORTH_A_WARNING = 500e6  # Bytes.
_READ_AT_ONCE = 1 << 14  # Each may lead to 7 x 7 x 7 others.


@dataclass(frozen=True)
class PolicyValues(Record):
    """The exact values of the games between two policies, each taken as it plays.

    The methods take a `StateArray` or observations. They answer for every position that can arise,
    also one that these policies never reach, to about seven digits. In the middle of a turn they
    ask the policies again, which must therefore not be changed.

    Attributes:
        saved: The expected number saved from the initial position.
        plays: How each side's policy chooses its moves.
        score_merging: By side, on what grounds its policy is taken to ignore the score.
        same_in_any_batch: Whether both policies are of a kind in which rounding cannot tip a near
            tie. For any other kind that is only spot-checked.
    """

    kind = "policy values"
    cleaners: str
    waves: str
    rules: Rules
    saved: float
    plays: dict[Side, str] = field(hash=False)
    score_merging: dict[Side, ScoreMerging] = field(hash=False)
    same_in_any_batch: bool
    _tables: "_Tables" = field(repr=False, compare=False, metadata=NOT_IN_JSON)

    def values(self, states: StateArray | ArrayLike) -> Doubles:
        """[n]: the expected final number saved, those saved so far included."""
        return self._tables.values(self._checked(states))

    def action_value_array(self, states: StateArray | ArrayLike) -> Doubles:
        """[n, 7]: the value after each action, and NaN where it is masked."""
        states = self._checked(states)
        self._tables.values(states)  # It refuses a position that cannot arise.
        moves = states.expand()
        found = np.full((len(states), game.ACTIONS), np.nan)
        found[moves.parents, moves.actions] = self._tables.values(moves.states)
        return found

    def returns(self, states: StateArray | ArrayLike) -> Doubles:
        """[n]: the score rewards that the mover still expects."""
        states = self._checked(states)
        margins = 2 * self._tables.values(states) - self.rules.cleaners
        return np.asarray((1 - 2 * states.to_move) * (margins - states.saved + states.swallowed))

    def occupancy(self, states: StateArray | ArrayLike) -> Doubles:
        """[n]: the chance that a game passes through each position, whatever its score.

        The first call sweeps forwards, which takes about as much time and memory as the values did.
        """
        return self._tables.occupancy(self._checked(states))

    def _checked(self, states: StateArray | ArrayLike) -> StateArray:
        if not isinstance(states, StateArray):
            return StateArray.from_observations(states, self.rules)
        check_array(states, self.rules)
        return states


@enough_memory("the values of two policies")
def policy_values(
    cleaners: PolicySpec,
    waves: PolicySpec,
    *,
    rules: Rules | None = None,
    allow_other_rules: bool = False,
    trust: bool = False,
    progress: Progress = False,
) -> PolicyValues:
    """Work out the exact values of `cleaners` against `waves`, in every position that can arise.

    A policy that samples needs `probabilities`. The call logs how much memory it needs before it
    starts, and raises a MemoryError if that is not free. The full game takes about 4 GB, or three
    times as much if a policy may look at the score.
    """
    loaded = load_players(
        [(cleaners, "cleaners"), (waves, "waves")],
        rules,
        allow_other_rules=allow_other_rules,
        trust=trust,
    )
    players = {side: player.on(side) for side, player in zip(SIDES, loaded, strict=True)}
    _reserve("the values of these policies", Sweep(players, Budget()).most_memory())
    for side, player in players.items():
        players[side] = with_true_chances(player, probes_for(player.rules, side))
    sweep = Sweep(players, Budget(), progress)
    saved, table = sweep.run(everywhere=True)
    return PolicyValues(
        cleaners=players["cleaners"].name,
        waves=players["waves"].name,
        rules=players["cleaners"].rules,
        saved=saved,
        plays={side: way_of(each, samples=each.samples) for side, each in players.items()},
        score_merging={side: each.score_merging for side, each in players.items()},
        same_in_any_batch=all(each.same_in_any_batch for each in players.values()),
        _tables=_Tables(players, sweep.steps, table, progress),
    )


def _reserve(what: str, needed: float) -> None:
    check_memory(what, needed)
    level = logging.WARNING if needed > _WORTH_A_WARNING else logging.INFO
    log.log(level, "%s need up to %s of memory.", what.capitalize(), megabytes(needed + 5e5))


@dataclass
class _Tables:
    """They hold the starts of turns. The positions between those follow by the policies' moves."""

    players: dict[Side, Player]
    steps: list[Step]
    more_saved: Table
    progress: Progress

    def values(self, states: StateArray) -> Doubles:
        found = in_batches(self._values, states, _READ_AT_ONCE)
        if np.isnan(found).any():
            state = states[np.isnan(found).argmax()]
            raise InputError(f"{state} cannot arise under {describe_rules(states.rules)}")
        return found

    def _values(self, states: StateArray) -> Doubles:
        found = states.saved.astype(np.float64)
        in_turn = game.ply_of(states.codes) % game.TURN > 0
        starts = ~in_turn & ~states.is_over
        found[starts] += self.more_saved.read(states[starts])
        in_turn &= ~states.is_over
        if in_turn.any():
            moves = states[in_turn].expand()
            chances = self._chances(states[in_turn])[moves.parents, moves.actions]
            found[in_turn] = np.bincount(moves.parents, chances * self._values(moves.states))
        return found

    def occupancy(self, states: StateArray) -> Doubles:
        read = functools.partial(occupancy_of, table=self._occupancies, ask=self._chances)
        return in_batches(read, states, _READ_AT_ONCE)

    @functools.cached_property
    def _occupancies(self) -> Table:
        sizes = [len(step.starts) for step in self.steps]
        kept = sum(values.nbytes for _, values in self.more_saved.values())
        _reserve("the occupancies", kept + 2 * 8 * max(sizes))
        with progress_bar("Following the games", sum(sizes), shown=self.progress) as advance:
            return sweep_forwards(self.steps, advance)

    def _chances(self, states: StateArray) -> Doubles:
        """[n, 7]: how the mover plays."""
        chances = np.empty((len(states), game.ACTIONS))
        for mover, player in enumerate(self.players.values()):
            rows = states.to_move == mover
            if rows.any():
                chances[rows] = quick_chances_of(player, states[rows])
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))
