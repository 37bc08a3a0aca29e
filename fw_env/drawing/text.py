"""A position as plain ASCII text."""

from fw_env.drawing import captions
from fw_env.engine import game
from fw_env.rules import PHASES, Rules

_WIDTH = 9
_WATER = ("", "^ ^ ^ ^", "~~~~~~~", "v v v v")


def draw(position: int, rules: Rules) -> str:
    options = game.options_of(rules)
    sections = range(game.SECTIONS, 0, -1)
    phases = [game.phase_of(position, section) for section in sections]
    moved = ["moved" * (game.moved_of(position) >> section - 1 & 1) for section in sections]

    def row(rocks: object, cells: list[str], start: object) -> str:
        return "|".join(f"{cell!s:^{_WIDTH}}" for cell in (rocks, *cells, start)).rstrip()

    def crowd(count: int) -> str:
        return "o" * count if count <= 5 else f"o x{count}"

    lines = [
        captions.headline(position),
        row("rocks", [str(section) for section in sections], "start (0)"),
        row(
            crowd(game.saved_of(position)),
            [crowd(game.count_on(position, section)) for section in sections],
            crowd(game.count_on(position, 0)),
        ),
        row("", [_WATER[phase] if phase == game.FLOOD else "" for phase in phases], ""),
        row("", [_WATER[phase] for phase in phases], ""),
        row("", [_WATER[game.FLOOD]] * game.SECTIONS, ""),
        row("", [PHASES[phase] for phase in phases], ""),
        *([row("", moved, "")] if any(moved) else []),
        f"Saved {game.saved_of(position)}, swallowed {game.swallowed_of(position)}",
        f"Barrel on level {game.barrel_level(position, options)} of {game.BARREL_LEVELS},"
        f" {captions.barrel_note(position, rules)}",
        f"Jet-ski with {game.canisters_of(position, options)} of {game.CANISTERS} canisters,"
        f" {captions.jet_ski_note(position, rules)}",
    ]
    return "\n".join(lines)
