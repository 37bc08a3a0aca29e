"""What the searches are checked by: every position, a move at a time, with nothing pruned."""

import numpy as np

from fw_env import StateArray
from support import SIDES


def chances_of(policy, states):
    inputs = states.observations(), states.masks()
    if getattr(policy, "deterministic", True):
        return np.eye(7)[policy(*inputs)]
    return policy.probabilities(*inputs)


def expected_saved(policy, side, rules, opponent=None):
    """On average, against `opponent` or else against the best replies."""
    pick = np.minimum if side == "cleaners" else np.maximum

    def values_of(states):
        values, going_on = states.saved.astype(float), ~states.is_over
        if not going_on.any():
            return values
        states = states[going_on]
        moves = states.expand()
        mover = policy if states.to_move[0] == SIDES.index(side) else opponent
        chances = np.ones(len(moves.actions))
        if mover:
            chances = chances_of(mover, states)[moves.parents, moves.actions]
        children, parents = moves.states[chances > 0], moves.parents[chances > 0]
        _, firsts, rows = np.unique(children.codes, return_index=True, return_inverse=True)
        after = values_of(children[firsts])[rows]
        if mover:
            values[going_on] = np.bincount(parents, chances[chances > 0] * after)
        else:
            values[going_on] = pick.reduceat(after, np.flatnonzero(np.diff(parents, prepend=-1)))
        return values

    return values_of(StateArray.initial(1, rules))[0]
