"""The scores of each run in a comparison, which are those of `evaluate`."""

import itertools
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fw_agents.common.intervals import Estimate
from fw_agents.common.isolation import watched
from fw_agents.common.process import exit_quickly, seed_global_generators
from fw_agents.evaluation.exact_values import exact_saved
from fw_agents.evaluation.grader import Grade
from fw_agents.evaluation.grades import evaluate
from fw_agents.evaluation.matches import OPPONENTS
from fw_agents.evaluation.metering import all_led_through
from fw_agents.policies.player import Player, UngradableError, load_player, probes_for
from fw_agents.search.checks import samples
from fw_agents.search.ways_of_playing import way_of
from fw_env import Rules
from fw_env.rules import SIDES, Side, check_rules
from fw_env.solver.cache import oracle_for
from fw_env.solver.oracle import oracle_forbidden
from fw_env.specs import PolicySpec, load

BLUNDER_RATE = "blunder_rate"
BEST_RESPONSE = "saved_against_best_response"
NASH_CONV = "nash_conv"
FigureKey = tuple[Side | None, str]  # The side is None for a figure about both.
UNSEARCHED = (*(f"saved_against_{opponent}" for opponent in OPPONENTS), BLUNDER_RATE)
FIGURES: list[FigureKey] = [
    *itertools.product(SIDES, (*UNSEARCHED, BEST_RESPONSE)),
    (None, NASH_CONV),
]
_GRADES = ("suite", "results", "best_response")


class Score(NamedTuple):
    """`lower` and `upper` differ from `mean` only where a search was not exact."""

    mean: float
    lower: float
    upper: float

    @classmethod
    def of(cls, value: float) -> "Score":
        return cls(value, value, value)


@dataclass
class Graded:
    """One run or snapshot.

    Attributes:
        sampled: The scores that come from games or from the suite, with their intervals over those.
        ways: How it chooses its moves on each side.
        missing: Why it has no such score, for each side that it plays.
        reduced: What the budget has cut short.
        fault: Why it was not graded at all.
    """

    scores: dict[FigureKey, Score] = field(default_factory=dict)
    sampled: dict[FigureKey, Estimate] = field(default_factory=dict)
    ways: list[str] = field(default_factory=list)
    missing: dict[FigureKey, str] = field(default_factory=dict)
    reduced: list[str] = field(default_factory=list)
    fault: str | None = None

    def add_sampled(self, key: FigureKey, estimate: Estimate) -> None:
        self.scores[key] = Score.of(estimate.mean)
        self.sampled[key] = estimate


@dataclass(frozen=True)
class Scorer:
    """The options of `compare`, checked."""

    side: Side | None
    games: int
    width: int
    max_positions: int
    max_seconds: float | None
    forbid_oracle: bool
    seed: int
    allow_other_rules: bool
    trust: bool

    def declared_rules(self, spec: PolicySpec) -> Rules | None:
        policy = self._guarded(lambda: load(spec, trust=self.trust))
        rules = getattr(policy, "rules", None)
        return None if rules is None else check_rules(rules)

    @property
    def loading(self) -> dict[str, Any]:
        return {"seed": self.seed, "allow_other_rules": self.allow_other_rules, "trust": self.trust}

    def grade_alone(self, spec: PolicySpec, rules: Rules) -> Graded:
        """In a process of its own."""
        oracle_for(rules)  # A worker on another machine may have to solve it.
        seed_global_generators(self.seed)
        exit_quickly()
        player = self._guarded(lambda: load_player(spec, self.side, rules, **self.loading))
        return self.grade(all_led_through(player, self._guarded), rules)

    def _guarded(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """For the policy's own code. The grading around it does ask the oracle."""
        if not self.forbid_oracle:
            return watched(function, *arguments)
        with oracle_forbidden("forbid_oracle") as refusals:
            answer = watched(function, *arguments)
        if refusals:  # It has caught that, and so plays otherwise than `evaluate` would see it.
            raise refusals[0]
        return answer

    def grade(self, spec: PolicySpec | Player, rules: Rules) -> Graded:
        player = load_player(spec, self.side, rules, **self.loading)
        started = time.monotonic()
        evaluation = evaluate(
            player,
            grades=_GRADES,
            games=self.games,
            width=self.width,
            seed=self.seed,
            max_seconds=self.max_seconds,
        )
        if evaluation.interrupted:
            raise KeyboardInterrupt
        seconds = self.max_seconds  # What each side's exact search gets of it.
        if seconds is not None:
            seconds = max(seconds - (time.monotonic() - started), 0) / len(player.sides)
        graded = Graded()
        for side, grade in evaluation.sides.items():
            _add_games_and_suite(graded, grade)
            if score := self._against_best_response(player, grade, seconds):
                graded.scores[side, BEST_RESPONSE] = score
            else:
                graded.missing[side, BEST_RESPONSE] = grade.missing["best_response"]
            graded.ways.append(self._way_of(player.on(side), grade))
        low, high = (graded.scores.get((side, BEST_RESPONSE)) for side in SIDES)
        if low and high:
            gap = Score(high.mean - low.mean, high.lower - low.upper, high.upper - low.lower)
            graded.scores[None, NASH_CONV] = gap
        return graded

    def _against_best_response(
        self, player: Player, grade: Grade, seconds: float | None
    ) -> Score | None:
        found = grade.best_response
        if found is None:
            return None
        value = found.value
        if value is None and seconds != 0:
            with suppress(UngradableError):
                value = exact_saved(player, grade.side, self.max_positions, seconds)
        if value is not None:
            return Score.of(value)
        played = grade.against_responder
        return Score(played.saved.mean if played else found.reached, found.lower, found.upper)

    def _way_of(self, agent: Player, grade: Grade) -> str:
        """How it is seen to choose its moves, in words."""
        if grade.best_response:
            return way_of(agent, samples=grade.best_response.samples)
        if self.max_seconds is not None:  # It may be too slow to be asked more.
            return grade.plays
        try:
            draws = samples(agent, probes_for(agent.rules, grade.side))
        except UngradableError:  # It does, but has no probabilities.
            draws = True
        return way_of(agent, samples=draws)


def _add_games_and_suite(graded: Graded, grade: Grade) -> None:
    side = grade.side
    for opponent in OPPONENTS:
        figure = f"saved_against_{opponent}"
        if result := grade.results.get(opponent):
            graded.add_sampled((side, figure), result.saved)
        else:
            graded.missing[side, figure] = grade.missing.get("results") or grade.reduced["results"]
    if grade.suite and grade.suite.overall:
        graded.add_sampled((side, BLUNDER_RATE), grade.suite.overall.rate)
    else:
        cause = "no choice of this side matters under these rules"
        graded.missing[side, BLUNDER_RATE] = grade.missing.get("suite", cause)
    for name in "suite", "results":
        if name in grade.reduced:
            graded.reduced.append(f"as the {side}, {grade.reduced[name]}")
