"""A best response's exact value: list every position that matters, then value them backwards."""

from collections.abc import Callable, Iterator

import numpy as np

from fw_agents.grouping import highest_by_parent
from fw_agents.search.budget import Budget
from fw_agents.search.responder import EMPTY_TABLE, ResponseGame, ValueTable
from fw_agents.search.targets import ActionProbabilities
from fw_env import StateArray
from fw_env.arrays import Doubles

_MOST_UNMERGED = 1 << 22


def expectimax(
    chances: ActionProbabilities,
    game: ResponseGame,
    budget: Budget,
    on_step: Callable[[float], None],
) -> tuple[float, ValueTable]:
    """The policy's expected gain in all, and at the starts of its turns.

    A step is one move of the policy's, or a whole turn of the responder's. `on_step` is told
    what share of the work is done.
    """
    start = StateArray.initial(1, game.oracle.rules)
    steps, following = [], start
    while len(following):
        budget.check(len(following))
        budget.positions += len(following)
        steps.append(following)
        following = _next_step(following, chances, game, budget)
    total, known, turn_starts = sum(map(len, steps)), EMPTY_TABLE, []
    while steps:
        step = steps.pop()
        values = [_values(part, known, chances, game) for part in _portions(step, budget)]
        known = ValueTable(game.keys(step), np.concatenate(values))
        if steps and not game.policy_moves(steps[-1]):
            turn_starts.append(known)
        on_step(len(step) / total)
    return float(known.values[0]), ValueTable.merged(turn_starts[::-1])


def _portions(step: StateArray, budget: Budget) -> Iterator[StateArray]:
    return (step[rows] for rows in budget.portions(len(step)))


def _next_step(
    step: StateArray, chances: ActionProbabilities, game: ResponseGame, budget: Budget
) -> StateArray:
    """What can follow, less the positions in which the policy has nothing left to gain."""
    found = [step[:0]]
    for part in _portions(step, budget):
        if not game.policy_moves(step):
            children = part.turn_ends().states
        elif chances.plays_everything:  # Listing too much does no harm, and saves asking twice.
            children = part.expand().states
        else:
            moves = part.expand()
            children = moves.states[chances.of(part)[moves.parents, moves.actions] > 0]
        found.append(game.distinct(children)[0])
        if sum(map(len, found[1:])) > max(_MOST_UNMERGED, len(found[0])):
            found = [game.distinct(StateArray.concatenate(found))[0]]
            budget.check(len(found[0]))
    following = game.distinct(StateArray.concatenate(found))[0]
    matter = [part[game.ceilings(part) > 0] for part in _portions(following, budget)]
    return StateArray.concatenate([step[:0], *matter])


def _values(
    states: StateArray, following: ValueTable, chances: ActionProbabilities, game: ResponseGame
) -> Doubles:
    policy_moves = game.policy_moves(states)
    moves = states.expand() if policy_moves else states.turn_ends()
    values = following.look_up(game, moves.states)
    values += game.so_far(moves.states) - game.so_far(states)[moves.parents]
    if not policy_moves:
        return -highest_by_parent(-values, moves.parents)
    values *= chances.of(states)[moves.parents, moves.actions]
    return np.asarray(np.bincount(moves.parents, values), np.float64)
