"""The render modes."""

import os
import warnings
from typing import Any

import numpy as np

from fw_env.arrays import Bytes
from fw_env.drawing import text
from fw_env.errors import ResourceError, check_choice, import_extra
from fw_env.rules import Rules

Frame = str | Bytes | None
RENDER_MODES = ["ansi", "rgb_array", "human"]
FRAMES_PER_SECOND = 4


def render_metadata() -> dict[str, Any]:
    return {"render_modes": list(RENDER_MODES), "render_fps": FRAMES_PER_SECOND}


class Renderer:
    def __init__(self, mode: str | None, rules: Rules) -> None:
        self.mode = None if mode is None else check_choice("render_mode", mode, RENDER_MODES)
        self._rules = rules
        self._window: _Window | None = None
        if mode == "human":
            _pygame()

    def render(self, position: int) -> Frame:
        if self.mode is None:
            warnings.warn("render() needs an environment made with a render_mode", stacklevel=3)
            return None
        if self.mode == "ansi":
            return text.draw(position, self._rules)
        from fw_env.drawing import raster  # Here, as Pillow is slow to import.

        frame = np.array(raster.draw(position, self._rules))
        if self.mode == "rgb_array":
            return frame
        self._window = self._window or _Window(frame)
        self._window.show(frame)
        return None

    def close(self) -> None:
        if self._window:
            self._window.close()
            self._window = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_window": None}  # A copy opens a window of its own.


def _pygame() -> Any:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # Or the process would ignore SIGTERM.
    return import_extra("pygame", "window")


class _Window:
    def __init__(self, frame: Bytes) -> None:
        pygame = _pygame()
        try:
            pygame.display.init()
            self._window = pygame.Window("Freak Wave", (frame.shape[1], frame.shape[0]))
        except pygame.error as error:
            raise ResourceError(f"cannot open a window ({error}); use 'rgb_array'") from error
        self._clock = pygame.time.Clock()

    def show(self, frame: Bytes) -> None:
        pygame = _pygame()
        pygame.event.pump()
        self._window.get_surface().blit(pygame.surfarray.make_surface(frame.swapaxes(0, 1)), (0, 0))
        self._window.flip()
        self._clock.tick(FRAMES_PER_SECOND)

    def close(self) -> None:
        self._window.destroy()
