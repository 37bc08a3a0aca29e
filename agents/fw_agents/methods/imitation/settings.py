"""The section `imitation` of a config."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from fw_agents.config.fields import Count, Flag, Rate, Share
from fw_env.rules import MAX_CLEANERS


@dataclass(kw_only=True, eq=False)
class ImitationSettings:
    """DAgger on the positions of attacks, with the oracle as the teacher.

    Attributes:
        goal: The number saved that it must hold out for; by default the game's value. Once an
            exhaustive attack finds no line that misses the goal, that side stops.
        width: The number of lines that an attack keeps in each round.
        final_width: The attacks widen to this late in the run, and keep it for the last 15%.
        replay: How many labelled positions are kept.
        batch_size: The positions in one minibatch.
        learning_rate: That of the optimiser Muon, at the start. It falls quadratically to 0.
        slack_weight: How much a mistake counts while the goal is still safe. Its loss is
            multiplied by this once for each cleaner by which the position beats the goal.
        most_slack: Moves that beat the goal by this many cleaners all count as optimal.
        habit: The weight of a fixed preference among optimal moves. It makes the cleaners' proof
            smaller, but hurts the waves.
        bfloat16: Compute in bfloat16. That is quicker on processors that have it, else slower.
        mending: The most phases after the last step that only correct the moves which miss the
            goal. They need our own network.
    """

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
