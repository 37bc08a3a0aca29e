"""What every training run can be told. A method's own settings are its keyword arguments."""

from collections.abc import Collection, Mapping
from types import SimpleNamespace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, JsonValue, PlainValidator

from fw_agents.common.tensors import checksum
from fw_agents.config.fields import Count, Section, Share, Variant
from fw_agents.config.methods import find_method, named_methods
from fw_env import Rules, StateArray
from fw_env.errors import InputError, listing
from fw_env.machine import MAX_THREADS
from fw_env.rules import SIDES, Reward, Side, read_rules, rules_from

FORMAT = 4
MAX_PHASES = 100_000
MAX_VARIANTS = 64
SELF_PLAY = ("self", "league")
CALLABLE_OPPONENT = "<callable>"  # Stands in a run's config for an opponent that has no spec.


def _import_path(value: Any) -> Any:
    """A class stands for its `module:name`."""
    if not callable(value):
        return value
    if not hasattr(value, "__qualname__"):
        raise ValueError("should be a class, and not an object of it")
    if "<" in value.__qualname__:
        raise ValueError(
            "should be defined at the top level of a module, so that a run can name it"
        )
    return f"{value.__module__}:{value.__qualname__}"


def _lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _any_case_among(names: Collection[str]) -> BeforeValidator:
    return BeforeValidator(lambda value: _lowered(value) if _lowered(value) in [*names] else value)


def _text(value: Any) -> str:
    """Pydantic's own check refuses a file name that is not valid UTF-8."""
    if not isinstance(value, str) or not value:
        raise ValueError("should be a name or a path")
    return value


def _positions(value: Any) -> Any:
    """Positions that are given as such stand in a config as their number and hash."""
    if isinstance(value, list | tuple):
        value = StateArray.of(value)
    if isinstance(value, StateArray):
        return f"<{len(value)} positions, {checksum({'codes': value.codes})[:12]}>"
    return value if value is None else _text(value)


def _changes(value: Any) -> dict[str, Any]:
    value = vars(value) if isinstance(value, Rules) else value
    if not isinstance(value, Mapping):
        raise ValueError("should be changes to the rules, such as {cleaners: 3}")
    rules = read_rules(value)
    return {name: getattr(rules, name) for name in value}


Text = Annotated[str, PlainValidator(_text)]
Code = Annotated[str, BeforeValidator(_import_path)]
AnyCase = BeforeValidator(_lowered)


class NetworkSection(Section):
    """The network that our methods train.

    Attributes:
        width: The number of units in each hidden ReLU layer.
        depth: The number of hidden layers.
        module: A torch module of your own in their place, as `module:Class`.
        options: The keyword arguments of that module.
    """

    width: Count = Field(default=128, ge=1, le=2048)
    depth: Count = Field(default=2, ge=1, le=8)
    module: Code | None = None
    options: dict[str, JsonValue] = {}  # noqa: RUF012


class LeagueSection(Section):
    """With `opponent: league`, three quarters of the games are against past agents. Those that
    still do well against the learner are drawn more often.

    Attributes:
        size: How many past agents are kept.
        games: How many games rate each of them before each phase.
    """

    size: Count = Field(default=16, ge=1, le=256)
    games: Count = Field(default=64, ge=1, le=10_000)


class StartsSection(Section):
    """Where training games begin.

    Attributes:
        kind: `random` begins some games in the middle of a random game, and `adversarial` where an
            attack on the learner went. The attack uses the oracle. For PPO and KLENT it is
            `random`.
        positions: Positions of your own to begin in, under `rules`: a `StateArray`, a Parquet
            dataset, or a text file with a position a line. The run keeps a copy, and records that
            the oracle may have chosen them. They make up half of the starts of a learner that is
            to move in any of them, and those of `kind` the other half. With `kind: initial`, they
            are its only starts.
        share: The share of the games that begin in one of the starts; 0.9 for PPO.
        width: How many random games a phase draws its starts from, or the width of the attack.
    """

    kind: Annotated[Literal["initial", "random", "adversarial"], AnyCase] = "initial"
    positions: Annotated[str | None, PlainValidator(_positions)] = None
    share: Share = 0.5
    width: Count = Field(default=500, ge=1, le=100_000)


class MonitorSection(Section):
    """The quick grades during training, which make the curves and choose the best checkpoint.

    Attributes:
        every: The number of phases between quick grades; 8 for value iteration, 12 for PPO, and 32
            for KLENT and AlphaZero.
        games: How many games are played against each opponent; 200 for value iteration.
        width: The width of the attack; 200 for value iteration. For a policy that samples, the
            best response gets a tenth of it, and learns from four times as many games.
        keep: Whether the `best` or the `last` checkpoints become the run's agents; `last` for
            all our methods but imitation. The best one has the highest `merit` in the logs.
            That is its score against `perfect`, minus its mean regret, plus a tenth of its attack
            bound, each signed for its side. Without the oracle, `lookahead` is the opponent and
            regret is left out. A last checkpoint that is proved is always the best. The seeds and
            positions are other ones than those of the final grades.
    """

    every: Count = Field(default=2, ge=1, le=MAX_PHASES)
    games: Count = Field(default=1000, ge=2, le=100_000)
    width: Count = Field(default=1000, ge=1, le=1_000_000)
    keep: Annotated[Literal["best", "last"], AnyCase] = "best"


class Config(Section):
    """What every run has. Any further key is a section that is named after a method.

    A count may be written as `1e6` or `1_000_000`, and a choice in any letter case. A setting that
    the method ignores gets a warning.

    Attributes:
        format: The version of the config's format. With 1, 2 or 3, unset keys have the defaults of
            release 1.0, 1.2 or 1.3, `starts.positions` switch off the default `starts.kind`, and a
            zip as `opponent` or `init` forgets its rules, side and sampling.
        method: `ppo`, `klent`, `alphazero`, `value_iteration`, `imitation`, or your own as
            `module:Class`.
        options: The settings of your own method.
        side: The side whose agent you want. Self-play still trains the other side as an opponent.
        opponent: `self`, `league`, a policy spec or, from Python, any policy.
        allow_other_rules: Accept an opponent that was made for other rules or the other side, and
            an `init` for the other side.
        init: A run or saved agent to start from. It needs the same network, but may be for another
            number of cleaners. A method with one network for both sides takes the agent of `side`,
            and by default the cleaners'.
        seed: The same seed gives the same weights on the same machine and library versions.
        steps: How long each side trains, rounded up to whole phases. PPO counts its decisions,
            by default 2,359,296, and value iteration the turns of both sides. KLENT and AlphaZero
            count the moves of both sides, by default 12,582,912 and 4,194,304. Imitation counts the
            examples that it fits, by default 1,048,576.
        phase_steps: The steps between two checkpoints, rounded up to whole rollouts or batches.
        cpu_seconds: Train for this much processor time instead, over all sides and cores. The
            learning rate is fitted to it, so such a run is not exactly repeatable.
        snapshot_steps: Keep the agents at the first checkpoint after each multiple of this.
        reward: `score` or `win`. Only PPO under `win` shows its networks the score.
        oracle: With `false`, the run never solves, opens or asks a table, and a setting that would
            is refused. The guard covers the learner, the import of its module and new threads. It
            cannot see callbacks, earlier threads or imports, other programs that the learner
            starts, or code that reads a table's file itself.
        device: For torch, such as `cuda:0`. Only `cpu` has been tested.
        threads: How many threads torch and NumPy may use in each process.
        simultaneous: With `false`, the waves' phase waits for the cleaners' and meets its result.
        processes: With 2, a second process trains the waves in longer runs on the CPU. That
            changes no result.
        output: The run folder, which must be empty or new. By default it is `runs/CONFIG-TIME`.
        variants: Changes to `rules`, such as `[{cleaners: 3}, {cleaners: 5}]`. One network is then
            trained under all of these, in equal shares. The run's agents still declare `rules`,
            and are graded and mended under them.
    """

    model_config = ConfigDict(extra="allow")

    format: Count = Field(default=FORMAT, ge=1, le=FORMAT)
    method: Annotated[Code, _any_case_among(named_methods())] = "ppo"
    options: dict[str, JsonValue] = {}  # noqa: RUF012
    side: Annotated[Literal["both", "cleaners", "waves"], AnyCase] = "both"
    opponent: Annotated[Text, _any_case_among(SELF_PLAY)] = "self"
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
    rules: Variant = Rules()
    variants: list[Annotated[dict[str, Any], PlainValidator(_changes)]] = Field(
        default=[], max_length=MAX_VARIANTS
    )
    network: NetworkSection = NetworkSection()
    league: LeagueSection = LeagueSection()
    starts: StartsSection = StartsSection()
    monitor: MonitorSection = MonitorSection()

    @property
    def kept_sides(self) -> tuple[Side, ...]:
        """The sides whose agents the run writes and grades."""
        return SIDES if self.side == "both" else (self.side,)

    @property
    def is_self_play(self) -> bool:
        """Whether a learner for each side plays against the other. It imports the method."""
        method = find_method(self.method)
        return method.needs_opponent and not method.plays_both_sides and self.opponent in SELF_PLAY

    @property
    def trained_rules(self) -> tuple[Rules, ...]:
        """The `variants` as whole rules, or else just `rules`."""
        return tuple(rules_from(changes, self.rules) for changes in self.variants or [{}])

    @property
    def forbids_oracle(self) -> str | None:
        """The setting that does, for `oracle_forbidden`."""
        return None if self.oracle else "oracle=false"

    @property
    def sections(self) -> dict[str, Any]:
        """Those that are named after a method."""
        return self.model_extra or {}

    def settings_of(self, method: str) -> dict[str, Any]:
        """Those in its section and, for the run's own method, in `options`."""
        named = self.sections.get(method, {})
        if not isinstance(named, dict):
            raise InputError(f"{method} should be a section with keys of its own")
        if method != self.method:
            return named
        twice = [key for key in named if key in self.options]
        if twice:
            raise InputError(f"{listing(twice)} is given twice, under {method} and under options")
        return named | self.options

    def __getattr__(self, name: str) -> Any:
        """A named method's settings with their defaults, as in `config.ppo.entropy`."""
        if name not in named_methods():
            return super().__getattr__(name)  # type: ignore[misc]
        return SimpleNamespace(**find_method(name).arguments(self.settings_of(name)))
