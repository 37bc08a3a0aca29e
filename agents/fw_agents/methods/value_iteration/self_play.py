"""Playing turns by a value function, and computing its next targets from them."""

import statistics
from typing import NamedTuple

import numpy as np

from fw_agents import Phase
from fw_agents.methods.games import Games
from fw_agents.methods.value_iteration.backups import NEARLY_GREEDY, TurnValues, ValueFunction
from fw_env import StateArray
from fw_env.arrays import Bools, Floats


class Turn(NamedTuple):
    """A turn in each of n games. All arrays are [n].

    Attributes:
        states: Where the turn began, and `backups` the values after the best turn from there.
        next_values: The estimates for where it ended.
        is_cut: Whether the return stops here, as the turn was random or ended the game.
    """

    states: StateArray
    backups: Floats
    next_values: Floats
    is_cut: Bools


def play_turns(
    games: Games,
    values: ValueFunction,
    turns: int,
    temperature: float,
    phase: Phase,
    random: np.random.Generator,
) -> list[Turn]:
    """Each turn is drawn from the softmax of its payoffs, or uniformly if the mover explores."""
    rollout = []
    for _ in range(turns):
        turn = TurnValues.of(games.states, values)
        is_random = games.explores(random)
        logits = turn.payoffs() * (~is_random / temperature)[turn.parents]
        chosen = turn.draw(logits, random)
        next_states = turn.ends[chosen]
        # What follows a random turn says nothing about the best one.
        is_cut = is_random | next_states.is_over
        rollout.append(Turn(games.states, turn.backup(), turn.estimates[chosen], is_cut))
        games.advance(next_states, phase, random)
    return rollout


def median_saved(starts: StateArray, values: ValueFunction, random: np.random.Generator) -> int:
    """The middle result of nearly greedy games, one from each of the `starts`."""
    results = []
    states = starts
    while states:
        turn = TurnValues.of(states, values)
        states = turn.ends[turn.draw(turn.payoffs() / NEARLY_GREEDY, random)]
        results += states.saved[states.is_over].tolist()
        states = states[~states.is_over]
    return int(statistics.median_low(results))


def compute_targets(rollout: list[Turn], td_lambda: float) -> tuple[StateArray, Floats]:
    """The positions of a rollout, and their λ-returns.

    A return is the position's minimax backup, plus λ times the next position's TD error.
    """
    returns = [rollout[-1].backups]
    for turn in reversed(rollout[:-1]):
        td_error = returns[-1] - turn.next_values
        trace = np.float32(td_lambda) * ~turn.is_cut
        returns.append(turn.backups + trace * td_error)
    return StateArray.concatenate(turn.states for turn in rollout), np.concatenate(returns[::-1])
