"""What the agents under analysis make of a position."""

from collections.abc import Sequence

from fw_agents.playing.agents import preference, value_estimate
from fw_agents.playing.solving import BackgroundTable
from fw_agents.web.agents import OfferedAgents
from fw_agents.web.views import Json
from fw_env import FreakWaveError, State, StateArray
from fw_env.rules import sign_of


def opinion(agents: OfferedAgents, name: str, state: State, table: BackgroundTable) -> Json:
    """An agent's fault is part of its opinion, so that the others still show."""
    found: Json = {"name": name, "choices": [], "probabilities": {}, "estimate": None}
    try:
        agents.check(name)
        if state.to_move in agents.sides(name):
            with agents.using(name, state.to_move) as player:
                found.update(preference(player, state)._asdict())
                if estimate := value_estimate(player, state):
                    found["estimate"] = _estimate(*estimate, state, table)
    except FreakWaveError as error:
        found["problem"] = str(error)
    return found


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
        agents.check(name)
        if state.to_move in agents.sides(name):
            with agents.using(name, state.to_move) as player:
                shared &= set(preference(player, state).choices)
    return not shared
