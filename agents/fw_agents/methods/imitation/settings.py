"""The section `imitation` of a config."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from fw_agents.config.fields import Count, Flag, Rate, Share
from fw_env.rules import MAX_CLEANERS


@dataclass(kw_only=True, eq=False)
class ImitationSettings:
    goal: Annotated[Count | None, Field(ge=0, le=MAX_CLEANERS)] = None
    width: Annotated[Count, Field(ge=1, le=10_000_000)] = 1000
    final_width: Annotated[Count | None, Field(ge=1, le=10_000_000)] = None
    replay: Annotated[Count, Field(ge=1, le=100_000_000)] = 1_000_000
    batch_size: Annotated[Count, Field(ge=1, le=2**18)] = 2048
    learning_rate: Rate = 0.01
    slack_weight: Share = 0.3
    most_slack: Annotated[Count, Field(ge=0, le=MAX_CLEANERS)] = MAX_CLEANERS
    habit: Share = 0.0
    bfloat16: Flag = False
    mending: Annotated[Count, Field(ge=0, le=1000)] = 0
