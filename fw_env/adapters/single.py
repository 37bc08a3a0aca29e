"""Gymnasium's view: one side of one game, against a policy."""

from typing import Any

import gymnasium

from fw_env.adapters import contract
from fw_env.adapters.gymnasium_view import GymnasiumView
from fw_env.adapters.one_sided import OneSidedGames
from fw_env.adapters.rendering import render_metadata
from fw_env.arrays import Floats, Masks
from fw_env.engine import game
from fw_env.state import State, action_number, illegal_action


class SingleEnv(GymnasiumView, gymnasium.Env[Floats, Any]):
    """`gymnasium.make("fw_env/FreakWave-v0")`: one side of one game.

    It takes `side`, `opponent` and `allow_other_rules`, and the keywords of `fw_env.env` except
    `mask_in` and `max_cycles`. The mask is in `action_masks()` and `info["action_mask"]`. A
    finished game allows action 1 alone, as a softmax over nothing would be NaN. An opponent's
    illegal action is always a ValueError, and changes no game.

    Without a seed, the first `reset` takes one from `np_random`, as does the first after you assign
    another generator. So `np_random_seed` replays an unseeded run. Drawing from `np_random`, as
    wrappers do, changes no game.
    """

    metadata = render_metadata()

    def __init__(self, **keywords: Any) -> None:
        super().__init__(OneSidedGames(1, **keywords))
        self.metadata = render_metadata()  # Its own, as wrappers write into it.
        self.observation_space = contract.observation_box()
        self.action_space = contract.action_space()

    @property
    def position(self) -> State:
        return self._games.states()[0]

    @property
    def moves(self) -> str:
        """Both sides' moves, opening included. After a reset to a state, the moves since."""
        return self._games.moves(0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        if (seed := self._seed_for_reset(seed)) is not None:
            self._games.seed({0: seed})
        self._games.reset(states=contract.start_option(options))
        return self._view()

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        position = int(self._games.positions[0])
        if game.is_over(position):
            raise contract.not_started()
        if (number := action_number(action)) < 0:
            raise illegal_action(action, position)
        rewards, finished = self._games.step([number])
        observation, info = self._view()
        return observation, float(rewards[0]), bool(finished[0]), False, info

    def _view(self) -> tuple[Floats, dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        observations, masks = self._games.observe()
        info: dict[str, Any] = {key: int(values[0]) for key, values in self._games.infos().items()}
        info["action_mask"] = masks[0]
        return observations[0], info

    def action_masks(self) -> Masks:
        return self._games.masks().reshape(-1)

    def render(self) -> Any:
        return self._games.frames([0])[0]

    def close(self) -> None:
        self._games.renderer.close()
