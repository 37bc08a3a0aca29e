"""SB3's `VecEnv` over the batch engine."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from fw_env.adapters import contract
from fw_env.adapters.seats import Seats
from fw_env.arrays import Masks, Observations
from fw_env.errors import InputError


class FreakWaveVecEnv(VecEnv):
    """One side of many games. A game that ends restarts in the same step."""

    def __init__(self, seats: Seats) -> None:
        self.seats = seats
        self.render_mode = seats.renderer.mode
        self.rules, self.side = seats.rules, seats.side
        super().__init__(seats.count, contract.observation_box(), contract.action_space())
        self._actions: object = None
        self._masks = seats.observe()[1]
        self._returns = np.zeros(seats.count)
        self._lengths = np.zeros(seats.count, np.int64)

    def reset(self) -> Observations:
        if self._seeds[0] is not None:
            self.seats.seed(self._seeds[0])
        self.seats.reset()
        states = [contract.start_option(options) for options in self._options]
        if given := [state for state in states if state is not None]:
            chosen = np.array([state is not None for state in states])
            self.seats.reset(chosen, [state or given[0] for state in states])
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = self._infos()
        return self.take_up()

    def take_up(self) -> Observations:
        """Go on from wherever the seats stand."""
        self._returns[:] = self._lengths[:] = 0
        observations, self._masks = self.seats.observe()
        return observations

    def step_async(self, actions: object) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        rewards, finished = self.seats.step(self._actions)
        self._returns += rewards
        self._lengths += 1
        infos = self._infos()
        observations, self._masks = self.seats.observe()
        if finished.any():
            for index in np.flatnonzero(finished):
                infos[index]["terminal_observation"] = observations[index].copy()
                infos[index]["TimeLimit.truncated"] = False
                # What SB3's Monitor adds, so that its logger has episode figures.
                episode = {"r": float(self._returns[index]), "l": int(self._lengths[index])}
                infos[index]["episode"] = episode
            self._returns[finished] = self._lengths[finished] = 0
            self.seats.reset(finished)
            observations, self._masks = self.seats.observe()
        return observations, rewards, finished, infos

    def _infos(self) -> list[dict[str, Any]]:
        columns = (values.tolist() for values in self.seats.infos().values())
        return [
            {
                "saved": saved,
                "swallowed": swallowed,
                "start_margin": start,
                "illegal_actions": faults,
            }
            for saved, swallowed, start, faults in zip(*columns, strict=True)
        ]

    def action_masks(self) -> Masks:
        return self._masks.copy()

    def env_method(
        self, method_name: str, *method_args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        methods: dict[str, Callable[[], Any]] = {
            "action_masks": self.action_masks,
            "render": self.seats.frames,
        }
        if method_name not in methods:
            raise AttributeError(f"no method {method_name!r}; there are {', '.join(methods)}")
        results = list(methods[method_name]())
        return results if indices is None else [results[i] for i in self._get_indices(indices)]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if attr_name == "position":
            states = self.seats.states()
            return [states[index] for index in self._get_indices(indices)]
        return [getattr(self, attr_name)] * len(list(self._get_indices(indices)))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise InputError(f"cannot set {attr_name!r}: make a new environment with other keywords")

    def env_is_wrapped(
        self,
        wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]],
        indices: VecEnvIndices = None,
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[Any]:
        return self.seats.frames()

    def close(self) -> None:
        self.seats.renderer.close()


def make_vec_env(num_envs: int = 512, *, seed: int | None = None, **keywords: Any) -> VecEnv:
    """`num_envs` games of one side for MaskablePPO.

    It takes the keywords of the Gymnasium view: `side`, `opponent`, `reward`, `on_illegal`,
    `opening_moves`, `render_mode`, `allow_other_rules`, and `rules` or its fields.
    """
    env = FreakWaveVecEnv(Seats(num_envs, **keywords))
    if seed is not None:
        env.seed(seed)
    return env
