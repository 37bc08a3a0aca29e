"""Policies from paths: an agent's folder, a run folder, or a MaskablePPO zip."""

import copy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fw_agents.policies.network import NetworkPolicy
from fw_agents.policies.storage import DESCRIPTION, WEIGHTS, load_agent
from fw_env import OBSERVATION_LAYOUT, Rules
from fw_env.arrays import Actions, Doubles, Masks, Observations
from fw_env.engine import game
from fw_env.errors import InputError, check_flag, import_extra
from fw_env.rules import SIDES, Side
from fw_env.seeds import derive_seed

_CHAMPIONS = Path(__file__).with_name("champions")


class BothSeats:
    """Two agents as one policy: each position goes to the one whose turn it is."""

    sides = SIDES

    def __init__(self, agents: Mapping[Side, NetworkPolicy]) -> None:
        self.agents = dict(agents)
        self.rules = agents["cleaners"].rules
        if agents["waves"].rules != self.rules:
            raise InputError("the two agents were trained under different rules")
        self.deterministic = all(agent.deterministic for agent in agents.values())
        self.ignores_score = all(agent.ignores_score for agent in agents.values())

    def __call__(self, observations: Observations, masks: Masks, /) -> Actions:
        actions = np.empty(len(masks), np.int64)
        return self._fill(actions, NetworkPolicy.__call__, observations, masks)

    def probabilities(self, observations: Observations, masks: Masks, /) -> Doubles:
        probabilities = np.empty((len(masks), game.ACTIONS))
        return self._fill(probabilities, NetworkPolicy.probabilities, observations, masks)

    def reseeded(self, seed: int) -> Self:
        twin = copy.copy(self)
        twin.agents = {
            side: self.agents[side].reseeded(derive_seed(seed, index))
            for index, side in enumerate(SIDES)
        }
        return twin

    def _fill(
        self, out: NDArray[Any], ask: Callable[..., Any], observations: Observations, masks: Masks
    ) -> NDArray[Any]:
        observations, masks = np.asarray(observations), np.asarray(masks)
        waves_move = observations[:, OBSERVATION_LAYOUT["side"].start + 1] > 0.5
        for side, rows in zip(SIDES, (~waves_move, waves_move), strict=True):
            if rows.all():
                out[:] = ask(self.agents[side], observations, masks)
            elif rows.any():
                out[rows] = ask(self.agents[side], observations[rows], masks[rows])
        return out


def saved(
    *,
    rules: Rules,
    side: Side | None,
    seed: int,
    path: str,
    trust: bool = False,
    sample: bool = False,
) -> NetworkPolicy | BothSeats:
    """The entry point that the resolver opens paths with."""
    sample, location = check_flag("sample", sample), Path(str(path))
    if location.is_file() and location.suffix.lower() == ".zip":
        network = import_extra("fw_agents.sb3.archive", "train").read_network(location)
        return NetworkPolicy(network, sample=sample, seed=seed)
    if location.name in (DESCRIPTION, WEIGHTS):
        location = location.parent
    if (location / DESCRIPTION).exists():
        return load_agent(location, sample=sample, seed=seed)
    agents = {
        name: load_agent(location / name, sample=sample, seed=seed)
        for name in SIDES
        if (location / name).is_dir()
    }
    if not agents:
        raise InputError(
            f"{location} holds no agent: expected a folder with {DESCRIPTION},"
            " the folder of a finished run, or a MaskablePPO .zip"
        )
    return BothSeats(agents) if len(agents) == len(SIDES) else agents.popitem()[1]


def champion(
    *, rules: Rules, side: Side | None, seed: int, sample: bool = False
) -> NetworkPolicy | BothSeats:
    """The pair of agents that ships in the package."""
    return saved(rules=rules, side=side, seed=seed, path=str(_CHAMPIONS), sample=sample)
