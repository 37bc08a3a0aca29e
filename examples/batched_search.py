"""A search of your own as a policy: depth-limited minimax over many positions at once.

python examples/batched_search.py
"""

import numpy as np

import fw_agents
from fw_env import Rules, StateArray

POSITIONS_AT_ONCE = 256  # Each has some hundred times as many after two turns.


def estimate(states: StateArray) -> np.ndarray:
    """The final number saved, if a cleaner's chances grew with each place."""
    return states.saved + states.counts @ np.linspace(0.3, 0.8, 7)


def minimax(states: StateArray, turns: int) -> np.ndarray:
    """Each position's estimate after `turns` turns of best play, the current one included."""
    values = estimate(states)
    if turns:
        ends = states.turn_ends()
        signs = 1 - 2 * states.to_move  # The cleaners want more saved, and the waves fewer.
        best = np.full(len(states), -np.inf)
        np.maximum.at(best, ends.parents, signs[ends.parents] * minimax(ends.states, turns - 1))
        values = np.where(states.is_over, values, signs * best)
    return values


class Search:
    deterministic = True

    def __init__(self, rules: Rules, turns: int = 2) -> None:
        self.rules, self.turns = rules, turns

    def __call__(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        states = StateArray.from_observations(observations, self.rules)
        firsts = range(0, len(states), POSITIONS_AT_ONCE)
        return np.concatenate([self.choose(states[i : i + POSITIONS_AT_ONCE]) for i in firsts])

    def choose(self, states: StateArray) -> np.ndarray:
        ends = states.turn_ends()
        payoffs = (1 - 2 * states.to_move[ends.parents]) * minimax(ends.states, self.turns - 1)
        best_first = np.lexsort((-payoffs, ends.parents))
        return ends.actions[best_first[np.searchsorted(ends.parents, range(len(states)))], 0]


if __name__ == "__main__":
    for side, grade in fw_agents.evaluate(Search(Rules()), games=200, width=500).sides.items():
        print(f"As the {side} it blunders in {grade.suite.overall.rate.mean:.1%} of the suite.")
