"""What a training run can be told. The defaults are those of configs/quick.yaml."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PlainSerializer,
    PlainValidator,
    model_validator,
)

from fw_env import Rules
from fw_env.errors import quote
from fw_env.machine import MAX_THREADS
from fw_env.options import read_whole
from fw_env.rules import MAX_CLEANERS, SIDES, Reward, Side, read_rules

FORMAT = 2
MAX_PHASES = 100_000
MAX_ROLLOUT = 2**22
SELF_PLAY = ("self", "league")
CALLABLE_OPPONENT = "<callable>"  # Stands in a run's config for an opponent that has no spec.
# Our methods. Each has the section of its name.
METHODS = ("ppo", "imitation", "value_iteration")
_WITHOUT_OPPONENTS = ("imitation", "value_iteration")


def _whole(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a whole number")
    return read_whole(value) if isinstance(value, str) else value


def _rules(value: Any) -> Rules:
    if not isinstance(value, Rules | Mapping):
        raise ValueError("should be a section with keys of its own")
    return value if isinstance(value, Rules) else read_rules(value)


def _method_name(value: Any) -> Any:
    """A learner's class stands for its `module:name`."""
    if not callable(value):
        return _lowered_if(METHODS)(value)
    name = f"{value.__module__}:{getattr(value, '__qualname__', '<')}"
    if "<" in name:
        raise ValueError(
            "should be defined at the top level of a module, so that a run can name it"
        )
    return name


def _lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _lowered_if(names: tuple[str, ...]) -> Callable[[Any], Any]:
    return lambda value: _lowered(value) if _lowered(value) in names else value


def _text(value: Any) -> str:
    """Pydantic's own check refuses a file name that is not valid UTF-8."""
    if not isinstance(value, str) or not value:
        raise ValueError("should be a name or a path")
    return value


Text = Annotated[str, PlainValidator(_text)]
Count = Annotated[int, BeforeValidator(_whole)]
Share = Annotated[float, Field(ge=0, le=1)]
AnyCase = BeforeValidator(_lowered)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class NetworkSection(Section):
    width: Count = Field(default=128, ge=1, le=2048)
    depth: Count = Field(default=2, ge=1, le=8)


class PpoSection(Section):
    games: Count = Field(default=512, ge=1, le=2**18)
    n_steps: Count = Field(default=32, ge=1, le=2**14)
    batch_size: Count = Field(default=1024, ge=2, le=MAX_ROLLOUT)
    epochs: Count = Field(default=2, ge=1, le=100)
    gamma: Share = 1.0
    gae_lambda: Share = 0.6
    entropy: Share = 0.08
    clip_range: float = Field(default=0.2, gt=0, le=1)
    learning_rate: float = Field(default=4e-3, gt=0, le=1)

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


class ValueIterationSection(Section):
    games: Count = Field(default=256, ge=1, le=2**16)
    turns: Count = Field(default=16, ge=1, le=1024)
    exploration: Share = 1.0
    temperature: float = Field(default=0.2, gt=0, le=10)
    td_lambda: Share = 0.7
    replay: Count = Field(default=200_000, ge=1, le=100_000_000)
    reuse: Count = Field(default=4, ge=1, le=1000)
    batch_size: Count = Field(default=2048, ge=1, le=2**18)
    learning_rate: float = Field(default=0.04, gt=0, le=1)
    weight_decay: Share = 0.01
    bfloat16: bool = False
    distil: bool = False


class MonitorSection(Section):
    every: Count = Field(default=2, ge=1, le=MAX_PHASES)
    games: Count = Field(default=1000, ge=2, le=100_000)
    width: Count = Field(default=1000, ge=1, le=1_000_000)
    keep: Annotated[Literal["best", "last"], AnyCase] = "best"


class Config(Section):
    """docs/training.md explains every key."""

    format: Count = Field(default=FORMAT, ge=1, le=FORMAT)
    method: Annotated[str, BeforeValidator(_method_name)] = "ppo"
    options: dict[str, JsonValue] = {}
    side: Annotated[Literal["both", "cleaners", "waves"], AnyCase] = "both"
    opponent: Annotated[Text, BeforeValidator(_lowered_if(SELF_PLAY))] = "self"
    allow_other_rules: bool = False
    init: Text | None = None
    seed: Count = Field(default=0, ge=0, lt=2**32)
    steps: Count = Field(default=786_432, ge=1, le=10**12)
    phase_steps: Count = Field(default=65_536, ge=1, le=10**9)
    cpu_seconds: Annotated[float, Field(gt=0, le=1e9)] | None = None
    snapshot_steps: Annotated[Count, Field(ge=1, le=10**12)] | None = None
    reward: Annotated[Reward, AnyCase] = "score"
    oracle: bool = True
    device: Annotated[str, AnyCase] = "cpu"
    threads: Count = Field(default=1, ge=1, le=MAX_THREADS)
    simultaneous: bool = True
    processes: Count = Field(default=2, ge=1, le=2)
    output: Text | None = None
    rules: Annotated[Rules, PlainValidator(_rules), PlainSerializer(dataclasses.asdict)] = Rules()
    network: NetworkSection = NetworkSection()
    ppo: PpoSection = PpoSection()
    league: LeagueSection = LeagueSection()
    starts: StartsSection = StartsSection()
    imitation: ImitationSection = ImitationSection()
    value_iteration: ValueIterationSection = ValueIterationSection()
    monitor: MonitorSection = MonitorSection()

    @property
    def kept_sides(self) -> tuple[Side, ...]:
        return SIDES if self.side == "both" else (self.side,)

    @property
    def trained_sides(self) -> tuple[Side, ...]:
        """Self-play needs the other side as an opponent, even where only one side is kept."""
        self_play = self.opponent in SELF_PLAY and self.method not in _WITHOUT_OPPONENTS
        return SIDES if self_play else self.kept_sides

    @property
    def phase_length(self) -> int:
        """`phase_steps`, or `steps` if fewer, rounded up to whole rollouts or batches."""
        unit = {
            "ppo": self.ppo.rollout,
            "imitation": self.imitation.batch_size,
            "value_iteration": self.value_iteration.games * self.value_iteration.turns,
        }.get(self.method, 1)
        return -(-min(self.phase_steps, self.steps) // unit) * unit

    @property
    def phases(self) -> int:
        return -(-self.steps // self.phase_length)

    @property
    def extra_phases(self) -> int:
        """Those that may follow the last step, and take none."""
        return self.imitation.mending * (self.method == "imitation")

    @property
    def forbids_oracle(self) -> str | None:
        return None if self.oracle else "oracle=false"

    def unused_keys(self) -> list[str]:
        """The keys and sections that nothing reads under the other settings."""
        unused = [name for name in METHODS if name != self.method]
        unused += ["league"] * (self.opponent != "league")
        unused += ["starts.share", "starts.width"] * (self.starts.kind == "initial")
        unused += ["allow_other_rules"] * (self.opponent in SELF_PLAY)
        unused += ["reward"] * (self.method in _WITHOUT_OPPONENTS)
        return unused + ["simultaneous"] * (self.method == "value_iteration")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.phases > MAX_PHASES:
            raise ValueError(f"steps / phase_steps must be at most {MAX_PHASES:,}")
        needing = {
            "method=imitation": self.method == "imitation",
            "starts.kind=adversarial": self.starts.kind == "adversarial",
            f"opponent={quote(self.opponent)[1:-1]}": self.opponent.partition(":")[0] == "perfect",
        }
        if not self.oracle and any(needing.values()):
            names = " and ".join(name for name, needs in needing.items() if needs)
            raise ValueError(f"{names} would need oracle=true")
        if self.method in _WITHOUT_OPPONENTS and (
            self.opponent != "self" or self.starts.kind != "initial"
        ):
            raise ValueError(f"opponent and starts.kind are not for method={self.method}")
        if (self.imitation.goal or 0) > self.rules.cleaners:
            raise ValueError("imitation.goal must be at most rules.cleaners")
        return self


# Defaults that go under a config's own keys. A config that says `format: 1` keeps those of 1.0.0.
FORMAT_1_DEFAULTS: dict[str, Any] = {
    "steps": 1_048_576,
    "simultaneous": False,
    "ppo": {"gae_lambda": 0.9, "entropy": 0.03, "learning_rate": 2e-3},
}
METHOD_DEFAULTS: dict[str, dict[str, Any]] = {
    "imitation": {"steps": 1_048_576},
    # Its rates fall to 0, so its last weights are its best. Its search makes grades cost more.
    "value_iteration": {"monitor": {"keep": "last", "every": 8, "games": 200, "width": 200}},
}
