"""A policy's exact value against a best response, by the quickest search, and never twice."""

import time
from contextlib import suppress
from importlib import metadata

from fw_agents.common.files import write_atomically
from fw_agents.common.tensors import checksum
from fw_agents.policies.player import Player
from fw_agents.search.attacks import attack
from fw_agents.search.best_response import ResponseSearch
from fw_agents.search.budget import Budget, check_limits
from fw_agents.search.checkpoints import LEAST_SECONDS
from fw_agents.search.checks import affordable_probes, samples
from fw_env.folders import cache_folder
from fw_env.rules import RULES_REVISION, Side

_ATTACK_WIDTH = 1000
_POSITIONS_PER_TURN = 20  # An attack counts turns, and reaches as far with so many times fewer.


def exact_saved(
    player: Player, side: Side, max_positions: int, max_seconds: float | None = None
) -> float | None:
    """The expected number saved against a best response; None if the budget is too small.

    The value of a long search stays among the cache's searches, if the policy's content is known.
    It is kept by its budget too, so that a result never depends on what the cache holds.
    """
    agent = player.on(side)
    content = agent.fingerprint()
    searched = metadata.version("freak-wave"), RULES_REVISION, agent.rules, content, max_positions
    path = cache_folder() / "searches" / f"{checksum({}, repr(searched))}.txt"
    with suppress(OSError, ValueError):
        return float(path.read_text())
    started = time.monotonic()
    value = _search(agent, max_positions, max_seconds)
    if content and value is not None and time.monotonic() - started > LEAST_SECONDS:
        with suppress(OSError):  # A full disk only costs time.
            path.parent.mkdir(exist_ok=True)
            write_atomically(path, str(value), patience=0)
    return value


def _search(agent: Player, max_positions: int, max_seconds: float | None) -> float | None:
    budget = Budget(*check_limits(max_positions, max_seconds))
    if samples(agent, affordable_probes(agent, budget)):
        return ResponseSearch(agent, budget).run(width=1, games=0, exact=True).value
    # The worst case of a deterministic policy is that value, and its search can prune.
    worst = attack(
        agent,
        side=agent.sides[0],
        exact=True,
        width=_ATTACK_WIDTH,
        max_positions=max_positions // _POSITIONS_PER_TURN + 1,
        max_seconds=max_seconds,
    )
    return float(worst.saved) if worst.exact else None
