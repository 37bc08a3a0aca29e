"""Learners that take no time, and show what the trainer gave them."""

import numpy as np

from support import highest, lowest

PHASES = []  # (sides, phase), for each phase that ran in this process.


class Counting:
    """It needs no library. It plays the lowest action after an even number of phases."""

    def __init__(self, setup, *, step: int = 1, label: str = "", noisy: bool = False):
        self.sides, self.step, self.label, self.noisy = setup.sides, step, label, noisy
        self.count, self.draws = 0, np.zeros(0)

    def learn(self, phase):
        PHASES.append((self.sides, phase))
        if self.noisy:
            print("learning")
        self.count += self.step
        self.draws = np.append(self.draws, np.random.random())  # noqa: NPY002
        return {"count": self.count, "draws": self.draws.sum(), "undefined": float("nan")}

    def policy(self, side):
        return lambda observations, masks: (highest if self.count % 2 else lowest)(None, masks)

    def state_dict(self):
        return {"count": self.count, "training/draws": self.draws}

    def load_state_dict(self, state):
        self.count, self.draws = int(state["count"]), state.get("training/draws", np.zeros(0))


class CountingBoth(Counting):
    plays_both_sides = True


class Sampling(Counting):
    """Its policy draws its moves, and gives no probabilities."""

    def policy(self, side):
        random = np.random.default_rng(0)
        return lambda observations, masks: (masks * (1 + random.random(masks.shape))).argmax(1)


class Peeking(Counting):
    def learn(self, phase):
        import fw_env

        fw_env.solve(phase.starts.rules)


class Greedy(Counting):
    def learn(self, phase):
        import torch

        torch.empty(2**60, dtype=torch.uint8)


class Opaque(Counting):
    def state_dict(self):
        return {"optimiser": {"rate": print}}


class Idle:
    def __init__(self, setup):
        pass
