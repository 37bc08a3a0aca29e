"""Choosing puzzles so that no constant answer and no rule of thumb solves many of them."""

import itertools

import numpy as np

from fw_agents.common.grouping import best_rows
from fw_env import OBSERVATION_LAYOUT, StateArray
from fw_env.arrays import Bools, Integers
from fw_env.solver.cache import oracle_for

_ANSWERS = np.array(list(itertools.product(range(7), repeat=3)))
# A rule of thumb rates each end of a turn by a weighted sum of `_features`, and plays the best.
# There is one for each combination of these weights.
_WEIGHTS = [[-80], [0, 20, 80], [-10, -60], [0, -10], [0, -10], [0, -10], [0, 1], [-10, 0, 10]]
_RULES_OF_THUMB = np.array(list(itertools.product(*_WEIGHTS)), np.float64)


class Balance:
    """Counts how many of the chosen puzzles each constant answer and each rule of thumb solves."""

    def __init__(self) -> None:
        self._counts = [np.zeros(len(kind)) for kind in (_ANSWERS, _RULES_OF_THUMB)]

    def choose(self, starts: StateArray, number: int) -> list[int]:
        """The rows, each of which is the one that least helps the players that lead so far."""
        kinds = _solved_by_answers(starts), _solved_by_rules_of_thumb(starts)
        solved = [kind.astype(np.float64) for kind in kinds]  # Their products are far quicker.
        rows: list[int] = []
        for _ in range(number):
            costs = np.zeros(len(starts))
            for counts, solves in zip(self._counts, solved, strict=True):
                # Multiplicative weights. Their sums are exact, so every machine chooses alike.
                weights = 2 ** np.maximum(counts - counts.max() + 40, 0).astype(np.int64)
                costs += solves @ weights / weights.sum()
            costs[rows] = np.inf
            rows.append(int(costs.argmin()))
            for counts, solves in zip(self._counts, solved, strict=True):
                counts += solves[rows[-1]]
        return rows


def _solved_by_answers(starts: StateArray) -> Bools:
    """[n, answers]: whether each constant answer plays an optimal turn."""
    ends = starts[np.arange(len(starts)).repeat(len(_ANSWERS))]
    rows = np.arange(len(ends))
    legal = np.ones(len(ends), bool)
    for actions in np.tile(_ANSWERS.T, len(starts)):
        masks = ends.masks()
        legal &= ends.is_over | (masks[rows, actions] == 1)
        ends = ends.play(np.where(legal, actions, masks.argmax(axis=1)))
    oracle = oracle_for(starts.rules)
    values = np.where(legal, oracle.values(ends), -1).reshape(-1, len(_ANSWERS))
    return np.equal(values, oracle.values(starts)[:, None])


def _solved_by_rules_of_thumb(starts: StateArray) -> Bools:
    """[n, rules]: the same for each rule of thumb. Of equally rated turns, it plays the first."""
    turns = starts.turn_ends()
    oracle = oracle_for(starts.rules)
    optimal = oracle.values(turns.states) == oracle.values(starts)[turns.parents]
    features = _features(turns.states) * (1 - 2 * starts.to_move[turns.parents, None])
    chosen = [best_rows(ratings, turns.parents) for ratings in _RULES_OF_THUMB @ features.T]
    return np.take(optimal, chosen).T


def _features(ends: StateArray) -> Integers:
    waves = ends.observations()[:, OBSERVATION_LAYOUT["waves"]].reshape(-1, 6, 4) == 1
    ebb, rising, flood = waves[..., 0], waves[..., 1], waves[..., 2]
    counts = ends.counts
    features = [
        ends.swallowed,
        ends.saved,
        (rising & (counts[:, 1:] > 0)).sum(axis=1),  # Waves that can swallow next.
        (ebb & (counts[:, 1:] > 0)).sum(axis=1),  # Those that can a round later.
        (rising & (counts[:, :-1] > 0)).sum(axis=1),  # Those just ahead of a cleaner.
        rising.sum(axis=1) - flood.sum(axis=1),
        counts @ np.arange(7) ** 2 + 36 * ends.saved,  # Progress, the leaders' above all.
        counts[:, 0],
    ]
    return np.stack(features, axis=1)
