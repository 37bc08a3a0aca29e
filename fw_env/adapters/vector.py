"""Gymnasium's vector view: one side of many games, with no loop over them."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from fw_env.adapters import contract
from fw_env.adapters.rendering import FRAMES_PER_SECOND, RENDER_MODES
from fw_env.adapters.seats import Seats
from fw_env.arrays import Bools, Floats, Masks, Observations
from fw_env.batch import chosen_games
from fw_env.engine import stepping
from fw_env.errors import InputError, check_seed, unknown
from fw_env.seeds import derive_seed
from fw_env.state import State


class VectorEnv(gymnasium.vector.VectorEnv[Observations, Any, Any]):
    """`gymnasium.make_vec("fw_env/FreakWave-v0")`. It takes the keywords of `Seats` too."""

    metadata = {  # noqa: RUF012
        "render_modes": RENDER_MODES,
        "render_fps": FRAMES_PER_SECOND,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **keywords: Any,
    ) -> None:
        try:
            self._mode = AutoresetMode(autoreset_mode)
        except ValueError:
            raise unknown(
                "autoreset_mode", autoreset_mode, [m.value for m in AutoresetMode]
            ) from None
        self._seats = Seats(num_envs, **keywords)
        self.metadata = {**self.metadata, "autoreset_mode": self._mode}
        self.num_envs = self._seats.count
        self.rules = self._seats.rules
        self.side = self._seats.side
        self.render_mode = self._seats.renderer.mode
        self.single_observation_space = contract.observation_box()
        self.single_action_space = contract.action_space()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | Sequence[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        """Options: "reset_mask" chooses games; "state" is one `State` for all or one for each."""
        chosen = chosen_games(contract.start_option(options, "reset_mask"), self.num_envs)
        if isinstance(seed, Sequence | np.ndarray):
            seeds = [check_seed(each) for each in seed if each is not None]
            seed = derive_seed(*seeds) if seeds else None
        if seed is not None:
            super().reset(seed=check_seed(seed))
            self._seats.seed(seed)
        self._seats.reset(chosen, contract.start_option(options))
        return self._view()

    def step(self, actions: Any) -> tuple[Observations, Floats, Bools, Bools, dict[str, Any]]:
        ended_before = stepping.finished(self._seats.positions)
        if self._mode is AutoresetMode.DISABLED and ended_before.any():
            raise InputError(
                f"game {ended_before.argmax()} is over and autoreset is disabled:"
                " call reset(options={'reset_mask': terminated})"
            )
        rewards, finished = self._seats.step(actions)
        finished &= ~ended_before
        finals: dict[str, Any] = {}
        if self._mode is AutoresetMode.SAME_STEP and finished.any():
            finals = self._finals(finished)
            self._seats.reset(finished)
        elif ended_before.any():
            self._seats.reset(ended_before)
        observations, infos = self._view()
        return observations, rewards, finished, np.zeros_like(finished), infos | finals

    def _view(self, present: Bools | None = None) -> tuple[Observations, dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        observations, masks = self._seats.observe()
        infos: dict[str, Any] = {**self._seats.infos(), "action_mask": masks}
        present = np.ones(self.num_envs, np.bool_) if present is None else present
        return observations, infos | {f"_{key}": present.copy() for key in infos}

    def _finals(self, finished: Bools) -> dict[str, Any]:
        observations, infos = self._view(finished)
        final_observations = np.full(self.num_envs, None, object)
        for index in np.flatnonzero(finished):
            final_observations[index] = observations[index].copy()
        return {
            "final_obs": final_observations,
            "_final_obs": finished.copy(),
            "final_info": infos,
            "_final_info": finished.copy(),
        }

    def action_masks(self) -> Masks:
        return self._seats.observe()[1]

    def states(self) -> list[State]:
        return self._seats.states()

    def render(self) -> tuple[Any, ...] | None:
        frames = tuple(self._seats.frames())
        return frames if self.render_mode in ("ansi", "rgb_array") else None

    def close_extras(self, **kwargs: Any) -> None:
        self._seats.renderer.close()
