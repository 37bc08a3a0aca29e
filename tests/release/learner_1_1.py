"""A method as a user of release 1.1.0 could write it. This file is never edited."""

import numpy as np


class Drifting:
    def __init__(self, setup, *, noise: float = 1.0, shape=(84, 7), decay=0.5):
        config = setup.config
        assert (config.ppo.gamma, config.value_iteration.reuse) == (1, 4)
        assert (config.network.depth, config.reward, config.device) == (1, "score", "cpu")
        assert isinstance(shape, tuple)
        self.noise, self.decay, self.weight, self.phases = noise, decay, np.zeros(shape), [0]

    def learn(self, phase):
        change = np.random.default_rng(phase.seed).normal(size=self.weight.shape)
        self.weight = self.decay * self.weight + self.noise * change
        self.phases.append(phase.number)
        return {"size": abs(self.weight).mean()}

    def policy(self, side):
        weight = self.weight
        return lambda observations, masks: np.where(masks, observations @ weight, -np.inf).argmax(1)

    def state_dict(self):
        return {"weight": self.weight, "phases": self.phases, "noise": self.noise}

    def load_state_dict(self, state):
        assert all(isinstance(array, np.ndarray) for array in state.values())
        self.weight, self.phases = state["weight"], state["phases"].tolist()
