"""The few shapes that a scene is made of. Coordinates are pixels, with y pointing down."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Point = tuple[float, float]


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float
    fill: str
    radius: float = 0


class Disc(NamedTuple):
    x: float
    y: float
    radius: float
    fill: str


class Polygon(NamedTuple):
    points: Sequence[Point]
    fill: str


class Label(NamedTuple):
    """Text whose vertical middle is at `y`."""

    x: float
    y: float
    text: str
    size: int
    fill: str
    anchor: Literal["start", "middle", "end"] = "middle"


Shape = Box | Disc | Polygon | Label
# Named groups of shapes, back to front. The names let a web page find and move them.
Scene = dict[str, list[Shape]]
