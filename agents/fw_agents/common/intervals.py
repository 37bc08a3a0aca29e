"""95% intervals, and the ranks that they allow. A sample is a game or a seed, never a move."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from fw_agents.common.records import Part
from fw_env.arrays import Doubles

Rank = tuple[int, int]  # The best and the worst place that remain possible.
_TIE = 1e-6  # Figures this close differ by rounding alone, as networks compute in float32.
_Z = float(special.ndtri(0.975))
_RESAMPLES = 10_000
_SHARES = np.linspace(0, 1, 10_001)


@dataclass(frozen=True)
class Estimate(Part):
    """A mean and its 95% interval."""

    mean: float
    low: float
    high: float


def proportion(hits: float, trials: float) -> Estimate:
    """The share of `hits` among `trials`, in Wilson's interval."""
    share = hits / trials
    weight = _Z**2 / trials
    middle = (share + weight / 2) / (1 + weight)
    half_width = _Z * math.sqrt((share * (1 - share) + weight / 4) / trials) / (1 + weight)
    low = max(min(middle - half_width, share), 0.0)
    high = min(max(middle + half_width, share), 1.0)
    return Estimate(share, low, high)


def mean_of(samples: ArrayLike, low: float, high: float, *, prior: float = 0) -> Estimate:
    """The mean of `samples` [n], in Student's interval.

    The interval lies within the possible range from `low` to `high`, and for one sample it is that
    range. `prior` is added to the sum of squared deviations.
    """
    values = np.asarray(samples, np.float64)
    mean = float(values.mean())
    squares = np.square(values - mean).sum() + prior
    return _student(mean, squares, len(values), low, high)


def mean_count(samples: ArrayLike, low: float, high: float) -> Estimate:
    """As `mean_of`, for whole numbers. Two imagined samples, one above and one below the mean,
    keep the interval from shrinking to nothing when all real ones agree."""
    return mean_of(samples, low, high, prior=2)


def rate_by_game(totals: ArrayLike, chances: ArrayLike, high: float, low: float = 0) -> Estimate:
    """The sum of `totals` over that of `chances`, both [games], as a rate from `low` to `high`.

    The moves of a game are not independent, so the interval is by the delta method.
    """
    counted = np.greater(chances, 0)
    numerators = np.asarray(totals, np.float64)[counted]
    denominators = np.asarray(chances, np.float64)[counted]
    rate = float(numerators.sum() / denominators.sum())
    squares = (np.square(numerators - rate * denominators).sum() + 2) / denominators.mean() ** 2
    return _student(rate, squares, len(numerators), low, high)


def interquartile_mean(samples: ArrayLike, low: float, high: float, seed: int) -> Estimate:
    """The mean of the middle half, in Student's interval with the bootstrap's standard error.

    The bootstrap's percentiles would be far too narrow for the few seeds that people have.
    """
    values = np.sort(samples)
    count = len(values)
    resampled = np.random.default_rng(seed).choice(values, (_RESAMPLES, count))
    # The sum of squares that would give a plain mean this bootstrap variance.
    squares = _middle_means(resampled).var() * count**2
    return _student(middle_mean(values), squares, count, low, high)


def vary(samples: ArrayLike) -> bool:
    """Whether they show any spread. Without one, they tell nothing of how others would differ."""
    return bool(np.ptp(samples) > _TIE)


def with_ties(figures: ArrayLike) -> Doubles:
    """The `figures`, with those that differ by rounding alone made equal.

    To round them would part the two that fall on either side of a step.
    """
    ascending = np.unique(np.asarray(figures, np.float64))
    distinct = ascending[np.diff(ascending, prepend=-np.inf) > _TIE]
    return np.take(distinct, np.searchsorted(distinct, figures, side="right") - 1)


def middle_mean(samples: ArrayLike) -> float:
    """The interquartile mean of `samples` [n], without an interval."""
    return float(_middle_means(samples))


def _middle_means(samples: ArrayLike) -> Any:
    """Along the last axis."""
    ascending = np.sort(np.asarray(samples, np.float64))
    count = ascending.shape[-1]
    return ascending[..., count // 4 : count - count // 4].mean(axis=-1)


def probability_of_more(first: ArrayLike, second: ArrayLike) -> Estimate:
    """That a sample of `first` exceeds one of `second`, a tie counting half (Mann and Whitney).

    The interval is Newcombe's, which holds each share that is close enough by that share's own
    variance. A bootstrap would claim certainty whenever the two sets do not overlap.
    """
    signs = np.sign(np.subtract.outer(first, second))
    share = float(signs.mean() + 1) / 2
    others = sum(signs.shape) / 2 - 1
    dependence = others * ((1 - _SHARES) / (2 - _SHARES) + _SHARES / (1 + _SHARES))
    variances = _SHARES * (1 - _SHARES) * (1 + dependence) / signs.size
    fitting = _SHARES[np.square(_SHARES - share) <= _Z**2 * variances]
    return Estimate(share, float(fitting.min(initial=share)), float(fitting.max(initial=share)))


def ranks(ranges: Mapping[str, tuple[Any, Any]]) -> dict[str, Rank]:
    """From the lowest and the highest that each one's figure may be, where less is better.

    One is ahead of another only if their ranges are apart.
    """
    found = {}
    for name, (low, high) in ranges.items():
        best = 1 + sum(other_high < low for _, other_high in ranges.values())
        worst = sum(other_low <= high for other_low, _ in ranges.values())
        found[name] = best, worst
    return found


def _student(mean: float, squares: float, count: int, low: float, high: float) -> Estimate:
    """`squares` is the sum of the `count` samples' squared deviations."""
    if count < 2:
        return Estimate(mean, float(low), float(high))
    standard_error = math.sqrt(squares / (count - 1) / count)
    half_width = float(special.stdtrit(count - 1, 0.975)) * standard_error
    return Estimate(mean, max(mean - half_width, float(low)), min(mean + half_width, float(high)))
