"""Making a policy fit to be attacked: one fixed action for each position."""

from typing import Literal, NamedTuple

import numpy as np

from fw_agents.evaluation.games import Games, draw_starts
from fw_agents.policies.lookahead import Lookahead
from fw_agents.policies.network import NetworkPolicy
from fw_agents.policies.perfect import Perfect
from fw_agents.policies.saved import BothSeats
from fw_env import HasProbabilities, Policy, Rules
from fw_env.arrays import Actions, Masks, Observations, Positions
from fw_env.engine import encoding, game
from fw_env.errors import InputError
from fw_env.policy import RandomPolicy, ask, policy_fault
from fw_env.rules import SIDES, Side

ScoreMerging = Literal["none", "by construction", "claimed and spot-checked"]
_OUR_POLICIES = (NetworkPolicy, BothSeats, Lookahead, Perfect, RandomPolicy)
_PROBE_GAMES = 64
_SINGLE_PROBES = 16


class Target(NamedTuple):
    policy: Policy
    most_likely_move: bool
    score_merging: ScoreMerging


class _MostLikely:
    def __init__(self, policy: HasProbabilities, rules: Rules) -> None:
        self._policy, self._rules = policy, rules

    def __call__(self, observations: Observations, masks: Masks, /) -> Actions:
        probabilities = np.asarray(self._policy.probabilities(observations, masks), np.float64)
        if probabilities.shape != masks.shape:
            cause = f"its probabilities have the shape {list(probabilities.shape)}, not [n, 7]"
            raise policy_fault(encoding.decode(observations[:1], self._rules)[0], cause)
        if np.isnan(probabilities).any():
            row = observations[np.isnan(probabilities).any(axis=1)][:1]
            raise policy_fault(encoding.decode(row, self._rules)[0], "its probabilities are NaN")
        actions: Actions = np.where(masks, probabilities, -np.inf).argmax(axis=1)
        return actions


def make_target(policy: Policy, side: Side, rules: Rules) -> Target:
    """Raises an InputError if the policy has no fixed move, or a claim of its proves false."""
    options = game.options_of(rules)
    anyone = RandomPolicy()
    played = Games(anyone, anyone, rules, draw_starts(rules, _PROBE_GAMES, 0, 0), 0)
    probes = played.decisions_of(SIDES.index(side)).positions
    samples = getattr(policy, "deterministic", None) is False
    samples = samples or _first_varying(policy, probes, options) is not None
    fixed = policy
    if samples and isinstance(policy, HasProbabilities):
        fixed = _MostLikely(policy, rules)
    elif getattr(policy, "deterministic", None) is False:
        raise InputError("a policy that samples needs probabilities() to be attacked")
    if samples and (position := _first_varying(fixed, probes, options)) is not None:
        raise policy_fault(
            position,
            "its answers vary, so it cannot be attacked;"
            " make it deterministic, or give it probabilities() that are",
        )
    merging: ScoreMerging = "none"
    if getattr(policy, "ignores_score", False) is True:
        merging = "by construction"
        if type(policy) not in _OUR_POLICIES:
            merging = "claimed and spot-checked"
            check_ignores_score(fixed, probes, options)
    return Target(fixed, samples, merging)


def _first_varying(policy: Policy, probes: Positions, options: int) -> int | None:
    """Ask again in another order, and some positions alone."""
    first = ask(policy, probes, options)
    again = ask(policy, probes[::-1].copy(), options)[::-1].copy()
    differs = again != first
    for index in range(0, len(probes), len(probes) // _SINGLE_PROBES + 1):
        differs[index] |= ask(policy, probes[index : index + 1], options)[0] != first[index]
    return int(probes[differs.argmax()]) if differs.any() else None


def check_ignores_score(policy: Policy, positions: Positions, options: int) -> None:
    """Ask in each position again, with the cleaners that are gone split in every other way."""
    actions = ask(policy, positions, options)
    gone = game.saved_of(positions) + game.swallowed_of(positions)
    for saved in range(int(gone.max(initial=0)) + 1):
        rows = gone >= saved
        score = saved << game.SAVED_AT | (gone[rows] - saved) << game.SWALLOWED_AT
        differs = (
            ask(policy, positions[rows] & game.SCORELESS_BITS | score, options) != actions[rows]
        )
        if differs.any():
            cause = "it claims ignores_score, but plays otherwise there at another score"
            raise policy_fault(positions[rows][differs.argmax()], cause)
