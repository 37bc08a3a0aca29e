"""Correcting a value network's last fatal turns.

Only the order of a turn's ends is put right. Fitting their values too would change the network so
much that it made more new mistakes than it lost.
"""

from collections.abc import Callable

import numpy as np
import torch

from fw_agents.common.grouping import best_rows, distinct_rows, highest_by_parent
from fw_agents.methods.natural_gradient import NaturalGradient
from fw_agents.methods.value_iteration.backups import TurnValues
from fw_agents.methods.value_iteration.value_network import ValueNetwork
from fw_env import StateArray
from fw_env.arrays import Bools, Integers

_MARGIN = 0.015  # By how many cleaners a safe end should beat the fatal ones.
_WATCHED = 0.05  # Only margins below this could be upset by the change.
_NEAR_TIE = 0.1
_SAMPLE_PER_ROUND = 500  # The opening has far fewer lines, but each leads to many.
_PASSES = 4


def correct_turns(
    network: ValueNetwork,
    optimiser: NaturalGradient,
    mistakes: StateArray,
    is_safe: Callable[[StateArray], Bools],
) -> None:
    """Make the network prefer a safe end of the turn in each of the `mistakes` that has one."""
    safe = is_safe(mistakes.turn_ends().states)
    for _ in range(_PASSES):
        turn = _as_played(mistakes, network)
        payoffs = turn.payoffs()
        best_safe = best_rows(np.where(safe, payoffs, -np.inf), turn.parents)[turn.parents]
        margins = np.where(safe[best_safe] & ~safe, payoffs[best_safe] - payoffs, np.inf)
        if margins.min() >= _MARGIN / 4:
            break
        fatal = np.flatnonzero(margins < _WATCHED)
        _separate(network, optimiser, turn, np.stack([best_safe[fatal], fatal]))


def optimiser_for(network: ValueNetwork, lines: list[StateArray]) -> NaturalGradient:
    """One that keeps the network's turns in `lines`, the positions that it plays in each round.

    To that end it keeps the values of the best ends there, and of those that come close.
    """
    sample = [states[:: len(states) // _SAMPLE_PER_ROUND + 1] for states in lines]
    turn = _as_played(StateArray.concatenate(sample), network)
    payoffs = turn.payoffs()
    best = highest_by_parent(payoffs, turn.parents)[turn.parents]
    inputs = network.inputs(turn.ends[payoffs > best - _NEAR_TIE].observations())
    return NaturalGradient(network.model, inputs, lambda outputs: outputs)


def _as_played(states: StateArray, network: ValueNetwork) -> TurnValues:
    policy = network.policy()
    return TurnValues.of(states, lambda ends: policy.more_saved(ends, habit=policy.habit))


def _separate(
    network: ValueNetwork, optimiser: NaturalGradient, turn: TurnValues, pairs: Integers
) -> None:
    """`pairs` is [2, n]: each end of the first row should beat the one below it."""
    firsts, places = distinct_rows(pairs.ravel())
    rows = pairs.ravel()[firsts]
    inputs = network.inputs(turn.ends[rows].observations())
    # The output counts for the mover, and not at all where the game is over.
    signs = inputs.new_tensor(turn.signs[turn.parents[rows]] * ~turn.ends[rows].is_over)
    payoffs = inputs.new_tensor(turn.payoffs()[rows])
    before = network.model(inputs)[:, 0].detach()
    better, worse = torch.from_numpy(places.reshape(pairs.shape)).to(inputs.device)

    def margins() -> torch.Tensor:
        now: torch.Tensor = payoffs + signs * (network.model(inputs)[:, 0] - before)
        return now[better] - now[worse]

    optimiser.raise_margins(margins, _MARGIN)
