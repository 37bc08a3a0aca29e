"""A round robin, rated in cleaners against the openings' exact values."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fw_agents.intervals import Estimate, mean_count, mean_of
from fw_agents.oracles import oracle_for
from fw_agents.policies.interface import PolicySpec, load_players, name_of
from fw_agents.records import Record
from fw_agents.rollouts import Rollout, draw_starts
from fw_env import Rules, StateArray
from fw_env.errors import InputError, check_int, check_seed, listing
from fw_env.progress import Progress, progress_bar
from fw_env.rules import SIDES, Side
from fw_env.seeds import derive_seed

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
    trust: bool = False,
    progress: Progress = False,
) -> TournamentResult:
    """Every cleaners player meets every waves player, itself included, on the same openings.

    A policy plays each side that it declares. A mapping gives the players' names. Ratings compare
    only within one tournament and side. `perfect` need not come first, as it does not exploit weak
    play. In the intervals, all games from one opening make one sample.
    """
    seed, named = check_seed(seed), _named(policies)
    wanted = [(spec, None) for spec in named.values()]
    loaded = load_players(
        wanted, rules, seed=seed, allow_other_rules=allow_other_rules, trust=trust
    )
    players, rules = dict(zip(named, loaded, strict=True)), loaded[0].rules
    starts = _distinct_openings(rules, openings, opening_moves, seed)
    rows, columns = ([name for name in players if side in players[name].sides] for side in SIDES)
    if not rows or not columns:
        raise InputError(f"none of the policies plays the {'waves' if rows else 'cleaners'}")
    values = oracle_for(rules).values(starts)
    gains = np.empty((len(rows), len(columns), len(starts)), np.int8)
    with progress_bar("Playing", len(rows) * len(columns), shown=progress) as advance:
        for (i, row), (j, column) in itertools.product(enumerate(rows), enumerate(columns)):
            pair = players[row].policy, players[column].policy
            gains[i, j] = Rollout(*pair, starts, derive_seed(seed, i, j)).finish() - values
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


def _distinct_openings(rules: Rules, wanted: int, moves: int, seed: int) -> StateArray:
    """Fewer than wanted if short openings allow no more: a repeat would be no new sample."""
    wanted = check_int("openings", wanted, 1, MAX_OPENINGS)
    drawn = draw_starts(rules, wanted * _DRAWS_PER_OPENING, moves, seed)
    _, firsts = np.unique(drawn.codes, return_index=True)
    return drawn[np.sort(firsts)[:wanted]]
