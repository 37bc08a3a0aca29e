"""Gymnasium's view: one side of one game, against a policy."""

from typing import Any

import gymnasium

from fw_env import notation
from fw_env.adapters import contract
from fw_env.adapters.rendering import FRAMES_PER_SECOND, RENDER_MODES
from fw_env.adapters.seats import Seats
from fw_env.arrays import Floats, Masks
from fw_env.engine import game
from fw_env.errors import check_seed
from fw_env.state import State, action_number, illegal_action, position_of


class SingleEnv(gymnasium.Env[Floats, Any]):
    """`gymnasium.make("fw_env/FreakWave-v0")`. It takes the keywords of `Seats`."""

    metadata = {"render_modes": RENDER_MODES, "render_fps": FRAMES_PER_SECOND}  # noqa: RUF012

    def __init__(self, **keywords: Any) -> None:
        self._seats = Seats(1, **keywords)
        self._seats.record = []
        self._first_ply = 0
        self.rules = self._seats.rules
        self.side = self._seats.side
        self.render_mode = self._seats.renderer.mode
        self.observation_space = contract.observation_box()
        self.action_space = contract.action_space()

    @property
    def position(self) -> State:
        return self._seats.states()[0]

    @property
    def moves(self) -> str:
        """Both sides' moves, opening included. After a reset to a state, the moves since."""
        return notation.write_record(self._seats.record or [], first_ply=self._first_ply)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        if seed is not None:
            super().reset(seed=check_seed(seed))
            self._seats.seed(seed)
        state = contract.start_option(options)
        self._seats.reset(states=state)
        self._first_ply = game.ply_of(position_of(state)) if isinstance(state, State) else 0
        return self._view()

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        position = int(self._seats.positions[0])
        if game.is_over(position):
            raise contract.not_started()
        if (number := action_number(action)) < 0:
            raise illegal_action(action, position)
        rewards, finished = self._seats.step([number])
        observation, info = self._view()
        return observation, float(rewards[0]), bool(finished[0]), False, info

    def _view(self) -> tuple[Floats, dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        observations, masks = self._seats.observe()
        info: dict[str, Any] = {key: int(values[0]) for key, values in self._seats.infos().items()}
        info["action_mask"] = masks[0]
        return observations[0], info

    def action_masks(self) -> Masks:
        return self._seats.observe()[1].reshape(-1)

    def render(self) -> Any:
        return self._seats.frames()[0]

    def close(self) -> None:
        self._seats.renderer.close()
