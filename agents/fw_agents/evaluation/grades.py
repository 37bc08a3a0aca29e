"""Every grade that applies to one policy: results, blunders, worst case and more."""

import functools
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from fw_agents.common.records import Record
from fw_agents.evaluation.grader import GRADES, Grade, Grader, Options
from fw_agents.evaluation.interruptions import keeping_finished
from fw_agents.evaluation.metering import MAX_CALLS
from fw_agents.evaluation.suite import SUITE_SIZE
from fw_agents.policies.player import Player, load_player
from fw_agents.search.attacks import DEFAULT_WIDTH, MAX_WIDTH
from fw_agents.search.budget import DEFAULT_POSITIONS, MAX_POSITIONS, Budget, check_limits
from fw_agents.search.exploitability import NashConv, nash_conv_of
from fw_agents.search.threads import thread_count
from fw_agents.search.two_threads import TwoThreads
from fw_env import Reseedable, Rules
from fw_env.errors import InputError, check_choice, check_flag, check_int, check_seed, listing
from fw_env.policy import IllegalAnswerError
from fw_env.progress import Progress
from fw_env.rules import SIDES, Side, check_side
from fw_env.specs import PolicySpec

MAX_GAMES = 100_000  # Every move of theirs is held in memory.
_FIRST_POSITIONS = 1000  # Of the suite. They come before all else, as a call tells most there.
_TIMING_SHARE = 0.05  # Of the budget, to learn the policy's speed where the suite is not wanted.
_LEAST_SECONDS = 1.0  # So that a quick policy gets every grade, however short its searches are.
# They are told the grades so far after each step, in a process that may be ended at any moment.
WATCHERS: list[Callable[["Evaluation"], None]] = []


@dataclass(frozen=True)
class Evaluation(Record):
    """A `Grade` for each side, and bounds on `nash_conv` if both have a best response.

    Attributes:
        calls: How many positions the policy was asked about; None without a budget for it.
        interrupted: Whether Ctrl-C or an error ended the work, so that these are the grades so far.
    """

    kind = "evaluation"
    policy: str
    rules: Rules
    seed: int
    sides: dict[Side, Grade]
    calls: int | None = None
    interrupted: bool = False
    nash_conv: NashConv | None = field(init=False)

    def __post_init__(self) -> None:
        found = {side: g.best_response for side, g in self.sides.items() if g.best_response}
        both = nash_conv_of(found) if len(found) == len(SIDES) else None
        object.__setattr__(self, "nash_conv", both)


def evaluate(
    policy: PolicySpec | Player,
    *,
    side: Side | None = None,
    rules: Rules | None = None,
    grades: Iterable[str] | None = None,
    games: int = 1000,
    suite_size: int = SUITE_SIZE,
    seed: int = 0,
    width: int = DEFAULT_WIDTH,
    exact: bool = False,
    max_positions: int = DEFAULT_POSITIONS,
    max_calls: int | None = None,
    max_seconds: float | None = None,
    on_illegal: Literal["raise", "count"] = "raise",
    allow_other_rules: bool = False,
    trust: bool = False,
    progress: Progress = False,
) -> Evaluation:
    """Grade `policy` as `side`, or as every side that it plays.

    A budget goes to the suite first, up to 1,000 positions a side, and the other grades share the
    rest. To search a policy that samples takes a share of 20,000 calls, as its probabilities must
    be checked. After Ctrl-C it returns the grades so far, and if the policy raises an error, that
    has them as `error.grades`. Each side's `missing` and `reduced` say what was left out.

    Without a budget, both sides are graded at once if the policy is `thread_safe`, and is
    `deterministic` or has `reseeded`. That changes no figure.

    Args:
        grades: Some of "results", "suite", "worst_case", "best_response" and "state_values". By
            default, all that apply.
        games: How many are played against each opponent, and against itself for `state_values`.
        suite_size: How many of the fixed suite's positions are used, from its start.
        width: That of the searches. The one for a best response takes 10,000 at most, and its
            responder learns from four times as many games.
        exact: Whether the search for the worst case is exhaustive.
        max_positions: The budget of each search.
        max_calls: How many positions the policy may be asked about in all, for moves,
            probabilities or values. One that declares `deterministic` is asked for no move twice.
        max_seconds: The time of each search, and the time that the policy may take in all. The
            latter is at least a second, and leaves out its first answer, which may load code. The
            command `eval` also ends a policy whose import, or one call, takes 15 seconds more.
        on_illegal: With "count", an answer that is no legal action is counted, and stands for
            the worst legal move. A search that meets one is left out.
    """
    options = Options(
        grades=None if grades is None else _check_grades(grades),
        games=check_int("games", games, 1, MAX_GAMES),
        suite_size=check_int("suite_size", suite_size, 1, SUITE_SIZE),
        seed=check_seed(seed),
        width=check_int("width", width, 1, MAX_WIDTH),
        exact=check_flag("exact", exact),
        max_positions=check_int("max_positions", max_positions, 1, MAX_POSITIONS),
        max_seconds=max_seconds,
        counts_illegal=check_choice("on_illegal", on_illegal, ("raise", "count")) == "count",
        progress=progress,
    )
    if exact and options.grades and "worst_case" not in options.grades:
        warnings.warn('exact: ignored without the grade "worst_case"', stacklevel=2)
    if max_calls is not None:
        check_int("max_calls", max_calls, 1, MAX_CALLS)
    most_calls, most_seconds = check_limits(max_calls, max_seconds)
    player = load_player(
        policy, side, rules, seed=seed, allow_other_rules=allow_other_rules, trust=trust
    )
    sides = player.sides if side is None else (check_side(side),)
    graders: list[Grader] = []
    answers: dict[int, int] = {}
    budget = Budget(
        most_calls,
        max(most_seconds, _LEAST_SECONDS),
        clock=lambda: sum(grader.meter.seconds for grader in graders),
    )
    has_budget = max_calls is not None or max_seconds is not None
    if len(sides) > 1 and not has_budget and _suits_two_threads(player, options):
        threads = TwoThreads()
        for each, shown in zip(sides, (progress, threads.note), strict=True):
            own_options = options._replace(progress=shown)
            graders.append(Grader(player, each, own_options, budget, answers, threads.ask))
        first, second = (functools.partial(_measure_all, [grader], budget) for grader in graders)
        work = functools.partial(threads.run, first, second, progress)
    else:
        graders += [Grader(player, each, options, budget, answers) for each in sides]
        work = functools.partial(_measure_all, graders, budget)

    def result(interrupted: bool) -> Evaluation:
        found = {grader.side: grader.grade(interrupted) for grader in graders}
        calls = budget.spent.positions if has_budget else None
        return Evaluation(player.name, player.rules, options.seed, found, calls, interrupted)

    def tell() -> None:
        for watcher in WATCHERS:
            watcher(result(True))

    for grader in graders:
        grader.after_step = tell
    try:
        return keeping_finished(work, result)
    except IllegalAnswerError as error:
        hint = 'evaluate(on_illegal="count") (eval --on-illegal count) grades it despite that'
        error.args = (f"{error}; {hint}",)
        raise


def _check_grades(grades: Iterable[str]) -> tuple[str, ...]:
    if isinstance(grades, str) or not isinstance(grades, Iterable):
        grades = [grades]
    checked = tuple(check_choice("grade", name, GRADES) for name in grades)
    if not checked:
        raise InputError(f"grades must name at least one of {listing(GRADES)}")
    return checked


def _suits_two_threads(player: Player, options: Options) -> bool:
    """Whether the sides can be graded at once, with the same figures and little more memory."""
    has_own_streams = all(
        agent.deterministic or isinstance(agent.policy, Reseedable)
        for agent in map(player.on, SIDES)
    )
    is_large = options.exact or options.width > DEFAULT_WIDTH  # Such a search fills the cores.
    return player.thread_safe and has_own_streams and not is_large and thread_count() > 1


def _measure_all(graders: list[Grader], budget: Budget) -> None:
    """Each grade gets an equal part of what is left, and passes on what it does not use."""

    def by_side(part: float) -> Iterator[tuple[Grader, Budget]]:
        share = budget.share(part)
        for number, grader in enumerate(graders):
            yield grader, share.share(1 / (len(graders) - number))

    wants_suite = graders[0].is_due("suite")
    if wants_suite or budget.is_timed:
        for grader, share in by_side(1 if wants_suite else _TIMING_SHARE):
            grader.ask_suite(share, _FIRST_POSITIONS)
    for number, name in enumerate(GRADES):
        to_come = [each for each in GRADES[number:] if any(g.is_due(each) for g in graders)]
        for grader, share in by_side(1 / max(len(to_come), 1)):
            grader.measure(name, share)
    if wants_suite:
        for grader, share in by_side(1):
            grader.ask_suite(share)
