"""What `compare` returns, and how it follows from each run's scores. A seed is one sample."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from fw_agents.common.intervals import (
    Estimate,
    Rank,
    interquartile_mean,
    middle_mean,
    probability_of_more,
    vary,
    with_ties,
)
from fw_agents.common.records import DRAWERS, Part, Record
from fw_agents.evaluation.entries import Entry
from fw_agents.evaluation.ranking import more_is_better, ranks_of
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
from fw_agents.policies.player import name_of
from fw_env import Rules
from fw_env.arrays import Doubles
from fw_env.rules import SIDES, Side

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Compared(Part):
    """One figure. The dicts are by the method's name, for those whose graded seeds all have it.

    Attributes:
        scores: The figure for each seed, in the order given.
        iqm: Their interquartile mean. Its interval is over the seeds, and never narrower than that
            of their games or of the suite. One seed, or seeds that all agree, show no spread to
            make one from, so `low` and `high` are then the ends of the possible range.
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
        faults: `faults[method][spec]` says why that run or snapshot was not graded.
        keys: The columns of `rows` for the keys that a sweep varies. Where a row has that name
            already, the key's column is `config.steps`, `config.cpu_seconds` or `config.method`.
        ranked_by: The figure that ranks. It follows from the arguments alone: see `compare`.
        ranks: For each graded method, best first: the best and the worst place that the intervals
            leave open, or None if it lacks an exact value of that figure. For seeds that show no
            spread, the places are those of these very policies, and others might get another.
        rows: A dict for each run and, with curves, each snapshot, ready for `pandas.DataFrame`.
            All have the same keys, with None for what does not apply: `method`, its `rank` and
            `worst_rank`, `run`, `snapshot`, and `is_run`, which marks the rows that the table is
            made from. A run that is one of its snapshots has one row for both. Then follow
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
    ranked_by: str = BLUNDER_RATE
    ranks: dict[str, Rank | None] = field(default_factory=dict, repr=False)
    rows: list[dict[str, Any]] = field(default_factory=list, repr=False)

    def plot(self) -> "Figure":
        """The figures, their intervals and seeds, and any curves. It needs the extra `plots`."""
        figure: Figure = DRAWERS["figure"](self)
        return figure

    def to_csv(self) -> str:
        """The table, with a row for each side, figure and method."""
        return str(DRAWERS["csv"](self))

    def to_latex(self) -> str:
        """The ranking and each side's figures, each as a `tabular`. They need booktabs."""
        return str(DRAWERS["latex"](self))


def comparison_of(
    done: list[tuple[Entry, Graded]],
    scorer: Scorer,
    rules: Rules,
    ranked_by: str,
    column: str | None,
    interrupted: bool,
) -> Comparison:
    """From the entries that are `done`. `column` is what the curves are drawn against."""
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
    estimates = {key: _estimates(seeds, key, rules, scorer.seed) for key in FIGURES}
    compared = {key: _compared(seeds, key, rules, each) for key, each in estimates.items() if each}
    ranks = ranks_of(seeds, estimates, ranked_by, scorer.side)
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
        ranked_by=ranked_by,
        ranks=ranks,
        rows=_rows(done, ranks),
    )


def _plays(seeds: list[Graded]) -> str:
    return " or ".join(dict.fromkeys(way for each in seeds for way in each.ways if way))


def _rows(done: list[tuple[Entry, Graded]], ranks: dict[str, Rank | None]) -> list[dict[str, Any]]:
    runs = {entry.checkpoint for entry, _ in done if not entry.is_snapshot}
    snapshots = {entry.checkpoint for entry, _ in done if entry.is_snapshot}
    return [
        _row(entry, graded, ranks.get(entry.method), is_run=entry.checkpoint in runs)
        for entry, graded in done
        if entry.is_snapshot or entry.checkpoint not in snapshots
    ]


def _row(entry: Entry, graded: Graded, rank: Rank | None, *, is_run: bool) -> dict[str, Any]:
    row = {
        "method": entry.method,
        **rank_columns(rank if is_run and not graded.fault else None),
        "run": entry.run,
        "snapshot": entry.spec if entry.is_snapshot else None,
        "is_run": is_run,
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
            rate = graded.sampled.get((side, figure))
            row |= {f"{name}_low": rate and rate.low, f"{name}_high": rate and rate.high}
    return row | {"reduced": "; ".join(graded.reduced) or None, "fault": graded.fault}


def rank_columns(rank: Rank | None) -> dict[str, int | None]:
    """Two numbers, as a spreadsheet would take "2-4" for a date."""
    return dict(zip(("rank", "worst_rank"), rank or (None, None), strict=True))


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


def _estimates(
    graded: dict[str, list[Graded]], key: FigureKey, rules: Rules, seed: int
) -> dict[str, Estimate]:
    """Each method's interquartile mean, in an interval for all that is seen to vary."""
    bootstrap = cache(interquartile_mean)  # Exact scores are their own bounds.
    found = {}
    for method, seeds in graded.items():
        if all(key in each.scores for each in seeds):
            means, lowers, uppers = zip(*(each.scores[key] for each in seeds), strict=True)
            own = [each.sampled.get(key) or Estimate(*each.scores[key]) for each in seeds]
            mean = middle_mean(means)
            ends = [mean, middle_mean([e.low for e in own]), middle_mean([e.high for e in own])]
            if vary(means):
                limits = 0, _most(key, rules)
                ends += bootstrap(lowers, *limits, seed).low, bootstrap(uppers, *limits, seed).high
            found[method] = Estimate(mean, min(ends), max(ends))
    return found


def _most(key: FigureKey, rules: Rules) -> float:
    return float(1 if key[1] == BLUNDER_RATE else rules.cleaners)


def _compared(
    graded: dict[str, list[Graded]], key: FigureKey, rules: Rules, estimates: dict[str, Estimate]
) -> Compared:
    scores = {method: [each.scores[key] for each in graded[method]] for method in estimates}
    means = {method: tuple(each.mean for each in seeds) for method, seeds in scores.items()}
    iqm = {
        method: found if vary(means[method]) else Estimate(found.mean, 0.0, _most(key, rules))
        for method, found in estimates.items()
    }
    ranges = {}
    for method, seeds in scores.items():
        ends = np.array([(each.lower, each.upper) for each in seeds])
        ranges[method] = ends if more_is_better(key) else -ends[:, ::-1]
    bounds = None
    if any(each.lower < each.upper for seeds in scores.values() for each in seeds):
        bounds = {m: tuple((s.lower, s.upper) for s in seeds) for m, seeds in scores.items()}
    return Compared(more_is_better(key), means, iqm, _all_beats(ranges), bounds)


def _all_beats(ranges: dict[str, Doubles]) -> dict[str, dict[str, Estimate]]:
    """Each has a row for each seed: the worst and the best that its score can be.

    200 methods make 40,000 pairs, but most have the same counts of wins and ties as another.
    """
    everyone = with_ties(np.concatenate(list(ranges.values())))
    sizes = list(map(len, ranges.values()))
    firsts = np.cumsum([0, *sizes[:-1]])
    ranges = dict(zip(ranges, np.split(everyone, firsts[1:]), strict=True))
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
