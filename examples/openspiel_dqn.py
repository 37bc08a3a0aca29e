"""OpenSpiel: its DQN agent learns the cleaners against its random agent.

pip install ".[openspiel]" torch
python examples/openspiel_dqn.py
freakwave eval examples.openspiel_dqn:policy --side cleaners
"""

import functools
from pathlib import Path

import numpy as np
import torch
from open_spiel.python.algorithms.random_agent import RandomAgent
from open_spiel.python.pytorch import dqn
from open_spiel.python.rl_agent import AbstractAgent
from open_spiel.python.rl_environment import Environment

import fw_env.adapters.openspiel  # It registers the game.

WEIGHTS = Path("runs/openspiel_dqn.pt")
INPUTS, HIDDEN, ACTIONS = fw_env.OBSERVATION_LAYOUT.size, [128], 7


def make_env() -> Environment:
    return Environment("freak_wave(reward=score)", enable_legality_check=True)


def make_learner(seed: int) -> dqn.DQN:
    return dqn.DQN(
        player_id=0,
        state_representation_size=INPUTS,
        num_actions=ACTIONS,
        hidden_layers_sizes=HIDDEN,
        optimizer_str="adam",
        learning_rate=1e-3,
        discount_factor=0.95,
        learn_every=4,
        update_target_network_every=400,
        replay_buffer_capacity=20_000,
        epsilon_decay_schedule_str="linear",
        epsilon_decay_duration=20_000,
        seed=seed,
    )


def play_game(env: Environment, agents: list[AbstractAgent]) -> None:
    time_step = env.reset()
    # An agent is stepped only on its own turn, so keep what it earns in between for it.
    owed = np.zeros(2)
    while not time_step.last():
        mover = time_step.current_player()
        action = agents[mover].step(time_step._replace(rewards=owed.tolist())).action
        owed[mover] = 0
        time_step = env.step([action])
        owed += time_step.rewards
    for agent in agents:
        agent.step(time_step._replace(rewards=owed.tolist()))


def train(games: int = 800, seed: int = 0) -> None:
    env, learner = make_env(), make_learner(seed)
    saved = []
    for game in range(1, games + 1):
        play_game(env, [learner, RandomAgent(1, ACTIONS)])
        saved.append(env.get_state.position.saved)
        if game % 100 == 0:
            print(f"game {game}: saved {np.mean(saved[-100:]):.2f}")
    WEIGHTS.parent.mkdir(exist_ok=True)
    learner.save(WEIGHTS, save_optimiser=False)


@functools.cache
def trained_network() -> dqn.MLP:
    network = dqn.MLP(INPUTS, HIDDEN, ACTIONS)
    network.load_state_dict(torch.load(WEIGHTS)["model"])
    return network


@torch.no_grad()
def policy(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
    action_values = trained_network()(torch.tensor(observations)).numpy()
    return np.where(masks, action_values, -np.inf).argmax(axis=1)


if __name__ == "__main__":
    train()
