"""What a training run can be told. The defaults are those of configs/quick.yaml."""

import decimal
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from fw_env import Rules
from fw_env.machine import MAX_THREADS
from fw_env.rules import MAX_CLEANERS, SIDES, Side

FORMAT = 1
MAX_PHASES = 100_000
MAX_ROLLOUT = 2**22
SPARRING = ("self", "league")


def _whole(value: Any) -> Any:
    """Counts as people write them: 1e6, 1_000_000."""
    if isinstance(value, bool):
        raise ValueError("should be a whole number")
    if isinstance(value, str):
        try:
            number = decimal.Decimal(value)
        except decimal.InvalidOperation:
            raise ValueError("should be a whole number") from None
        if not number.is_finite() or number.adjusted() > 20:
            raise ValueError("should be a whole number of a sensible size")
        if number != number.to_integral_value():
            raise ValueError("should be a whole number")
        return int(number)
    return value


def _lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _lowered_if(names: tuple[str, ...]) -> Callable[[Any], Any]:
    return lambda value: _lowered(value) if _lowered(value) in names else value


Count = Annotated[int, BeforeValidator(_whole)]
Share = Annotated[float, Field(ge=0, le=1)]
AnyCase = BeforeValidator(_lowered)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class RulesSection(Section):
    cleaners: Count = Field(default=11, ge=1, le=MAX_CLEANERS)
    first_wave: Annotated[Literal["falling", "rising"], AnyCase] = "falling"
    barrel_target: Annotated[Literal["water", "leader"], AnyCase] = "water"
    barrel: bool = True
    jet_ski: bool = True


class NetworkSection(Section):
    width: Count = Field(default=128, ge=1, le=2048)
    depth: Count = Field(default=2, ge=1, le=8)


class PpoSection(Section):
    games: Count = Field(default=512, ge=1, le=2**18)
    n_steps: Count = Field(default=32, ge=1, le=2**14)
    batch_size: Count = Field(default=1024, ge=2, le=MAX_ROLLOUT)
    epochs: Count = Field(default=2, ge=1, le=100)
    gamma: Share = 1.0
    gae_lambda: Share = 0.9
    entropy: Share = 0.03
    clip_range: float = Field(default=0.2, gt=0, le=1)
    learning_rate: float = Field(default=2e-3, gt=0, le=1)

    @property
    def rollout(self) -> int:
        return self.games * self.n_steps

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.rollout > MAX_ROLLOUT:
            raise ValueError(f"games x n_steps must be at most {MAX_ROLLOUT:,}")
        if self.rollout < 2 or self.rollout % self.batch_size == 1:
            raise ValueError("games x n_steps would leave a batch of one step")
        return self


class LeagueSection(Section):
    size: Count = Field(default=16, ge=1, le=256)
    games: Count = Field(default=64, ge=1, le=10_000)


class StartsSection(Section):
    kind: Annotated[Literal["initial", "random", "adversarial"], AnyCase] = "initial"
    share: Share = 0.5
    width: Count = Field(default=500, ge=1, le=100_000)


class ImitationSection(Section):
    goal: Annotated[Count, Field(ge=0, le=MAX_CLEANERS)] | None = None
    width: Count = Field(default=1000, ge=1, le=10_000_000)
    final_width: Annotated[Count, Field(ge=1, le=10_000_000)] | None = None
    replay: Count = Field(default=1_000_000, ge=1, le=100_000_000)
    batch_size: Count = Field(default=2048, ge=1, le=2**18)
    learning_rate: float = Field(default=0.01, gt=0, le=1)
    slack_weight: Share = 0.3
    most_slack: Count = Field(default=MAX_CLEANERS, ge=0, le=MAX_CLEANERS)
    habit: Share = 0.0
    bfloat16: bool = False
    mending: Count = Field(default=0, ge=0, le=1000)


class MonitorSection(Section):
    every: Count = Field(default=2, ge=1, le=MAX_PHASES)
    games: Count = Field(default=1000, ge=2, le=100_000)
    width: Count = Field(default=1000, ge=1, le=1_000_000)


class Config(Section):
    """docs/training.md explains every key."""

    format: Count = Field(default=FORMAT, ge=FORMAT, le=FORMAT)
    method: Annotated[Literal["ppo", "imitation"], AnyCase] = "ppo"
    side: Annotated[Literal["both", "cleaners", "waves"], AnyCase] = "both"
    opponent: Annotated[str, BeforeValidator(_lowered_if(SPARRING))] = "self"
    allow_other_rules: bool = False
    seed: Count = Field(default=0, ge=0, lt=2**32)
    steps: Count = Field(default=1_048_576, ge=1, le=10**12)
    phase_steps: Count = Field(default=65_536, ge=1, le=10**9)
    reward: Annotated[Literal["score", "win"], AnyCase] = "score"
    oracle: bool = True
    device: Annotated[str, AnyCase] = "cpu"
    threads: Count = Field(default=1, ge=1, le=MAX_THREADS)
    output: Annotated[str, Field(min_length=1)] | None = None
    rules: RulesSection = RulesSection()
    network: NetworkSection = NetworkSection()
    ppo: PpoSection = PpoSection()
    league: LeagueSection = LeagueSection()
    starts: StartsSection = StartsSection()
    imitation: ImitationSection = ImitationSection()
    monitor: MonitorSection = MonitorSection()

    @property
    def game_rules(self) -> Rules:
        return Rules(**self.rules.model_dump())

    @property
    def kept_sides(self) -> tuple[Side, ...]:
        return SIDES if self.side == "both" else (self.side,)

    @property
    def trained_sides(self) -> tuple[Side, ...]:
        """Self-play needs a sparring partner even where only one side is kept."""
        return SIDES if self.method == "ppo" and self.opponent in SPARRING else self.kept_sides

    @property
    def phase_length(self) -> int:
        """`phase_steps`, or `steps` if fewer, rounded up to whole rollouts or batches."""
        unit = self.ppo.rollout if self.method == "ppo" else self.imitation.batch_size
        return -(-min(self.phase_steps, self.steps) // unit) * unit

    @property
    def phases(self) -> int:
        return -(-self.steps // self.phase_length)

    @property
    def most_phases(self) -> int:
        """With those that only mend, after the last step."""
        return self.phases + self.imitation.mending * (self.method == "imitation")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.phases > MAX_PHASES:
            raise ValueError(f"steps / phase_steps must be at most {MAX_PHASES:,}")
        if not self.oracle and (self.method == "imitation" or self.starts.kind == "adversarial"):
            raise ValueError("method=imitation and starts.kind=adversarial need oracle=true")
        if self.method == "imitation" and (self.opponent, self.starts.kind) != ("self", "initial"):
            raise ValueError("opponent and starts.kind are for method=ppo")
        if (self.imitation.goal or 0) > self.rules.cleaners:
            raise ValueError("imitation.goal must be at most rules.cleaners")
        return self
