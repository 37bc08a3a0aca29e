"""Asking a policy about a single position."""

import numpy as np

from fw_agents.playing.lines import Line
from fw_agents.policies.interface import ask, policy_fault, reseed
from fw_env import HasProbabilities, Policy, State, StateArray
from fw_env.seeds import derive_seed


def next_move(policy: Policy, played: Line, seed: int) -> int:
    """With the same seed, the same game gets the same move, whatever was asked in between."""
    return _move(reseed(policy, derive_seed(seed, len(played.actions))), played.end)


def probabilities(policy: Policy, state: State) -> dict[int, float]:
    """For each legal action. A policy that tells none is asked for its move, which gets 1."""
    if not isinstance(policy, HasProbabilities):
        move = _move(reseed(policy, 0), state)
        return {action: float(action == move) for action in state.legal_actions()}
    states = StateArray.of([state])
    masks = states.masks()
    rows = np.asarray(policy.probabilities(states.observations(), masks), np.float64)
    if rows.shape != masks.shape or not np.isfinite(rows).all():
        raise policy_fault(state, "its probabilities are not [n, 7] finite numbers")
    return {action: float(rows[0, action]) for action in state.legal_actions()}


def _move(policy: Policy, state: State) -> int:
    return int(ask(policy, StateArray.of([state]))[0])
