"""One policy as the cleaners against another as the waves."""

from dataclasses import dataclass

from fw_agents.evaluation.intervals import Estimate, mean_count, proportion
from fw_agents.policies.interface import PolicySpec, load_players
from fw_agents.records import Record
from fw_agents.rollouts import Rollout, draw_starts
from fw_env import Rules


@dataclass(frozen=True)
class MatchResult(Record):
    """How a match went.

    Attributes:
        games: The games that count as samples: 1 if all of them were the same game.
        distinct_games: How many different ones were played.
        saved: The final number saved.
    """

    kind = "match"
    cleaners: str
    waves: str
    rules: Rules
    seed: int
    opening_moves: int
    games: int
    distinct_games: int
    saved: Estimate
    cleaners_win_rate: Estimate
    waves_win_rate: Estimate
    draw_rate: Estimate


def match(
    cleaners: PolicySpec,
    waves: PolicySpec,
    *,
    games: int = 1000,
    rules: Rules | None = None,
    seed: int = 0,
    opening_moves: int = 0,
    allow_other_rules: bool = False,
    trust: bool = False,
) -> MatchResult:
    """Play `games` games, each after `opening_moves` random actions."""
    first, second = load_players(
        [(cleaners, "cleaners"), (waves, "waves")],
        rules,
        allow_other_rules=allow_other_rules,
        trust=trust,
    )
    starts = draw_starts(first.rules, games, opening_moves, seed)
    played = Rollout(first.policy, second.policy, starts, seed)
    return summarise(played, (first.name, second.name), first.rules, seed, opening_moves)


def summarise(
    played: Rollout, names: tuple[str, str], rules: Rules, seed: int, opening_moves: int
) -> MatchResult:
    saved = played.finish()
    distinct = played.count_distinct()
    if distinct == 1:
        saved = saved[:1]
    margins = 2 * saved - rules.cleaners
    return MatchResult(
        *names,
        rules=rules,
        seed=int(seed),
        opening_moves=int(opening_moves),
        games=len(saved),
        distinct_games=distinct,
        saved=mean_count(saved, 0, rules.cleaners),
        cleaners_win_rate=proportion(int((margins > 0).sum()), len(saved)),
        waves_win_rate=proportion(int((margins < 0).sum()), len(saved)),
        draw_rate=proportion(int((margins == 0).sum()), len(saved)),
    )
