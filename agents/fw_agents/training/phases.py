"""Running one learner's phases: its opponents, its start positions and its agents."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fw_agents.common.process import Stopwatch, seed_global_generators
from fw_agents.common.tensors import Tensors, checksum, prefixed, under
from fw_agents.config.settings import SELF_PLAY, Config
from fw_agents.evaluation.suite import fixed_suite
from fw_agents.learners.protocol import Phase, make_learner
from fw_agents.learners.state import unpacked
from fw_agents.policies.both_sides import BothSides
from fw_agents.policies.perfect import Perfect
from fw_agents.policies.player import player_of
from fw_agents.storage.agents import Agent, agents_behind, oracle_marks
from fw_agents.storage.checkpoints import Agents, Checkpoint
from fw_agents.storage.description import LEARNT
from fw_agents.storage.run_folder import as_the_run_reads_it
from fw_agents.training.grading import QUICK_GRADES, FinalGrades, final_grades, quick_grades
from fw_agents.training.practice import (
    half_and_half,
    pick_from_league,
    playing_under,
    start_positions,
)
from fw_agents.training.saving import Saver, take_up_state
from fw_agents.training.schedule import Round, Sides
from fw_env import Policy, Rules, StateArray
from fw_env.errors import InputError, cause_of, check_int, quote
from fw_env.progress import Progress
from fw_env.rules import SIDES, Side, other_side
from fw_env.seeds import derive_seed
from fw_env.specs import PolicySpec, load

LABELS = ("side", "steps", "seconds")  # The columns that say which phase a row is about.


class Outside(NamedTuple):
    """What a run is given beside its config.

    Attributes:
        opponent: Where `opponent` is a callable and not a spec.
        trust: Whether `init` and `opponent` may import the code that they name.
        starts: Those of `starts.positions`.
    """

    opponent: Policy | None = None
    trust: bool = False
    starts: StateArray | None = None


class PhaseResult(NamedTuple):
    """What a learner's phase adds to the logs and the checkpoint.

    Attributes:
        figures: The learner's own.
        grades: The quick grades, for the sides that were graded.
        agents: By their names in the checkpoint, as are the `tensors`.
        steps: The learner's steps so far.
    """

    figures: dict[str, float]
    grades: dict[Side, dict[str, Any]]
    agents: dict[str, Agent]
    tensors: Tensors
    steps: int
    is_finished: bool
    seconds: float
    cpu_seconds: float


def load_opponent(config: Config, rules: Rules, side: Side, outside: Outside) -> Policy:
    """The fixed opponent of the learner that plays `side`."""
    try:
        spec: PolicySpec | None = outside.opponent
        if spec is None:
            spec = as_the_run_reads_it(config.opponent, config)
        return load(
            spec,
            rules=rules,
            side=other_side(side),
            allow_other_rules=config.allow_other_rules,
            trust=outside.trust,
        )
    except InputError as error:
        raise InputError(f"opponent ({', '.join(SELF_PLAY)} or a policy): {error}") from None


def _warn_of_unused_agents(init: BothSides) -> None:
    if len({checksum(agent.tensors) for agent in agents_behind(init)}) > 1:
        warnings.warn(
            "init has an agent for each side, but this method starts from one. It takes the"
            " cleaners': for the other, give the run's folder waves as init",
            stacklevel=2,
        )


class PhaseRunner:
    """One learner, which plays `sides`. Making one checks all that it needs, and writes nothing."""

    def __init__(self, config: Config, sides: Sides, outside: Outside) -> None:
        self._config = config
        self._sides = sides
        self._outside = outside
        self._all_rules = list(dict.fromkeys(config.trained_rules))
        self._opponents = {
            (rules, side): load_opponent(config, rules, side, outside)
            for rules in self._all_rules
            for side in (() if config.opponent in SELF_PLAY else sides)
        }
        given = outside.starts or StateArray.initial(0, config.rules)
        self._given = given[np.isin(given.to_move, [SIDES.index(side) for side in sides])]
        self._learner = learner = make_learner(config, sides)
        self.multiple = check_int("steps_multiple", getattr(learner, "steps_multiple", 1), 1, 2**32)
        self.extra_phases = check_int("extra_phases", getattr(learner, "extra_phases", 0), 0, 10**5)
        self.seeks_proof = self.extra_phases > 0 and hasattr(learner, "proved")
        self._saver = Saver(learner, config, sides, outside.starts)
        self._leagues: dict[Side, list[Agent]] = {side: [] for side in sides}
        self._kept = [side for side in sides if side in config.kept_sides]
        self._trained_on = {
            side: np.zeros(len(fixed_suite(config.rules, side).states), np.bool_)
            for side in (self._kept if config.oracle else ())
        }

    def begin(self, checkpoint: Checkpoint) -> Agents:
        """Go on from the checkpoint, or else from `init`. Returns how the learner then plays."""
        if checkpoint.state.rows:
            self._resume(checkpoint)
        else:
            for opponent in self._opponents.values():
                self._note_oracle(opponent, "the opponent")
            if self._config.init is not None:
                self._warm_start(self._config.init)
        return self._saver.agents(0)[0]

    def _note_oracle(self, policy: Policy, name: str) -> None:
        marks = oracle_marks(policy) | ({LEARNT} if isinstance(policy, Perfect) else set())
        if LEARNT in marks and not self._config.oracle:
            raise InputError(f"{name} learnt from the oracle, but oracle=false forbids it")
        self._saver.marks |= marks

    def _resume(self, checkpoint: Checkpoint) -> None:
        try:
            own = under(f"learner/{self._sides[0]}", checkpoint.tensors)
            self._learner.load_state_dict(unpacked(own))
            for side, seen in self._trained_on.items():
                seen[:] = checkpoint.tensors[f"trained_on/{side}"]
        except (KeyError, RuntimeError, ValueError) as error:
            cause = f"the checkpoint does not fit its config.yaml ({cause_of(error)})"
            raise InputError(cause) from error
        last = checkpoint.agents[f"last/{self._sides[0]}"]
        self._saver.marks |= last.description.oracle_marks()
        for side, members in self._leagues.items():
            while member := checkpoint.agents.get(f"league/{side}/{len(members)}"):
                members.append(member)

    def _warm_start(self, init: str) -> None:
        policy = load(as_the_run_reads_it(init, self._config), trust=self._outside.trust)
        player = player_of(policy)
        if player.error_rate or player.on(player.sides[0]).temperature != 1:
            raise InputError("init gives only weights, so it takes no error_rate or temperature")
        sides = [side for side in self._sides if side in player.sides]
        if not sides and not self._config.allow_other_rules:
            if self._kept:
                raise InputError(
                    f"init {quote(init)} has no agent for the {self._kept[0]}:"
                    " allow_other_rules=true starts from that of the other side"
                )
            return  # A learner that only serves as an opponent may start afresh.
        if isinstance(policy, BothSides):
            if len(self._kept) > 1 and hasattr(self._learner, "warm_start"):
                _warn_of_unused_agents(policy)
            policy = policy.agents[(self._kept or sides)[0]]
        self._note_oracle(policy, f"init {quote(init)}")
        if hasattr(self._learner, "warm_start"):
            self._learner.warm_start(policy)
        else:
            take_up_state(self._learner, policy, self._config.method)

    def train(
        self, this: Round, agents: Agents, on_steps: Callable[[int], None] | None = None
    ) -> PhaseResult:
        """Run its phase of this round. `agents` are how all learners play at its start."""
        config = self._config
        seed = derive_seed(config.seed, SIDES.index(self._sides[0]), this.number)
        with Stopwatch() as watch:
            rivals = self._pick_rivals(agents, derive_seed(seed, 5))
            practice = {
                rules: (self._opponents_under(rules, rivals), self._starts(rules, agents, seed))
                for rules in self._all_rules
            }
            opponents, starts = practice.get(config.rules, practice[self._all_rules[0]])
            phase = Phase(
                number=this.number,
                seed=seed,
                steps=this.steps,
                total_steps=this.phases * this.steps,
                opponents=opponents,
                starts=starts,
                _on_steps=on_steps,
                _variants=practice,
            )
            seed_global_generators(seed)
            figures = _checked_figures(self._learner.learn(phase))

        is_finished = phase._finished.is_set()
        phases_trained = this.number if is_finished else this.number + 1
        steps = min(phases_trained, this.phases) * this.steps
        trained, state = self._saver.agents(steps)
        grades = {}
        if is_finished or this.is_graded:
            grades = {side: quick_grades(trained[side], side, config) for side in self._kept}
        named = {f"last/{side}": agent for side, agent in trained.items()}
        for side, members in self._leagues.items():
            named |= {f"league/{side}/{index}": agent for index, agent in enumerate(members)}
        return PhaseResult(
            figures=figures,
            grades=grades,
            agents=named,
            tensors=prefixed(f"learner/{self._sides[0]}", state) | self._overlap_with(phase._seen),
            steps=steps,
            is_finished=is_finished,
            seconds=watch.seconds,
            cpu_seconds=watch.cpu_seconds,
        )

    def grade(self, agents: Agents, name: str, progress: Progress) -> dict[Side, FinalGrades]:
        """The final grades of those among `agents` that are its own."""
        others = {other_side(side): agents[side] for side in self._config.kept_sides}
        return {
            side: final_grades(agents[side], side, self._config, name, progress, others.get(side))
            for side in self._kept
        }

    def _pick_rivals(self, agents: Agents, seed: int) -> dict[Side, list[Agent]]:
        """In self-play, those that each of the learner's sides plays against."""
        if self._opponents or len(agents) < len(SIDES):
            return {}
        picked = {}
        for side in self._sides:
            latest = agents[other_side(side)]
            picked[side] = [latest]
            if self._config.opponent == "league":
                members = self._leagues[side]
                members.append(latest._replace(state={}))
                picked[side] = pick_from_league(members, agents[side], side, self._config, seed)
        return picked

    def _opponents_under(self, rules: Rules, picked: dict[Side, list[Agent]]) -> tuple[Policy, ...]:
        """For a learner of both sides, each opponent plays both too."""
        by_side = [[fixed] for (own, _), fixed in self._opponents.items() if own == rules]
        for agents in picked.values():
            by_side.append([playing_under(rules, a, self._config, sample=True) for a in agents])
        if len(by_side) == 1:
            return tuple(by_side[0])
        return tuple(BothSides({"waves": w, "cleaners": c}) for w, c in zip(*by_side, strict=True))

    def _starts(self, rules: Rules, agents: Agents, seed: int) -> StateArray:
        config = self._config
        seed = derive_seed(seed, 4)
        parts = [start_positions(config, rules, side, agents[side], seed) for side in self._sides]
        drawn = StateArray.concatenate(parts)
        if rules != config.rules:
            return drawn
        if config.format <= 3:
            return StateArray.concatenate([drawn, self._given])
        return half_and_half(drawn, self._given)

    def _overlap_with(self, seen: list[StateArray]) -> Tensors:
        """Under other rules too, as a network sees the same board there."""
        codes = np.concatenate([states.codes_without_score for states in (self._given, *seen)])
        for side, trained_on in self._trained_on.items():
            suite = fixed_suite(self._config.rules, side).states
            trained_on |= np.isin(suite.codes_without_score, codes)
        return {f"trained_on/{side}": marks for side, marks in self._trained_on.items()}


def _checked_figures(figures: Mapping[str, float] | None) -> dict[str, float]:
    """One with the name of a grade gets another, so that it is never taken for that grade."""
    checked = {}
    try:
        for name, value in (figures or {}).items():
            column = f"learner_{name}" if name in QUICK_GRADES else str(name)
            checked[column] = value if type(value) is int else float(value)
    except (AttributeError, TypeError, ValueError, RuntimeError):
        raise InputError(f"learn must return a dict of numbers, not {quote(figures)}") from None
    for name in LABELS:
        if name in checked:
            raise InputError(f"learn returned a figure {name!r}, but the logs have their own")
    return checked
