"""What a tab sends with each request. The server keeps no game, so tabs cannot mix them up."""

from typing import Self

import pydantic

from fw_agents.playing.lines import Line
from fw_agents.playing.links import Link, check_at
from fw_agents.web.guards import MAX_BODY_BYTES
from fw_env import Rules, State


class Body(pydantic.BaseModel, strict=True, extra="forbid", str_max_length=MAX_BODY_BYTES):
    """Measuring a text also makes pydantic refuse one that is no valid Unicode."""


class Shown(Body):
    """A `Link` as JSON."""

    start: str | None = None
    moves: str = ""
    at: int = 0
    cleaners: str | None = None
    waves: str | None = None
    agent: str | None = None
    analysis: bool = False

    @classmethod
    def of(cls, link: Link) -> Self:
        rest = {name: value for name, value in vars(link).items() if name != "line"}
        return cls(start=link.line.setup, moves=link.line.digits, **rest)

    def link(self, rules: Rules) -> Link:
        start = State.initial(rules) if self.start is None else State.parse(self.start, rules)
        line = Line.of(start, self.moves)
        at = check_at(self.at, line)
        return Link(line, at, self.cleaners, self.waves, self.agent, self.analysis)
