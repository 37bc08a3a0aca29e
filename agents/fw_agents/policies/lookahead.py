"""Minimax on the score, a few whole turns deep."""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from fw_env import Rules, StateArray
from fw_env.arrays import Actions, Bools, Doubles, Integers, Masks, Observations, Positions
from fw_env.engine import encoding, game
from fw_env.engine.compiling import kernel
from fw_env.engine.turns import MOST_TURN_ENDS, turn_ends, turn_is_done
from fw_env.errors import check_int
from fw_env.policy import SeededPolicy, built_in, uniform_over
from fw_env.rules import Side, check_rules
from fw_env.state_array import Successors

MAX_DEPTH = 8
_INFINITY = 99
_COUNT, _NEXT, _ALPHA, _BETA = range(4)


class Lookahead(SeededPolicy):
    """Looks `depth` turns ahead, the current one included, and breaks ties at random."""

    deterministic = False
    ignores_score = True

    def __init__(
        self, *, rules: Rules | None = None, side: Side | None = None, seed: int = 0, depth: int = 2
    ) -> None:
        super().__init__(seed)
        self.rules = check_rules(rules)
        self.depth = check_int("depth", depth, 1, MAX_DEPTH)
        self._traits = built_in(f"lookahead {self.depth} {self.rules}")

    def __call__(self, observations: Observations, masks: Masks, /) -> Actions:
        return self._choose(self._best(observations))

    def probabilities(self, observations: Observations, masks: Masks, /) -> Doubles:
        return uniform_over(self._best(observations))

    def _best(self, observations: Observations) -> Masks:
        positions = encoding.decode(observations, self.rules)
        return _best_actions(positions, game.options_of(self.rules), self.depth)


def may_play(turns: Successors, starts: StateArray, depth: int) -> Bools:
    """[m]: which of the `turn_ends` of `starts` a `Lookahead` of this depth may play.

    It searches each end once, where the policy does so at each move that can lead there.
    """
    options = game.options_of(starts.rules)
    return _best_turns(starts.codes, turns.states.codes, turns.parents, options, depth)


@kernel
def _best_turns(
    starts: Positions, turns: Positions, parents: Integers, options: int, depth: int
) -> Bools:
    ends = np.empty((depth - 1, MOST_TURN_ENDS), np.int64)
    stack = np.empty((depth - 1, 4), np.int64)
    values = np.empty(len(parents), np.int64)
    highest = np.full(len(starts), -_INFINITY)
    for row, parent in enumerate(parents):
        mover = game.mover_of(starts[parent])
        values[row] = _search(turns[row], mover, highest[parent] - 1, options, ends, stack)
        highest[parent] = max(highest[parent], values[row])
    is_best: Bools = values == highest[parents]
    return is_best


@kernel
def _best_actions(positions: Positions, options: int, depth: int) -> Masks:
    best = np.zeros((len(positions), game.ACTIONS), np.int8)
    ends = np.empty((depth - 1, MOST_TURN_ENDS), np.int64)  # The last turn needs no search.
    stack = np.empty((depth - 1, 4), np.int64)
    for row in range(len(positions)):
        position = positions[row]
        highest = -_INFINITY
        for action in range(game.ACTIONS):
            if game.legal_bits(position) >> action & 1:
                after = game.play(position, action, options)
                # Only ties with the best so far need exact values.
                value = _search(after, game.mover_of(position), highest - 1, options, ends, stack)
                if value > highest:
                    best[row] = 0
                    highest = value
                best[row, action] = value == highest
    return best


@kernel
def _search(
    position: int, mover: int, floor: int, options: int, ends: Positions, stack: Integers
) -> int:
    """`mover`'s margin by alpha-beta, or `floor` if no higher. Numba cannot cache recursion."""
    if not len(stack):
        return _margin_after_turn(position, mover)
    level = 0
    _enter(stack, 0, turn_ends(position, mover, options, ends[0]), floor, _INFINITY)
    while True:
        index = stack[level, _NEXT]
        alpha, beta = stack[level, _ALPHA], stack[level, _BETA]
        if index == stack[level, _COUNT] or alpha >= beta:
            if level == 0:
                return int(alpha)
            level -= 1
            stack[level, _ALPHA] = max(stack[level, _ALPHA], -alpha)
            continue
        stack[level, _NEXT] += 1
        end = ends[level, index]
        side = (mover + level) & 1
        if level == len(stack) - 1 or game.is_over(end):
            stack[level, _ALPHA] = max(alpha, -_margin_after_turn(end, 1 - side))
        else:
            level += 1
            _enter(stack, level, turn_ends(end, 1 - side, options, ends[level]), -beta, -alpha)


@kernel
def _margin_after_turn(position: int, mover: int) -> int:
    """`mover`'s margin after the rest of its turn, if it looks no further."""
    if mover == game.CLEANERS:
        while not turn_is_done(position, mover):  # The foremost is the quickest to save.
            position = game.move(position, 63 - leading_zeros(game.occupied_places(position)))
        return game.margin_of(position)
    if turn_is_done(position, mover):
        return -game.margin_of(position)
    victims = 0  # No wave's move changes what another would swallow.
    for section in range(1, game.SECTIONS + 1):
        swallows = game.margin_of(position) - game.margin_of(game.move_wave(position, section))
        victims += swallows & game.legal_bits(position) >> section
    return min(victims, 2 * game.TURN - game.ply_of(position)) - game.margin_of(position)


@kernel
def _enter(stack: Integers, level: int, count: int, alpha: int, beta: int) -> None:
    # Assigning the whole row takes Numba seconds to compile.
    stack[level, _COUNT] = count
    stack[level, _NEXT] = 0
    stack[level, _ALPHA], stack[level, _BETA] = alpha, beta
