"""The other side of many games, with its randomness kept apart by game."""

from collections.abc import Mapping
from typing import cast

import numpy as np

from fw_env.arrays import Actions, Integers, Positions
from fw_env.engine.streams import draw_actions
from fw_env.policy import Policy, RandomPolicy, Reseedable, SeededPolicy, ask, reseed
from fw_env.rules import Rules
from fw_env.seeds import new_streams
from fw_env.state_array import unchecked_array


class Opponent:
    """Answers in a game as `policy.reseeded(that game's seed)` would.

    Our policies take a stream for each row, so one call serves all games. Any other random policy
    needs a copy and a call for each game, so it gets those only where games are seeded one by one.
    """

    def __init__(self, policy: Policy, rules: Rules, count: int) -> None:
        self.policy, self._rules = policy, rules
        self._takes_streams = getattr(type(policy), "reseeded", None) is SeededPolicy.reseeded
        self._streams = new_streams(None, count)
        self._copies: dict[int, Policy] = {}

    def seed(self, seeds: Mapping[int, int], *, one_by_one: bool) -> None:
        """`seeds` are by game. Unless `one_by_one`, every game has one."""
        policy = self.policy
        if self._takes_streams:
            self._streams[list(seeds)] = [new_streams(seed, 1)[0] for seed in seeds.values()]
        elif not one_by_one:
            self.policy, self._copies = reseed(policy, seeds[0]), {}
        elif isinstance(policy, Reseedable) and not getattr(policy, "deterministic", False):
            self._copies |= {game: policy.reseeded(seed) for game, seed in seeds.items()}

    def actions(self, games: Integers, positions: Positions) -> Actions:
        if self._takes_streams:
            return self._ask_with_streams(games, positions)
        if not self._copies:
            return self._ask(self.policy, positions)
        actions = np.empty(len(games), np.int64)
        has_copy = np.array([game in self._copies for game in games.tolist()])
        actions[~has_copy] = self._ask(self.policy, positions[~has_copy])
        for row in np.flatnonzero(has_copy):
            actions[row] = self._ask(self._copies[games[row]], positions[[row]])[0]
        return actions

    def _ask_with_streams(self, games: Integers, positions: Positions) -> Actions:
        policy, streams = cast(SeededPolicy, self.policy), self._streams[games]
        if type(policy) is RandomPolicy:  # The same draws, without observations.
            actions = np.empty(len(games), np.int64)
            draw_actions(positions, streams, actions)
        else:
            policy.draw_from(streams)
            actions = self._ask(self.policy, positions)
        self._streams[games] = streams
        return actions

    def _ask(self, policy: Policy, positions: Positions) -> Actions:
        return ask(policy, unchecked_array(positions, self._rules))
