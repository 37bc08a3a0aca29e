"""Boards side by side, as Pgx draws a batch."""

import math

from fw_env.drawing.scene import HEIGHT, WIDTH
from fw_env.errors import InputError, check_number
from fw_env.state_array import StateArray

MAX_BOARDS = 64
_GAP = 16


def grid(states: StateArray, scale: float) -> str:
    """An SVG as wide as one board times `scale`, however many it holds."""
    width = WIDTH * check_number("scale", scale, 0.01, 100)
    if not 1 <= len(states) <= MAX_BOARDS:
        raise InputError(f"a picture holds 1 to {MAX_BOARDS} games, not {len(states):,}")
    columns = math.ceil(math.sqrt(len(states)))
    rows = math.ceil(len(states) / columns)
    across, down = WIDTH + _GAP, HEIGHT + _GAP
    boards = "".join(
        f'<svg x="{index % columns * across}" y="{index // columns * down}"'
        f' width="{WIDTH}" height="{HEIGHT}">{state._repr_svg_()}</svg>'
        for index, state in enumerate(states)
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}"'
        f' viewBox="0 0 {columns * across - _GAP} {rows * down - _GAP}">{boards}</svg>'
    )
