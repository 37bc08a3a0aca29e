"""The agents that the page offers, and what they make of a position.

A request picks one by name, and never supplies a spec.
"""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from fw_agents.playing.lines import Line, next_move
from fw_agents.playing.solving import BackgroundTable
from fw_agents.policies.mcts import MctsPolicy
from fw_agents.policies.player import Player, load_players, player_of
from fw_agents.search.attacks import AttackResult, attack
from fw_agents.web.jobs import Jobs
from fw_env import FreakWaveError, State, StateArray
from fw_env.errors import InputError, cause_of, unknown
from fw_env.policy import ask, reseed
from fw_env.rules import SIDES, Side, sign_of

_EQUALLY_LIKELY = 1e-9
Json = dict[str, Any]
Players = Mapping[str, Player | None]


class OfferedAgents:
    """`players` starts with the default opponent. One that is None is loaded when the table is."""

    def __init__(
        self, players: Players, table: BackgroundTable, *, seed: int | None, width: int
    ) -> None:
        self._players = dict(players)
        self._table = table
        self._seed = seed
        self._width = width
        self._attacks: Jobs[AttackResult] = Jobs()
        self.names = list(players)
        for name in self.names:
            if self.waits_for(name) is None:
                self._player(name)  # A mistyped option is refused at the start, if it can be.

    def waits_for(self, name: str) -> str | None:
        """Why an agent cannot play yet."""
        return None if self._players[name] else self._table.why_missing()

    def sides(self, name: str) -> list[Side]:
        if name not in self.names:
            raise unknown("agent", name, self.names)
        player = self._players[name]
        return list(player.sides if player else SIDES)

    def move(self, name: str, line: Line) -> int:
        if line.end.is_over:
            raise InputError("the game is over")
        seed = secrets.randbits(63) if self._seed is None else self._seed
        with self.using(name, line.end.to_move) as player:
            return next_move(player.policy, line, seed)

    def attack(self, name: str, side: Side) -> AttackResult | float | None:
        """Until the search has ended, its progress."""
        with self.using(name, side) as player:
            self._table.oracle()  # Without it, the attack would wait for the table.
            search = partial(attack, player, side=side, width=self._width, seed=self._seed or 0)
            return self._attacks.poll((name, side), lambda progress: search(progress=progress))

    def _player(self, name: str) -> Player:
        player = self._players[name] or load_players([(name, None)], self._table.rules)[0]
        self._players[name] = player
        return player

    @contextmanager
    def using(self, name: str, side: Side) -> Iterator[Player]:
        """Whatever the agent raises within the block becomes our error, with its name."""
        if side not in self.sides(name):
            raise InputError(f"{name} does not play the {side}")
        if reason := self.waits_for(name):
            raise InputError(f"{name} cannot play yet: {reason}")
        try:
            yield self._player(name)
        except FreakWaveError:
            raise
        except Exception as error:  # A policy is anybody's code, and the page must outlive it.
            raise InputError(f"{name} fails with {cause_of(error)}") from error


def opinion(agents: OfferedAgents, name: str, state: State, table: BackgroundTable) -> Json:
    """An agent's fault is part of its opinion, so that the others still show."""
    view: Json = {"name": name, "choices": [], "probabilities": {}, "estimate": None}
    states = StateArray.of([state])
    try:
        if state.to_move in agents.sides(name):
            with agents.using(name, state.to_move) as whole:
                player = whole.on(state.to_move)
                guide = _guide(player)
                samples = _samples(player)
                view |= {"choices": _first_choices(player, states), "samples": samples}
                if samples or guide.priors:
                    (row,) = player.chances(states) if samples else guide.prior_chances(states)
                    view["probabilities"] = {each: row[each] for each in state.legal_actions()}
                if guide.state_values:
                    (value,), reward = guide.values(states)
                    view["estimate"] = _estimate(float(value), reward, state, table)
    except FreakWaveError as error:
        view["problem"] = str(error)
    return view


def _guide(player: Player) -> Player:
    """Whose priors and values it goes by: a tree search has those of the policy below it."""
    policy = (player.without_errors or player).policy
    return player_of(policy.policy) if isinstance(policy, MctsPolicy) else player


def _samples(player: Player) -> bool:
    return bool(player.probabilities) and not player.deterministic


def _first_choices(player: Player, states: StateArray) -> list[int]:
    """In the one position of `states`: its move or, if it samples, its most likely ones."""
    if not _samples(player):
        return [int(ask(reseed(player.policy, 0), states)[0])]
    (chances,) = player.chances(states)
    return [int(action) for action in np.flatnonzero(chances >= chances.max() - _EQUALLY_LIKELY)]


def _estimate(returns: float, reward: str, state: State, table: BackgroundTable) -> Json:
    """Score rewards become a final number saved, like every other value on the page."""
    if reward == "score":
        margin = state.saved - state.swallowed + sign_of(state.to_move) * returns
        return {"reward": reward, "value": (margin + state.rules.cleaners) / 2}
    try:
        exact = float(table.oracle().returns(StateArray.of([state]), reward="win")[0])
    except FreakWaveError:  # The position's view says why there is no exact value.
        exact = None
    return {"reward": reward, "value": returns, "exact": exact}


def differ(agents: OfferedAgents, names: Sequence[str], state: State) -> bool:
    """Whether no move is a first choice of all the agents that play the side to move."""
    if state.is_over:
        return False
    shared = set(state.legal_actions())
    for name in names:
        if state.to_move in agents.sides(name):
            with agents.using(name, state.to_move) as player:
                shared &= set(_first_choices(player, StateArray.of([state])))
    return not shared
