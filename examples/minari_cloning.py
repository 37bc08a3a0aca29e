"""Minari: a network learns the cleaners by copying perfect play from stored episodes.

pip install ".[minari]" torch
freakwave dataset perfect-cleaners-v0 --format minari --cleaners perfect --waves random
python examples/minari_cloning.py
freakwave eval examples.minari_cloning:policy --side cleaners
"""

import functools
from pathlib import Path

import minari
import numpy as np
import torch
from torch import Tensor, nn

import fw_env

DATASET = Path("perfect-cleaners-v0")
WEIGHTS = Path("runs/minari_cloning.pt")


def make_network() -> nn.Module:
    inputs = fw_env.OBSERVATION_LAYOUT.size
    return nn.Sequential(
        nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 7)
    )


def read_moves(folder: Path) -> list[Tensor]:
    """Observations, masks and actions. An episode's last observation has no action."""
    episodes = [
        (episode.observations[:-1], episode.infos["action_mask"][:-1], episode.actions)
        for episode in minari.MinariDataset(folder / "data")
    ]
    return [torch.tensor(np.concatenate(column)) for column in zip(*episodes, strict=True)]


def train(epochs: int = 20, seed: int = 0) -> None:
    torch.manual_seed(seed)
    observations, masks, actions = read_moves(DATASET)
    network = make_network()
    optimiser = torch.optim.Adam(network.parameters(), lr=2e-3)
    for epoch in range(epochs):
        for rows in torch.randperm(len(actions)).split(256):
            logits = network(observations[rows]).masked_fill(masks[rows] == 0, -1e9)
            loss = nn.functional.cross_entropy(logits, actions[rows])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        print(f"epoch {epoch + 1}: loss {loss.item():.3f}")
    WEIGHTS.parent.mkdir(exist_ok=True)
    torch.save(network.state_dict(), WEIGHTS)


@functools.cache
def trained_network() -> nn.Module:
    network = make_network()
    network.load_state_dict(torch.load(WEIGHTS))
    return network


@torch.no_grad()
def policy(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
    logits = trained_network()(torch.tensor(observations)).numpy()
    return np.where(masks, logits, -np.inf).argmax(axis=1)


if __name__ == "__main__":
    train()
