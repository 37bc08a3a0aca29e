"""Running one learner's phases: its opponents, its start positions and its quick grades."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from fw_agents.config.settings import SELF_PLAY, Config
from fw_agents.evaluation.suite import fixed_suite
from fw_agents.learner import Phase, make_learner, setup_for, state_of
from fw_agents.policies.both_sides import BothSides
from fw_agents.policies.interface import PolicySpec, load
from fw_agents.policies.stored import Architecture, LearnerPolicy, StoredPolicy, store_network
from fw_agents.tensors import Tensors, prefixed, under
from fw_agents.training.checkpoints import Checkpoint
from fw_agents.training.league import League
from fw_agents.training.monitor import quick_grades
from fw_agents.training.process import seed_global_generators
from fw_agents.training.starts import start_positions
from fw_env import Policy, StateArray
from fw_env.errors import InputError, quote
from fw_env.rules import SIDES, Side, other_side
from fw_env.seeds import derive_seed

Policies = dict[Side, StoredPolicy]
_OUR_COLUMNS = ("side", "steps", "seconds")


class Outside(NamedTuple):
    """What a run is given beside its config, and never stores.

    Attributes:
        opponent: Where `opponent` is a callable and not a spec.
        trust: Whether `init` and `opponent` may import the code that they name.
    """

    opponent: Policy | None = None
    trust: bool = False


class PhaseResult(NamedTuple):
    """`grades` are there for the sides that were graded, and `tensors` are for the checkpoint."""

    figures: dict[str, float]
    grades: dict[Side, dict[str, float]]
    policies: Policies
    tensors: Tensors
    is_finished: bool
    seconds: float
    cpu_seconds: float


def load_opponent(config: Config, side: Side, outside: Outside) -> Policy:
    """The fixed opponent of the learner that plays `side`."""
    spec: PolicySpec = config.opponent if outside.opponent is None else outside.opponent
    try:
        return load(
            spec,
            rules=config.rules,
            side=other_side(side),
            allow_other_rules=config.allow_other_rules,
            trust=outside.trust,
        )
    except InputError as error:
        raise InputError(f"opponent ({', '.join(SELF_PLAY)} or a policy): {error}") from None


class PhaseRunner:
    """One learner, which plays `sides`. Making one checks all that it needs, and writes nothing."""

    def __init__(self, config: Config, sides: tuple[Side, ...], outside: Outside) -> None:
        self._config, self._sides, self._outside = config, sides, outside
        self._opponents = None
        if config.opponent not in SELF_PLAY:
            self._opponents = [load_opponent(config, side, outside) for side in sides]
        setup = setup_for(config, sides)
        seed_global_generators(setup.seed)
        self._learner = make_learner(setup)
        self._leagues = {side: League(config, side) for side in sides}
        self._kept = [side for side in sides if side in config.kept_sides]
        self._trained_on = {
            side: np.zeros(len(fixed_suite(config.rules, side).states), np.bool_)
            for side in (self._kept if config.oracle else ())
        }

    def begin(self, checkpoint: Checkpoint | None) -> Policies:
        """Go on from the checkpoint, or else from `init`. Returns how the learner then plays."""
        if checkpoint is None:
            if self._config.init is not None:
                self._warm_start(self._config.init)
            return self._policies(state_of(self._learner))
        state, tensors = checkpoint
        try:
            own = under(f"learner/{self._sides[0]}", tensors)
            self._learner.load_state_dict({name: array.copy() for name, array in own.items()})
            for side, league in self._leagues.items():
                if members := under(f"league/{side}", tensors):
                    league.restore(state.architectures[other_side(side)], members)
            for side, seen in self._trained_on.items():
                seen[:] = tensors[f"trained_on/{side}"]
        except (KeyError, RuntimeError, ValueError) as error:
            cause = f"the checkpoint does not fit its config.yaml ({quote(error)})"
            raise InputError(cause) from error
        return self._policies(state_of(self._learner))

    def _warm_start(self, init: str) -> None:
        policy = load(init, trust=self._outside.trust)
        declared = getattr(policy, "sides", None) or SIDES
        sides = [side for side in self._sides if side in declared]
        if not sides:
            if self._kept:
                raise InputError(f"init {quote(init)} has no agent for the {self._kept[0]}")
            return  # A learner that only serves as an opponent may start afresh.
        policy = policy.agents[sides[0]] if isinstance(policy, BothSides) else policy
        if hasattr(self._learner, "warm_start"):
            self._learner.warm_start(policy)
        elif isinstance(policy, LearnerPolicy) and policy.method == self._config.method:
            self._learner.load_state_dict(policy.state)
        else:
            raise InputError(
                f"the method {self._config.method!r} has no warm_start(policy),"
                " so init must be an agent that it saved as its own state"
            )

    def train(
        self,
        number: int,
        phases: int,
        policies: Policies,
        on_steps: Callable[[int], None] = lambda _steps: None,
    ) -> PhaseResult:
        """Run phase `number` of `phases`. `policies` are how all learners play at its start."""
        config, seed = (
            self._config,
            derive_seed(self._config.seed, SIDES.index(self._sides[0]), number),
        )
        started, cpu_started = time.perf_counter(), time.process_time()
        starts = StateArray.concatenate(
            [start_positions(config, s, policies[s], derive_seed(seed, 4)) for s in self._sides]
        )
        opponents = self._pick_opponents(policies, derive_seed(seed, 5))
        length = config.phase_length
        phase = Phase(number, seed, length, phases * length, opponents, starts, on_steps)
        seed_global_generators(seed)
        figures = _checked_figures(self._learner.learn(phase))
        seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
        self._note_overlap(phase._seen)
        state = state_of(self._learner)
        after = self._policies(state)
        is_last = phase._is_finished or number + 1 in (phases, phases + config.extra_phases)
        graded = self._kept if is_last or (number + 1) % config.monitor.every == 0 else []
        grades = {side: quick_grades(after[side], side, config) for side in graded}
        tensors = prefixed(f"learner/{self._sides[0]}", state)
        tensors |= {f"trained_on/{side}": seen for side, seen in self._trained_on.items()}
        for side, league in self._leagues.items():
            tensors |= prefixed(f"league/{side}", league.tensors())
        return PhaseResult(
            figures, grades, after, tensors, phase._is_finished, seconds, cpu_seconds
        )

    def _pick_opponents(self, policies: Policies, seed: int) -> tuple[Policy, ...]:
        """For a learner of both sides, each opponent plays both too."""
        config, sides = self._config, self._sides
        if self._opponents is not None:
            by_side = [[opponent] for opponent in self._opponents]
        elif len(policies) < len(SIDES):
            return ()
        elif config.opponent == "league":
            by_side = [
                self._leagues[s].pick(policies[s], policies[other_side(s)], seed) for s in sides
            ]
        else:
            others = map(other_side, sides)
            by_side = [[policies[s].restore(config.rules, s, sample=True)] for s in others]
        if len(sides) == 1:
            return tuple(by_side[0])
        pairs = zip(*by_side, strict=True)
        return tuple(BothSides(dict(zip(SIDES[::-1], pair, strict=True))) for pair in pairs)

    def _policies(self, state: Tensors) -> Policies:
        config = self._config.model_copy(update={"output": None, "init": None}).model_dump()
        own = {name: array for name, array in state.items() if not name.startswith("training/")}
        as_state = StoredPolicy(Architecture(kind="learner", config=config), own)
        return {side: store_network(self._learner.policy(side)) or as_state for side in self._sides}

    def _note_overlap(self, seen: list[StateArray]) -> None:
        for side, trained_on in self._trained_on.items() if seen else ():
            suite = fixed_suite(self._config.rules, side).states.codes_without_score
            trained_on |= np.isin(suite, StateArray.concatenate(seen).codes_without_score)


def _checked_figures(figures: Mapping[str, float] | None) -> dict[str, float]:
    try:
        checked = {
            str(name): value if type(value) is int else float(value)
            for name, value in (figures or {}).items()
        }
    except (AttributeError, TypeError, ValueError, RuntimeError):
        raise InputError(f"learn must return a dict of numbers, not {quote(figures)}") from None
    if taken := [name for name in _OUR_COLUMNS if name in checked]:
        raise InputError(f"learn returned a figure {taken[0]!r}, but the logs have their own")
    return checked
