"""Searching for a policy's worst game, by beam or exhaustively.

Scores are merits here: the number saved, negated for the waves, so that less is always worse for
the policy.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from fw_agents.evaluation.lines import Walk
from fw_agents.evaluation.targets import Target, check_ignores_score
from fw_env import Oracle
from fw_env.arrays import Integers, Positions, Values
from fw_env.engine import game, stepping
from fw_env.rules import Side, sign_of
from fw_env.solver.oracle import position_values

UNBOUNDED = 99
_SPOT_CHECKS_PER_ROUND = 256


@dataclass
class Findings:
    """What a search has shown so far.

    Attributes:
        actions: The worst game found, and `found` its merit.
        unexplored: No line that the search left out has a lower merit than this.
    """

    actions: list[int] = field(default_factory=list)
    found: int = UNBOUNDED
    unexplored: int = UNBOUNDED
    positions: int = 0

    @property
    def proved(self) -> int:
        """No game at all has a lower merit."""
        return min(self.found, self.unexplored)


def lowest_possible(positions: Positions, side: Side, cleaners: int) -> Integers:
    """The least merit that any play at all could end in. Only this may prune a proof: the
    oracle's values assume a perfect player, and the policy is worse than that."""
    if side == "cleaners":
        return game.saved_of(positions)
    return game.swallowed_of(positions) - cleaners


class _StoppedError(Exception):
    pass


class Search:
    def __init__(self, target: Target, side: Side, oracle: Oracle, width: int, seed: int) -> None:
        self._target, self._side, self._oracle, self._width = target, side, oracle, width
        self._rules = oracle.rules
        self._random = np.random.default_rng(seed)

    def beam(self, start: int) -> Findings:
        """Keep the `width` lines a round that the oracle rates worst for the policy."""
        walk, findings = self._walk_from(start), Findings()
        while len(frontier := walk.frontier):
            merits = self._merits(frontier)
            ended = np.where(stepping.finished(frontier), merits, UNBOUNDED)
            if ended.min() < findings.found:
                findings.found = int(ended.min())
                findings.actions = walk.actions_to(frontier[ended.argmin()])
            floors = lowest_possible(frontier, self._side, self._rules.cleaners)
            kept = np.flatnonzero(floors < findings.found)
            if len(kept) > self._width:
                ranked = kept[np.argsort(merits[kept] + self._random.random(len(kept)))]
                kept = np.sort(ranked[: self._width])
                findings.unexplored = min(
                    findings.unexplored, int(floors[ranked[self._width :]].min())
                )
            self._advance(walk, frontier[kept])
        findings.positions = walk.walked
        return findings

    def exhaust(
        self,
        known: Findings,
        *,
        goal: int | None,
        max_positions: int,
        deadline: float,
        on_round: Callable[[float], None],
    ) -> Findings:
        """Walk every line that could be worse than the one known, and than `goal` if given."""

        def check_clock() -> None:
            if time.monotonic() > deadline:
                raise _StoppedError

        walk = self._walk_from(game.initial_position(self._rules))
        findings = Findings(known.actions, known.found, positions=known.positions)
        while len(frontier := walk.frontier):
            self._follow_worst(walk, findings)
            floors = lowest_possible(frontier, self._side, self._rules.cleaners)
            cutoff = findings.found if goal is None else min(findings.found, goal)
            kept = frontier[floors < cutoff]
            least, least_cut = floors.min(), floors[floors >= cutoff].min(initial=UNBOUNDED)
            del floors
            refuted = goal is not None and findings.found < goal
            try:
                if refuted or walk.walked + len(kept) > max_positions:
                    raise _StoppedError
                self._advance(walk, kept, check_clock)
            except _StoppedError:
                findings.unexplored = min(findings.unexplored, int(least))
                break
            findings.unexplored = min(findings.unexplored, int(least_cut))
            on_round(1)
        findings.positions += walk.walked
        # The beam's own proof still stands, should this one have been cut short.
        findings.unexplored = max(findings.proved, known.proved)
        return findings

    def _follow_worst(self, walk: Walk, findings: Findings) -> None:
        """Where the oracle sees a worse game ahead, get it now, as it prunes the rest."""
        merits = self._merits(walk.frontier)
        if merits.min() < findings.found:
            position = int(walk.frontier[merits.argmin()])
            rest = self.beam(position)
            findings.actions, findings.found = walk.actions_to(position) + rest.actions, rest.found
            findings.positions += rest.positions

    def _walk_from(self, start: int) -> Walk:
        merge = self._target.score_merging != "none"
        return Walk(self._target.policy, self._side, self._rules, start, merge_scores=merge)

    def _merits(self, positions: Positions) -> Values:
        return np.int8(sign_of(self._side)) * position_values(self._oracle, positions)

    def _advance(
        self, walk: Walk, kept: Positions, between_chunks: Callable[[], None] = lambda: None
    ) -> None:
        if self._target.score_merging == "claimed and spot-checked":
            sample = kept[:: len(kept) // _SPOT_CHECKS_PER_ROUND + 1]
            own = sample[game.mover_of(sample) == (self._side == "waves")]
            check_ignores_score(self._target.policy, own, game.options_of(self._rules))
        walk.advance(kept, between_chunks)
