"""What Gymnasium's single and vector views share."""

import dataclasses
import enum
import os
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import seeding

from fw_env.adapters.one_sided import OneSidedGames
from fw_env.errors import check_int


def check_long_seed(seed: object) -> int:
    """Gymnasium draws seeds of 128 bits, and `reset` must take those back."""
    return check_int("seed", seed, 0, 2**129)


class GymnasiumView:
    """Ties the games to the environment's `np_random`, and keeps its `spec` fit for JSON."""

    _np_random: np.random.Generator | None
    _np_random_seed: int | None
    _spec: EnvSpec | None = None

    def __init__(self, games: OneSidedGames) -> None:
        self._games = games
        self.rules, self.side, self.render_mode = games.rules, games.side, games.renderer.mode
        self._generator_in_use: np.random.Generator | None = None

    def _seed_for_reset(self, given: object) -> int | None:
        """The given seed, or one from an `np_random` that is new. None lets the streams go on."""
        if given is not None or self._np_random is None:
            seed = None if given is None else check_long_seed(given)
            self._np_random, self._np_random_seed = seeding.np_random(seed)
        if self._np_random is self._generator_in_use:
            return None
        self._generator_in_use = self._np_random
        was_assigned = self._np_random_seed == -1
        return int(self._np_random.integers(2**63)) if was_assigned else self._np_random_seed

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        if spec is not None:
            spec = dataclasses.replace(spec, kwargs={k: _plain(v) for k, v in spec.kwargs.items()})
        self._spec = spec


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, enum.Enum):
        return value.value
    return value.item() if isinstance(value, np.generic) else value
