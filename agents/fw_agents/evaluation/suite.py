"""Fixed sets of positions in which the choice matters, the same for every policy."""

import functools
import hashlib
import itertools
from typing import NamedTuple

import numpy as np

from fw_agents.oracles import action_payoffs, choice_matters, oracle_for
from fw_agents.policies.interface import ask, load
from fw_agents.rollouts import Decisions, Rollout, draw_starts
from fw_env import Policy, Rules, StateArray
from fw_env.arrays import Bools, Integers
from fw_env.rules import Side
from fw_env.seeds import derive_seed, new_streams

SUITE_SIZE = 10_000
MIX = ("random", "lookahead", "perfect:error_rate=0.1")
_GAMES_PER_PAIRING = 400
_SUITE_SEED, _VALIDATION_SEED = 2007, 2008


class Suite(NamedTuple):
    """Positions, and the game that each came from."""

    games: Integers
    states: StateArray

    def rows(self, chosen: Bools | Integers) -> "Suite":
        return Suite(self.games[chosen], self.states[chosen])

    def answers_of(self, policy: Policy) -> Decisions:
        return Decisions(*self, ask(policy, self.states))


@functools.lru_cache(maxsize=8)
def fixed_suite(rules: Rules, side: Side) -> Suite:
    """The suite that reported figures use. Small games have fewer than 10,000 positions in it."""
    return _spread_over_rounds(_candidates(rules, side, _SUITE_SEED))


@functools.cache
def suite_digest(rules: Rules, side: Side) -> str:
    text = "\n".join(map(str, fixed_suite(rules, side).states))
    return hashlib.sha256(text.encode()).hexdigest()


@functools.lru_cache(maxsize=8)
def validation_suite(rules: Rules, side: Side) -> Suite:
    """For choosing checkpoints. It shares no position with the fixed suite, whatever the score."""
    candidates = _candidates(rules, side, _VALIDATION_SEED)
    reported = fixed_suite(rules, side).states.codes_without_score
    unseen = ~np.isin(candidates.states.codes_without_score, reported)
    return _spread_over_rounds(candidates.rows(unseen))


def _candidates(rules: Rules, side: Side, seed: int) -> Suite:
    """The distinct positions that matter in games between all pairs of MIX, shuffled."""
    starts = draw_starts(rules, _GAMES_PER_PAIRING, 0, seed)
    players = [load(spec, rules=rules) for spec in MIX]
    parts = []
    for number, (cleaners, waves) in enumerate(itertools.product(players, repeat=2)):
        moves = Rollout(cleaners, waves, starts, derive_seed(seed, number)).decisions_of(side)
        parts.append(moves._replace(games=moves.games + number * _GAMES_PER_PAIRING))
    games, states, _ = Decisions.concatenate(parts)
    # Raw bits and stable sorts, as NumPy does not promise to keep its shuffles.
    order = np.argsort(new_streams(seed, len(games)), kind="stable")
    _, firsts = np.unique(states.codes_without_score[order], return_index=True)
    distinct = Suite(games, states).rows(order[np.sort(firsts)])
    return distinct.rows(choice_matters(action_payoffs(oracle_for(rules), distinct.states)))


def _spread_over_rounds(candidates: Suite) -> Suite:
    """Take one position from each round in turn, so rounds are as even as their supply allows."""
    rounds = candidates.states.round
    by_round = np.argsort(rounds, kind="stable")
    turns = np.arange(len(rounds)) - np.searchsorted(rounds[by_round], rounds[by_round])
    return candidates.rows(by_round[np.argsort(turns, kind="stable")[:SUITE_SIZE]])
