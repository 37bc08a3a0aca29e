"""Several methods of several seeds each, graded on the same work. A seed is one sample."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fw_agents.common.intervals import Estimate, interquartile_mean, probability_of_more
from fw_agents.common.isolation import Outcome
from fw_agents.common.records import DRAWERS, Part, Record
from fw_agents.common.workers import check_workers, share_out
from fw_agents.evaluation.entries import Entry, Methods, entries_of
from fw_agents.evaluation.grades import MAX_GAMES
from fw_agents.evaluation.interruptions import keeping_finished
from fw_agents.evaluation.scores import (
    BEST_RESPONSE,
    BLUNDER_RATE,
    FIGURES,
    NASH_CONV,
    UNSEARCHED,
    FigureKey,
    Graded,
    Scorer,
)
from fw_agents.evaluation.suite import fixed_suite
from fw_agents.policies.lookahead import Lookahead
from fw_agents.policies.player import Player, load_players, name_of
from fw_agents.search.best_response import MAX_WIDTH
from fw_agents.search.budget import MAX_POSITIONS, check_limits
from fw_env import Rules
from fw_env.arrays import Doubles
from fw_env.errors import InputError, check_flag, check_int, check_seed, quote
from fw_env.progress import Progress, progress_bar
from fw_env.rules import DEFAULT_RULES, SIDES, Side, check_side
from fw_env.specs import PolicySpec, is_named, python_file, split_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DEFAULT_WIDTH = 1000
EXACT_POSITIONS = 6_000_000  # Enough for any policy with three cleaners, in a few seconds.
FULL_POSITIONS = 10**9  # Enough for our networks with seven.
_LOADING_SECONDS = 60  # Without a budget, all wait no longer for one policy to tell its rules.
_DIGITS = 9  # Scores that differ by rounding alone are a tie.
Runner = Callable[..., Generator[tuple[int, Outcome], None, None]]


@dataclass(frozen=True)
class Compared(Part):
    """One figure. The dicts are by the method's name, for those whose graded seeds all have it.

    Attributes:
        scores: The figure for each seed, in the order given.
        iqm: Their interquartile mean. One seed has no interval over seeds, so `low` and `high` are
            then the ends of the possible range.
        beats: `beats[a][b]` is the probability that a seed of a does better than one of b.
        bounds: None, unless some search for a best response was not exact. Then these are each
            seed's proved lower and upper bound, and `scores` only flatter: they are from matches
            against the opponents found. The intervals then cover all values within the bounds,
            and `beats` takes two seeds whose bounds overlap for a tie.
    """

    more_is_better: bool
    scores: dict[str, tuple[float, ...]]
    iqm: dict[str, Estimate]
    beats: dict[str, dict[str, Estimate]]
    bounds: dict[str, tuple[tuple[float, float], ...]] | None


@dataclass(frozen=True)
class Curve(Part):
    """One seed's snapshots: the CPU seconds or steps `spent` at each, and their `scores` by
    figure."""

    spent: tuple[float, ...]
    scores: dict[str, tuple[float, ...]]


@dataclass(frozen=True)
class Comparison(Record):
    """How some methods compare.

    Attributes:
        methods: The names of each method's policies that were graded.
        sides: `sides[side][figure]`. The figures are `blunder_rate` on the fixed suite, and
            `saved_against_` each of random, lookahead, perfect and best_response.
        missing: `missing[side][figure]` says which policies lack that figure, and why.
        plays: How each method's policies choose their moves, in words.
        nash_conv: None unless some method has `saved_against_best_response` on both sides.
        curves: `curves[side][method]` has a `Curve` for each seed with snapshots. The snapshots'
            best responses, and the curves against a sweep's key, are in `rows`.
        curves_against: The column of `rows` that the curves are drawn against, or None.
        interrupted: Whether Ctrl-C or an error ended the work, so that these are the seeds so far.
        faults: `faults[method][spec]` says why that run or snapshot could not be graded.
        keys: The columns of `rows` for the keys that a sweep varies. Where a row has that name
            already, the key's column is `config.steps`, `config.cpu_seconds` or `config.method`.
        rows: A dict for each run and, with curves, each snapshot, ready for `pandas.DataFrame`.
            All have the same keys, with None for what does not apply: `method`, `run`, `snapshot`,
            the checkpoint's `steps`, the `cpu_seconds` of the snapshot or else of the whole run,
            `plays`, the `keys`, the figures, what `max_seconds` has `reduced`, and the `fault`.
            The figures are named as in `waves_blunder_rate`, whose interval on the suite ends in
            `_low` and `_high`. `nash_conv` and the best responses are None unless they are exact,
            and their proved bounds end in `_lower` and `_upper`.
    """

    kind = "comparison"
    methods: dict[str, tuple[str, ...]]
    rules: Rules
    seed: int
    games: int
    width: int
    sides: dict[Side, dict[str, Compared]]
    missing: dict[Side, dict[str, str]]
    plays: dict[str, str]
    nash_conv: Compared | None
    curves: dict[Side, dict[str, tuple[Curve, ...]]]
    curves_against: str | None
    interrupted: bool
    faults: dict[str, dict[str, str]] = field(default_factory=dict)
    keys: tuple[str, ...] = ()
    rows: list[dict[str, Any]] = field(default_factory=list, repr=False)

    def plot(self) -> "Figure":
        """The figures with their intervals and seeds, and any curves. It needs the extra `plots`."""
        figure: Figure = DRAWERS["figure"](self)
        return figure

    def to_csv(self) -> str:
        """The table, with a row for each side, figure and method."""
        return str(DRAWERS["csv"](self))

    def to_latex(self) -> str:
        """The ranking and each side's figures, each as a `tabular`. They need booktabs."""
        return str(DRAWERS["latex"](self))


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

    `methods` may also be a sweep's folder, with options such as `:sample=true`. Each of its
    settings is then a method.

    Each seed's score is the one that `evaluate` gives with the same `games`, `width` and `seed`,
    or the exact value where `evaluate` only bounds a best response. Each gets all the figures that
    it can be given, and `missing` says why it lacks any. Two agents of one run, such as `RUN` and
    `RUN/last`, are refused as seeds of one method.

    The methods' seeds are graded in turns. After Ctrl-C it returns those that are finished, and if
    a policy raises an error, that has them as `error.grades`.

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
        forbid_oracle: Refuse a policy that asks the solved table, as it loads or as it plays.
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
        done = [(entry, graded[entry.content]) for entry in entries if entry.content in graded]
        return _comparison(done, scorer, settled, column, interrupted) if done else None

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
    with closing(
        run(works, in_order=True, max_seconds=scorer.max_seconds or _LOADING_SECONDS)
    ) as outcomes:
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


def _comparison(
    done: list[tuple[Entry, Graded]],
    scorer: Scorer,
    rules: Rules,
    column: str | None,
    interrupted: bool,
) -> Comparison:
    names: dict[str, tuple[str, ...]] = {}
    seeds: dict[str, list[Graded]] = defaultdict(list)
    faults: dict[str, dict[str, str]] = defaultdict(dict)
    causes: dict[FigureKey, list[str]] = defaultdict(list)
    for entry, graded in done:
        if graded.fault:
            faults[entry.method][name_of(entry.spec)] = graded.fault
        elif not entry.is_snapshot:
            names[entry.method] = (*names.get(entry.method, ()), entry.run)
            seeds[entry.method].append(graded)
            for key, cause in graded.missing.items():
                causes[key].append(f"{entry.run}: {cause}")
    compared = {key: each for key in FIGURES if (each := _compared(seeds, key, rules, scorer.seed))}
    sides = [side for side in SIDES if any(of == side for of, _ in compared)]
    return Comparison(
        methods=names,
        rules=rules,
        seed=scorer.seed,
        games=scorer.games,
        width=scorer.width,
        sides={s: {f: compared[of, f] for of, f in compared if of == s} for s in sides},
        missing={s: {f: "; ".join(causes[of, f]) for of, f in causes if of == s} for s in sides},
        plays={method: _plays(own) for method, own in seeds.items()},
        nash_conv=compared.get((None, NASH_CONV)),
        curves={side: found for side in sides if (found := _curves(done, side, column))},
        curves_against=column,
        interrupted=interrupted,
        faults=dict(faults),
        keys=tuple(done[0][0].settings),
        rows=list(itertools.starmap(_row, done)),
    )


def _plays(seeds: list[Graded]) -> str:
    return " or ".join(dict.fromkeys(way for each in seeds for way in each.ways if way))


def _row(entry: Entry, graded: Graded) -> dict[str, Any]:
    row = {
        "method": entry.method,
        "run": entry.run,
        "snapshot": entry.spec if entry.is_snapshot else None,
        **entry.spent,
        "plays": _plays([graded]) or None,
        **entry.settings,
    }
    for side, figure in FIGURES:
        name = f"{side}_{figure}" if side else figure
        mean, lower, upper = graded.scores.get((side, figure), (None, None, None))
        row[name] = mean if lower == upper else None
        if figure in (BEST_RESPONSE, NASH_CONV):
            row |= {f"{name}_lower": lower, f"{name}_upper": upper}
        if figure == BLUNDER_RATE:
            rate = graded.blunders.get(side)
            row |= {f"{name}_low": rate and rate.low, f"{name}_high": rate and rate.high}
    return row | {"reduced": "; ".join(graded.reduced) or None, "fault": graded.fault}


def _curves(
    done: list[tuple[Entry, Graded]], side: Side, unit: str | None
) -> dict[str, tuple[Curve, ...]]:
    points = defaultdict(list)
    for entry, graded in done:
        if entry.is_snapshot and any(of == side for of, _ in graded.scores):
            points[entry.method, entry.run].append((float(entry.spent[str(unit)]), graded.scores))
    curves: dict[str, tuple[Curve, ...]] = {}
    for (method, _), own in points.items():
        spent, found = zip(*own, strict=True)
        scores = {
            figure: tuple(each[side, figure].mean for each in found)
            for figure in UNSEARCHED
            if all((side, figure) in each for each in found)
        }
        curves[method] = (*curves.get(method, ()), Curve(spent, scores))
    return curves


def _compared(
    graded: dict[str, list[Graded]], key: FigureKey, rules: Rules, seed: int
) -> Compared | None:
    scores = {
        method: [each.scores[key] for each in seeds]
        for method, seeds in graded.items()
        if all(key in each.scores for each in seeds)
    }
    if not scores:
        return None
    side, figure = key
    more_is_better = side == "cleaners" and figure != BLUNDER_RATE
    high = 1 if figure == BLUNDER_RATE else rules.cleaners
    bootstrap = cache(interquartile_mean)  # Exact scores are their own bounds.
    iqm = {}
    ranges = {}
    for method, seeds in scores.items():
        # A deterministic policy's worst case is a whole number, so its seeds often agree by chance.
        counts = figure not in UNSEARCHED and not np.mod(seeds, 1).any()
        middle, lower, upper = (
            bootstrap(values, 0, high, seed, counts=counts) for values in zip(*seeds, strict=True)
        )
        mean = middle.mean
        iqm[method] = Estimate(mean, min(lower.low, mean), max(upper.high, mean))
        ends = np.round([(each.lower, each.upper) for each in seeds], _DIGITS)
        ranges[method] = ends if more_is_better else -ends[:, ::-1]
    bounds = None
    if any(each.lower < each.upper for seeds in scores.values() for each in seeds):
        bounds = {m: tuple((s.lower, s.upper) for s in seeds) for m, seeds in scores.items()}
    return Compared(
        more_is_better=more_is_better,
        scores={method: tuple(each.mean for each in seeds) for method, seeds in scores.items()},
        iqm=iqm,
        beats=_all_beats(ranges),
        bounds=bounds,
    )


def _all_beats(ranges: dict[str, Doubles]) -> dict[str, dict[str, Estimate]]:
    """Each has a row for each seed: the worst and the best that its score can be.

    200 methods make 40,000 pairs, but most have the same counts of wins and ties as another.
    """
    everyone = np.concatenate(list(ranges.values()))
    sizes = list(map(len, ranges.values()))
    firsts = np.cumsum([0, *sizes[:-1]])
    known: dict[tuple[int, ...], Estimate] = {}
    beats: dict[str, dict[str, Estimate]] = defaultdict(dict)
    for name, own in ranges.items():
        at_worst = own[:, :1] - everyone[:, 1]
        at_best = own[:, 1:] - everyone[:, 0]
        outcomes = np.array([at_worst > 0, at_worst < 0, at_best > 0, at_best < 0])
        counts = np.add.reduceat(outcomes.sum(axis=1), firsts, axis=1).T.tolist()
        for other, size, count in zip(ranges, sizes, counts, strict=True):
            key = len(own), size, *count
            if key not in known:
                known[key] = _beats(own, ranges[other])
            beats[name][other] = known[key]
        del beats[name][name]
    return dict(beats)


def _beats(own: Doubles, other: Doubles) -> Estimate:
    at_worst = probability_of_more(own[:, 0], other[:, 1])
    at_best = probability_of_more(own[:, 1], other[:, 0])
    wins = np.greater.outer(own[:, 0], other[:, 1]).mean()
    losses = np.less.outer(own[:, 1], other[:, 0]).mean()
    return Estimate(float(1 + wins - losses) / 2, at_worst.low, at_best.high)
