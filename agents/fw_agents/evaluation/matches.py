"""One policy as the cleaners against another as the waves."""

from dataclasses import dataclass

from fw_agents.evaluation.games import Games, draw_starts, name_of
from fw_agents.evaluation.intervals import Estimate, mean_count, proportion
from fw_agents.evaluation.records import Record
from fw_env import Rules
from fw_env.rules import SIDES, check_rules
from fw_env.specs import PolicySpec, load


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
) -> MatchResult:
    """Play `games` games, each after `opening_moves` random actions."""
    rules = check_rules(rules)
    starts = draw_starts(rules, games, opening_moves, seed)
    first, second = (
        load(spec, rules=rules, side=side, allow_other_rules=allow_other_rules)
        for spec, side in zip((cleaners, waves), SIDES, strict=True)
    )
    played = Games(first, second, rules, starts, seed)
    return summarise(played, (name_of(cleaners), name_of(waves)), rules, seed, opening_moves)


def summarise(
    played: Games, names: tuple[str, str], rules: Rules, seed: int, opening_moves: int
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
