"""Tianshou: two DQN agents learn against each other, through `PettingZooEnv`.

pip install ".[tianshou]"
python examples/tianshou_dqn.py
freakwave eval examples.tianshou_dqn:policy
"""

import functools
import logging
from pathlib import Path

import numpy as np
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.multiagent.marl import MultiAgentOffPolicyAlgorithm
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Batch, Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv
from tianshou.utils.net.common import Net
from tianshou.utils.torch_utils import policy_within_training_step

import fw_env

WEIGHTS = Path("runs/tianshou_dqn.pt")
ENVS, STEPS_PER_COLLECTION, UPDATES_PER_COLLECTION = 32, 1024, 32
EXPLORATION = 0.25
# A round has six actions. With this horizon a return takes in the rewards of the opponent's turn
# and ends where the same side is to move; a horizon of 1 does neither.
HORIZON = 6


def make_env() -> PettingZooEnv:
    return PettingZooEnv(fw_env.env(on_illegal="raise"))


def make_agents() -> MultiAgentOffPolicyAlgorithm:
    env = make_env()
    agents = [
        DQN(
            policy=DiscreteQLearningPolicy(
                model=Net(
                    state_shape=fw_env.OBSERVATION_LAYOUT.size,
                    action_shape=7,
                    hidden_sizes=[128, 128],
                ),
                action_space=env.action_space,
                # Both, as the agents of a multi-agent policy are never told that they train.
                eps_training=EXPLORATION,
                eps_inference=EXPLORATION,
            ),
            optim=AdamOptimizerFactory(lr=1e-3),
            gamma=0.98,
            n_step_return_horizon=HORIZON,
            target_update_freq=100,
        )
        for _ in env.agents
    ]
    return MultiAgentOffPolicyAlgorithm(algorithms=agents, env=env)


def make_collector(agents: MultiAgentOffPolicyAlgorithm) -> Collector:
    envs = DummyVectorEnv([make_env] * ENVS)
    collector = Collector(agents, envs, VectorReplayBuffer(50_000, ENVS), exploration_noise=True)
    collector.reset()
    return collector


def train(steps: int = 120_000, seed: int = 0) -> None:
    np.random.seed(seed)  # noqa: NPY002 (Tianshou explores with the global generator)
    torch.manual_seed(seed)
    logging.getLogger("tianshou.data.stats").setLevel("ERROR")  # It warns of two returns a game.
    agents = make_agents()
    collector = make_collector(agents)
    # A loop of our own, as Tianshou's trainer scans the whole buffer after each collection.
    with policy_within_training_step(agents.policy):
        for _ in range(steps // STEPS_PER_COLLECTION):
            games = collector.collect(n_step=STEPS_PER_COLLECTION)
            for _ in range(UPDATES_PER_COLLECTION):
                agents.update(collector.buffer, sample_size=256)
            if games.n_collected_episodes:
                print(f"the cleaners' margin is {games.returns[:, 0].mean():+.2f}")
    WEIGHTS.parent.mkdir(exist_ok=True)
    torch.save(agents.policy.state_dict(), WEIGHTS)


@functools.cache
def trained_players() -> torch.nn.Module:
    players = make_agents().policy
    players.load_state_dict(torch.load(WEIGHTS))
    return players


@torch.no_grad()
def policy(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
    movers = observations[:, fw_env.OBSERVATION_LAYOUT["side"]].argmax(axis=1)
    agent_ids = np.array(["cleaners", "waves"])[movers]
    seen = Batch(agent_id=agent_ids, obs=observations, mask=masks == 1)
    return trained_players()(Batch(obs=seen, info=Batch())).act


if __name__ == "__main__":
    train()
