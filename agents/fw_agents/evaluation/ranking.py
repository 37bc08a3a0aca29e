"""Which figure ranks a comparison's methods, and the places that it gives them."""

import math
from collections.abc import Mapping

import numpy as np

from fw_agents.common.intervals import Estimate, Rank, ranks, with_ties
from fw_agents.evaluation.scores import BLUNDER_RATE, FigureKey, Graded
from fw_env.rules import SIDES, Side

_LACKING = [(math.inf,) * 3]


def ranks_of(
    seeds: Mapping[str, list[Graded]],
    estimates: Mapping[FigureKey, Mapping[str, Estimate]],
    ranked_by: str,
    side: Side | None,
) -> dict[str, Rank | None]:
    """Best first, by the figure `ranked_by`, and where that is equal by the sides' mean blunders.

    One that lacks the figure, or has only bounds on it, gets None and moves nobody else.
    """
    blunders: list[FigureKey] = [(each, BLUNDER_RATE) for each in ([side] if side else SIDES)]
    deciding = blunders if ranked_by == BLUNDER_RATE else [(side, ranked_by)]
    losses = []
    ranked = set()
    for method, own in seeds.items():
        known = {
            key: _as_loss(key, found[method])
            for key, found in estimates.items()
            if method in found and all(s.scores[key].lower == s.scores[key].upper for s in own)
        }
        is_ranked = all(key in known for key in deciding)
        first = [known[key] for key in deciding] if is_ranked else _LACKING
        second = [known[key] for key in blunders if key in known] or _LACKING
        # Each is a pair, so the second figure counts only where the first is equal.
        losses.append(np.column_stack([np.mean(first, axis=0), np.mean(second, axis=0)]))
        if is_ranked:
            ranked.add(method)
    means = {}
    ranges = {}
    for method, (mean, low, high) in zip(seeds, with_ties(losses).tolist(), strict=True):
        means[method] = mean
        if method in ranked:
            ranges[method] = low, high
    places = ranks(ranges)
    return {method: places.get(method) for method in sorted(means, key=means.__getitem__)}


def more_is_better(key: FigureKey) -> bool:
    side, figure = key
    return side == "cleaners" and figure != BLUNDER_RATE


def _as_loss(key: FigureKey, found: Estimate) -> tuple[float, float, float]:
    """Its mean, low and high, such that less is better."""
    if more_is_better(key):
        return -found.mean, -found.high, -found.low
    return found.mean, found.low, found.high
