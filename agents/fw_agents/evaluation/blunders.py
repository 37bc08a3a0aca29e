"""Moves that lose value, counted where the legal actions differ in value."""

from dataclasses import dataclass

import numpy as np

from fw_agents.evaluation.games import Decisions
from fw_agents.evaluation.intervals import Estimate, rate_by_game
from fw_env import Oracle, Rules
from fw_env.arrays import Bools, Integers, Positions, Values
from fw_env.drawing.captions import rounds_to_barrel, rounds_to_jet_ski
from fw_env.engine import game
from fw_env.rules import Side, sign_of
from fw_env.solver.oracle import position_action_values

ILLEGAL = -100
_STAGES = ("early", "middle", "late")
_NEARNESS = ("this round", "next round", "later")


@dataclass(frozen=True)
class Blunders:
    """Rates among the `choices` that mattered.

    Attributes:
        rate: The share of moves that lost value.
        mean_regret: The value lost per move, in cleaners.
        decisive_rate: The share of moves that changed the winner under perfect play.
    """

    choices: int
    blunders: int
    rate: Estimate
    mean_regret: Estimate
    decisive_rate: Estimate


@dataclass(frozen=True)
class BlunderReport:
    """Blunders in all, and in groups. A group without a choice that mattered is left out.

    Attributes:
        overall: None if no choice mattered.
        by_stage: By thirds of the cleaners that are saved or swallowed.
        by_barrel: By the round at whose end it next throws.
        by_jet_ski: By the round at whose end it next rides.
    """

    overall: Blunders | None
    by_stage: dict[str, Blunders]
    by_barrel: dict[str, Blunders]
    by_jet_ski: dict[str, Blunders]


def action_merits(oracle: Oracle, positions: Positions, side: Side) -> Values:
    """Action values signed so that more is better for `side`, and ILLEGAL where masked."""
    values = position_action_values(oracle, positions)
    return np.where(values < 0, np.int8(ILLEGAL), sign_of(side) * values)


def choice_matters(merits: Values) -> Bools:
    is_worse = (merits != ILLEGAL) & (merits < merits.max(axis=1, keepdims=True))
    return np.asarray(is_worse.any(axis=1))


def count_blunders(oracle: Oracle, side: Side, decisions: Decisions) -> BlunderReport:
    rules = oracle.rules
    merits = action_merits(oracle, decisions.positions, side)
    matters = choice_matters(merits)
    games, positions, actions = (column[matters] for column in decisions)
    best = merits[matters].max(axis=1).astype(np.int64)
    chosen = merits[matters, actions].astype(np.int64)
    regrets = best - chosen
    decisive = np.sign(2 * abs(best) - rules.cleaners) != np.sign(2 * abs(chosen) - rules.cleaners)

    def among(rows: Bools) -> Blunders:
        chances = np.bincount(games[rows])

        def per_choice(amounts: Integers | Bools, high: int) -> Estimate:
            return rate_by_game(np.bincount(games[rows], amounts[rows]), chances, high)

        return Blunders(
            choices=int(rows.sum()),
            blunders=int((regrets[rows] > 0).sum()),
            rate=per_choice(regrets > 0, 1),
            mean_regret=per_choice(regrets, rules.cleaners),
            decisive_rate=per_choice(decisive, 1),
        )

    def grouped(names: tuple[str, ...], groups: Integers) -> dict[str, Blunders]:
        groups = np.minimum(groups, len(names) - 1)
        return {names[group]: among(groups == group) for group in np.unique(groups)}

    return BlunderReport(
        overall=among(np.ones(len(games), np.bool_)) if len(games) else None,
        by_stage=grouped(_STAGES, _stages(positions, rules)),
        by_barrel=grouped(_NEARNESS, rounds_to_barrel(positions, rules)) if rules.barrel else {},
        by_jet_ski=grouped(_NEARNESS, rounds_to_jet_ski(positions, rules)) if rules.jet_ski else {},
    )


def _stages(positions: Positions, rules: Rules) -> Integers:
    return len(_STAGES) * (rules.cleaners - game.in_play(positions)) // rules.cleaners
