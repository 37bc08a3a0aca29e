"""What the trainer needs from a training method, and what it gives one and a callback."""

import hashlib
import importlib
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from fw_agents.common.process import seed_global_generators
from fw_agents.config.methods import find_method, outside_method
from fw_agents.config.settings import Config
from fw_env import Policy, Rules, StateArray
from fw_env.errors import InputError, listing, quote
from fw_env.rules import SIDES, Side, describe_rules
from fw_env.seeds import derive_seed
from fw_env.specs import python_file

_MEMBERS = ("learn", "policy", "state_dict", "load_state_dict")
OpponentsAndStarts = tuple[tuple[Policy, ...], StateArray]


@dataclass(frozen=True)
class Setup:
    """What a learner is made with, as `MyLearner(setup, **options)`.

    Attributes:
        rules: The variant.
        sides: The one side that it learns, or both if its class has `plays_both_sides = True`.
        seed: For its first weights. The global generators of Python, NumPy and torch have it too.
        config: Every setting of the run, such as `config.reward` or `config.network.width`.
    """

    rules: Rules
    sides: tuple[Side, ...]
    seed: int
    config: Config

    @property
    def variants(self) -> tuple[Rules, ...]:
        """The rules to train under, in equal shares: the run's `variants`, or else just `rules`."""
        return self.config.trained_rules if self.config.variants else (self.rules,)


@dataclass
class Phase:
    """A stretch of training between two checkpoints.

    A learner that draws all of its randomness from `seed` resumes exactly as if it had never
    stopped. The global generators of Python, NumPy and torch are seeded with it. Torch has its
    usual defaults, whatever the caller has set: float32, the CPU, and gradients on.

    In a run whose `variants` leave out its `rules`, `opponents` and `starts` are the first
    variant's.

    Attributes:
        number: It counts from 0.
        seed: This phase's own.
        steps: How many steps to take.
        total_steps: How many the whole run is to take, for schedules.
        opponents: The policies to play against, each in an equal share of the games.
        starts: Positions with the learner to move, for `config.starts.share` of the games to begin
            from. Draw each as often as any other. It is empty unless `starts.kind` or
            `starts.positions` gives some.
    """

    number: int
    seed: int
    steps: int
    total_steps: int
    opponents: tuple[Policy, ...]
    starts: StateArray
    _on_steps: Callable[[int], None] | None = field(repr=False, default=None)
    _seen: list[StateArray] = field(repr=False, default_factory=list)
    _finished: threading.Event = field(repr=False, default_factory=threading.Event)
    _variants: Mapping[Rules, OpponentsAndStarts] = field(repr=False, default_factory=dict)

    def under(self, rules: Rules) -> "Phase":
        """The same phase, with the `opponents` and `starts` for one of `setup.variants`."""
        if rules == self.starts.rules:
            return self
        if rules not in self._variants:
            raise InputError(f"this run does not train under {describe_rules(rules)}")
        opponents, starts = self._variants[rules]
        return replace(self, opponents=opponents, starts=starts)

    def share_done(self, steps: float = 0) -> float:
        """The share of the run that is done, from 0 to 1, after `steps` of this phase."""
        return min((self.number * self.steps + steps) / self.total_steps, 1)

    def advance(self, steps: int, states: StateArray | None = None) -> None:
        """Optional: move the progress bar, and name positions trained on, for `suite_overlap`."""
        if self._on_steps:
            self._on_steps(steps)
        if states is not None:
            self._seen.append(states)

    def finish(self) -> None:
        """Say instead of taking steps that the policy is final: it is kept as the best.

        It gets another phase only if all learners have finished and the run is given more steps.
        """
        self._finished.set()


@runtime_checkable
class Learner(Protocol):
    """A training method. `train(method="module:Class", options={...})` makes it with a `Setup`.

    Its settings are the keyword arguments of its constructor, which a config gives as
    `options.NAME`, or as `METHOD.NAME` if the method has a name by entry point. Their annotations
    type them. One that is `Annotated` with a pydantic `Field` is also checked by that, and its
    default is recorded with the run.

    The optional method `warm_start(policy)` gets the policy that `init` names. Without it, `init`
    must be an agent of the same method. These class attributes are optional too:

    - `plays_both_sides = True` makes one learner for both sides.
    - `needs_opponent = False` says that it plays no opponent, so only the sides asked for train.
    - `needs_oracle = True` refuses `oracle: false` at once.
    - `allows_second_process = True` lets the waves' learner run in a process of its own.
    - `takes_variants = True` says that it plays under each of `setup.variants`, with the opponents
      and starts of `phase.under(rules)`.
    - `trained_to_sample = True` says that it samples in training, though its policy plays the most
      likely move. The run's result then has `when_sampling`.
    - `config_defaults` is a dict of other defaults for the keys that every run has.
    - `config_ignored` lists such keys that it does not read, so that setting one gets a warning.

    So are these attributes of the learner:

    - `steps_multiple` rounds each phase up to a multiple of it, such as a whole rollout.
    - `extra_phases` is how many phases follow the last step. They count no steps.
    - `proved` is a dict from sides to the number saved that their policies are now proved to hold
      out for. It becomes the run's `proved`.
    """

    def learn(self, phase: Phase, /) -> Mapping[str, float] | None:
        """Train for `phase.steps` steps, and return any figures for the logs."""

    def policy(self, side: Side, /) -> Policy:
        """How it plays now. A `NetworkPolicy` or `ValuePolicy` over layers or a torch module is
        saved whole. Any other is saved as `state_dict()`, and opens only with the learner's code
        and `trust=True`."""

    def state_dict(self) -> Mapping[str, Any]:
        """All that resuming needs: arrays, tensors, numbers and text, or dicts and lists of those.

        Names that begin with `training/`, as for a replay buffer, are left out of saved agents, so
        the policy must not depend on them.
        """

    def load_state_dict(self, state: dict[str, Any], /) -> None:
        """Take up what `state_dict` gave. A value that was an array, a tensor or a number is now a
        NumPy array. A nested one, or one in bfloat16, is as it was, on the CPU."""


def learner_sides(config: Config) -> list[tuple[Side, ...]]:
    """The sides of each of a run's learners."""
    if find_method(config.method).plays_both_sides:
        return [SIDES]
    # Self-play needs the other side as an opponent, even where only one side is kept.
    return [(side,) for side in (SIDES if config.is_self_play else config.kept_sides)]


def make_learner(config: Config, sides: tuple[Side, ...]) -> Learner:
    """A new learner of the config's method. This seeds the global generators."""
    method = find_method(config.method)
    seed = derive_seed(config.seed, SIDES.index(sides[0]))
    arguments = method.arguments(config.settings_of(method.name))
    seed_global_generators(seed)
    learner: Learner = method.factory(Setup(config.rules, sides, seed, config), **arguments)
    missing = [member for member in _MEMBERS if not callable(getattr(learner, member, None))]
    if missing:
        raise InputError(
            f"the method {method.name!r} is no fw_agents.Learner: it lacks {listing(missing)}"
        )
    return learner


def code_of_learner(config: Config) -> list[str]:
    """The code beyond Freak Wave's own that making its learner would import."""
    return [code for code in (outside_method(config.method), config.network.module) if code]


def hashes_of_code(code: Sequence[str]) -> dict[str, str]:
    """A hash of the file of each `FILE.py:attribute` or `module:attribute` that has one here."""
    hashes = {}
    for path in code:
        with suppress(AttributeError, ImportError, OSError):
            file = python_file(path) or importlib.import_module(path.partition(":")[0]).__file__
            hashes[path] = hashlib.sha256(Path(file or "").read_bytes()).hexdigest()
    return hashes


def check_trusted(what: str, code: Sequence[str], trust: bool) -> None:
    """Refuse to go on to import `code`, which `what` names, unless the user trusts it."""
    if code and not trust:
        raise InputError(
            f"{what} names the code {listing(map(quote, code))}, which is imported only if you"
            " trust it: pass trust=True (--trust)"
        )


@dataclass(frozen=True)
class PhaseReport:
    """One side after a phase.

    Attributes:
        side: The side that trained.
        steps: Its steps so far.
        seconds: The run's time spent learning so far.
        figures: The learner's figures, and the quick grades if this phase had them.
        policy: How it plays now. Later training does not change it.
    """

    side: Side
    steps: int
    seconds: float
    figures: Mapping[str, float]
    policy: Policy
    _stop: Callable[[], None] = field(repr=False)

    def stop(self) -> None:
        """End the run after this round of phases, saved and graded. `resume` can go on with it."""
        self._stop()


Callback = Callable[[PhaseReport], object]
