"""The games that a PPO learner practises in: with several opponents, and varied starts."""

from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvStepReturn

from fw_agents.learner import Phase, Setup
from fw_agents.policies.interface import ask, reseed
from fw_agents.rollouts import replaced, waiting_for
from fw_env import OBSERVATION_LAYOUT, StateArray
from fw_env.arrays import Actions, Integers, Masks, Observations
from fw_env.rules import other_side, sign_of
from fw_env.seeds import derive_seed


class PracticeGames(VecEnv):
    """Game i is against opponent i modulo their number. It has no infos, which PPO does not read.

    Games go on from one phase to the next, or every rollout would hold openings alone.
    """

    render_mode = None

    def __init__(self, setup: Setup) -> None:
        self._rules, (self._side,), self._config = setup.rules, setup.sides, setup.config
        observations = gymnasium.spaces.Box(0.0, 1.0, (OBSERVATION_LAYOUT.size,), np.float32)
        super().__init__(self._config.ppo.games, observations, gymnasium.spaces.Discrete(7))
        self._infos: list[dict[str, Any]] = [{}] * self.num_envs
        self.states = StateArray.initial(0, self._rules)

    def begin(self, phase: Phase) -> None:
        self._phase, self._random = phase, np.random.default_rng(derive_seed(phase.seed, 3))
        self._opponents = [
            reseed(opponent, derive_seed(phase.seed, 2, number))
            for number, opponent in enumerate(phase.opponents)
        ]
        if not len(self.states):
            self.states = self._new_games(np.arange(self.num_envs))

    def reset(self) -> Observations:
        return self.states.observations()

    def step_async(self, actions: Actions) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        before = self.states
        self._phase.advance(self.num_envs, before)
        after = self._reply(np.arange(self.num_envs), before.play(self._actions))
        margins, finished = after.saved - after.swallowed, after.is_over
        if self._config.reward == "win":
            rewards = np.sign(margins) * finished
        else:
            rewards = margins - (before.saved - before.swallowed)
        ended = np.flatnonzero(finished)
        self.states = replaced(after, ended, self._new_games(ended)) if len(ended) else after
        own_rewards = (sign_of(self._side) * rewards).astype(np.float32)
        return self.states.observations(), own_rewards, finished, self._infos

    def _new_games(self, games: Integers) -> StateArray:
        states = self._reply(games, StateArray.initial(len(games), self._rules))
        if len(starts := self._phase.starts):
            rows = np.flatnonzero(self._random.random(len(games)) < self._config.starts.share)
            states = replaced(states, rows, starts[self._random.choice(len(starts), len(rows))])
        return states

    def _reply(self, games: Integers, states: StateArray) -> StateArray:
        """Let the opponents finish their turns."""
        while len(waiting := waiting_for(states, other_side(self._side))):
            before, actions = states[waiting], np.empty(len(waiting), np.int64)
            for number, opponent in enumerate(self._opponents):
                rows = games[waiting] % len(self._opponents) == number
                actions[rows] = ask(opponent, before[rows])
            states = replaced(states, waiting, before.play(actions))
        return states

    def action_masks(self) -> Masks:
        return self.states.masks()

    # The rest of what SB3 asks of a VecEnv.

    def env_method(self, method_name: str, *_args: Any, **_kwargs: Any) -> Any:
        return getattr(self, method_name)()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, attr_name)] * self.num_envs

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self, attr_name, value)

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def close(self) -> None:
        pass
