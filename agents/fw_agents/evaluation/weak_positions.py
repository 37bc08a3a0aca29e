"""Positions in which a policy blunders, for it to practise on."""

import numpy as np

from fw_agents.common.log import log
from fw_agents.evaluation.suite import fixed_suite, positions_of_games
from fw_agents.policies.player import Player, load_player
from fw_env import Rules, StateArray
from fw_env.errors import check_int, check_seed
from fw_env.policy import ask
from fw_env.progress import Progress, progress_bar
from fw_env.rules import Side
from fw_env.seeds import derive_seed
from fw_env.solver.cache import oracle_for
from fw_env.specs import PolicySpec

MAX_COUNT = 1_000_000
_MOST_ASKED = 1 << 14
_FEW_NEW = 0.001  # Of a batch of games' positions. It is then not worth playing another.


def blunders(
    policy: PolicySpec,
    *,
    side: Side | None = None,
    count: int = 5000,
    rules: Rules | None = None,
    seed: int = 0,
    allow_other_rules: bool = False,
    trust: bool = False,
    progress: Progress = False,
) -> StateArray:
    """Different positions in which `policy` blunders, to give to `train` as `starts.positions`.

    They come from games like those of the fixed suite, but none is in that suite, whatever the
    score. A policy that samples is judged by one draw. The search ends early once it finds a new
    blunder in less than one position of a thousand, so a small game or a strong policy gives fewer.

    Args:
        side: By default, each side that the policy plays gets an equal part of `count`.
        count: How many are wanted, up to a million.
    """
    count = check_int("count", count, 1, MAX_COUNT)
    seed = check_seed(seed)
    player = load_player(
        policy, side, rules, seed=seed, allow_other_rules=allow_other_rules, trust=trust
    )
    parts = []
    for number, each in enumerate(player.sides):
        wanted = (count + number) // len(player.sides)
        parts.append(_find(player, each, wanted, seed, progress))
        if len(parts[-1]) < wanted:
            found = f"{len(parts[-1]):,} of {wanted:,}"
            log.warning("Found only %s blunders as the %s.", found, each)
    return StateArray.concatenate(parts)


def _find(player: Player, side: Side, count: int, seed: int, progress: Progress) -> StateArray:
    rules = player.rules
    oracle = oracle_for(rules)
    found = StateArray.initial(0, rules)
    # Kept ascending, as `np.isin` would sort its millions of codes anew for each batch of games.
    taken = np.sort(fixed_suite(rules, side).states.codes_without_score)
    with progress_bar(f"Finding blunders of the {side}", count, shown=progress) as advance:
        while len(found) < count:
            before = len(found)
            states = positions_of_games(rules, side, derive_seed(seed, before)).states
            codes = states.codes_without_score
            new = states[taken.searchsorted(codes) == taken.searchsorted(codes, side="right")]
            added = np.sort(new.codes_without_score)
            taken = np.insert(taken, taken.searchsorted(added), added)
            while new and (missing := count - len(found)):
                # A slow policy is asked about little more than it must be.
                size = min(4 * missing, _MOST_ASKED)
                part, new = new[:size], new[size:]
                regrets = oracle.regrets(part)[np.arange(len(part)), ask(player.policy, part)]
                weak = part[regrets > 0][:missing]
                found = StateArray.concatenate([found, weak])
                advance(len(weak))
            if len(found) - before <= _FEW_NEW * len(states):
                break
    return found
