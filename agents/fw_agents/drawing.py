"""Our one way to the environment's drawings of a `State`, and to its reader of game records."""

from typing import TYPE_CHECKING

from fw_env.drawing.events import Event
from fw_env.drawing.scene import HEIGHT, INK, PAPER, WARNING, WIDTH
from fw_env.drawing.shapes import Box, Label, Scene, Shape
from fw_env.drawing.states import (
    board_scene,
    board_svg,
    board_text,
    clock_notes,
    events_of,
    headline,
)
from fw_env.notation import MAX_TEXT, read_record

if TYPE_CHECKING:
    from PIL.Image import Image

__all__ = [
    "HEIGHT",
    "INK",
    "MAX_TEXT",
    "PAPER",
    "WARNING",
    "WIDTH",
    "Box",
    "Event",
    "Label",
    "Shape",
    "board_scene",
    "board_svg",
    "board_text",
    "clock_notes",
    "events_of",
    "headline",
    "read_record",
    "scene_image",
]


def scene_image(scene: Scene, height: int) -> "Image":
    from fw_env.drawing import raster  # Here, as Pillow is slow to import.

    return raster.draw_scene(scene, height)
