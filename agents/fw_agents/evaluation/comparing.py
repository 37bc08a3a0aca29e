"""Grading many policies on the same games and positions, here or each in a process of its own."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from fw_agents.common.isolation import Outcome
from fw_agents.common.workers import check_workers, share_out
from fw_agents.evaluation.comparison import Comparison, comparison_of
from fw_agents.evaluation.entries import Entry, Methods, entries_of
from fw_agents.evaluation.grades import MAX_GAMES
from fw_agents.evaluation.interruptions import keeping_finished
from fw_agents.evaluation.scores import BEST_RESPONSE, BLUNDER_RATE, NASH_CONV, Graded, Scorer
from fw_agents.evaluation.suite import fixed_suite
from fw_agents.policies.lookahead import Lookahead
from fw_agents.policies.player import Player, load_players, name_of
from fw_agents.search.best_response import MAX_WIDTH
from fw_agents.search.budget import MAX_POSITIONS, check_limits
from fw_env import Rules
from fw_env.errors import InputError, check_flag, check_int, check_seed, quote
from fw_env.progress import Progress, progress_bar
from fw_env.rules import DEFAULT_RULES, SIDES, Side, check_side
from fw_env.specs import PolicySpec, is_named, python_file, split_path

DEFAULT_WIDTH = 1000
_EXACT_CLEANERS = 3
EXACT_POSITIONS = 6_000_000  # Enough for any policy with so many, in a few seconds.
FULL_POSITIONS = 10**9  # Enough for our networks with seven.
_LOADING_SECONDS = 60  # Without a budget, all wait no longer for one policy to tell its rules.
Runner = Callable[..., Generator[tuple[int, Outcome], None, None]]


def compare(
    methods: Methods,
    *,
    side: Side | None = None,
    rules: Rules | None = None,
    games: int = 1000,
    width: int = DEFAULT_WIDTH,
    exact: bool = False,
    max_positions: int | None = None,
    curves: str | None = None,
    max_seconds: float | None = None,
    forbid_oracle: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    allow_other_rules: bool = False,
    trust: bool = False,
    progress: Progress = False,
) -> Comparison:
    """Compare methods, each given as its name and a policy for each of its training seeds.

    A pattern such as `runs/ppo-*` stands for its matches; only `*` and `?` are wild. `methods` may
    also be a sweep's folder, with options such as `:sample=true`. Each of its settings is then a
    method.

    Each seed's score is the one that `evaluate` gives with the same `games`, `width` and `seed`,
    or the exact value where `evaluate` only bounds a best response. Each gets all the figures that
    it can be given, and `missing` says why it lacks any. Two agents of one run, such as `RUN` and
    `RUN/last`, are refused as seeds of one method.

    With `exact`, or up to three cleaners and no less than the default budget, NashConv ranks the
    methods; with a `side`, that side's value against a best response does. Blunders decide ties.
    Otherwise the blunder rate ranks, as the mean of both sides unless there is a `side`.

    The methods' seeds are graded in turns. After Ctrl-C it returns those that are finished, and if
    a policy raises an error, that has them as `error.grades`. The others are among the `faults`.

    With any of `max_seconds`, `forbid_oracle`, `workers` and `scheduler`, each run and snapshot is
    graded in a new process, on one thread and without standard input. One that cannot be loaded,
    raises, exits, crashes or hangs then gets a row with its `fault`, and the others go on. This is
    no sandbox: a policy's code runs with your rights.

    Args:
        side: By default, each side that a policy plays.
        rules: By default the first that two policies declare, or else the first that one does.
            A `FILE.py:attribute` that declares none counts for the standard game.
        games: How many each policy plays against each opponent.
        width: That of the beams which bound a best response.
        exact: Give each exact best response a budget of a billion positions. The value of a long
            search stays in the cache folder for 30 days, if the policy's content is known.
        max_positions: That budget; without `exact`, 6 million by default. Past it, bounds remain.
        curves: "cpu_seconds" or "steps" also grades the runs' snapshots, for learning curves.
            A numeric key of a sweep, such as "network.width", gives curves across its runs.
        max_seconds: Each run's budget, as in `evaluate`. A process is ended if its import, or one
            call of its policy, takes 15 seconds more than that. Without it, nothing counts as hung.
        forbid_oracle: Refuse a policy that asks the solved table, as it loads or as it plays, even
            if it catches the error that it gets for an answer.
        workers: How many processes work at once; by default, one for each core.
        scheduler: The address of a Dask scheduler, whose workers start those processes instead.
            They must see your files under the same paths. It needs the extra `sweep`.
    """
    check_flag("exact", exact)
    if max_positions is None:
        max_positions = FULL_POSITIONS if exact else EXACT_POSITIONS
    check_limits(None, max_seconds)
    scorer = Scorer(
        side=None if side is None else check_side(side),
        games=check_int("games", games, 1, MAX_GAMES),
        width=check_int("width", width, 1, MAX_WIDTH),
        max_positions=check_int("max_positions", max_positions, 1, MAX_POSITIONS),
        max_seconds=max_seconds,
        forbid_oracle=check_flag("forbid_oracle", forbid_oracle),
        seed=check_seed(seed),
        allow_other_rules=check_flag("allow_other_rules", allow_other_rules),
        trust=check_flag("trust", trust),
    )
    is_apart = forbid_oracle or (max_seconds, workers, scheduler) != (None, None, None)
    workers = check_workers(workers, scheduler)
    run = partial(share_out, workers=workers, scheduler=scheduler) if is_apart else _run_here
    entries, column = entries_of(methods, side, curves)
    specs = [entry.spec for entry in entries if not entry.is_snapshot]
    settled = _common_rules(specs, rules, scorer, run)
    ranked_by = BLUNDER_RATE  # Loose bounds would rank nothing.
    if exact or (settled.cleaners <= _EXACT_CLEANERS and max_positions >= EXACT_POSITIONS):
        ranked_by = BEST_RESPONSE if side else NASH_CONV
    given: list[Any] = [entry.spec for entry in entries]
    if not is_apart:
        loaded = load_players([(spec, side) for spec in specs], settled, **scorer.loading)
        _check_common_side(loaded)
        given[: len(loaded)] = loaded
    elif scheduler is None:
        for each in SIDES:  # Once and on all cores, and not in the first processes' time.
            fixed_suite(settled, each)
    grade = scorer.grade_alone if is_apart else scorer.grade
    works = {entries[i].content: partial(grade, given[i], settled) for i in _turns(entries)}
    contents = list(works)
    graded: dict[object, Graded] = {}

    def work() -> None:
        with (
            progress_bar("Grading", len(works), shown=progress) as advance,
            closing(run(list(works.values()), in_order=False, max_seconds=max_seconds)) as outcomes,
        ):
            for index, (found, error) in outcomes:
                graded[contents[index]] = Graded(fault=str(error)) if error else found
                advance(1)

    def result(interrupted: bool) -> Comparison | None:
        if not graded:
            return None
        unfinished = Graded(fault="grading was interrupted")
        done = [(entry, graded.get(entry.content, unfinished)) for entry in entries]
        return comparison_of(done, scorer, settled, ranked_by, column, interrupted)

    return keeping_finished(work, result)


def _run_here(
    works: Sequence[Callable[[], Any]], **_: Any
) -> Generator[tuple[int, Outcome], None, None]:
    for index, work in enumerate(works):
        yield index, Outcome(work())


def _common_rules(
    specs: list[PolicySpec], rules: Rules | None, scorer: Scorer, run: Runner
) -> Rules:
    """One wrong entry must not choose the game for all. This also refuses a name's bad options."""
    asked = [spec for spec in specs if rules is None and not is_named(spec)]
    declared: list[Rules] = []
    votes = []
    works = [partial(scorer.declared_rules, spec) for spec in asked]
    seconds = scorer.max_seconds or _LOADING_SECONDS
    with closing(run(works, in_order=True, max_seconds=seconds)) as outcomes:
        for index, (own, error) in outcomes:
            is_file = python_file(split_path(name_of(asked[index]))[0])
            vote = own or (DEFAULT_RULES if is_file and not error else None)
            if vote and vote in votes and not scorer.allow_other_rules:
                declared = [vote]
                break
            votes.append(vote)
            declared += [own] if own else []
    # These stand for the policies, whose code must not run in this process.
    wanted: list[tuple[PolicySpec, Side | None]] = [
        (Lookahead(rules=each), None)
        for each in (declared if scorer.allow_other_rules else declared[:1])
    ]
    wanted += [(spec, scorer.side) for spec in specs if is_named(spec)]
    return load_players(wanted or [("random", None)], rules, **scorer.loading)[0].rules


def _check_common_side(players: list[Player]) -> None:
    lacking = {side: [p.name for p in players if side not in p.sides] for side in SIDES}
    if all(lacking.values()):
        causes = [f"{quote(names[0])} does not play the {side}" for side, names in lacking.items()]
        raise InputError(f"the policies have no side in common: {', and '.join(causes)}")


def _turns(entries: list[Entry]) -> list[int]:
    """Their indices: each method's first seed, then each one's second, and last the snapshots."""
    counters: dict[str, Iterator[int]] = defaultdict(itertools.count)
    places = [(entry.is_snapshot, next(counters[entry.method])) for entry in entries]
    return sorted(range(len(entries)), key=places.__getitem__)
