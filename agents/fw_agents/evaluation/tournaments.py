"""A round robin, rated in cleaners against the openings' exact values."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fw_agents.evaluation.games import Games, draw_starts, name_of
from fw_agents.evaluation.grades import load_seats
from fw_agents.evaluation.intervals import Estimate, mean_count, mean_of
from fw_agents.evaluation.records import Record
from fw_env import Rules
from fw_env.arrays import Positions
from fw_env.errors import InputError, check_int, check_seed, listing
from fw_env.progress import progress_bar
from fw_env.rules import SIDES, Side, check_rules
from fw_env.seeds import derive_seed
from fw_env.solver.cache import oracle_for
from fw_env.solver.oracle import position_values
from fw_env.specs import PolicySpec

MAX_PLAYERS = 64
MAX_OPENINGS = 20_000
_DRAWS_PER_OPENING = 4


@dataclass(frozen=True)
class TournamentResult(Record):
    """All figures are in cleaners, relative to the exact values of the openings.

    Attributes:
        openings: How many different openings each pairing played.
        opening_value: Their mean exact value.
        table: `table[cleaners][waves]` is the number saved minus the opening's value.
        ratings: For each side, best first: what a player gains on the openings' values against
            the whole field. This is the least-squares fit of `table` as one rating minus another.
    """

    kind = "tournament"
    rules: Rules
    seed: int
    opening_moves: int
    openings: int
    opening_value: float
    table: dict[str, dict[str, Estimate]]
    ratings: dict[Side, dict[str, Estimate]]


def tournament(
    policies: Sequence[PolicySpec] | Mapping[str, PolicySpec],
    *,
    openings: int = 500,
    opening_moves: int = 12,
    rules: Rules | None = None,
    seed: int = 0,
    allow_other_rules: bool = False,
    progress: bool = False,
) -> TournamentResult:
    """Every cleaners player meets every waves player, itself included, on the same openings.

    A policy takes each seat that it declares. A mapping gives the players' names.
    """
    rules, seed = check_rules(rules), check_seed(seed)
    starts = _distinct_openings(rules, openings, opening_moves, seed)
    seats = {
        name: load_seats(spec, None, rules, seed, allow_other_rules)
        for name, spec in _named(policies).items()
    }
    rows, columns = ([name for name in seats if side in seats[name]] for side in SIDES)
    if not rows or not columns:
        raise InputError(f"none of the policies plays the {'waves' if rows else 'cleaners'}")
    values = position_values(oracle_for(rules), starts)
    gains = np.empty((len(rows), len(columns), len(starts)), np.int8)
    with progress_bar("Playing", len(rows) * len(columns), shown=progress) as advance:
        for (i, row), (j, column) in itertools.product(enumerate(rows), enumerate(columns)):
            players = seats[row]["cleaners"], seats[column]["waves"]
            gains[i, j] = Games(*players, rules, starts, derive_seed(seed, i, j)).finish() - values
            advance(1)

    # All games from one opening make one sample.
    limits = -rules.cleaners, rules.cleaners
    by_opening = {"cleaners": (rows, gains.mean(axis=1)), "waves": (columns, -gains.mean(axis=0))}
    ratings: dict[Side, dict[str, Estimate]] = {}
    for side, opponents in zip(SIDES, (len(columns), len(rows)), strict=True):
        rated = {
            name: mean_of(samples, *limits, prior=2 / opponents**2)
            for name, samples in zip(*by_opening[side], strict=True)
        }
        ratings[side] = dict(sorted(rated.items(), key=lambda item: -item[1].mean))
    table = {
        row: {column: mean_count(gains[i, j], *limits) for j, column in enumerate(columns)}
        for i, row in enumerate(rows)
    }
    return TournamentResult(
        rules, seed, int(opening_moves), len(starts), float(values.mean()), table, ratings
    )


def _named(policies: Sequence[PolicySpec] | Mapping[str, PolicySpec]) -> dict[str, PolicySpec]:
    if isinstance(policies, str) or not 2 <= len(policies) <= MAX_PLAYERS:
        raise InputError(f"a tournament takes a list of 2 to {MAX_PLAYERS} policies")
    if isinstance(policies, Mapping):
        return dict(policies)
    names = [name_of(policy) for policy in policies]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"{listing(repeated)} stands twice; from Python, a dict can name players")
    return dict(zip(names, policies, strict=True))


def _distinct_openings(rules: Rules, wanted: int, moves: int, seed: int) -> Positions:
    """Fewer than wanted if short openings allow no more: a repeat would be no new sample."""
    wanted = check_int("openings", wanted, 1, MAX_OPENINGS)
    drawn = draw_starts(rules, wanted * _DRAWS_PER_OPENING, moves, seed)
    _, firsts = np.unique(drawn, return_index=True)
    return drawn[np.sort(firsts)[:wanted]]
