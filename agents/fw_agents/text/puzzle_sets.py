"""Starts of turns at which the choice matters, and how hard each is."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fw_agents.datasets.source import held_out
from fw_agents.policies.lookahead import may_play
from fw_agents.policies.rollouts import Rollout
from fw_agents.text.balancing import Balance
from fw_agents.text.prompts import prompt
from fw_env import HasProbabilities, Rules, StateArray
from fw_env.arrays import Doubles, Integers
from fw_env.errors import InputError, check_choice, check_flag, check_int, check_seed
from fw_env.rules import SIDES, Side, check_rules, check_side, describe_rules
from fw_env.seeds import derive_seed, new_streams
from fw_env.solver.cache import oracle_for
from fw_env.specs import load

MAX_PUZZLES = 100_000
SPLITS = ("train", "test")
TEST_FRACTION = 0.1

_PLAYERS = ("random", "perfect:error_rate=0.3")
# A batch: games for each player, the positions examined, and those kept of each difficulty.
# Under the default rules, even the rarest difficulty is about as common as that.
_GAMES = 1000
_EXAMINED = 4000
_KEPT = 40
# Few starts are hard, so their batches are larger. Only a share is kept, to leave a choice.
_HARD_GAMES = 4000
_HARD_EXAMINED = 16_000
_HARD_SHARE = 0.2
# The most that each of these may have as its probability of an optimal turn in a hard puzzle.
_SHALLOW = {"lookahead:depth=1": 0.25, "lookahead:depth=2": 0.25, "random": 0.15}

Puzzle = dict[str, Any]
DIFFICULTIES = (1, 2, 3, 4, 5)


def puzzles(
    count: int,
    *,
    side: Side | None = None,
    split: str = "test",
    rules: Rules | None = None,
    seed: int = 0,
    hard: bool = False,
) -> list[Puzzle]:
    """Different starts of turns at which some turn is not optimal, as rows of a dataset.

    The sides take turns as far as the variant has puzzles for both, and so do the difficulties
    unless `hard`. A smaller `count` gives the first rows of a larger one. Each row has these keys:

    - `prompt`: the chat messages.
    - `position`, `rules`: both as text, which `reward` reads.
    - `side`: whose turn it is.
    - `difficulty`: the least depth, 1 to 4, at which every turn that `lookahead` may play is
      optimal, and 5 if there is none.
    - `chance`: the probability of an optimal turn when each move is drawn uniformly.

    Args:
        count: At most 100,000. More than a small variant yields is a ValueError.
        side: By default both.
        split: "train" or "test". They share no position, whatever the seeds or the score.
        hard: Only puzzles with a `chance` of at most 15%, which `lookahead` solves at most one
            time in four at depths 1 and 2. Of those, the ones are chosen that keep each constant
            answer and each of 288 rules of thumb from solving many.
    """
    count = check_int("the number of puzzles", count, 0, MAX_PUZZLES)
    sides = SIDES if side is None else (check_side(side),)
    split = check_choice("split", split, SPLITS)
    rules = check_rules(rules)
    seed = check_seed(seed)
    streams = [_stream(each, split, rules, seed, check_flag("hard", hard)) for each in sides]
    rows = list(itertools.islice(_in_turn(streams), count))
    if len(rows) < count:
        raise InputError(
            f"only {len(rows):,} {split} puzzles were found under {describe_rules(rules)},"
            f" not {count:,}: ask for fewer, or play with more cleaners"
        )
    return rows


def _stream(side: Side, split: str, rules: Rules, seed: int, hard: bool) -> Iterator[Puzzle]:
    """It ends with the first batch of games that holds no new puzzle."""
    rules_text = ",".join(f"{name}={value}".lower() for name, value in vars(rules).items())
    used: list[int] = []
    balance = Balance()
    for batch in itertools.count():
        batch_seed = derive_seed(seed, SIDES.index(side), batch)
        starts = _starts_of_turns(side, rules, _HARD_GAMES if hard else _GAMES, batch_seed)
        in_split = held_out(starts, TEST_FRACTION) == (split == "test")
        starts = starts[in_split & ~np.isin(starts.codes_without_score, used)]
        starts, levels = _hard(starts, balance) if hard else _of_all_difficulties(starts)
        if not len(starts):
            return
        used += starts.codes_without_score.tolist()
        blunders = blunder_probabilities("random", starts)
        for state, level, blunder in zip(starts, levels, blunders, strict=True):
            yield {
                "prompt": prompt(state),
                "position": str(state),
                "rules": rules_text,
                "side": side,
                "difficulty": int(level),
                "chance": round(1 - float(blunder), 12),
            }


def _of_all_difficulties(starts: StateArray) -> tuple[StateArray, Integers]:
    starts = starts[:_EXAMINED]
    levels = difficulties(starts)
    by_level = [iter(np.flatnonzero(levels == level)[:_KEPT]) for level in DIFFICULTIES]
    rows = list(_in_turn(by_level))
    return starts[rows], levels[rows]


def _hard(starts: StateArray, balance: Balance) -> tuple[StateArray, Integers]:
    starts = starts[:_HARD_EXAMINED]
    starts = starts[difficulties(starts, deepest=2) > 2]  # A quick test, which most fail.
    for spec, most in _SHALLOW.items():
        starts = starts[np.round(1 - blunder_probabilities(spec, starts), 12) <= most]
    starts = starts[balance.choose(starts, math.ceil(_HARD_SHARE * len(starts)))]
    return starts, difficulties(starts)


def _starts_of_turns(side: Side, rules: Rules, count: int, seed: int) -> StateArray:
    """Those of some new games, shuffled, and different even without their scores."""
    parts = []
    for number, spec in enumerate(_PLAYERS):
        player = load(spec, rules=rules)
        games = StateArray.initial(count, rules)
        last_mover = None
        for mover, moves in Rollout(player, player, games, derive_seed(seed, number)):
            if mover == side and last_mover != side:
                parts.append(moves.states)
            last_mover = mover
    starts = StateArray.concatenate(parts)
    _, firsts = np.unique(starts.codes_without_score, return_index=True)
    # Raw bits and a stable sort, as NumPy does not promise to keep its shuffles.
    return starts[firsts[np.argsort(new_streams(seed, len(firsts)), kind="stable")]]


def _in_turn(streams: list[Iterator[Any]]) -> Iterator[Any]:
    for items in itertools.zip_longest(*streams):
        for item in items:
            if item is not None:
                yield item


def difficulties(starts: StateArray, deepest: int = 4) -> Integers:
    """[n]: the least depth at which every turn that `lookahead` may play is optimal.

    It is 0 where all turns are, and `deepest` + 1 if that depth is not enough.
    """
    oracle = oracle_for(starts.rules)
    levels = np.zeros(len(starts), np.int64)
    unsolved = np.arange(len(starts))
    for depth in range(deepest + 1):
        part = starts[unsolved]
        turns = part.turn_ends()
        blunders = oracle.values(turns.states) != oracle.values(part)[turns.parents]
        if depth:
            blunders &= may_play(turns, part, depth)
        unsolved = unsolved[np.unique(turns.parents[blunders])]
        levels[unsolved] += 1
    return levels


def blunder_probabilities(spec: str, starts: StateArray) -> Doubles:
    """For each start of a turn, the exact probability that a policy's turn is not optimal."""
    policy = load(spec, rules=starts.rules)
    oracle = oracle_for(starts.rules)
    assert isinstance(policy, HasProbabilities)
    values = oracle.values(starts)
    blunders = np.zeros(len(starts))
    # Each way through the turn that is optimal so far: its position, start and probability.
    states = starts
    origins = np.arange(len(starts))
    weights = np.ones(len(starts))
    while states:
        probabilities = policy.probabilities(states.observations(), states.masks())
        moves = states.expand()
        origins = origins[moves.parents]
        weights = weights[moves.parents] * probabilities[moves.parents, moves.actions]
        optimal = oracle.values(moves.states) == values[origins]
        np.add.at(blunders, origins[~optimal], weights[~optimal])
        going_on = optimal & (weights > 0) & ~moves.states.is_over
        going_on &= moves.states.to_move == starts.to_move[origins]
        states = moves.states[going_on]
        origins = origins[going_on]
        weights = weights[going_on]
    return blunders
