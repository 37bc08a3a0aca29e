"""What happens in one move, for drawings to mark and for people to read."""

from typing import Literal, NamedTuple

from fw_env.engine import game
from fw_env.rules import Rules

# Where a cleaner can be besides places 0 to 6.
ROCKS, SEABED = game.PLACES, game.PLACES + 1
_WAVE_VERBS = ("ebbs", "rises", "floods", "falls")  # By the phase that it enters.


class Event(NamedTuple):
    """If it moves a cleaner, `source` and `target` say from where to where."""

    kind: Literal["step", "rescue", "wave", "swallow", "barrel", "jet-ski"]
    text: str
    source: int | None = None
    target: int | None = None

    @property
    def is_notable(self) -> bool:
        return self.kind not in ("step", "wave")


def events_of(position: int, action: int, rules: Rules) -> list[Event]:
    """The legal move itself, and then what the end of the round adds."""
    if game.mover_of(position) == game.CLEANERS:
        return [_step(action)]
    options = game.options_of(rules)
    moved = game.move_wave(position, action)
    events = [_wave(position, moved, action)]
    if game.round_of(game.play(position, action, options)) > game.round_of(position):
        if game.barrel_is_due(position, options):
            events.append(_barrel(game.barrel_victim(moved, options)))
        if game.jet_ski_is_due(position, options):
            events.append(Event("jet-ski", "The jet-ski turns every rising and falling wave"))
    return events


def _step(place: int) -> Event:
    if place + 1 == ROCKS:
        return Event("rescue", "A cleaner reaches the rocks", place, ROCKS)
    return Event("step", f"A cleaner steps from {place} to {place + 1}", place, place + 1)


def _wave(before: int, after: int, section: int) -> Event:
    text = f"Wave {section} {_WAVE_VERBS[game.phase_of(after, section)]}"
    if game.swallowed_of(after) > game.swallowed_of(before):
        return Event("swallow", f"{text} and swallows a cleaner", section, SEABED)
    return Event("wave", text)


def _barrel(section: int) -> Event:
    if not section:
        return Event("barrel", "The barrel finds the beach empty")
    return Event("barrel", f"The barrel throws a cleaner from {section} to the start", section, 0)
