"""Fixed sets of positions in which the choice matters, the same for every policy."""

import functools
import hashlib
import itertools
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import metadata
from typing import NamedTuple

import numpy as np

from fw_agents.common.files import opening, write_atomically
from fw_agents.common.records import NOT_IN_JSON, Record
from fw_agents.common.tensors import Tensors, sealed, unsealed
from fw_agents.policies.lookahead import Lookahead
from fw_agents.policies.perfect import action_payoffs, choice_matters
from fw_agents.policies.rollouts import Decisions, Rollout, draw_starts, waiting_for
from fw_env import Rules, StateArray
from fw_env.arrays import Integers, Values
from fw_env.errors import InputError, check_int
from fw_env.folders import cache_folder
from fw_env.rules import Side, check_rules, check_side
from fw_env.seeds import derive_seed, new_streams
from fw_env.solver.cache import oracle_for
from fw_env.specs import load

SUITE_SIZE = 10_000
MIX = ("random", "lookahead", "perfect:error_rate=0.1")
_GAMES_PER_PAIRING = 400
_SUITE_SEED = 2007
_VALIDATION_SEED = 2008
_ORDER_SEED = 2009
_HARDEST = 5


@dataclass(frozen=True)
class FixedSuite(Record):
    """The fixed suite of one side, or its first positions.

    Attributes:
        sha256: The hash of these positions, as a grade on them names it.
        states: The positions. In each, the legal actions differ in value.
        difficulty: int8 [n]: the least depth, from 1 to 4, at which all that `lookahead` may play
            there is optimal, and 5 if there is none.
    """

    kind = "suite"
    side: Side
    rules: Rules
    sha256: str
    states: StateArray = field(metadata=NOT_IN_JSON)
    difficulty: Values = field(compare=False, metadata=NOT_IN_JSON)


def suite(side: Side, *, rules: Rules | None = None, size: int = SUITE_SIZE) -> FixedSuite:
    """The first `size` positions on which `evaluate` counts blunders. Small games have fewer.

    Their order is a fixed shuffle, so every first part is a fair sample of the whole. They come
    from 400 games of each of the nine pairings of `random`, `lookahead` and
    `perfect:error_rate=0.1`, and are taken from each round in turn. The suite is made at its first
    use, and kept under `suites` in the cache folder.
    """
    side = check_side(side)
    rules = check_rules(rules)
    size = check_int("size", size, 1, SUITE_SIZE)
    rows = suite_order(rules, side)[:size]
    states = fixed_suite(rules, side).states[rows]
    difficulty = suite_difficulty(rules, side)[rows]
    difficulty.flags.writeable = False
    return FixedSuite(side, rules, suite_digest(rules, side, size), states, difficulty)


class _Suite(NamedTuple):
    moves: Decisions
    difficulty: Values
    sha256: str


def fixed_suite(rules: Rules, side: Side) -> Decisions:
    """The suite that reported figures use. Small games have fewer than 10,000 positions in it."""
    return _cached_suite(rules, side).moves


def suite_difficulty(rules: Rules, side: Side) -> Values:
    """int8 [n], as `FixedSuite` defines it, for the rows of `fixed_suite`."""
    return _cached_suite(rules, side).difficulty


def suite_order(rules: Rules, side: Side) -> Integers:
    """The rows of `fixed_suite`, shuffled. Its own first rows favour the rarer rounds."""
    return np.argsort(new_streams(_ORDER_SEED, len(fixed_suite(rules, side).states)), kind="stable")


def suite_digest(rules: Rules, side: Side, size: int = SUITE_SIZE) -> str:
    """The hash of the first `size` positions of `suite_order`, taken in their stored order."""
    moves, _, sha256 = _cached_suite(rules, side)
    if size >= len(moves.states):
        return sha256
    return _digest(moves.states[np.sort(suite_order(rules, side)[:size])])


@functools.lru_cache(maxsize=8)
def _cached_suite(rules: Rules, side: Side) -> _Suite:
    """Making one takes longer than grading a network, so it is kept in the cache folder."""
    name = f"{oracle_for(rules).path.stem}-{side}-{metadata.version('freak-wave')}.safetensors"
    path = cache_folder() / "suites" / name
    try:
        with opening(path, "suite"):
            tensors = unsealed(path.read_bytes())
    except InputError:  # It is missing or damaged.
        tensors = make_suite(rules, side)
        with suppress(OSError):  # A full disk only costs time.
            path.parent.mkdir(exist_ok=True)
            write_atomically(path, sealed(tensors), patience=0)
    states = StateArray.from_codes(tensors["codes"], rules)
    moves = Decisions(tensors["games"], states, tensors["actions"])
    return _Suite(moves, tensors["difficulty"], tensors["digest"].tobytes().hex())


def make_suite(rules: Rules, side: Side) -> Tensors:
    """The fixed suite, made anew, as its file holds it."""
    games, states, actions = _spread_over_rounds(positions_of_games(rules, side, _SUITE_SEED))
    return {
        "games": games,
        "codes": states.codes,
        "actions": actions,
        "difficulty": _difficulty(states),
        "digest": np.frombuffer(bytes.fromhex(_digest(states)), np.uint8),
    }


def _digest(states: StateArray) -> str:
    return hashlib.sha256("\n".join(map(str, states)).encode()).hexdigest()


def _difficulty(states: StateArray) -> Values:
    loses = oracle_for(states.rules).regrets(states) > 0
    found = np.full(len(states), _HARDEST, np.int8)
    for depth in range(1, _HARDEST):
        rows = np.flatnonzero(found == _HARDEST)
        lookahead = Lookahead(rules=states.rules, depth=depth)
        unsolved = states[rows]
        may_play = lookahead.probabilities(unsolved.observations(), unsolved.masks()) > 0
        found[rows[~(may_play & loses[rows]).any(axis=1)]] = depth
    return found


@functools.lru_cache(maxsize=8)
def validation_suite(rules: Rules, side: Side) -> Decisions:
    """For choosing checkpoints. It shares no position with the fixed suite, whatever the score."""
    candidates = positions_of_games(rules, side, _VALIDATION_SEED)
    reported = fixed_suite(rules, side).states.codes_without_score
    unseen = ~np.isin(candidates.states.codes_without_score, reported)
    return _spread_over_rounds(candidates.rows(unseen))


def positions_of_games(rules: Rules, side: Side, seed: int) -> Decisions:
    """The distinct positions that matter in games between all pairs of MIX, shuffled."""
    moves = _games_of_mix(rules, seed)
    moves = moves.rows(waiting_for(moves.states, side))
    # Raw bits and stable sorts, as NumPy does not promise to keep its shuffles.
    order = np.argsort(new_streams(seed, len(moves.games)), kind="stable")
    _, firsts = np.unique(moves.states.codes_without_score[order], return_index=True)
    distinct = moves.rows(order[np.sort(firsts)])
    return distinct.rows(choice_matters(action_payoffs(oracle_for(rules), distinct.states)))


@functools.lru_cache(maxsize=2)
def _games_of_mix(rules: Rules, seed: int) -> Decisions:
    """The moves of both sides, whose suites come from the same games."""
    starts = draw_starts(rules, _GAMES_PER_PAIRING, 0, seed)
    players = [load(spec, rules=rules) for spec in MIX]
    parts = []
    for number, (cleaners, waves) in enumerate(itertools.product(players, repeat=2)):
        for _, moves in Rollout(cleaners, waves, starts, derive_seed(seed, number)):
            parts.append(moves._replace(games=moves.games + number * _GAMES_PER_PAIRING))
    return Decisions.concatenate(parts)


def _spread_over_rounds(candidates: Decisions) -> Decisions:
    """Take one position from each round in turn, so rounds are as even as their supply allows."""
    rounds = candidates.states.round
    by_round = np.argsort(rounds, kind="stable")
    turns = np.arange(len(rounds)) - np.searchsorted(rounds[by_round], rounds[by_round])
    return candidates.rows(by_round[np.argsort(turns, kind="stable")[:SUITE_SIZE]])
