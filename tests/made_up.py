"""Comparisons of made-up scores, for showing many methods without grading any."""

from types import SimpleNamespace

from fw_agents.common.intervals import Estimate
from fw_agents.evaluation import comparison
from fw_agents.evaluation.entries import Entry
from fw_agents.evaluation.scores import BLUNDER_RATE, FIGURES, NASH_CONV, UNSEARCHED, Graded, Score
from fw_env import Rules
from fw_env.rules import SIDES


def run(method, seed=None, *, gap=1.0, blunders=0.1, plays="sampling", fault=None, at=None, **keys):
    """`gap` is its NashConv, or two bounds on that. A snapshot is `at` so many CPU seconds."""
    name = method if seed is None else f"{method}-{seed}"
    spent = {"steps": None, "cpu_seconds": at}
    entry = Entry(method, name, f"{name}/{at}" if at else name, bool(at), spent, object(), keys)
    if fault:
        return entry, Graded(fault=fault)
    lower, upper = gap if isinstance(gap, tuple) else (gap, gap)
    scores = {
        (side, figure): Score.of(blunders if figure == BLUNDER_RATE else 5.0)
        if figure in UNSEARCHED
        else Score(lower, lower, upper)
        for side, figure in FIGURES
    }
    rate = Estimate(blunders, blunders - 0.005, blunders + 0.005)
    return entry, Graded(scores, {(side, BLUNDER_RATE): rate for side in SIDES}, [plays])


def compared(*runs, curves=None, by=NASH_CONV, side=None):
    options = SimpleNamespace(seed=0, games=1000, width=1000, side=side)
    return comparison.comparison_of(list(runs), options, Rules(), by, curves, False)
