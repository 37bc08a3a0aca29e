"""Torch modules and learners as researchers write them."""

import numpy as np
import torch
from torch import nn

import fw_agents
from fw_env import OBSERVATION_LAYOUT


class Noisy(nn.Module):
    """It plays otherwise in training mode, and leans heavily on the score if it gets that."""

    def __init__(self, outputs: int, *, width: int = 8):
        super().__init__()
        self.inner = nn.Sequential(
            nn.Linear(84, width), nn.BatchNorm1d(width), nn.GELU(), nn.Dropout(0.5)
        )
        self.unused, self.head = nn.Linear(3, 3), nn.Linear(width, outputs)

    def forward(self, observations):
        self.hidden = self.inner(observations)  # As people keep it, to look at.
        return self.head(self.hidden + 30 * observations[:, 81:82])


class Branching(nn.Module):
    """No graph can hold a branch on its data."""

    sign = 1

    def __init__(self, outputs):
        super().__init__()
        self.linear = nn.Linear(84, outputs)

    def forward(self, observations):
        if observations.max() > 2:
            observations = observations / 2
        return self.sign * self.linear(observations)


class Flat(nn.Module):
    def __init__(self, outputs):
        super().__init__()
        self.linear = nn.Linear(84, 3)

    def forward(self, observations):
        return self.linear(observations)


class Bare(nn.Module):
    def __init__(self, outputs):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(84, outputs))

    def forward(self, observations):
        return observations @ self.weight


class WithOptimiser:
    """Its state is what torch gives, in bfloat16."""

    def __init__(self, setup):
        self.network = nn.Linear(84, 7).bfloat16()
        self.optimiser = torch.optim.Adam(self.network.parameters(), 0.1)

    def learn(self, phase):
        self.optimiser.zero_grad()
        self.network(torch.randn(4, 84).bfloat16()).square().mean().backward()
        self.optimiser.step()
        return {"size": self.network.weight.float().abs().sum().item()}

    def policy(self, side):
        return fw_agents.NetworkPolicy([(self.network.weight.T, np.zeros(7))])

    def state_dict(self):
        return {
            "network": self.network.state_dict(),
            "training": {"adam": self.optimiser.state_dict()},
        }

    def load_state_dict(self, state):
        self.network.load_state_dict(state["network"])
        self.optimiser.load_state_dict(state["training"]["adam"])


class Odd(nn.Module):
    """Each habit is one that a graph may get wrong. `Odd.HABITS` lists them."""

    HABITS = ("fills", "statistics", "number", "splits", "large batch", "single", "counts", "tanh")

    def __init__(self, outputs: int, *, habits: str = ""):
        super().__init__()
        self.habits, self.first, self.last = habits, nn.Linear(84, 8), nn.Linear(8, outputs)
        self.mean, self.scale = torch.zeros(84), 1.0

    def forward(self, observations):
        inputs, size = observations, observations.shape[0]
        if "statistics" in self.habits:
            if self.training:
                self.mean = 0.5 * self.mean + 5 * inputs.detach().mean(0)
            inputs = inputs - self.mean
        if "number" in self.habits:
            self.scale += self.training
            inputs = inputs * self.scale
        if "splits" in self.habits:
            hidden = torch.cat([self.first(part) for part in inputs.split(256)])
        else:
            hidden = self.first(inputs)
        if ("large batch" in self.habits and size > 300) or ("single" in self.habits and size == 1):
            hidden = -hidden
        if "counts" in self.habits:
            hidden = hidden + len(observations) / 100
        outputs = self.last(hidden.tanh() if "tanh" in self.habits else hidden.relu())
        if "fills" in self.habits and outputs.shape[1] == 7:
            is_waves = observations[:, OBSERVATION_LAYOUT["side"]][:, 1:] > 0
            return outputs.masked_fill(is_waves & (torch.arange(7) == 0), -1e9)
        return outputs
