"""The agents that the page offers. A request picks one by name, and never supplies a spec."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from fw_agents.playing import agents
from fw_agents.playing.games import Game
from fw_agents.playing.solving import BackgroundTable
from fw_agents.policies.interface import load_players
from fw_agents.search.attacks import AttackResult, attack
from fw_agents.web.jobs import Jobs
from fw_env import FreakWaveError, Policy, State
from fw_env.errors import InputError, quote, unknown
from fw_env.rules import SIDES, Side

_BUILT_IN = ("lookahead", "random", "champion", "perfect")


class Roster:
    """`names` starts with the default opponent. `left_out` says why a built-in agent is missing."""

    def __init__(
        self,
        specs: Sequence[str],
        table: BackgroundTable,
        *,
        seed: int | None,
        width: int,
        allow_other_rules: bool,
    ) -> None:
        self._table, self._seed, self._width = table, seed, width
        self._allow_other_rules = allow_other_rules
        self._loaded: dict[str, dict[Side, Policy]] = {}
        self._attacks: Jobs[AttackResult] = Jobs()
        self.names = list(dict.fromkeys([*specs, *_BUILT_IN]))
        self.left_out: dict[str, str] = {}
        for name in list(self.names):
            try:
                if self.waits_for(name) is None:
                    self._seats(name)
            except FreakWaveError as error:
                if name in specs:
                    raise
                self.names.remove(name)
                self.left_out[name] = str(error)

    def waits_for(self, name: str) -> str | None:
        """Why an agent cannot play yet. Loading `perfect` would block until its table is solved."""
        return self._table.why_missing() if name.partition(":")[0] == "perfect" else None

    def sides(self, name: str) -> list[Side]:
        return list(self._loaded.get(name, SIDES))

    def check(self, name: str, side: Side | None = None) -> None:
        if name not in self.names:
            raise unknown("agent", name, self.names)
        if side is not None and side not in self.sides(name):
            raise InputError(f"{name} does not play the {side}")

    def move(self, name: str, game: Game) -> int:
        if game.end.is_over:
            raise InputError("the game is over")
        seed = secrets.randbits(63) if self._seed is None else self._seed
        with self._using(name, game.end.to_move) as policy:
            return agents.next_move(policy, game, seed)

    def probabilities(self, name: str, state: State) -> dict[int, float]:
        with self._using(name, state.to_move) as policy:
            return agents.probabilities(policy, state)

    def attack(self, name: str, side: Side) -> AttackResult | None:
        """None while the search goes on."""
        with self._using(name, side) as policy:
            self._table.oracle()  # Without it, the attack would wait for the table.
            return self._attacks.poll(
                (name, side),
                lambda: attack(
                    policy,
                    side=side,
                    rules=self._table.rules,
                    width=self._width,
                    seed=self._seed or 0,
                    allow_other_rules=self._allow_other_rules,
                ),
            )

    def _seats(self, name: str) -> dict[Side, Policy]:
        if name not in self._loaded:
            (player,) = load_players(
                [(name, None)], self._table.rules, allow_other_rules=self._allow_other_rules
            )
            sides = SIDES if self._allow_other_rules else player.sides
            self._loaded[name] = dict.fromkeys(sides, player.policy)
        return self._loaded[name]

    @contextmanager
    def _using(self, name: str, side: Side) -> Iterator[Policy]:
        self.check(name, side)
        if reason := self.waits_for(name):
            raise InputError(f"{name} cannot play yet: {reason}")
        try:
            yield self._seats(name)[side]
        except FreakWaveError:
            raise
        except Exception as error:  # A policy is anybody's code, and the page must outlive it.
            raise InputError(f"{name} fails with {quote(error)}") from error
