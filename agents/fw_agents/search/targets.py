"""Making a policy fit to be attacked: one fixed action for each position."""

from typing import Literal, NamedTuple

import numpy as np

from fw_agents.policies.both_sides import BothSides
from fw_agents.policies.interface import RandomPolicy, ask, policy_fault
from fw_agents.policies.lookahead import Lookahead
from fw_agents.policies.network import NetworkPolicy
from fw_agents.policies.perfect import Perfect
from fw_agents.policies.value_search import ValuePolicy
from fw_agents.rollouts import random_positions
from fw_env import OBSERVATION_LAYOUT, HasProbabilities, Policy, Rules, State, StateArray
from fw_env.arrays import Actions, Masks, Observations
from fw_env.errors import InputError
from fw_env.rules import MAX_CLEANERS, Side

ScoreMerging = Literal["none", "by construction", "claimed and spot-checked"]
_OUR_POLICIES = (NetworkPolicy, ValuePolicy, Lookahead, Perfect, RandomPolicy)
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
            raise policy_fault(State.from_observation(observations[0], self._rules), cause)
        if np.isnan(probabilities).any():
            row = observations[np.isnan(probabilities).any(axis=1).argmax()]
            raise policy_fault(
                State.from_observation(row, self._rules), "its probabilities are NaN"
            )
        actions: Actions = np.where(masks, probabilities, -np.inf).argmax(axis=1)
        return actions


def make_target(policy: Policy, side: Side, rules: Rules) -> Target:
    """Raises an InputError if the policy has no fixed move, or a claim of its proves false."""
    policy = policy.agents[side] if isinstance(policy, BothSides) else policy
    probes = random_positions(rules, side, _PROBE_GAMES, 0)
    samples = getattr(policy, "deterministic", None) is False
    samples = samples or _first_varying(policy, probes) is not None
    fixed = policy
    if samples and isinstance(policy, HasProbabilities):
        fixed = _MostLikely(policy, rules)
    elif getattr(policy, "deterministic", None) is False:
        raise InputError("a policy that samples needs probabilities() to be attacked")
    if samples and (state := _first_varying(fixed, probes)) is not None:
        raise policy_fault(
            state,
            "its answers vary, so it cannot be attacked;"
            " make it deterministic, or give it probabilities() that are",
        )
    merging: ScoreMerging = "none"
    if getattr(policy, "ignores_score", False) is True:
        merging = "by construction"
        if type(policy) not in _OUR_POLICIES:
            merging = "claimed and spot-checked"
            check_ignores_score(fixed, probes)
    return Target(fixed, samples, merging)


def _first_varying(policy: Policy, probes: StateArray) -> State | None:
    """Ask again in another order, and some positions alone."""
    first = ask(policy, probes)
    differs = ask(policy, probes[::-1])[::-1] != first
    for index in range(0, len(probes), len(probes) // _SINGLE_PROBES + 1):
        differs[index] |= ask(policy, probes[index : index + 1])[0] != first[index]
    return probes[differs.argmax()] if differs.any() else None


def check_ignores_score(policy: Policy, states: StateArray) -> None:
    """Ask in each position again, with the cleaners that are gone split in every other way."""
    actions, gone = ask(policy, states), states.saved + states.swallowed
    for saved in range(int(gone.max(initial=0)) + 1):
        rows = gone >= saved
        observations = states[rows].observations()
        scores = np.column_stack([np.full(rows.sum(), saved), gone[rows] - saved])
        observations[:, OBSERVATION_LAYOUT["score"]] = scores / MAX_CLEANERS
        rescored = StateArray.from_observations(observations, states.rules)
        if (differs := ask(policy, rescored) != actions[rows]).any():
            cause = "it claims ignores_score, but plays otherwise there at another score"
            raise policy_fault(states[rows][differs.argmax()], cause)
