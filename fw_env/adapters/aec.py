"""The PettingZoo environment. It checks its own use, so it needs no wrappers to slow it."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from fw_env import notation
from fw_env.adapters import contract
from fw_env.adapters.contract import OnIllegal, Referee
from fw_env.adapters.rendering import FRAMES_PER_SECOND, RENDER_MODES, Frame, Renderer
from fw_env.arrays import Floats
from fw_env.batch import Reward, pays_wins_only
from fw_env.engine import encoding, game
from fw_env.engine.openings import Openings
from fw_env.engine.stepping import show_one, step_one
from fw_env.errors import unknown
from fw_env.rules import SIDES, Rules, rules_from
from fw_env.seeds import new_streams
from fw_env.state import State, action_number
from fw_env.state_array import start_positions

_MASKS = [
    np.array([bits >> action & 1 for action in range(game.ACTIONS)], np.int8)
    for bits in range(1 << game.ACTIONS)
]


class FreakWaveEnv(AECEnv[str, dict[str, Any], Any]):
    """Freak Wave for two agents, "cleaners" and "waves". Make one with `fw_env.env`."""

    metadata: ClassVar[dict[str, Any]] = {  # type: ignore[misc]
        "name": "freak_wave_v0",
        "render_modes": RENDER_MODES,
        "render_fps": FRAMES_PER_SECOND,
        "is_parallelizable": False,
    }

    def __init__(
        self,
        rules: Rules,
        *,
        reward: Reward,
        on_illegal: OnIllegal,
        opening_moves: int,
        render_mode: str | None,
    ) -> None:
        self.rules = rules
        self.render_mode = render_mode
        self.possible_agents = list(SIDES)
        self.agents = []
        self.state_space = contract.observation_box()
        self.action_spaces = {agent: contract.action_space() for agent in SIDES}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=contract.observation_box(),
                action_mask=spaces.Box(0, 1, (game.ACTIONS,), np.int8),
            )
            for agent in SIDES
        }
        self._options = game.options_of(rules)
        self._win_only = pays_wins_only(reward)
        self._referee = Referee(on_illegal)
        self._openings = Openings(rules, opening_moves)
        self._renderer = Renderer(render_mode, rules)
        self._stream = new_streams(None, 1)
        self._position = game.initial_position(rules)
        self._actions: list[int] = []
        self._first_ply = self._legal = 0
        self._observation = np.empty(encoding.SIZE, np.float32)
        show_one(self._position, self._options, self._observation)

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    @property
    def position(self) -> State:
        return State(self.rules, self._position)

    @property
    def moves(self) -> str:
        """The game record, opening included. After a reset to a state, the moves since."""
        return notation.write_record(self._actions, first_ply=self._first_ply)

    def agent_iter(self, max_iter: int = 2**63) -> Any:
        if not hasattr(self, "agent_selection"):
            raise contract.not_started()
        return super().agent_iter(max_iter)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        state = contract.start_option(options)
        given = None if state is None else int(start_positions(state, self.rules, 1)[0])
        if seed is not None:
            self._stream = new_streams(seed, 1)
        if given is None:
            self._position, self._actions = self._openings.draw_one(self._stream)
        else:
            self._position, self._actions = given, []
        self._first_ply = 0 if given is None else game.ply_of(given)
        self._observation = np.empty(encoding.SIZE, np.float32)
        self._legal, mover = show_one(self._position, self._options, self._observation)
        self._start_margin = game.margin_of(self._position)
        self._illegal_actions = [0, 0]
        self.agents = list(SIDES)
        self.rewards = dict.fromkeys(SIDES, 0.0)
        self._cumulative_rewards = dict.fromkeys(SIDES, 0.0)
        self.terminations = dict.fromkeys(SIDES, False)
        self.truncations = dict.fromkeys(SIDES, False)
        self._hand_over(mover, has_news=True)

    def step(self, action: Any) -> None:
        if not self._legal:
            if not self.agents:
                raise contract.not_started()
            self._was_dead_step(action)
            return
        agent = self.agent_selection
        number = action_number(action)
        is_illegal = number < 0 or not self._legal >> number & 1
        if is_illegal:
            number = self._referee.substitute(action, self._position)
            self._illegal_actions[agent == "waves"] += 1
        self._position, earned, has_scored, self._legal, mover = step_one(
            self._position, number, self._options, self._win_only, self._observation
        )
        self._actions.append(number)
        self.rewards = {"cleaners": earned, "waves": 0.0 - earned}
        self._cumulative_rewards[agent] = 0.0
        if earned:
            self._accumulate_rewards()
        if not self._legal:
            self.terminations = dict.fromkeys(SIDES, True)
        self._hand_over(mover, has_scored or is_illegal)

    def _hand_over(self, mover: int, has_news: bool) -> None:
        self.agent_selection = SIDES[mover]
        if has_news:
            self._infos = self._current_infos()
        # Copies, as callers keep infos and wrappers write into them.
        cleaners, waves = self._infos
        self.infos = {"cleaners": cleaners.copy(), "waves": waves.copy()}
        if self.render_mode == "human":
            self.render()

    def _current_infos(self) -> list[dict[str, int]]:
        saved, swallowed = game.saved_of(self._position), game.swallowed_of(self._position)
        return [
            {
                "saved": saved,
                "swallowed": swallowed,
                "start_margin": sign * self._start_margin,
                "illegal_actions": self._illegal_actions[mover],
            }
            for mover, sign in ((game.CLEANERS, 1), (game.WAVES, -1))
        ]

    def observe(self, agent: str) -> dict[str, Any]:
        if self._legal and agent == self.agent_selection:
            legal = self._legal
        elif agent in SIDES:
            legal = 0
        else:
            raise unknown("agent", agent, SIDES)
        return {"observation": self._observation.copy(), "action_mask": _MASKS[legal].copy()}

    def state(self) -> Floats:
        return self._observation.copy()

    def render(self) -> Frame:
        return self._renderer.render(self._position)

    def close(self) -> None:
        self._renderer.close()


def env(
    *,
    reward: Reward = "score",
    on_illegal: OnIllegal = "substitute",
    opening_moves: int = 0,
    render_mode: str | None = None,
    rules: Rules | None = None,
    **rule_fields: Any,
) -> FreakWaveEnv:
    """The game as a PettingZoo AEC environment.

    Args:
        reward: "score" pays +1 and -1 for each cleaner; "win" pays them once, at the end.
        on_illegal: A masked action is replaced by the lowest legal one, or raises.
        opening_moves: Each game starts after this many seeded random actions.
        render_mode: "ansi", "rgb_array", "human" or None.
        rules: The variant. Its fields can be given as keywords too, such as `cleaners=5`.
    """
    return FreakWaveEnv(
        rules_from(rule_fields, rules, contract.KEYWORDS),
        reward=reward,
        on_illegal=on_illegal,
        opening_moves=opening_moves,
        render_mode=render_mode,
    )
