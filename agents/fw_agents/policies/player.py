"""A policy as the rest of the package uses it: loaded once, with all that it offers."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from fw_agents.common.log import log
from fw_agents.common.tensors import as_array, checksum
from fw_agents.networks.guarded import GuardedMlp
from fw_agents.networks.network import ACTIONS, masked_softmax
from fw_agents.policies.rollouts import random_positions
from fw_env import Policy, Rules, State, StateArray
from fw_env.arrays import Actions, Doubles, Floats, Masks, Observations
from fw_env.erring import ErringPolicy
from fw_env.errors import InputError, check_choice
from fw_env.policy import Traits, ask, known, policy_fault
from fw_env.rules import DEFAULT_RULES, REWARDS, SIDES, Reward, Side, check_rules, describe_rules
from fw_env.specs import PolicySpec, is_named, load

ScoreMerging = Literal["none", "by construction", "claimed and spot-checked"]
_ROUNDING = 0.01  # What a row of probabilities may lack of 1, as half precision would.
_PROBE_GAMES = 64


class UngradableError(InputError):
    """The policy can play games, but what else it tells is too little, or wrong, for a grade."""


def ungradable(state: State, cause: str) -> UngradableError:
    return UngradableError(policy_fault(state, cause))


class Player(NamedTuple):
    """A policy with the sides that it is to play, the rules, and its optional members.

    The fields from `same_in_any_batch` to `agents` are known only of our own classes.

    Attributes:
        priors: How it rates the moves: its own `priors`, or else its `probabilities`.
        score_merging: On what grounds a search may merge positions that differ only in score.
        same_in_any_batch: Its answer in a position cannot depend on the others in the call.
        turns: The rest of its turn in each position, from one search.
        more_saved: Its estimate of how many more get saved, at the starts of turns.
        logits: Its network's `on_states`, for plain layers. That is quicker than `chances`.
        depth: How many turns it searches, if it does.
        simulations: How many its tree search makes, if it has one.
        temperature: By which its network's logits are divided.
        error_rate: The share of its moves that the spec's option makes random, and
            `without_errors` the player of the others.
        content: Equal only for two that play alike; None where its play depends on a user's code.
        agents: The policies that do its playing, by side.
        seated: What `on` gives in place of those agents, once they are wrapped.
        samples: Whether the checks before a search have found that it draws its moves.
        most_probes: In how many positions those checks may ask it.
    """

    name: str
    policy: Policy
    sides: tuple[Side, ...]
    rules: Rules
    deterministic: bool | None
    probabilities: Callable[[Observations, Masks], Any] | None
    priors: Callable[[Observations, Masks], Any] | None
    state_values: Callable[[Observations], Any] | None
    reward: Any
    thread_safe: bool
    score_merging: ScoreMerging
    same_in_any_batch: bool
    turns: Callable[[StateArray], Actions] | None
    more_saved: Callable[[StateArray], Doubles] | None
    logits: Callable[[StateArray], Floats] | None
    depth: int | None
    simulations: int | None
    temperature: float
    error_rate: float
    without_errors: "Player | None"
    content: str | None
    agents: Mapping[Side, Policy]
    seated: Mapping[Side, "Player"] = {}
    samples: bool = False
    most_probes: int | None = None

    def on(self, side: Side) -> "Player":
        """As the very agent that plays this side, which may offer more than the whole."""
        if side in self.seated:
            return self.seated[side]
        if side not in self.agents:
            return self._replace(sides=(side,))
        return player_of(self.agents[side], side, self.rules, self.name).on(side)

    def fingerprint(self) -> str | None:
        """A hash that is equal only for players that play alike; None if that cannot be known."""
        parts = [(agent.content, agent.deterministic) for agent in map(self.on, self.sides)]
        is_known = all(content for content, _ in parts)
        return checksum({}, repr((self.sides, parts))) if is_known else None

    def preferences(self, states: StateArray) -> Doubles:
        """[n, 7]: whatever `probabilities` returns, if that ranks the actions."""
        assert self.probabilities is not None
        answer = self.probabilities(states.observations(), states.masks())
        return _numbers(answer, states, "probabilities", [(len(states), ACTIONS)])

    def chances(self, states: StateArray) -> Doubles:
        """[n, 7]: its probabilities, in rows that add up to 1 over the legal actions."""
        return _distribution(self.preferences(states), states, "probabilities")

    def prior_chances(self, states: StateArray) -> Doubles:
        """[n, 7]: its priors, in rows that add up to 1 over the legal actions."""
        assert self.priors is not None
        what = "probabilities" if self.priors == self.probabilities else "priors"
        answer = self.priors(states.observations(), states.masks())
        return _distribution(_numbers(answer, states, what, [(len(states), ACTIONS)]), states, what)

    def as_played(self, states: StateArray) -> Doubles:
        """[n, 7]: its chances if it `samples`, and else 1 for its move."""
        if not self.samples:
            return np.eye(ACTIONS)[ask(self.policy, states)]
        if self.logits:
            return masked_softmax(self.logits(states), states.masks())
        return self.chances(states)

    def values(self, states: StateArray) -> tuple[Doubles, Reward]:
        """[n], and the reward that they are about. A network's last column will do too."""
        assert self.state_values is not None
        reward = check_choice("reward of the policy", self.reward, REWARDS)
        rows = len(states)
        answer = self.state_values(states.observations())
        values = _numbers(answer, states, "state values", [(rows,), (rows, 1)]).ravel()
        if np.isinf(values).any():
            raise ungradable(states[np.isinf(values).argmax()], "its state value is infinite")
        return values, reward


def _distribution(numbers: Doubles, states: StateArray, what: str) -> Doubles:
    chances = np.where(states.masks(), numbers, 0)
    totals = chances @ np.ones(ACTIONS)
    if chances.min() < 0 or abs(totals - 1).max() > _ROUNDING:
        row = ((chances < 0).any(axis=1) | (abs(totals - 1) > _ROUNDING)).argmax()
        cause = f"its {what} of the legal actions must be at least 0 and add up to 1, not"
        raise ungradable(states[row], f"{cause} {chances[row].round(3).tolist()}")
    chances /= totals[:, None]
    return chances


def _numbers(answer: Any, states: StateArray, what: str, shapes: list[tuple[int, ...]]) -> Doubles:
    try:
        numbers = as_array(answer, np.float64)
    except (TypeError, ValueError):
        raise ungradable(states[0], f"its {what} are no array of numbers") from None
    if numbers.shape not in shapes:
        wanted = ", ".join(["n", *map(str, shapes[0][1:])])
        cause = f"its {what} have the shape {list(numbers.shape)}, not [{wanted}]"
        raise ungradable(states[0], cause)
    if np.isnan(numbers).any():
        raise ungradable(states[np.argwhere(np.isnan(numbers))[0, 0]], f"its {what} are NaN")
    return numbers


def player_of(
    policy: Policy, side: Side | None = None, rules: Rules | None = None, name: str = ""
) -> Player:
    """Read a policy's members, as nothing else does. `side` and `rules` default to its own."""

    def member(name: str, default: Any = None) -> Any:
        return getattr(policy, name, default)

    traits = known(policy, "_traits", Traits())
    network = known(policy, "network")
    erring = policy if isinstance(policy, ErringPolicy) else None
    merging: ScoreMerging = "none"
    if member("ignores_score") is True:
        merging = "by construction" if traits.hides_score else "claimed and spot-checked"
    declared = tuple(each for each in SIDES if each in (member("sides") or SIDES))
    return Player(
        name=name,
        policy=policy,
        sides=declared if side is None else (side,),
        rules=rules or member("rules") or DEFAULT_RULES,
        deterministic=None if member("deterministic") is None else bool(member("deterministic")),
        probabilities=member("probabilities"),
        priors=member("priors") if callable(member("priors")) else member("probabilities"),
        state_values=member("state_values") if callable(member("state_values")) else None,
        reward=member("reward", "score"),
        thread_safe=member("thread_safe") is True or traits.thread_safe,
        score_merging=merging,
        same_in_any_batch=traits.same_in_any_batch,
        turns=known(policy, "turns"),
        more_saved=known(policy, "more_saved"),
        logits=network.on_states if isinstance(network, GuardedMlp) else None,
        depth=known(policy, "depth"),
        simulations=known(policy, "simulations"),
        temperature=known(policy, "_temperature", 1.0),
        error_rate=erring.error_rate if erring else 0.0,
        without_errors=player_of(erring.policy) if erring else None,
        content=traits.content,
        agents=known(policy, "agents", {}),
    )


@functools.lru_cache(maxsize=16)
def probes_for(rules: Rules, side: Side, count: int | None = None) -> StateArray:
    """Positions of random games to try a policy on: some thousands, or at most `count` of them."""
    if count is None:
        return random_positions(rules, side, _PROBE_GAMES, 0)
    probes = probes_for(rules, side)
    return probes[np.linspace(0, len(probes) - 1, min(count, len(probes)), dtype=np.int64)]


def name_of(spec: PolicySpec) -> str:
    """What results and messages call the policy."""
    if isinstance(spec, str | os.PathLike):
        return os.fspath(spec)
    return str(getattr(spec, "__name__", type(spec).__name__))


def load_player(
    spec: PolicySpec | Player, side: Side | None, rules: Rules | None, **options: Any
) -> Player:
    """`load_players` for one spec. A player that is loaded already stays as it is."""
    return spec if isinstance(spec, Player) else load_players([(spec, side)], rules, **options)[0]


def load_players(
    wanted: Sequence[tuple[PolicySpec, Side | None]],
    rules: Rules | None,
    *,
    seed: int = 0,
    allow_other_rules: bool = False,
    trust: bool = False,
) -> list[Player]:
    """Load each spec once, for its side or for all sides that it declares, under common rules.

    Without `rules`, those are the ones that the policies declare.
    """
    if rules is None and allow_other_rules and wanted:
        try:
            rules = load_players([(spec, None) for spec, _ in wanted], None, trust=trust)[0].rules
        except InputError:  # They declare different rules.
            rules = DEFAULT_RULES
    loaded: dict[int, Policy] = {}
    # Names come last, as their policies are made for whichever rules are settled by then.
    for index in sorted(range(len(wanted)), key=lambda index: is_named(wanted[index][0])):
        spec, side = wanted[index]
        loaded[index] = load(
            spec,
            rules=rules,
            side=side,
            seed=seed,
            allow_other_rules=allow_other_rules,
            trust=trust,
        )
        if rules is None:
            rules = getattr(loaded[index], "rules", None)
            if rules is not None:
                _announce(check_rules(rules))
    return [
        player_of(loaded[index], side, check_rules(rules), name_of(spec))
        for index, (spec, side) in enumerate(wanted)
    ]


@functools.lru_cache(maxsize=1)
def _announce(rules: Rules) -> None:
    """Say that rules which nobody asked for are in force. The cache keeps it from repeating."""
    if rules != DEFAULT_RULES:
        message = "Playing under %s, which the policy was made for."
        log.warning(message, describe_rules(rules))
