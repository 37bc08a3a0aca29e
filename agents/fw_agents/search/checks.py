"""The spot checks before a search: whether a policy samples, and whether its claims hold.

Each raises an UngradableError if the policy cannot be searched.
"""

import functools
import math

import numpy as np

from fw_agents.networks.network import ACTIONS
from fw_agents.networks.softmax import quick_softmax
from fw_agents.policies.player import Player, UngradableError, probes_for, ungradable
from fw_agents.policies.rollouts import in_batches
from fw_agents.search.budget import Budget
from fw_env import OBSERVATION_LAYOUT, Policy, State, StateArray
from fw_env.arrays import Actions, Bools, Doubles, Floats, Integers, Masks, Observations
from fw_env.policy import ask
from fw_env.rules import MAX_CLEANERS
from fw_env.solver.cache import oracle_for

_SINGLE_PROBES = _LEAST_PROBES = 16
_CHECKS_SHARE = 0.01  # Of the time, for each of the twenty times that the checks ask.
_MOST_DRAWN_IN = 1000  # Positions, in each of which a policy that samples is asked several times.
_DRAWS = 4  # In each position, for each half of a test.
_NARROWINGS = 3  # So many times _DRAWS find the positions in which a claimed move never comes.
_SUSPECTS_DRAWS = 12  # So many times _DRAWS then test those.
_SURPRISE = 21  # A test refuses an honest policy once in e^21 / 2 times at the most.
_SPOT_CHECKS = 64
_ASKED_AT_ONCE = 1 << 16
_ROUNDING = 1e-3  # Of a probability.
_FLOAT32_ROUNDING = 2e-5
_VARYING = (
    "its answers vary, so it cannot be searched;"
    " make it deterministic, or give it probabilities() that do not vary"
)


def start_budget(player: Player, max_positions: float, max_seconds: float) -> Budget:
    """Its clock starts after the policy's first answer, which may have to load code."""
    if max_seconds < math.inf:
        ask(player.policy, probes_for(player.rules, player.sides[0], 1))
    return Budget(max_positions, max_seconds)


def affordable_probes(player: Player, budget: Budget) -> StateArray:
    """The positions for the checks. A slow policy gets fewer, spread over the whole game."""
    probes = functools.partial(probes_for, player.rules, player.sides[0])
    count = min(player.most_probes or math.inf, len(probes()))
    if budget.is_timed:
        ask(player.policy, probes(_LEAST_PROBES))
        seconds_each = max(budget.clock(), 1e-4) / _LEAST_PROBES
        count = min(count, _CHECKS_SHARE * budget.seconds_left() / seconds_each)
    return probes(int(max(count, _LEAST_PROBES)))


def with_fixed_moves(player: Player, probes: StateArray) -> tuple[Player, bool]:
    """For an attack. Also whether it samples: its policy then plays its most likely move."""
    draws = samples(player, probes)
    if draws:
        fixed = functools.partial(_most_likely_moves, player)
        if state := _first_varying(fixed, probes):
            raise ungradable(state, _VARYING)
        few = probes[:: len(probes) // _MOST_DRAWN_IN + 1]
        _check_most_likely(player, few, ask(fixed, few))
        player = player._replace(policy=fixed)
    check_ignores_score(player, probes, len(probes))
    return player, draws


def _most_likely_moves(player: Player, observations: Observations, masks: Masks, /) -> Actions:
    preferences = player.preferences(StateArray.from_observations(observations, player.rules))
    actions: Actions = np.where(masks, preferences, -np.inf).argmax(axis=1)
    return actions


def with_true_chances(player: Player, probes: StateArray) -> Player:
    """For a best response. If it samples, it is seen to play by its probabilities."""
    if not samples(player, probes):
        return player
    chances = player.chances(probes)
    differs = _differ(player.chances(probes[::-1])[::-1], chances)
    if differs.any():
        raise ungradable(probes[differs.argmax()], _VARYING)
    few = probes[:: len(probes) // _MOST_DRAWN_IN + 1]
    _check_plays_by(player, few, player.chances(few), oracle_for(player.rules).regrets(few) == 0)
    player = player._replace(samples=True)
    if player.logits and abs(player.as_played(probes) - chances).max() > _FLOAT32_ROUNDING:
        return player._replace(logits=None)  # Its large weights cancel, so it plays in float64.
    return player


def chances_of(player: Player, states: StateArray) -> Doubles:
    """[n, 7]: how it plays, in any number of positions."""
    check_ignores_score(player, states, _SPOT_CHECKS)
    return in_batches(player.as_played, states, _ASKED_AT_ONCE)


def quick_chances_of(player: Player, states: StateArray) -> Floats | Doubles:
    """The same, but in single precision for plain layers, whose logits are no more exact."""
    if player.samples and player.logits:
        return quick_softmax(player.logits(states), states.masks())
    return chances_of(player, states)


def check_ignores_score(player: Player, states: StateArray, most: int) -> None:
    """Ask again in some positions, with the cleaners that are gone split in every other way."""
    if player.score_merging != "claimed and spot-checked":
        return
    states = states[:: len(states) // (most + 1) + 1]
    gone = states.saved + states.swallowed
    rows, saved = np.nonzero(np.arange(MAX_CLEANERS + 1) <= gone[:, None])
    if not len(rows):
        return
    observations = states[rows].observations()
    scores = np.column_stack([saved, gone[rows] - saved])
    observations[:, OBSERVATION_LAYOUT["score"]] = scores / MAX_CLEANERS
    rescored = StateArray.from_observations(observations, states.rules)
    differs = _differ(player.as_played(rescored), player.as_played(states)[rows])
    if differs.any():
        cause = "it claims ignores_score, but plays otherwise there at another score"
        raise ungradable(states[rows[differs.argmax()]], cause)


def _differ(first: Doubles, second: Doubles) -> Bools:
    """For each row, beyond rounding."""
    return np.asarray((abs(first - second) > _ROUNDING).any(axis=1))


def samples(player: Player, probes: StateArray) -> bool:
    """Whether to take it by its probabilities. Raises if its answers vary and it has none."""
    if player.deterministic is False:
        if player.probabilities is None:
            raise UngradableError("a policy that samples needs probabilities() to be searched")
        return True
    if state := _first_varying(player.policy, probes):
        if player.probabilities is None:
            raise ungradable(state, _VARYING)
        return True
    if player.deterministic or player.probabilities is None:
        return False
    # A rare random move escapes any spot check, so we believe the probabilities unless its play
    # refutes them, as when it always takes the most likely move of a softmax.
    try:
        chances = player.chances(probes)
    except UngradableError:
        return False
    counts = _count_moves(player, probes, 2 * _DRAWS)
    if (np.count_nonzero(counts, axis=1) > 1).any():
        return True
    chance_of_all_repeats = np.prod(chances[counts > 0] ** (2 * _DRAWS - 1))
    return bool(chance_of_all_repeats > math.exp(-_SURPRISE))


def _first_varying(policy: Policy, probes: StateArray) -> State | None:
    """Ask again in another order, and some positions alone."""
    first = ask(policy, probes)
    differs = ask(policy, probes[::-1])[::-1] != first
    for index in range(0, len(probes), len(probes) // _SINGLE_PROBES + 1):
        differs[index] |= ask(policy, probes[index : index + 1])[0] != first[index]
    return probes[differs.argmax()] if differs.any() else None


def _check_plays_by(player: Player, probes: StateArray, chances: Doubles, optimal: Bools) -> None:
    """Refuse probabilities under which the moves played are all but impossible."""
    earlier = _count_moves(player, probes)
    later = _count_moves(player, probes)
    both = earlier + later
    if both[chances == 0].any():
        raise _misreported("it plays moves to which they give 0")
    _check_share("the mean probability of its moves", chances, both, chances)
    _check_share("the share of moves that it played there before", earlier > 0, later, chances)
    _check_share("the share of optimal moves", optimal, both, chances)


def _check_most_likely(player: Player, probes: StateArray, claimed: Integers) -> None:
    """Refuse "most likely" moves if it plays others more often.

    It keeps the positions in which the claimed move never comes, and makes a sign test there.
    """
    rows = np.arange(len(probes))
    earlier = np.zeros((len(probes), ACTIONS), int)
    for _ in range(_NARROWINGS):
        earlier[rows] += _count_moves(player, probes[rows])
        rows = rows[earlier[rows, claimed[rows]] == 0]
    rows = rows[: len(probes) // _SUSPECTS_DRAWS + 1]
    later = np.zeros_like(earlier)
    later[rows] = _count_moves(player, probes[rows], _SUSPECTS_DRAWS * _DRAWS)
    rivals = later[rows, earlier[rows].argmax(axis=1)].sum()
    own = later[rows, claimed[rows]].sum()
    if rivals - own > math.sqrt(2 * _SURPRISE * (rivals + own)):
        raise _misreported("it plays other moves more often than the ones that they rank first")


def _count_moves(player: Player, probes: StateArray, draws: int = _DRAWS) -> Integers:
    """[n, 7]: how often it plays each action in so many draws."""
    counts = np.zeros((len(probes), ACTIONS), int)
    for _ in range(draws):
        counts[np.arange(len(probes)), ask(player.policy, probes)] += 1
    return counts


def _check_share(what: str, scores: Doubles | Bools, counts: Integers, chances: Doubles) -> None:
    """The moves played must score as `chances` predict. Each action's score is from 0 to 1."""
    draws = counts.sum(axis=1)
    means = (chances * scores).sum(axis=1)
    variance = draws @ (chances * (scores - means[:, None]) ** 2).sum(axis=1)
    # Bernstein's inequality, for a sum of terms that each lie within 1 of their mean.
    limit = 2 * _SURPRISE / 3 + math.sqrt(2 * _SURPRISE * variance)
    found = (counts * scores).sum()
    due = draws @ means
    if abs(found - due) > limit:
        total = draws.sum()
        raise _misreported(f"{what} is {found / total:.3f}, where {due / total:.3f} is due")


def _misreported(evidence: str) -> UngradableError:
    return UngradableError(f"the policy does not play by its probabilities(): {evidence}")
