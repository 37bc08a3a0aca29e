"""Games as one side sees them, with the opponent's turns folded in.

Gymnasium's single and vector views and SB3's `VecEnv` are all thin layers over this.
"""

from typing import Any

import numpy as np

from fw_env import specs
from fw_env.adapters import contract
from fw_env.adapters.contract import OnIllegal, Referee
from fw_env.adapters.rendering import Frame, Renderer
from fw_env.arrays import Actions, Bools, Floats, Integers, Masks, Observations, Positions
from fw_env.batch import MAX_GAMES, Reward, pays_wins_only
from fw_env.engine import encoding, game, stepping
from fw_env.engine.openings import Openings
from fw_env.errors import InputError, check_int
from fw_env.policy import ask, reseed
from fw_env.rules import SIDES, Rules, Side, check_side, other_side, rules_from, sign_of
from fw_env.seeds import derive_seed, new_streams
from fw_env.state import State, action_array
from fw_env.state_array import start_positions, unchecked_array

_KEYWORDS = ("side", "opponent", "allow_other_rules", *contract.KEYWORDS)


class Seats:
    """`count` games in which the caller plays `side`. Every unfinished one waits for the caller.

    A call that raises leaves the positions as they were.

    Attributes:
        record: If it is a list, the actions of the one game are added to it.
    """

    def __init__(
        self,
        count: int,
        *,
        side: Side = "cleaners",
        opponent: specs.PolicySpec = "random",
        reward: Reward = "score",
        on_illegal: OnIllegal = "substitute",
        opening_moves: int = 0,
        render_mode: str | None = None,
        allow_other_rules: bool = False,
        rules: Rules | None = None,
        **rule_fields: Any,
    ) -> None:
        self.count = check_int("num_envs", count, 1, MAX_GAMES)
        self.side = check_side(side)
        self.rules = rules_from(rule_fields, rules, _KEYWORDS)
        self.renderer = Renderer(render_mode, self.rules)
        self._options = game.options_of(self.rules)
        self._win_only = pays_wins_only(reward)
        self._referee = Referee(on_illegal)
        self._openings = Openings(self.rules, opening_moves)
        self._other = SIDES.index(other_side(self.side))
        self.opponent = specs.load(
            opponent,
            rules=self.rules,
            side=other_side(self.side),
            allow_other_rules=allow_other_rules,
        )
        self.positions: Positions = np.full(self.count, game.initial_position(self.rules))
        self._everyone = np.arange(self.count)
        self.record: list[int] | None = None
        self.has_started = False
        self._start_margins = np.zeros(self.count, np.int64)
        self._illegal_actions = np.zeros(self.count, np.int64)
        self.seed(int(new_streams(None, 1)[0]))

    def seed(self, seed: int) -> None:
        self._streams = new_streams(derive_seed(seed, 0), self.count)
        self.opponent = reseed(self.opponent, derive_seed(seed, 1))

    def reset(self, where: Bools | None = None, states: object = None) -> None:
        """Start the chosen games, from openings or from one state for all or for each."""
        if where is not None and not self.has_started and not where.all():
            raise contract.not_started()
        chosen = self._everyone if where is None else np.flatnonzero(where)
        if states is None:
            starts = self._draw_starts(chosen)
        else:
            actions: list[int] = []
            given = start_positions(states, self.rules, self.count)[chosen]
            starts = self._reply(chosen, given, actions)
            if stepping.finished(starts).any():
                raise InputError(f"from that state the game ends before the {self.side} can move")
            self._replace_record(actions)
        self.place(chosen, starts)

    def place(self, chosen: Integers, starts: Positions) -> None:
        """Start games from positions in which the caller is to move."""
        self.positions[chosen] = starts
        self._start_margins[chosen] = sign_of(self.side) * game.margin_of(starts)
        self._illegal_actions[chosen] = 0
        self.has_started = True

    def _draw_starts(self, chosen: Integers) -> Positions:
        starts = np.zeros(len(chosen), np.int64)
        for _ in range(stepping.OPENING_TRIES):
            # An opening is drawn again if the opponent's first turn ends the game.
            missing = np.flatnonzero(stepping.finished(starts))
            if not len(missing):
                return starts
            streams = self._streams[chosen[missing]]
            actions: list[int] = []
            if self.record is None:
                drawn = self._openings.draw_new(streams)
            else:
                position, actions = self._openings.draw_one(streams)
                drawn = np.array([position])
            self._streams[chosen[missing]] = streams
            starts[missing] = self._reply(chosen[missing], drawn, actions)
            self._replace_record(actions)
        raise self._openings.too_long()

    def _replace_record(self, actions: list[int]) -> None:
        if self.record is not None:
            self.record = actions

    def step(self, actions: object) -> tuple[Floats, Bools]:
        """The rewards, and which games are over. A finished game ignores its action."""
        if not self.has_started:
            raise contract.not_started()
        before = self.positions
        legal, substituted = self._make_legal(action_array(actions, self.count))
        played = [int(legal[0])]
        after = stepping.play_all(before, legal, self._options)
        self.positions = self._reply(self._everyone, after, played)
        if substituted:
            self._illegal_actions[substituted] += 1
        if self.record is not None:
            self.record += played
        rewards = stepping.rewards_for(before, self.positions, self._win_only, sign_of(self.side))
        return rewards, stepping.finished(self.positions)

    def _make_legal(self, actions: Actions) -> tuple[Actions, list[int]]:
        substituted: list[int] = []
        index = 0
        while (offset := stepping.first_illegal(self.positions[index:], actions[index:])) >= 0:
            index += offset
            actions = actions if substituted else actions.copy()
            context = f"game {index}: " if self.count > 1 else ""
            actions[index] = self._referee.substitute(
                actions[index], self.positions[index], context
            )
            substituted.append(index)
        return actions, substituted

    def _reply(self, seats: Integers, positions: Positions, played: list[int]) -> Positions:
        """Let the opponent finish its turn, in place. The first game's actions go to `played`."""
        while len(waiting := stepping.waiting_for(positions, self._other)):
            actions = self._ask_opponent(seats[waiting], positions[waiting])
            positions[waiting] = stepping.play_all(positions[waiting], actions, self._options)
            played.append(int(actions[0]))
        return positions

    def _ask_opponent(self, seats: Integers, positions: Positions) -> Actions:
        return ask(self.opponent, unchecked_array(positions, self.rules))

    def observe(self) -> tuple[Observations, Masks]:
        return encoding.observe(self.positions, self._options)

    def infos(self) -> dict[str, Integers]:
        return {
            "saved": game.saved_of(self.positions),
            "swallowed": game.swallowed_of(self.positions),
            "start_margin": self._start_margins.copy(),
            "illegal_actions": self._illegal_actions.copy(),
        }

    def states(self) -> list[State]:
        return [State(self.rules, position) for position in self.positions.tolist()]

    def frames(self) -> list[Frame]:
        """A frame of each game; a window shows the first game alone."""
        shown = self.positions[:1] if self.renderer.mode == "human" else self.positions
        return [self.renderer.render(position) for position in shown.tolist()]
