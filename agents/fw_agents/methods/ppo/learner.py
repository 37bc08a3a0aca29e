"""MaskablePPO for one side. It sees its own decisions only."""

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger

from fw_agents import NetworkPolicy, Phase, Setup
from fw_agents.methods import torch_parts
from fw_agents.methods.ppo.games import PracticeGames
from fw_agents.tensors import Tensors, prefixed, under
from fw_env import OBSERVATION_LAYOUT, Policy, StateArray
from fw_env.rules import Side

_LOGGED = ("entropy_loss", "value_loss", "approx_kl", "explained_variance", "learning_rate")


class PpoLearner:
    def __init__(self, setup: Setup) -> None:
        self._config = config = setup.config
        torch_parts.check_device(config.device)
        self._games, ppo = PracticeGames(setup), config.ppo
        hidden = [config.network.width] * config.network.depth
        self._model = MaskablePPO(
            "MlpPolicy",
            self._games,
            policy_kwargs={"net_arch": hidden, "activation_fn": torch.nn.ReLU},
            n_steps=ppo.n_steps,
            batch_size=ppo.batch_size,
            n_epochs=ppo.epochs,
            gamma=ppo.gamma,
            gae_lambda=ppo.gae_lambda,
            ent_coef=ppo.entropy,
            clip_range=ppo.clip_range,
            seed=setup.seed,
            device=config.device,
        )
        self._model.set_logger(Logger(None, []))
        policy = self._model.policy
        self._actor = _linears(policy.mlp_extractor.policy_net, policy.action_net)
        self._critic = _linears(policy.mlp_extractor.value_net, policy.value_net)
        # The score so far never changes the best move, and an attack can merge across it.
        self._sees = torch.ones_like(self._actor[0].weight)
        self._sees[:, OBSERVATION_LAYOUT["score"]] = config.reward != "score"
        self._actor[0].weight.data *= self._sees
        self._actor[0].weight.register_hook(lambda gradient: gradient * self._sees)

    def warm_start(self, policy: Policy) -> None:
        torch_parts.load_layers(self._actor, torch_parts.relu_layers_of(policy))
        self._actor[0].weight.data *= self._sees
        critic = getattr(policy, "critic", None)
        if critic and getattr(policy, "reward", None) == self._config.reward:
            torch_parts.load_layers(self._critic, critic)

    def learn(self, phase: Phase) -> dict[str, float]:
        ppo, model = self._config.ppo, self._model
        self._games.begin(phase)
        model.num_timesteps = 0
        # SB3's own progress would restart with each call of learn().
        model.lr_schedule = lambda _progress: (
            ppo.learning_rate * (1 - phase.share_done(model.num_timesteps - ppo.rollout))
        )
        model.set_env(self._games, force_reset=True)
        # It never dumps its log, which would clear what we read below.
        model.learn(phase.steps, reset_num_timesteps=False, log_interval=phase.steps + 1)
        return {name: model.logger.name_to_value[f"train/{name}"] for name in _LOGGED}

    def policy(self, side: Side) -> Policy:
        actor, critic = map(torch_parts.layers_of, (self._actor, self._critic))
        return NetworkPolicy(actor, critic=critic, reward=self._config.reward)

    def state_dict(self) -> Tensors:
        return {
            **prefixed("policy", torch_parts.as_arrays(self._model.policy.state_dict())),
            **prefixed("optimiser", torch_parts.optimiser_state(self._model.policy.optimizer)),
            "positions": self._games.states.codes,
        }

    def load_state_dict(self, state: Tensors) -> None:
        self._model.policy.load_state_dict(torch_parts.as_torch(under("policy", state)))
        torch_parts.load_optimiser_state(self._model.policy.optimizer, under("optimiser", state))
        self._games.states = StateArray.from_codes(state["positions"], self._config.rules)


def _linears(*modules: torch.nn.Module) -> list[torch.nn.Linear]:
    return [m for module in modules for m in module.modules() if isinstance(m, torch.nn.Linear)]
