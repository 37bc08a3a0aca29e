"""How we get at the solved tables on the way to something else, and what we ask of them."""

import numpy as np

from fw_env import Oracle, StateArray
from fw_env.arrays import Bools, Values
from fw_env.solver.cache import cached_oracle, oracle_for
from fw_env.solver.oracle import oracle_forbidden, solve_command, verify_all
from fw_env.solver.table import DamagedTableError

__all__ = [
    "MASKED",
    "DamagedTableError",
    "action_payoffs",
    "cached_oracle",
    "choice_matters",
    "oracle_for",
    "oracle_forbidden",
    "solve_command",
    "verify_all",
]

MASKED = -100


def action_payoffs(oracle: Oracle, states: StateArray) -> Values:
    """Action values signed so that more is better for the mover, and MASKED where masked."""
    values = oracle.action_value_array(states)
    return np.where(values < 0, np.int8(MASKED), (1 - 2 * states.to_move)[:, None] * values)


def choice_matters(payoffs: Values) -> Bools:
    is_worse = (payoffs != MASKED) & (payoffs < payoffs.max(axis=1, keepdims=True))
    return np.asarray(is_worse.any(axis=1))
