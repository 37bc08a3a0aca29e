"""What a tab sends with its requests. The server keeps no game, so tabs cannot mix them up."""

from typing import Annotated

import pydantic

from fw_agents.playing.lines import Line
from fw_agents.playing.links import MAX_AGENTS
from fw_agents.web.guards import MAX_BODY_BYTES
from fw_env import Rules, State
from fw_env.rules import Side

AgentNames = Annotated[list[str], pydantic.Field(max_length=MAX_AGENTS, default_factory=list)]


class Body(pydantic.BaseModel, strict=True, extra="forbid", str_max_length=MAX_BODY_BYTES):
    """Measuring a text also makes pydantic refuse one that is no valid Unicode."""


class LineBody(Body):
    start: str | None = None
    moves: str = ""

    def line(self, rules: Rules) -> Line:
        start = State.initial(rules) if self.start is None else State.parse(self.start, rules)
        return Line.of(start, self.moves)


class PositionBody(LineBody):
    agents: AgentNames
    analysis: bool = False


class TreeBody(LineBody):
    branches: str = ""
    analysis: bool = False


class DifferenceBody(LineBody):
    agents: AgentNames
    at: int
    forward: bool
    here: bool = False  # Whether the position after `at` moves counts too.


class ReplyBody(LineBody):
    agent: str


class OpenBody(Body):
    text: str


class AttackBody(Body):
    agent: str
    side: Side
