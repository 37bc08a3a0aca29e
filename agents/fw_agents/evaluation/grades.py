"""All three measures of one policy: results, blunders and worst case."""

from collections.abc import Sequence
from dataclasses import dataclass

from fw_agents.evaluation.blunders import BlunderReport, count_blunders
from fw_agents.evaluation.matches import MatchResult, summarise
from fw_agents.evaluation.suite import fixed_suite
from fw_agents.oracles import oracle_for
from fw_agents.policies.interface import Player, PolicySpec, load, load_players, reseed
from fw_agents.records import Record
from fw_agents.rollouts import Decisions, draw_starts, rollout_as
from fw_agents.search.attacks import DEFAULT_POSITIONS, DEFAULT_WIDTH, AttackResult, attack_player
from fw_env import Rules
from fw_env.errors import check_int, check_seed
from fw_env.progress import Progress, progress_bar
from fw_env.rules import Side, sign_of
from fw_env.seeds import derive_seed

OPPONENTS = ("random", "lookahead", "perfect")
MAX_GAMES = 100_000  # Every move of theirs is held in memory.


@dataclass(frozen=True)
class Grade:
    """One side's grades.

    Attributes:
        results: The match against each opponent, by its name.
        own_games: Blunders in all of those games.
        suite: Blunders on the fixed suite, whose hash is `suite_sha256`.
    """

    results: dict[str, MatchResult]
    own_games: BlunderReport
    suite: BlunderReport
    suite_sha256: str
    worst_case: AttackResult


@dataclass(frozen=True)
class Evaluation(Record):
    kind = "evaluation"
    policy: str
    rules: Rules
    seed: int
    sides: dict[Side, Grade]


def evaluate(
    policy: PolicySpec,
    *,
    side: Side | None = None,
    rules: Rules | None = None,
    games: int = 1000,
    seed: int = 0,
    width: int = DEFAULT_WIDTH,
    exact: bool = False,
    max_positions: int = DEFAULT_POSITIONS,
    max_seconds: float | None = None,
    allow_other_rules: bool = False,
    trust: bool = False,
    progress: Progress = False,
) -> Evaluation:
    """Grade `policy` as `side`, or as every side that it plays.

    `games` are played against each opponent. `width`, `exact` and the budgets go to `attack`.
    """
    seed, games = check_seed(seed), check_int("games", games, 1, MAX_GAMES)
    (player,) = load_players(
        [(policy, side)], rules, seed=seed, allow_other_rules=allow_other_rules, trust=trust
    )
    grades = {
        each: grade_side(
            player,
            each,
            games=games,
            seed=seed,
            width=width,
            exact=exact,
            max_positions=max_positions,
            max_seconds=max_seconds,
            progress=progress,
        )
        for each in player.sides
    }
    return Evaluation(player.name, player.rules, seed, grades)


def grade_side(
    player: Player,
    side: Side,
    *,
    games: int = 1000,
    seed: int = 0,
    width: int = DEFAULT_WIDTH,
    exact: bool = False,
    max_positions: int = DEFAULT_POSITIONS,
    max_seconds: float | None = None,
    progress: Progress = False,
) -> Grade:
    """`evaluate` for one side of a policy that is loaded already."""
    worst = attack_player(
        player,
        side,
        exact=exact,
        width=width,
        seed=seed,
        max_positions=max_positions,
        max_seconds=max_seconds,
        progress=progress,
    )
    with progress_bar(f"Grading the {side}", 2, shown=progress) as advance:
        results, decisions = play_opponents(player, side, OPPONENTS, games, seed)
        advance(1)
        suite, oracle = fixed_suite(player.rules, side), oracle_for(player.rules)
        grade = Grade(
            results=results,
            own_games=count_blunders(oracle, decisions),
            suite=count_blunders(oracle, suite.answers_of(reseed(player.policy, seed))),
            suite_sha256=suite.digest(),
            worst_case=worst,
        )
        advance(1)
    return grade


def play_opponents(
    player: Player, side: Side, opponents: Sequence[str], games: int, seed: int
) -> tuple[dict[str, MatchResult], Decisions]:
    """The match against each opponent, and all of the player's moves in them."""
    rules, results, parts = player.rules, {}, []
    starts = draw_starts(rules, games, 0, seed)
    for number, opponent in enumerate(opponents):
        match_seed = derive_seed(seed, number)
        played = rollout_as(side, player.policy, load(opponent, rules=rules), starts, match_seed)
        own = played.decisions_of(side)
        parts.append(own._replace(games=own.games + number * games))
        first, second = (player.name, opponent)[:: sign_of(side)]
        results[opponent] = summarise(played, (first, second), rules, match_seed, 0)
    return results, Decisions.concatenate(parts)
