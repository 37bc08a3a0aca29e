"""A scene as pixels. It needs no display and no installed font."""

import functools
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from fw_env.drawing.events import Event
from fw_env.drawing.scene import HEIGHT, WIDTH, Box, Disc, Label, Polygon, Scene, Shape, scene_of
from fw_env.rules import Rules

_SCALE = 2  # Pillow draws without anti-aliasing, so we draw large and shrink.
_ANCHORS = {"start": "lm", "middle": "mm", "end": "rm"}


def draw(position: int, rules: Rules, events: Sequence[Event] = ()) -> Image.Image:
    """The position as an RGB image, with marks for the `events` that led to it."""
    return draw_scene(scene_of(position, rules, events), HEIGHT)


def draw_scene(scene: Scene, height: int) -> Image.Image:
    """An RGB image of the board's width and this `height`."""
    image = Image.new("RGB", (WIDTH * _SCALE, height * _SCALE))
    canvas = ImageDraw.Draw(image)
    for shapes in scene.values():
        for shape in shapes:
            _paint(canvas, shape)
    return image.reduce(_SCALE)


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size * _SCALE)


@functools.lru_cache(maxsize=512)
def _lettering(text: str, size: int, anchor: str) -> tuple[Image.Image, float, float]:
    """A mask, and its corner as seen from the anchor. Most words are the same in every frame."""
    font = _font(size)
    left, top, right, bottom = font.getbbox(text, anchor=anchor)
    mask = Image.new("L", (int(right - left), int(bottom - top)))
    ImageDraw.Draw(mask).text((-left, -top), text, "white", font, anchor)
    return mask, left, top


def _scaled(*numbers: float) -> list[float]:
    return [number * _SCALE for number in numbers]


def _paint(canvas: ImageDraw.ImageDraw, shape: Shape) -> None:
    match shape:
        case Box(left, top, width, height, fill, radius):
            corners = _scaled(left, top, left + width, top + height)
            canvas.rounded_rectangle(corners, radius * _SCALE, fill)
        case Disc(x, y, radius, fill):
            canvas.ellipse(_scaled(x - radius, y - radius, x + radius, y + radius), fill)
        case Polygon(points, fill):
            canvas.polygon(_scaled(*(number for point in points for number in point)), fill)
        case Label(x, y, text, size, fill, anchor):
            mask, left, top = _lettering(text, size, _ANCHORS[anchor])
            canvas.bitmap((int(x * _SCALE + left), int(y * _SCALE + top)), mask, fill)
