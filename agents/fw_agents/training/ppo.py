"""MaskablePPO for one side. It sees its own decisions only."""

from collections.abc import Callable

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import set_random_seed

from fw_agents.policies.network import Network, NetworkPolicy
from fw_agents.sb3.archive import actor_layers, network_of, new_model
from fw_agents.training.arena import Arena, ArenaEnv
from fw_agents.training.config import SPARRING, Config
from fw_agents.training.league import League
from fw_agents.training.learner import (
    Lesson,
    Phase,
    Tensors,
    as_torch,
    optimiser_tensors,
    prefixed,
    restore_optimiser,
    under,
)
from fw_agents.training.starts import start_positions
from fw_env import OBSERVATION_LAYOUT, Policy
from fw_env.rules import SIDES, Side, other_side
from fw_env.seeds import derive_seed
from fw_env.specs import load

_LOGGED = ("entropy_loss", "value_loss", "approx_kl", "explained_variance", "learning_rate")


class _Reporting(BaseCallback):
    def __init__(self, on_steps: Callable[[int], None]) -> None:
        super().__init__()
        self._on_steps = on_steps

    def _on_step(self) -> bool:
        self._on_steps(self.training_env.num_envs)
        return True


class PpoLearner:
    """`rival` gives the other side's current network, for self-play."""

    def __init__(self, config: Config, side: Side, rival: Callable[[], Network]) -> None:
        self._config, self._side, self._rival = config, side, rival
        self._arena = Arena(config, side)
        self._env = ArenaEnv(self._arena)
        self._league = League(config, side)
        self._named_opponent = None
        if config.opponent not in SPARRING:
            self._named_opponent = load(
                config.opponent,
                rules=config.game_rules,
                side=other_side(side),
                allow_other_rules=config.allow_other_rules,
            )
        ppo = config.ppo
        self._model = new_model(
            self._env,
            [config.network.width] * config.network.depth,
            "relu",
            n_steps=ppo.n_steps,
            batch_size=ppo.batch_size,
            n_epochs=ppo.epochs,
            gamma=ppo.gamma,
            gae_lambda=ppo.gae_lambda,
            ent_coef=ppo.entropy,
            clip_range=ppo.clip_range,
            seed=derive_seed(config.seed, SIDES.index(side)),
            device=config.device,
        )
        # SB3's own progress restarts with each call of learn().
        self._model.lr_schedule = lambda _progress: self._learning_rate()
        self._model.set_logger(Logger(None, []))
        if config.reward == "score":
            self._blind_to_score()

    def _learning_rate(self) -> float:
        config = self._config
        done = self._model.num_timesteps - config.ppo.rollout
        return config.ppo.learning_rate * (1 - done / (config.phases * config.phase_length))

    def _blind_to_score(self) -> None:
        """The score so far never changes the best move, and an attack can merge across it."""
        first = self._model.policy.get_parameter(f"{actor_layers(2)[0]}.weight")
        sees = torch.ones_like(first)
        sees[:, OBSERVATION_LAYOUT["score"]] = 0
        first.data *= sees
        first.register_hook(lambda gradient: gradient * sees)

    def _opponents(self, seed: int) -> list[Policy]:
        if self._named_opponent is not None:
            return [self._named_opponent]
        if self._config.opponent == "league":
            return self._league.pick(self.network(), self._rival(), seed)
        return [NetworkPolicy(self._rival(), sample=True)]

    def learn(self, phase: Phase) -> Lesson:
        config, model = self._config, self._model
        starts = start_positions(config, self._side, self.network(), derive_seed(phase.seed, 4))
        self._arena.begin_phase(phase.seed, self._opponents(derive_seed(phase.seed, 5)), starts)
        set_random_seed(phase.seed)
        model.num_timesteps = phase.number * config.phase_length
        model.set_env(self._env, force_reset=True)
        model.learn(
            config.phase_length,
            callback=_Reporting(phase.on_steps),
            reset_num_timesteps=False,
            log_interval=config.phase_length + 1,  # Never: a dump would clear what we read below.
        )
        logged = {name: float(model.logger.name_to_value[f"train/{name}"]) for name in _LOGGED}
        return Lesson(logged, np.concatenate(self._arena.visited))

    def network(self) -> Network:
        return network_of(self._model.policy.state_dict(), "relu")

    def tensors(self) -> Tensors:
        return {
            **prefixed("policy", self._model.policy.state_dict()),
            **prefixed("optimiser", optimiser_tensors(self._model.policy.optimizer)),
            **prefixed("league", self._league.tensors()),
            "positions": self._arena.positions,
        }

    def restore(self, tensors: Tensors) -> None:
        self._model.policy.load_state_dict(as_torch(under("policy", tensors)))
        restore_optimiser(self._model.policy.optimizer, under("optimiser", tensors))
        self._league.restore(under("league", tensors))
        self._arena.place(np.arange(self._arena.count), tensors["positions"])
