"""Fixed sets of positions in which the choice matters, the same for every policy."""

import functools
import hashlib
import itertools
from typing import NamedTuple

import numpy as np

from fw_agents.evaluation.blunders import action_merits, choice_matters
from fw_agents.evaluation.games import Decisions, Games, draw_starts
from fw_env import Policy, Rules
from fw_env.arrays import Integers, Positions
from fw_env.engine import game
from fw_env.notation import write_position
from fw_env.policy import ask
from fw_env.rules import SIDES, Side
from fw_env.seeds import derive_seed, new_streams
from fw_env.solver.cache import oracle_for
from fw_env.specs import load

SUITE_SIZE = 10_000
MIX = ("random", "lookahead", "perfect:error_rate=0.1")
_GAMES_PER_PAIRING = 400
_SUITE_SEED, _VALIDATION_SEED = 2007, 2008


class Suite(NamedTuple):
    """Positions, and the game that each came from."""

    games: Integers
    positions: Positions

    def answers_of(self, policy: Policy, rules: Rules) -> Decisions:
        return Decisions(*self, ask(policy, self.positions, game.options_of(rules)))

    def digest(self) -> str:
        text = "\n".join(map(write_position, self.positions.tolist()))
        return hashlib.sha256(text.encode()).hexdigest()


@functools.lru_cache(maxsize=8)
def fixed_suite(rules: Rules, side: Side) -> Suite:
    """The suite that reported figures use. Small games have fewer than 10,000 positions in it."""
    return _spread_over_rounds(_candidates(rules, side, _SUITE_SEED))


@functools.lru_cache(maxsize=8)
def validation_suite(rules: Rules, side: Side) -> Suite:
    """For choosing checkpoints. It shares no position with the fixed suite, whatever the score."""
    games, positions = _candidates(rules, side, _VALIDATION_SEED)
    reported = fixed_suite(rules, side).positions & game.SCORELESS_BITS
    unseen = ~np.isin(positions & game.SCORELESS_BITS, reported)
    return _spread_over_rounds(Suite(games[unseen], positions[unseen]))


def _candidates(rules: Rules, side: Side, seed: int) -> Suite:
    """The distinct positions that matter in games between all pairs of MIX, shuffled."""
    starts = draw_starts(rules, _GAMES_PER_PAIRING, 0, seed)
    players = [load(spec, rules=rules) for spec in MIX]
    parts = []
    for number, (cleaners, waves) in enumerate(itertools.product(players, repeat=2)):
        played = Games(cleaners, waves, rules, starts, derive_seed(seed, number))
        decisions = played.decisions_of(SIDES.index(side))
        parts.append((decisions.games + number * _GAMES_PER_PAIRING, decisions.positions))
    games, positions = map(np.concatenate, zip(*parts, strict=True))
    # Raw bits and stable sorts, as NumPy does not promise to keep its shuffles.
    order = np.argsort(new_streams(seed, len(games)), kind="stable")
    _, firsts = np.unique(positions[order] & game.SCORELESS_BITS, return_index=True)
    order = order[np.sort(firsts)]
    order = order[choice_matters(action_merits(oracle_for(rules), positions[order], side))]
    return Suite(games[order], positions[order])


def _spread_over_rounds(candidates: Suite) -> Suite:
    """Take one position from each round in turn, so rounds are as even as their supply allows."""
    rounds = game.round_of(candidates.positions)
    by_round = np.argsort(rounds, kind="stable")
    turns = np.arange(len(rounds)) - np.searchsorted(rounds[by_round], rounds[by_round])
    chosen = by_round[np.argsort(turns, kind="stable")[:SUITE_SIZE]]
    return Suite(candidates.games[chosen], candidates.positions[chosen])
