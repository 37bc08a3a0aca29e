"""Minimax Q-learning on two cleaners, beside dynamic programming on the same table.

python examples/tabular_q_learning.py
"""

import numpy as np

import fw_agents
import fw_env

RULES = fw_env.Rules(cleaners=2)
GAME = fw_env.tabular(RULES)
LEGAL = GAME.next_index >= 0
GOES_ON = ~GAME.states.is_over
SIGNS = 1 - 2 * GAME.states.to_move  # All values are the cleaners', whose margin the waves lower.


def for_the_mover(q: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.where(LEGAL[rows], SIGNS[rows, None] * q[rows], -np.inf)


def state_values(q: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.where(GOES_ON[rows], SIGNS[rows] * for_the_mover(q, rows).max(axis=1), 0)


def dynamic_programming() -> np.ndarray:
    """Exact action values, from the last round to the first. A round has six moves."""
    q, rounds = np.zeros(GAME.rewards.shape), GAME.states.round
    for number in range(rounds.max(), 0, -1):
        rows = np.flatnonzero(rounds == number)
        for _ in range(6):
            later = state_values(q, GAME.next_index[rows].ravel()).reshape(-1, 7)
            q[rows] = LEGAL[rows] * (GAME.rewards[rows] + later)
    return q


def q_learning(batches: int = 50, games: int = 20_000, seed: int = 0) -> np.ndarray:
    """Action values from random games with exploring starts."""
    q, random = np.zeros(GAME.rewards.shape), np.random.default_rng(seed)
    for _ in range(batches):
        rows, moves = random.integers(len(q), size=games), []
        while len(rows := rows[GOES_ON[rows]]):
            actions = (LEGAL[rows] * (1 + random.random((len(rows), 7)))).argmax(axis=1)
            moves.append((rows, actions))
            rows = GAME.next_index[rows, actions]
        # Last move first, so that news travels far. With no chance, the learning rate is 1.
        for move in reversed(moves):
            q[move] = GAME.rewards[move] + state_values(q, GAME.next_index[move])
    return q


def greedy_policy(q: np.ndarray):
    by_code = np.argsort(GAME.states.codes)

    def policy(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        codes = fw_env.StateArray.from_observations(observations, RULES).codes
        rows = by_code[np.searchsorted(GAME.states.codes, codes, sorter=by_code)]
        return for_the_mover(q, rows).argmax(axis=1)

    return policy


if __name__ == "__main__":
    learnt, exact = q_learning(), dynamic_programming()
    print(f"{(learnt == exact)[LEGAL].mean():.1%} of its action values are exact.")
    for side in ("cleaners", "waves"):
        found = fw_agents.attack(greedy_policy(learnt), side=side, rules=RULES, exact=True)
        print(f"As the {side}, {found.saved} saved at worst, and {found.value} in perfect play.")
