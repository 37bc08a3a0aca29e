"""RLlib: two PPO modules with action masks learn against each other.

pip install ".[rllib]"  # in a virtual environment of its own
python examples/rllib_ppo.py
freakwave eval examples.rllib_ppo:policy

It drives RLlib's env runner and learner in this process, so it needs no Ray cluster.
"""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from pettingzoo.utils import BaseWrapper
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module import MultiRLModule, RLModuleSpec
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner
from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv
from ray.rllib.examples.rl_modules.classes.action_masking_rlm import ActionMaskingTorchRLModule
from ray.tune.registry import register_env

import fw_env

CHECKPOINT = Path("runs/rllib_ppo")
SIDES = ("cleaners", "waves")
GAMES_PER_UPDATE = 32


class RenameObservation(BaseWrapper):
    """RLlib's masking module wants the key `observations`, where PettingZoo has `observation`."""

    def observation_space(self, agent: str) -> spaces.Dict:
        return spaces.Dict(renamed(super().observation_space(agent)))

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        return renamed(super().observe(agent))


def renamed(parts: Any) -> dict[str, Any]:
    return {"observations": parts["observation"], "action_mask": parts["action_mask"]}


def make_config(seed: int = 0, **env_keywords: Any) -> PPOConfig:
    register_env("freak_wave", lambda keys: PettingZooEnv(RenameObservation(fw_env.env(**keys))))
    module = RLModuleSpec(ActionMaskingTorchRLModule, model_config={"fcnet_hiddens": [64, 64]})
    return (
        PPOConfig()
        .environment(
            "freak_wave",
            env_config={"on_illegal": "raise", **env_keywords},
            disable_env_checking=True,  # The checker plays masked actions.
        )
        .env_runners(num_env_runners=0, num_envs_per_env_runner=GAMES_PER_UPDATE)
        .multi_agent(policies=set(SIDES), policy_mapping_fn=lambda agent, *_, **__: agent)
        .rl_module(rl_module_spec=module)
        .training(lr=2e-3, lambda_=0.85, num_epochs=4, minibatch_size=256, use_kl_loss=False)
        .debugging(seed=seed)
    )


def train(updates: int = 25, seed: int = 0) -> None:
    torch.manual_seed(seed)
    config = make_config(seed)
    runner = MultiAgentEnvRunner(config)
    learner = config.build_learner(spaces=runner.get_spaces())
    for update in range(updates):
        runner.module.set_state(learner.module.get_state(inference_only=True))
        episodes = runner.sample(num_episodes=GAMES_PER_UPDATE)
        margins = [episode.agent_episodes["cleaners"].get_return() for episode in episodes]
        print(f"update {update + 1}: the cleaners' margin is {np.mean(margins):+.2f}")
        learner.update(
            episodes=episodes,
            num_epochs=config.num_epochs,
            minibatch_size=config.minibatch_size,
            shuffle_batch_per_epoch=True,
        )
    runner.stop()
    learner.module.save_to_path(CHECKPOINT.absolute())


@functools.cache
def trained_modules() -> MultiRLModule:
    return MultiRLModule.from_checkpoint(CHECKPOINT.absolute())


def policy(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
    def actions_of(side: str) -> np.ndarray:
        seen = {"observations": torch.tensor(observations), "action_mask": torch.tensor(masks)}
        logits = trained_modules()[side].forward_inference({"obs": seen})["action_dist_inputs"]
        return logits.argmax(dim=1).numpy()

    movers = observations[:, fw_env.OBSERVATION_LAYOUT["side"]].argmax(axis=1)
    return np.choose(movers, [actions_of(side) for side in SIDES])


if __name__ == "__main__":
    train()
