"""Plain PyTorch: one network learns both sides by masked PPO, on `fw_env.Batch`.

pip install . torch
python examples/pytorch_self_play.py
freakwave eval examples.pytorch_self_play:policy
"""

import functools
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical

import fw_env

WEIGHTS = Path("runs/pytorch_self_play.pt")
GAMES, ROLLOUT_STEPS, EPOCHS, MINIBATCH = 256, 64, 2, 1024
LEARNING_RATE, GAE_LAMBDA, CLIP, ENTROPY_BONUS = 3e-3, 0.9, 0.2, 0.02


class Agent(nn.Module):
    """Its value is the mover's: the margin that the side to move will gain from here on."""

    def __init__(self) -> None:
        super().__init__()
        inputs = fw_env.OBSERVATION_LAYOUT.size
        self.layers = nn.Sequential(
            nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 8)
        )

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Categorical, Tensor]:
        logits, values = self.layers(observations).split(7, dim=-1)
        return Categorical(logits=logits.masked_fill(masks == 0, -1e9)), values.squeeze(-1)


@torch.no_grad()
def collect(agent: Agent, batch: fw_env.Batch, steps: int) -> dict[str, Tensor]:
    """Tensors of [steps, games, ...]. Rewards and values are those of each step's mover."""
    records = []
    for _ in range(steps):
        # Copies, as the batch overwrites its arrays.
        observations, masks = torch.tensor(batch.observations), torch.tensor(batch.masks)
        movers = batch.to_move.copy()
        choices, values = agent(observations, masks)
        actions = choices.sample()
        batch.step(actions.numpy())
        records.append(
            {
                "observations": observations,
                "masks": masks,
                "actions": actions,
                "log_probs": choices.log_prob(actions),
                "values": values,
                "rewards": torch.tensor(batch.rewards[np.arange(len(batch)), movers]),
                # What the next position's value is worth to this mover. A side moves three times
                # in a row, so the sign flips only when the turn passes.
                "carry": torch.tensor(
                    np.where(batch.to_move == movers, 1, -1) * ~batch.terminated
                ).float(),
            }
        )
    rollout = {key: torch.stack([record[key] for record in records]) for key in records[0]}
    _, last_values = agent(torch.tensor(batch.observations), torch.tensor(batch.masks))
    rollout["advantages"] = advantages_of(rollout, last_values, GAE_LAMBDA)
    return rollout


def advantages_of(rollout: dict[str, Tensor], last_values: Tensor, gae_lambda: float) -> Tensor:
    """Undiscounted GAE, as every game ends."""
    advantages = torch.empty_like(rollout["values"])
    ahead = last_values
    for step in reversed(range(len(advantages))):
        target = rollout["rewards"][step] + rollout["carry"][step] * ahead
        advantages[step] = target - rollout["values"][step]
        ahead = rollout["values"][step] + gae_lambda * advantages[step]
    return advantages


def loss_of(agent: Agent, sample: dict[str, Tensor]) -> Tensor:
    choices, values = agent(sample["observations"], sample["masks"])
    advantages = sample["advantages"]
    value_loss = (values - sample["values"] - advantages).square().mean()
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    ratios = (choices.log_prob(sample["actions"]) - sample["log_probs"]).exp()
    gains = torch.minimum(ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages)
    return 0.5 * value_loss - gains.mean() - ENTROPY_BONUS * choices.entropy().mean()


def train(updates: int = 100, seed: int = 0) -> None:
    torch.manual_seed(seed)
    agent, batch = Agent(), fw_env.Batch(GAMES, seed=seed)
    optimiser = torch.optim.Adam(agent.parameters())
    for update in range(updates):
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - update / updates)
        rollout = {k: v.flatten(0, 1) for k, v in collect(agent, batch, ROLLOUT_STEPS).items()}
        for _ in range(EPOCHS):
            for rows in torch.randperm(GAMES * ROLLOUT_STEPS).split(MINIBATCH):
                loss = loss_of(agent, {key: column[rows] for key, column in rollout.items()})
                optimiser.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(agent.parameters(), 0.5)
                optimiser.step()
        print(f"update {update + 1}: loss {loss.item():.3f}")
    WEIGHTS.parent.mkdir(exist_ok=True)
    torch.save(agent.state_dict(), WEIGHTS)


@functools.cache
def trained_agent() -> Agent:
    agent = Agent()
    agent.load_state_dict(torch.load(WEIGHTS))
    return agent


@torch.no_grad()
def policy(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
    choices, _ = trained_agent()(torch.tensor(observations), torch.tensor(masks))
    return choices.mode.numpy()


if __name__ == "__main__":
    train()
