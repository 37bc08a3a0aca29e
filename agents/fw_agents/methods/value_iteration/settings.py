"""The section `value_iteration` of a config."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from fw_agents.config.fields import Count, Flag, Rate, Share
from fw_env.rules import MAX_CLEANERS


@dataclass(kw_only=True, eq=False)
class ValueIterationSettings:
    """Fitted minimax value iteration, with one network for both sides.

    Attributes:
        games: How many games are played at once.
        turns: How many turns each game plays between two fits.
        exploration: How much self-play explores. Each side of each game draws its own rate of
            random turns, between 0 and this; low rates are likelier.
        temperature: That of the softmax which chooses all other turns, in cleaners.
        td_lambda: The λ of the labels' λ-returns, which are cut at random turns. It falls
            linearly to 0.
        replay: How many labels are kept.
        reuse: How often each label is fitted, on average.
        batch_size: The labels in one minibatch.
        learning_rate: That of the optimiser Muon, at the start. It falls linearly to 0.
        weight_decay: Muon's, for each step and unit of learning rate.
        bfloat16: Compute in bfloat16. That is quicker on processors that have it, else slower.
        distil: After each phase, teach a policy network the search's moves. That network is then
            the run's agent.
        mending: The most phases after the last step, in which each side attacks its own moves and
            corrects the fatal ones. They end once both sides are proved to hold their goals.
            They need our own network.
        cleaners_goal: The number saved that the mending is to prove for the cleaners. By default
            it is what the game's value seems to be, which may be too much to ask in a large game.
        waves_goal: The same for the waves.
    """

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
    mending: Annotated[Count, Field(ge=0, le=1000)] = 0
    cleaners_goal: Annotated[Count | None, Field(ge=0, le=MAX_CLEANERS)] = None
    waves_goal: Annotated[Count | None, Field(ge=0, le=MAX_CLEANERS)] = None
