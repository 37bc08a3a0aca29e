"""The labelled positions that imitation learns from."""

import numpy as np

from fw_agents.training.learner import Tensors
from fw_env.arrays import Floats, Integers, Positions, Values
from fw_env.engine import game


class Replay:
    """The newest `capacity` positions, each with its actions' slack and its last goal loss."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self.positions: Positions = np.empty(0, np.int64)
        self.slack: Values = np.empty((0, game.ACTIONS), np.int8)
        self.losses: Floats = np.empty(0, np.float32)

    def add(self, positions: Positions, slack: Values, losses: Floats) -> None:
        """Repeats stay: a position that every attack passes through deserves its weight."""
        self.positions = np.concatenate([self.positions, positions])[-self._capacity :]
        self.slack = np.concatenate([self.slack, slack])[-self._capacity :]
        self.losses = np.concatenate([self.losses, losses])[-self._capacity :]

    def draw(self, batches: int, size: int, focus: float, random: np.random.Generator) -> Integers:
        """Row numbers, [batches, size]. A position that misses the goal is 1 + `focus` times as
        likely as a learnt one."""
        totals = np.cumsum(1 + focus * np.minimum(self.losses, 1), dtype=np.float64)
        # Evenly spaced points are sorted, which makes the search several times as fast.
        points = (np.arange(batches * size) + random.random()) * (totals[-1] / (batches * size))
        rows = np.minimum(np.searchsorted(totals, points), len(totals) - 1)
        return random.permutation(rows).reshape(batches, size)

    def tensors(self) -> Tensors:
        return {"positions": self.positions, "slack": self.slack, "losses": self.losses}

    def restore(self, tensors: Tensors) -> None:
        self.positions, self.slack = tensors["positions"], tensors["slack"]
        self.losses = tensors["losses"].copy()
