"""What the trainer needs from a training method, and what it gives one."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from fw_agents.config.settings import Config
from fw_agents.tensors import Tensors
from fw_env import Policy, Rules, StateArray
from fw_env.errors import InputError, MissingExtraError, import_extra, listing, quote, unknown
from fw_env.options import IMPORT_PATH, import_attribute, read_arguments
from fw_env.rules import SIDES, Side
from fw_env.seeds import derive_seed

ENTRY_POINT_GROUP = "fw_agents.methods"
_MEMBERS = ("learn", "policy", "state_dict", "load_state_dict")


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


@dataclass
class Phase:
    """A stretch of training between two checkpoints.

    A learner that draws all of its randomness from `seed` resumes exactly as if it had never
    stopped. The global generators of Python, NumPy and torch are seeded with it.

    Attributes:
        number: It counts from 0.
        seed: This phase's own.
        steps: How many steps to take.
        total_steps: How many the whole run is to take, for schedules.
        opponents: The policies to play against, each in an equal share of the games.
        starts: Positions with the learner to move, for `config.starts.share` of the games to begin
            from. It is empty unless `starts.kind` asks for some.
    """

    number: int
    seed: int
    steps: int
    total_steps: int
    opponents: tuple[Policy, ...]
    starts: StateArray
    _on_steps: Callable[[int], None] = field(repr=False, default=lambda _steps: None)
    _seen: list[StateArray] = field(repr=False, default_factory=list)
    _is_finished: bool = field(repr=False, default=False)

    def share_done(self, steps: float = 0) -> float:
        """The share of the run that is done, from 0 to 1, after `steps` of this phase."""
        return min((self.number * self.steps + steps) / self.total_steps, 1)

    def advance(self, steps: int, states: StateArray | None = None) -> None:
        """Optional: move the progress bar, and name positions trained on, for `suite_overlap`."""
        self._on_steps(steps)
        if states is not None:
            self._seen.append(states)

    def finish(self) -> None:
        """Say instead of taking steps that the policy is final: it is kept as the best."""
        self._is_finished = True


@runtime_checkable
class Learner(Protocol):
    """A training method. `train(method="module:Class", options={...})` makes it with a `Setup`.

    Optional members are the class attribute `plays_both_sides`, and `warm_start(policy)`, which
    gets the policy that `init` names. Without that, `init` must be an agent of the same method.
    """

    def learn(self, phase: Phase, /) -> Mapping[str, float] | None:
        """Train for `phase.steps` steps, and return any figures for the logs."""

    def policy(self, side: Side, /) -> Policy:
        """How it plays now. A `NetworkPolicy` or `ValuePolicy` is saved as plain weights; any other
        is saved as `state_dict()`, and opening it needs the learner's code and `trust=True`."""

    def state_dict(self) -> Mapping[str, Any]:
        """All that resuming needs, as named arrays, tensors or numbers.

        Names that begin with `training/`, as for a replay buffer, are left out of saved agents.
        """

    def load_state_dict(self, state: dict[str, NDArray[Any]], /) -> None:
        """Take up what `state_dict` gave, as NumPy arrays."""


@functools.cache
def _entries() -> dict[str, metadata.EntryPoint]:
    return {entry.name: entry for entry in metadata.entry_points(group=ENTRY_POINT_GROUP)}


def outside_method(method: str) -> str | None:
    """The code beyond Freak Wave's own that `method` names."""
    entry = _entries().get(method)
    if entry is None:
        return method
    return None if entry.module.startswith("fw_agents.") else entry.value


def check_trusted(what: str, code: str | None, trust: bool) -> None:
    if code is not None and not trust:
        raise InputError(
            f"{what} names the code {quote(code)}, which is imported only if you trust it:"
            " pass trust=True (--trust)"
        )


def find_method(method: str) -> Callable[..., Learner]:
    """From a name in the entry-point group, or `module:attribute`."""
    entries, found = _entries(), None
    if method in entries:
        try:
            found = entries[method].load()
        except ModuleNotFoundError as error:
            if outside_method(method) is None:
                import_extra(entries[method].module, "train")
            raise MissingExtraError(f"the method {method!r} needs {error.name}") from error
    elif IMPORT_PATH.fullmatch(method):
        found = import_attribute(method, "method", sorted(entries))
    else:
        raise InputError(f"{unknown('method', method, sorted(entries))}, or module:attribute")
    if not callable(found):
        raise InputError(f"the method {method!r} is {quote(found)}, and no class of learners")
    factory: Callable[..., Learner] = found
    return factory


def learner_sides(config: Config) -> list[tuple[Side, ...]]:
    """The sides of each of a run's learners."""
    if getattr(find_method(config.method), "plays_both_sides", False):
        return [SIDES]
    return [(side,) for side in config.trained_sides]


def setup_for(config: Config, sides: tuple[Side, ...]) -> Setup:
    return Setup(config.rules, sides, derive_seed(config.seed, SIDES.index(sides[0])), config)


def make_learner(setup: Setup) -> Learner:
    name, factory = f"the method {setup.config.method!r}", find_method(setup.config.method)
    first = list(inspect.signature(factory).parameters)[:1]
    if not first:
        raise InputError(f"{name} must take a fw_agents.Setup as its first argument")
    learner = factory(setup, **read_arguments(factory, setup.config.options, name, first))
    if missing := [member for member in _MEMBERS if not callable(getattr(learner, member, None))]:
        raise InputError(f"{name} is no fw_agents.Learner: it lacks {listing(missing)}")
    return learner


def state_of(learner: Learner) -> Tensors:
    """A copy of its state, which later training leaves as it is."""
    state = {}
    for name, value in learner.state_dict().items():
        plain = value.detach().cpu().numpy() if hasattr(value, "detach") else value
        state[str(name)] = array = np.array(plain, order="C")
        if array.dtype.kind not in "biuf":
            raise InputError(
                f"a learner's state holds arrays of numbers, but {quote(name)} is {quote(value)}:"
                " give each array a name of its own"
            )
    return state
