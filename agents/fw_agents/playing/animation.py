"""A game as an animated GIF, a frame for each position."""

import io

from PIL import Image

from fw_agents.playing.commentary import Judgement
from fw_agents.playing.games import Game
from fw_env.drawing import raster
from fw_env.drawing.scene import HEIGHT, INK, PAPER, WARNING, WIDTH, scene_of
from fw_env.drawing.shapes import Box, Label, Shape
from fw_env.state import position_of

_CAPTION_HEIGHT = 60
_MOVE_MS, _NOTABLE_MS, _END_MS = 550, 1500, 3000
_COLOURS = 64


def animation(game: Game, judgement: Judgement) -> bytes:
    numbers = range(len(game.states))
    # Frames that share a palette are stored as their differences, which keeps the file small.
    palette = _palette(game, judgement)
    frames = (
        _frame(game, judgement, number).quantize(palette=palette, dither=Image.Dither.NONE)
        for number in numbers
    )
    durations = [*(_duration(game, judgement, number) for number in numbers[:-1]), _END_MS]
    file = io.BytesIO()
    next(frames).save(
        file,
        "GIF",
        save_all=True,
        append_images=frames,
        duration=durations if game.actions else _END_MS,
        loop=0,
    )
    return file.getvalue()


def _palette(game: Game, judgement: Judgement) -> Image.Image:
    """From a few frames, one of which has a flood if any has."""
    flooded = max(range(len(game.states)), key=lambda n: game.states[n].waves.count("flood"))
    samples = [_frame(game, judgement, number) for number in (0, flooded, len(game.actions))]
    sheet = Image.new("RGB", (WIDTH * len(samples), samples[0].height))
    for index, sample in enumerate(samples):
        sheet.paste(sample, (WIDTH * index, 0))
    return sheet.quantize(_COLOURS, Image.Quantize.FASTOCTREE)


def _frame(game: Game, judgement: Judgement, number: int) -> Image.Image:
    state = game.states[number]
    scene = scene_of(position_of(state), state.rules, game.events(number))
    scene["caption"] = _caption(game, judgement, number)
    return raster.draw_scene(scene, HEIGHT + _CAPTION_HEIGHT)


def _caption(game: Game, judgement: Judgement, number: int) -> list[Shape]:
    first, second = HEIGHT + 18, HEIGHT + 43
    what = f"Move {number}: {game.events(number)[0].text}" if number else "The start"
    shapes: list[Shape] = [
        Box(0, HEIGHT, WIDTH, _CAPTION_HEIGHT, INK),
        Label(16, first, what, 19, PAPER, "start"),
        Label(16, second, judgement.blunder(number) or "", 19, WARNING, "start"),
    ]
    if judgement.values:
        value = f"Perfect play saves {judgement.values[number]}"
        shapes.append(Label(WIDTH - 16, first, value, 19, PAPER, "end"))
    return shapes


def _duration(game: Game, judgement: Judgement, number: int) -> int:
    notable = judgement.blunder(number) or any(event.is_notable for event in game.events(number))
    return _NOTABLE_MS if notable else _MOVE_MS
