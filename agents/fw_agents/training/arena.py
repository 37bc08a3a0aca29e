"""The games that a PPO learner practises in: with several opponents, and varied starts."""

from collections.abc import Sequence

import numpy as np

from fw_agents.sb3.vec_env import FreakWaveVecEnv
from fw_agents.training.config import Config
from fw_env import Policy
from fw_env.adapters.seats import Seats
from fw_env.arrays import Actions, Bools, Floats, Integers, Observations, Positions
from fw_env.policy import ask, reseed
from fw_env.rules import Side
from fw_env.seeds import derive_seed


class Arena(Seats):
    """Seat i meets opponent i modulo their number.

    Attributes:
        visited: The positions in which the learner has moved in this phase.
    """

    def __init__(self, config: Config, side: Side) -> None:
        self.visited: list[Positions] = []
        self._share = config.starts.share
        super().__init__(
            config.ppo.games,
            side=side,
            reward=config.reward,
            on_illegal="raise",
            rules=config.game_rules,
        )

    def begin_phase(self, seed: int, opponents: Sequence[Policy], starts: Positions) -> None:
        """Games under way go on. A share of the new ones begins from one of `starts`."""
        self.seed(seed)
        self._opponents = [reseed(p, derive_seed(seed, 2, i)) for i, p in enumerate(opponents)]
        self._random = np.random.default_rng(derive_seed(seed, 3))
        self._starts = starts
        self.visited = []
        if not self.has_started:
            self.reset()

    def reset(self, where: Bools | None = None, states: object = None) -> None:
        super().reset(where, states)
        if len(self._starts):
            chosen = self._everyone if where is None else np.flatnonzero(where)
            chosen = chosen[self._random.random(len(chosen)) < self._share]
            self.place(chosen, self._random.choice(self._starts, len(chosen)))

    def step(self, actions: object) -> tuple[Floats, Bools]:
        self.visited.append(self.positions.copy())
        return super().step(actions)

    def _ask_opponent(self, seats: Integers, positions: Positions) -> Actions:
        actions = np.empty(len(seats), np.int64)
        for number, opponent in enumerate(self._opponents):
            rows = seats % len(self._opponents) == number
            actions[rows] = ask(opponent, positions[rows], self._options)
        return actions


class ArenaEnv(FreakWaveVecEnv):
    """Does not restart its games between phases, or every rollout would hold openings alone."""

    def reset(self) -> Observations:
        return self.take_up()
