"""A responder's values, learnt by value iteration in games against the fixed policy.

They prove nothing. But they guide the beams, and carry over to lines that no beam has room for.
"""

from collections.abc import Callable
from operator import methodcaller

import numpy as np

from fw_agents.policies.player import Player
from fw_agents.policies.rollouts import MOVES_PER_CLEANER, replaced, waiting_for
from fw_agents.search.budget import Budget
from fw_agents.search.checks import chances_of
from fw_agents.search.position_sets import code_bits
from fw_agents.search.responder import ResponseGame
from fw_agents.search.threads import in_threads, thread_count
from fw_env import StateArray
from fw_env.arrays import Doubles, Floats, Integers
from fw_env.engine.compiling import kernel

_FIRST_RATE = 0.7
_LAST_RATE = 0.03
_TEMPERATURE = 0.08  # In cleaners, at first and on average over the games.
_LEAST_FITS = 150
_ROUNDS_PER_FIT = 2
_GAMES_IN_A_PART = 1024
_MOST_PARTS = 4
_LEAST_BITS = 18
_MOST_BITS = 24
_ALL = range(7)
_HASH_FACTOR = 0x5851F42D4C957F2D


def _neighbours(count: int, *, round_: bool) -> list[int]:
    groups = [range(first, first + count) for first in range(len(_ALL) - count + 1)]
    return [code_bits(cleaners=places, waves=places, round_=round_) for places in groups]


# Each n-tuple is a mask for positions' codes. The first ones see a position's context too.
_WITH_CONTEXT = (
    code_bits(),
    code_bits(round_=True, score=True),
    code_bits(cleaners=_ALL, round_=True),
    code_bits(waves=_ALL),
    code_bits(waves=_ALL, round_=True),
)
_PARTS = np.array(
    [
        *_WITH_CONTEXT,
        code_bits(cleaners=_ALL),
        code_bits(cleaners=_ALL, waves=_ALL[:4]),
        code_bits(cleaners=_ALL, waves=_ALL[4:]),
        code_bits(cleaners=_ALL, waves=_ALL, round_=True, score=True),
        *_neighbours(2, round_=True),
        *_neighbours(3, round_=False),
        *_neighbours(4, round_=True),
        *_neighbours(6, round_=False),
    ]
)
_SEEING_CONTEXT = len(_WITH_CONTEXT)


class LearnedValues:
    """Gains at the starts of the policy's turns, as their ceilings plus an n-tuple network.

    That is a sum of weights, one for what each part of the board shows. It is far quicker than a
    small neural network, both to ask and to fit. All parts share one hash table of
    2 ** `bits` weights, which begin as 0.
    """

    def __init__(self, bits: int) -> None:
        self._weights = np.zeros(1 << bits, np.float32)
        self._shift = 64 - bits

    def look_up(self, game: ResponseGame, states: StateArray) -> Doubles:
        return self.estimates(game, states, game.ceilings(states))

    def estimates(self, game: ResponseGame, states: StateArray, ceilings: Integers) -> Doubles:
        sums = _sums(game.keys(states), _contexts(states, ceilings), self._weights, self._shift)
        return (ceilings + sums) * (ceilings > 0)

    def fit(self, game: ResponseGame, states: StateArray, gains: Doubles, rate: float) -> None:
        """Move each value in turn this share of the way to its target in `gains`."""
        ceilings = game.ceilings(states)
        contexts = _contexts(states, ceilings)
        _fit(game.keys(states), contexts, gains - ceilings, rate, self._weights, self._shift)


def _contexts(states: StateArray, ceilings: Integers) -> Integers:
    """One small number for the ceiling and the cleaners that are gone, fewer than 16."""
    return 16 * ceilings + states.saved + states.swallowed


def learn_values(
    player: Player, games: int, budget: Budget, advance: Callable[[float], None]
) -> LearnedValues:
    """From about `games` games, or as many as the budget allows. `advance` gets shares of 1."""
    game = ResponseGame(player)
    wanted = games * MOVES_PER_CLEANER * player.rules.cleaners
    moves = int(min(wanted, budget.left()))
    budget.spent.ran_out |= moves < wanted
    values = LearnedValues(min(max(moves.bit_length(), _LEAST_BITS), _MOST_BITS))
    at_once = max(moves // (3 * _ROUNDS_PER_FIT * _LEAST_FITS), 1)
    # Parts do not depend on the number of cores, so neither does the result.
    count = 1
    while count < _MOST_PARTS and 2 * count * _GAMES_IN_A_PART <= at_once:
        count *= 2
    size = min(at_once // count, _GAMES_IN_A_PART)
    parts = [_Games(player, values, size, seed) for seed in range(count)]
    threads = min(thread_count(), count) if player.thread_safe else 1
    moves_per_fit = 3 * _ROUNDS_PER_FIT * size * count
    done = 0
    left = moves
    while (left := int(min(left, budget.left()))) >= moves_per_fit:
        remaining_fraction = left / (done + left)
        rate = _LAST_RATE + (_FIRST_RATE - _LAST_RATE) * remaining_fraction
        play = methodcaller("play", _TEMPERATURE * remaining_fraction)
        for _, rounds in list(in_threads(play, parts, threads)):
            for states, gains in reversed(rounds):
                values.fit(game, states, gains, rate)
        budget.spend(moves_per_fit)
        done += moves_per_fit
        left -= moves_per_fit
        advance(moves_per_fit / moves)
    return values


class _Games:
    """They stand at the start of the policy's turn. One starts again once nothing is at stake."""

    def __init__(self, player: Player, values: LearnedValues, size: int, seed: int) -> None:
        self._player = player
        self._game = ResponseGame(player)
        self._values = values
        self._random = np.random.default_rng(seed)
        self._states = self._initial = StateArray.initial(size, player.rules)
        self._exploration = 3 * self._random.random(size) ** 2  # Most games explore little.

    def play(self, temperature: float) -> list[tuple[StateArray, Doubles]]:
        """For each of some rounds: where the policy began its turns, and their new values."""
        return [self._play_round(temperature) for _ in range(_ROUNDS_PER_FIT)]

    def _play_round(self, temperature: float) -> tuple[StateArray, Doubles]:
        game = self._game
        starts = self._states
        states = self._after_policys_turn(starts)
        turns = states.turn_ends()
        ends = turns.states
        ceilings = game.ceilings(ends)
        estimates = self._values.estimates(game, ends, ceilings)
        least = np.where(states.is_over, 0, np.inf)
        draws = self._random.random(len(states))
        chosen = _choose(estimates, turns.parents, temperature * self._exploration, draws, least)
        gains = game.so_far(states) - game.so_far(starts) + least
        rows = np.flatnonzero(~states.is_over)
        rows = rows[ceilings[chosen[rows]] > 0]
        self._states = replaced(self._initial, rows, ends[chosen[rows]])
        moving = waiting_for(starts, game.side)
        return starts[moving], gains[moving]

    def _after_policys_turn(self, states: StateArray) -> StateArray:
        while len(rows := waiting_for(states, self._game.side)):
            limits = chances_of(self._player, states[rows]).cumsum(axis=1)
            drawn = self._random.random((len(rows), 1)) * limits[:, -1:]
            actions = (limits > drawn).argmax(axis=1)
            states = replaced(states, rows, states[rows].play(actions))
        return states


@kernel
def _choose(
    values: Doubles, parents: Integers, temperatures: Doubles, draws: Doubles, least: Doubles
) -> Integers:
    """For each parent, lower `least` to its least value, and draw a row that favours low values."""
    totals = np.zeros(len(draws))
    for row, parent in enumerate(parents):
        least[parent] = min(least[parent], values[row])
    limits = np.empty(len(values))
    for row, parent in enumerate(parents):
        excess = (values[row] - least[parent]) / (temperatures[parent] + 1e-9)
        if excess < 10:
            totals[parent] += np.exp(-excess)
        limits[row] = totals[parent]
    chosen = np.zeros(len(draws), np.int64)
    for row in range(len(values) - 1, -1, -1):
        if limits[row] > draws[parents[row]] * totals[parents[row]]:
            chosen[parents[row]] = row
    return chosen


@kernel
def _place(code: int, context: int, part: int, shift: int) -> np.uint64:
    salt = (context * (part < _SEEING_CONTEXT) << 8 | part) * _HASH_FACTOR
    key = np.uint64(code & _PARTS[part] ^ salt)
    return (key ^ key >> np.uint64(32)) * np.uint64(_HASH_FACTOR) >> np.uint64(shift)


@kernel
def _sums(codes: Integers, contexts: Integers, weights: Floats, shift: int) -> Doubles:
    sums = np.zeros(len(codes))
    places = np.empty(len(codes), np.uint32)
    for part in range(len(_PARTS)):  # Outermost, so that its weights stay in the cache.
        # In a loop apart from the hashing, the processor fetches many weights at once.
        for row in range(len(codes)):
            places[row] = _place(codes[row], contexts[row], part, shift)
        for row in range(len(codes)):
            sums[row] += weights[places[row]]
    return sums


@kernel
def _fit(
    codes: Integers, contexts: Integers, targets: Doubles, rate: float, weights: Floats, shift: int
) -> None:
    places = np.empty(len(_PARTS), np.uint64)
    for row in range(len(codes)):
        error = targets[row]
        for part in range(len(_PARTS)):
            places[part] = _place(codes[row], contexts[row], part, shift)
            error -= weights[places[part]]
        for place in places:
            weights[place] += rate * error / len(_PARTS)
