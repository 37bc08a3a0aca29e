"""The drawings of a `State`, for code that never sees how a position is packed."""

from collections.abc import Sequence
from typing import Protocol

from fw_env.drawing import captions, events, scene, svg, text
from fw_env.drawing.events import Event
from fw_env.drawing.shapes import Scene
from fw_env.rules import Rules


class State(Protocol):
    """`fw_env.State`, which draws itself and so cannot be imported here."""

    @property
    def rules(self) -> Rules: ...

    @property
    def _position(self) -> int: ...


def events_of(state: State, action: int) -> list[Event]:
    return events.events_of(state._position, action, state.rules)


def board_scene(state: State, marked: Sequence[Event] = ()) -> Scene:
    return scene.scene_of(state._position, state.rules, marked)


def board_svg(state: State, marked: Sequence[Event] = ()) -> str:
    return svg.draw(state._position, state.rules, marked)


def board_text(state: State) -> str:
    return text.draw(state._position, state.rules)


def headline(state: State) -> str:
    return captions.headline(state._position)


def clock_notes(state: State) -> list[str]:
    """When the barrel and the jet-ski are due."""
    return [
        f"Barrel {captions.barrel_note(state._position, state.rules)}",
        f"Jet-ski {captions.jet_ski_note(state._position, state.rules)}",
    ]
