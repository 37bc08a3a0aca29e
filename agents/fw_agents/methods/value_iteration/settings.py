"""The section `value_iteration` of a config."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from fw_agents.config.fields import Count, Flag, Rate, Share


@dataclass(kw_only=True, eq=False)
class ValueIterationSettings:
    games: Annotated[Count, Field(ge=1, le=2**16)] = 256
    turns: Annotated[Count, Field(ge=1, le=1024)] = 16
    exploration: Share = 1.0
    temperature: Annotated[float, Field(gt=0, le=10)] = 0.2
    td_lambda: Share = 0.7
    replay: Annotated[Count, Field(ge=1, le=100_000_000)] = 200_000
    reuse: Annotated[Count, Field(ge=1, le=1000)] = 4
    batch_size: Annotated[Count, Field(ge=1, le=2**18)] = 2048
    learning_rate: Rate = 0.04
    weight_decay: Share = 0.01
    bfloat16: Flag = False
    distil: Flag = False
