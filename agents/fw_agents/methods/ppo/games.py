"""The games that a PPO learner practises in: with several opponents, and varied starts."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import gymnasium
import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from fw_agents.learners.protocol import Phase, Setup
from fw_agents.sb3.vec_env import FreakWaveVecEnv
from fw_env import StateArray
from fw_env.arrays import Bools, Masks, Observations
from fw_env.errors import InputError
from fw_env.seeds import derive_seed

Taker = TypeVar("Taker")


class _Part(NamedTuple):
    env: Any
    rows: slice
    phase: Phase


class PracticeGames(FreakWaveVecEnv):
    """A vector environment for each variant and opponent. PPO reads no infos, so it has none.

    Games go on from one phase to the next, or every rollout would hold openings alone.
    """

    def __init__(self, setup: Setup, games: int) -> None:
        self._variants, (self._side,), self._config = setup.variants, setup.sides, setup.config
        if games < len(self._variants):
            raise InputError(f"ppo.games must be at least {len(self._variants)}, one a variant")
        super().__init__(games)  # Its own games only stand in until the first phase.
        self._infos: list[dict[str, Any]] = [{}] * games
        self.codes = np.empty(0, np.int64)  # Of each game's position, under its own rules.

    def begin(self, phase: Phase) -> None:
        self._random = np.random.default_rng(derive_seed(phase.seed, 3))
        self._parts: list[_Part] = []
        for rules, games in _shared(self._variants, range(self.num_envs)):
            under = phase.under(rules)
            for opponent, own in _shared(under.opponents[: len(games)], games):
                env = gymnasium.make_vec(
                    "fw_env/FreakWave-v0",
                    len(own),
                    side=self._side,
                    opponent=opponent,
                    rules=rules,
                    allow_other_rules=True,  # The trainer has checked the opponents.
                    reward=self._config.reward,
                    on_illegal="raise",
                    autoreset_mode="Disabled",
                )
                self._parts.append(_Part(env, slice(own.start, own.stop), under))
        observations = []
        for number, (env, rows, under) in enumerate(self._parts):
            states = StateArray.from_codes(self.codes[rows], under.starts.rules)
            options = {"state": states or self._starts(under, np.ones(env.num_envs, np.bool_))}
            observations.append(
                env.reset(seed=derive_seed(phase.seed, 2, number), options=options)[0]
            )
        self._take_up(observations)

    def reset(self) -> Observations:
        return np.concatenate([states.observations() for states in self._states])

    def step_wait(self) -> VecEnvStepReturn:
        rewards, ended = np.empty(self.num_envs, np.float32), np.empty(self.num_envs, np.bool_)
        observations, actions = [], np.asarray(self._actions)
        for (env, rows, phase), states in zip(self._parts, self._states, strict=True):
            phase.advance(len(states), states)
            seen, rewards[rows], ended[rows], *_ = env.step(actions[rows])
            if ended[rows].any():
                options = {"reset_mask": ended[rows], "state": self._starts(phase, ended[rows])}
                seen = env.reset(options=options)[0]
            observations.append(seen)
        return self._take_up(observations), rewards, ended, self._infos

    def _take_up(self, observations: list[Observations]) -> Observations:
        self._states = [
            StateArray.from_observations(seen, part.phase.starts.rules)
            for part, seen in zip(self._parts, observations, strict=True)
        ]
        self.codes = np.concatenate([states.codes for states in self._states])
        return np.concatenate(observations)

    def _starts(self, phase: Phase, new: Bools) -> list[Any] | None:
        """For each game its start, or None for the initial position."""
        if not len(starts := phase.starts):
            return None
        chosen: list[Any] = [None] * len(new)
        for game in np.flatnonzero(new):
            if self._random.random() < self._config.starts.share:
                chosen[game] = starts[self._random.integers(len(starts))]
        return chosen

    def action_masks(self) -> Masks:
        return np.concatenate([states.masks() for states in self._states])


def _shared(takers: Sequence[Taker], games: range) -> Iterator[tuple[Taker, range]]:
    """Each with an equal part of the games."""
    for number, taker in enumerate(takers):
        first, end = (len(games) * n // len(takers) for n in (number, number + 1))
        yield taker, games[first:end]
