"""A round robin, rated in cleaners against the openings' exact values."""

import itertools
import math
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fw_agents.common.intervals import Estimate, mean_count, mean_of
from fw_agents.common.log import log
from fw_agents.common.records import Record
from fw_agents.evaluation.interruptions import keeping_finished
from fw_agents.policies.player import Player, load_players, name_of
from fw_agents.policies.rollouts import Rollout, draw_starts
from fw_agents.search.ways_of_playing import way_of
from fw_env import Rules, StateArray
from fw_env.arrays import Values
from fw_env.errors import InputError, check_int, check_seed, listing
from fw_env.faults import fault_of
from fw_env.progress import Progress, progress_bar
from fw_env.rules import SIDES, Side
from fw_env.seeds import derive_seed
from fw_env.solver.cache import oracle_for
from fw_env.specs import PolicySpec, check_exists, is_named, load, matching

MAX_PLAYERS = 64
MAX_OPENINGS = 20_000
_DRAWS_PER_OPENING = 4


@dataclass(frozen=True)
class TournamentResult(Record):
    """All figures are in cleaners, relative to the exact values of the openings.

    Attributes:
        openings: How many different openings each pairing played.
        repeats: How often it played each of them. That is more than once if there are fewer than
            were asked for, and tells more only about a pairing whose games vary.
        opening_value: Their mean exact value.
        table: `table[cleaners][waves]` is the number saved minus the opening's value.
        ratings: For each side, best first: what a player gains on the openings' values against
            the whole field. This is the least-squares fit of `table` as one rating minus another.
        missing: Why a player is left out, by its name.
        interrupted: Whether Ctrl-C ended the work, so that only the first players are rated.
        plays: `plays[side][name]` is how that player says that it chooses its moves, or "".
    """

    kind = "tournament"
    rules: Rules
    seed: int
    opening_moves: int
    openings: int
    repeats: int
    opening_value: float
    table: dict[str, dict[str, Estimate]]
    ratings: dict[Side, dict[str, Estimate]]
    missing: dict[str, str]
    interrupted: bool
    plays: dict[Side, dict[str, str]]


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

    A policy plays each side that it declares. A list may hold patterns, as in `compare`, and a
    mapping gives the players' names. Ratings compare only within one tournament and side. `perfect`
    need not come first, as it does not exploit weak play. If short openings allow fewer than
    `openings` different ones, each is repeated until a pairing has that many games. In the
    intervals, all games from one opening make one sample, and a repeat counts only where it can go
    otherwise.

    A policy that cannot be opened or imported, or that raises an error, is left out with a warning,
    and the others play on. After Ctrl-C the result has the players that have all met.
    """
    seed = check_seed(seed)
    openings = check_int("openings", openings, 1, MAX_OPENINGS)
    named = _named(policies)
    opened, errors = _opened(named, seed, trust)
    wanted = [(spec, None) for spec in opened.values()]
    loaded = load_players(
        wanted, rules, seed=seed, allow_other_rules=allow_other_rules, trust=trust
    )
    players = dict(zip(opened, loaded, strict=True))
    rules = loaded[0].rules
    starts = _distinct_openings(rules, openings, opening_moves, seed)
    repeats = math.ceil(openings / len(starts))
    all_rows, all_columns = _by_side(players, players)
    if not all_rows or not all_columns:
        raise InputError(f"none of the policies plays the {'waves' if all_rows else 'cleaners'}")
    values = oracle_for(rules).values(starts)
    gains: dict[tuple[str, str], Values] = {}  # For each game that counts as a sample.
    admitted: list[str] = []  # They join one by one, so that these are always a whole tournament.

    def play(row: str, column: str) -> None:
        cleaners, waves = players[row], players[column]
        is_fixed = cleaners.on("cleaners").deterministic and waves.on("waves").deterministic
        repeated = StateArray.concatenate([starts] * (1 if is_fixed else repeats))
        own_seed = derive_seed(seed, all_rows.index(row), all_columns.index(column))
        games = Rollout(cleaners.policy, waves.policy, repeated, own_seed)
        try:
            saved = games.finish().astype(np.int8)
        except (Exception, SystemExit) as error:
            if games.mover is None:
                raise
            name = row if games.mover == "cleaners" else column
            errors[name] = _left_out(name, error)
            return
        if games.count_distinct() == len(starts):  # Each repeat was the same game again.
            saved = saved[: len(starts)]
        gains[row, column] = saved - np.resize(values, len(saved))

    def play_all() -> None:
        nonlocal admitted
        with progress_bar("Playing", len(players) ** 2, shown=progress) as advance:
            for number, name in enumerate(players):
                for pair in itertools.product(*_by_side([*admitted, name], players)):
                    if name in pair and not errors.keys() & pair:
                        play(*pair)
                admitted = [each for each in (*admitted, name) if each not in errors]
                advance(2 * number + 1)
        if not all(_by_side(admitted, players)):
            raise next(iter(errors.values()))

    def result(interrupted: bool) -> TournamentResult | None:
        rows, columns = _by_side(admitted, players)
        if not rows or not columns:
            return None
        limits = -rules.cleaners, rules.cleaners
        table = {r: {c: mean_count(gains[r, c], *limits) for c in columns} for r in rows}
        missing = {name: "interrupted" for name in players if name not in admitted}
        missing |= {name: fault_of(error) for name, error in errors.items()}
        return TournamentResult(
            rules=rules,
            seed=seed,
            opening_moves=int(opening_moves),
            openings=len(starts),
            repeats=repeats,
            opening_value=float(values.mean()),
            table=table,
            ratings={
                "cleaners": _ratings({r: [gains[r, c] for c in columns] for r in rows}, rules),
                "waves": _ratings({c: [-gains[r, c] for r in rows] for c in columns}, rules),
            },
            missing=missing,
            interrupted=interrupted,
            plays={
                side: {name: way_of(players[name].on(side)) for name in names}
                for side, names in zip(SIDES, (rows, columns), strict=True)
            },
        )

    return keeping_finished(play_all, result)


def _opened(
    named: dict[str, PolicySpec], seed: int, trust: bool
) -> tuple[dict[str, PolicySpec], dict[str, BaseException]]:
    """The policies that open, and the errors of the others. A name waits for the rules."""
    for spec in named.values():
        check_exists(spec)
    opened = {}
    errors = {}
    for name, spec in named.items():
        is_opened = isinstance(spec, str | os.PathLike) and not is_named(spec)
        try:
            opened[name] = load(spec, seed=seed, trust=trust) if is_opened else spec
        except (Exception, SystemExit) as error:
            errors[name] = _left_out(name, error)
    if not opened:
        raise next(iter(errors.values()))
    return opened, errors


def _left_out(name: str, error: BaseException) -> BaseException:
    log.warning("%s is left out: %s", name, fault_of(error))
    return error


def _by_side(names: Collection[str], players: dict[str, Player]) -> list[list[str]]:
    return [[name for name in names if side in players[name].sides] for side in SIDES]


def _ratings(gains: dict[str, list[Values]], rules: Rules) -> dict[str, Estimate]:
    """From each player's gains against each opponent, best first."""
    rated = {}
    for name, pairings in gains.items():
        games = max(map(len, pairings))
        samples = np.mean([np.resize(each, games) for each in pairings], axis=0)
        prior = 2 / len(pairings) ** 2
        rated[name] = mean_of(samples, -rules.cleaners, rules.cleaners, prior=prior)
    return dict(sorted(rated.items(), key=lambda item: -item[1].mean))


def _named(policies: Sequence[PolicySpec] | Mapping[str, PolicySpec]) -> dict[str, PolicySpec]:
    if not isinstance(policies, str | Mapping):
        policies = [spec for given in policies for spec in matching(given)]
    if isinstance(policies, str) or not 2 <= len(policies) <= MAX_PLAYERS:
        raise InputError(f"a tournament takes a list of 2 to {MAX_PLAYERS} policies")
    if isinstance(policies, Mapping):
        return dict(policies)
    names = [name_of(policy) for policy in policies]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"{listing(repeated)} stands twice; from Python, a dict can name players")
    return dict(zip(names, policies, strict=True))


def _distinct_openings(rules: Rules, wanted: int, moves: int, seed: int) -> StateArray:
    """Fewer than wanted if short openings allow no more."""
    drawn = draw_starts(rules, wanted * _DRAWS_PER_OPENING, moves, seed)
    _, firsts = np.unique(drawn.codes, return_index=True)
    return drawn[np.sort(firsts)[:wanted]]
