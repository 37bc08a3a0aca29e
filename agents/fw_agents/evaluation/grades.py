"""Every grade that applies to one policy: results, blunders, worst case and more."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from fw_agents.evaluation.blunders import BlunderReport, count_blunders
from fw_agents.evaluation.matches import MatchResult, summarise
from fw_agents.evaluation.suite import fixed_suite, suite_digest
from fw_agents.evaluation.value_errors import ValueReport, grade_values
from fw_agents.oracles import oracle_for
from fw_agents.policies.answers import UngradableError
from fw_agents.policies.interface import Player, PolicySpec, load, load_player, reseed
from fw_agents.records import Record, Shown
from fw_agents.rollouts import Decisions, draw_starts, rollout_as
from fw_agents.search.attacks import DEFAULT_WIDTH, AttackResult, attack
from fw_agents.search.best_response import BestResponse, NashConv, nash_conv_of, respond_to
from fw_agents.search.budget import DEFAULT_POSITIONS, Budget
from fw_env import Rules
from fw_env.errors import InputError, check_int, check_seed
from fw_env.progress import Progress, progress_bar
from fw_env.rules import SIDES, Side, sign_of
from fw_env.seeds import derive_seed

Found = TypeVar("Found")
OPPONENTS = ("random", "lookahead", "perfect")
MAX_GAMES = 100_000  # Every move of theirs is held in memory.


@dataclass(frozen=True)
class Grade(Shown):
    """One side's grades.

    Attributes:
        results: The match against each opponent, by its name.
        own_games: Blunders in all of those games.
        suite: Blunders on the fixed suite, whose hash is `suite_sha256`.
        worst_case: An attack on the policy or, if it samples, on its most likely move.
        best_response: For a policy that samples, bounds on what it gets as it plays.
        against_responder: Its match against the opponent that that search found.
        state_values: For a policy that has them, their errors on the fixed suite.
        missing: Why a search or `state_values` is None though it was due, by its name.
    """

    policy: str
    side: Side
    results: dict[str, MatchResult]
    own_games: BlunderReport
    suite: BlunderReport
    suite_sha256: str
    worst_case: AttackResult | None
    best_response: BestResponse | None
    against_responder: MatchResult | None
    state_values: ValueReport | None
    missing: dict[str, str]


@dataclass(frozen=True)
class Evaluation(Record):
    """A `Grade` for each side, and bounds on `nash_conv` if both have a best response."""

    kind = "evaluation"
    policy: str
    rules: Rules
    seed: int
    sides: dict[Side, Grade]
    nash_conv: NashConv | None = field(init=False)

    def __post_init__(self) -> None:
        found = {side: g.best_response for side, g in self.sides.items() if g.best_response}
        both = nash_conv_of(found) if len(found) == len(SIDES) else None
        object.__setattr__(self, "nash_conv", both)


class _Limits(NamedTuple):
    width: int
    exact: bool
    max_positions: int
    max_seconds: float | None


def evaluate(
    policy: PolicySpec | Player,
    *,
    side: Side | None = None,
    rules: Rules | None = None,
    games: int = 1000,
    seed: int = 0,
    width: int = DEFAULT_WIDTH,
    exact: bool = False,
    max_positions: int = DEFAULT_POSITIONS,
    max_seconds: float | None = None,
    allow_other_rules: bool = False,
    trust: bool = False,
    progress: Progress = False,
) -> Evaluation:
    """Grade `policy` as `side`, or as every side that it plays.

    `games` are played against each opponent. `width`, `exact` and the budgets go to `attack`.
    `best_response` gets budgets of the same size, and `width` up to the default.
    """
    seed, games = check_seed(seed), check_int("games", games, 1, MAX_GAMES)
    player = load_player(
        policy, side, rules, seed=seed, allow_other_rules=allow_other_rules, trust=trust
    )
    limits = _Limits(width, exact, max_positions, max_seconds)
    grades = {each: _grade(player, each, games, seed, limits, progress) for each in player.sides}
    return Evaluation(player.name, player.rules, seed, grades)


def _grade(
    player: Player, side: Side, games: int, seed: int, limits: _Limits, progress: Progress
) -> Grade:
    missing: dict[str, str] = {}

    def unless(fault: type[InputError], name: str, measure: Callable[[], Found]) -> Found | None:
        try:
            return measure()
        except fault as error:
            missing[name] = str(error)
            return None

    worst = unless(
        UngradableError,
        "worst_case",
        lambda: attack(player, side=side, seed=seed, progress=progress, **limits._asdict()),
    )
    with progress_bar(f"Grading the {side}", 2, shown=progress) as advance:
        results, decisions = play_opponents(player, side, OPPONENTS, games, seed)
        advance(1)
        suite, oracle = fixed_suite(player.rules, side), oracle_for(player.rules)
        own_games = count_blunders(oracle, decisions)
        on_suite = count_blunders(oracle, suite.answers_of(reseed(player.policy, seed)))
        advance(1)
    response, values, agent = None, None, player.on(side)
    if worst is None or worst.most_likely_move:
        budget = Budget(limits.max_positions, limits.max_seconds)
        narrow = min(limits.width, DEFAULT_WIDTH)
        response = unless(
            UngradableError,
            "best_response",
            lambda: respond_to(player, side, width=narrow, budget=budget, progress=progress),
        )
    if agent.traits.state_values:
        values = unless(InputError, "state_values", lambda: grade_values(agent, oracle, suite))
    return Grade(
        policy=player.name,
        side=side,
        results=results,
        own_games=own_games,
        suite=on_suite,
        suite_sha256=suite_digest(player.rules, side),
        worst_case=worst,
        best_response=response,
        against_responder=_play_responder(player, response, games, seed) if response else None,
        state_values=values,
        missing=missing,
    )


def _play_responder(player: Player, found: BestResponse, games: int, seed: int) -> MatchResult:
    """It often gets more than is proved, as the policy also errs on the lines that were dropped."""
    starts, seed = draw_starts(player.rules, games, 0, seed), derive_seed(seed, len(OPPONENTS))
    played = rollout_as(found.side, player.policy, found.policy, starts, seed)
    first, second = (player.name, "responder")[:: sign_of(found.side)]
    return summarise(played, (first, second), player.rules, seed, 0)


def play_opponents(
    player: Player, side: Side, opponents: Sequence[str], games: int, seed: int
) -> tuple[dict[str, MatchResult], Decisions]:
    """The match against each opponent, and all of the player's moves in them."""
    rules, results, parts = player.rules, {}, []
    starts = draw_starts(rules, games, 0, seed)
    for number, opponent in enumerate(opponents):
        match_seed = derive_seed(seed, number)
        played = rollout_as(side, player.policy, load(opponent, rules=rules), starts, match_seed)
        own = played.decisions_of(side)
        parts.append(own._replace(games=own.games + number * games))
        first, second = (player.name, opponent)[:: sign_of(side)]
        results[opponent] = summarise(played, (first, second), rules, match_seed, 0)
    return results, Decisions.concatenate(parts)
