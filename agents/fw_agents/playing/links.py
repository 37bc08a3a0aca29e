"""Share links. People keep them, so what a version means never changes."""

from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

from fw_agents.playing.lines import Line
from fw_env import State
from fw_env.errors import InputError, check_int, quote, unknown
from fw_env.options import read_value
from fw_env.rules import changed_rules, parse_rules

VERSION = "1"
_FIELDS = ("v", "rules", "start", "moves", "at", "cleaners", "waves", "agent", "analysis")


@dataclass(frozen=True)
class Link:
    """A game, and how the page shows it.

    Attributes:
        at: After how many moves the board stands.
        cleaners: The agent that plays this side, or None for a person. `waves` is alike.
        agent: The agent that the analysis is about.
        analysis: Whether exact values are shown.
    """

    line: Line
    at: int
    cleaners: str | None = None
    waves: str | None = None
    agent: str | None = None
    analysis: bool = False


def write_link(link: Link) -> str:
    """The part of the address after `#`. Fields at their default are left out."""
    line = link.line
    fields = {
        "v": VERSION,
        "rules": ",".join(changed_rules(line.start.rules)),
        "start": line.setup,
        "moves": line.digits,
        "at": str(link.at) if link.at < len(line.actions) else None,
        "cleaners": link.cleaners,
        "waves": link.waves,
        "agent": link.agent,
        "analysis": "1" if link.analysis else None,
    }
    return urlencode({name: value for name, value in fields.items() if value}, safe="/=,:")


def read_link(fragment: str) -> Link:
    pairs = parse_qsl(fragment, keep_blank_values=True)
    fields = dict(pairs)
    if fields.get("v") != VERSION:
        found = f"version {quote(fields['v'])}" if "v" in fields else "no version"
        raise InputError(f"the link has {found}, and this release reads v={VERSION}")
    for name in fields:
        if name not in _FIELDS:
            raise unknown("link field", name, _FIELDS)
    if len(fields) < len(pairs):
        raise InputError("the link gives a field twice")
    if fields.get("analysis", "0") not in ("0", "1"):
        raise InputError(f"analysis must be 0 or 1, not {quote(fields['analysis'])}")
    rules = parse_rules(fields.get("rules", ""))
    start = State.parse(fields["start"], rules) if "start" in fields else State.initial(rules)
    line = Line.of(start, fields.get("moves", ""))
    at = read_value(fields["at"], int) if "at" in fields else len(line.actions)
    return Link(
        line,
        check_at(at, line),
        fields.get("cleaners") or None,
        fields.get("waves") or None,
        fields.get("agent") or None,
        fields.get("analysis") == "1",
    )


def check_at(at: object, line: Line) -> int:
    return check_int("at (the move shown)", at, 0, len(line.actions))
