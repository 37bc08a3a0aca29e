"""Minimax Q-learning on two cleaners, beside dynamic programming on the same table.

python examples/tabular_q_learning.py
python benchmarks/ladder.py runs/tabular --entry examples.tabular_q_learning:train --cleaners 2
"""

import numpy as np

import fw_agents
import fw_env

SIDES = ("cleaners", "waves")


class Table:
    """Action values for every position, and the greedy policy over them."""

    def __init__(self, rules: fw_env.Rules):
        self.rules, self.game = rules, fw_env.tabular(rules)
        self.q, self.legal = np.zeros(self.game.rewards.shape), self.game.next_index >= 0
        self.goes_on = ~self.game.states.is_over
        # All values are the cleaners', whose margin the waves lower.
        self.signs = 1 - 2 * self.game.states.to_move
        self.by_code = np.argsort(self.game.states.codes)

    def __call__(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        codes = fw_env.StateArray.from_observations(observations, self.rules).codes
        rows = self.by_code[np.searchsorted(self.game.states.codes, codes, sorter=self.by_code)]
        return self.for_the_mover(rows).argmax(axis=1)

    def for_the_mover(self, rows: np.ndarray) -> np.ndarray:
        return np.where(self.legal[rows], self.signs[rows, None] * self.q[rows], -np.inf)

    def state_values(self, rows: np.ndarray) -> np.ndarray:
        best = self.signs[rows] * self.for_the_mover(rows).max(axis=1)
        return np.where(self.goes_on[rows], best, 0)


def dynamic_programming(table: Table) -> None:
    """Exact action values, from the last round to the first. A round has six moves."""
    game = table.game
    for number in range(game.states.round.max(), 0, -1):
        rows = np.flatnonzero(game.states.round == number)
        for _ in range(6):
            later = table.state_values(game.next_index[rows].ravel()).reshape(-1, 7)
            table.q[rows] = table.legal[rows] * (game.rewards[rows] + later)


def q_learning(table: Table, games: int, random: np.random.Generator) -> None:
    """Learn from random games with exploring starts."""
    game, rows, moves = table.game, random.integers(len(table.q), size=games), []
    while len(rows := rows[table.goes_on[rows]]):
        actions = (table.legal[rows] * (1 + random.random((len(rows), 7)))).argmax(axis=1)
        moves.append((rows, actions))
        rows = game.next_index[rows, actions]
    # Last move first, so that news travels far. With no chance, the learning rate is 1.
    for move in reversed(moves):
        table.q[move] = game.rewards[move] + table.state_values(game.next_index[move])


def worst_cases(table: Table) -> list[int]:
    options = {"rules": table.rules, "exact": True, "oracle": False}
    return [fw_agents.attack(table, side=side, **options).saved for side in SIDES]


def train(rules: fw_env.Rules, seed: int, folder: object = None) -> Table:
    """Q-learning until both sides hold the same number, which must then be the game's value."""
    table, random = Table(rules), np.random.default_rng(seed)
    while len(set(worst_cases(table))) > 1:
        for _ in range(10):
            q_learning(table, 20_000, random)
    return table


if __name__ == "__main__":
    two = fw_env.Rules(cleaners=2)
    learnt, exact = train(two, seed=0), Table(two)
    dynamic_programming(exact)
    print(f"{(learnt.q == exact.q)[exact.legal].mean():.1%} of its action values are exact.")
    for side, saved in zip(SIDES, worst_cases(learnt), strict=True):
        print(f"As the {side}, {saved} saved at worst.")
