"""All three measures of one policy: results, blunders and worst case."""

from dataclasses import dataclass, replace

import numpy as np

from fw_agents.evaluation.attacks import DEFAULT_POSITIONS, DEFAULT_WIDTH, AttackResult, attack
from fw_agents.evaluation.blunders import BlunderReport, count_blunders
from fw_agents.evaluation.games import Decisions, Games, draw_starts, name_of
from fw_agents.evaluation.matches import MatchResult, summarise
from fw_agents.evaluation.records import Record
from fw_agents.evaluation.suite import fixed_suite
from fw_env import Policy, Rules
from fw_env.errors import check_int, check_seed
from fw_env.progress import progress_bar
from fw_env.rules import SIDES, Side, check_rules, check_side
from fw_env.seeds import derive_seed
from fw_env.solver.cache import oracle_for
from fw_env.specs import PolicySpec, load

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
    progress: bool = False,
) -> Evaluation:
    """Grade `policy` as `side`, or as every side that it plays.

    `games` are played against each opponent. `width`, `exact` and the budgets go to `attack`.
    """
    rules, seed = check_rules(rules), check_seed(seed)
    games = check_int("games", games, 1, MAX_GAMES)
    name = name_of(policy)
    players = load_seats(policy, side, rules, seed, allow_other_rules)
    grades = {}
    for seat, player in players.items():
        worst = attack(
            player,
            side=seat,
            rules=rules,
            exact=exact,
            width=width,
            seed=seed,
            max_positions=max_positions,
            max_seconds=max_seconds,
            allow_other_rules=True,
            progress=progress,
        )
        with progress_bar(f"Grading the {seat}", 2, shown=progress) as advance:
            results, decisions = _play_opponents(player, name, seat, rules, games, seed)
            advance(1)
            suite, oracle = fixed_suite(rules, seat), oracle_for(rules)
            grades[seat] = Grade(
                results=results,
                own_games=count_blunders(oracle, seat, decisions),
                suite=count_blunders(oracle, seat, suite.answers_of(player, rules)),
                suite_sha256=suite.digest(),
                worst_case=replace(worst, policy=name),
            )
    return Evaluation(name, rules, seed, grades)


def load_seats(
    spec: PolicySpec, side: Side | None, rules: Rules, seed: int, allow_other_rules: bool
) -> dict[Side, Policy]:
    """The policy for `side`, or for each side that it declares."""

    def load_for(seat: Side | None) -> Policy:
        return load(spec, rules=rules, side=seat, seed=seed, allow_other_rules=allow_other_rules)

    if side is not None:
        return {check_side(side): load_for(side)}
    declared = getattr(load_for(None), "sides", None) or SIDES
    return {seat: load_for(seat) for seat in SIDES if seat in declared}


def _play_opponents(
    player: Policy, name: str, side: Side, rules: Rules, games: int, seed: int
) -> tuple[dict[str, MatchResult], Decisions]:
    starts = draw_starts(rules, games, 0, seed)
    order = 1 if side == "cleaners" else -1
    results, parts = {}, []
    for number, opponent in enumerate(OPPONENTS):
        cleaners, waves = (player, load(opponent, rules=rules))[::order]
        match_seed = derive_seed(seed, number)
        played = Games(cleaners, waves, rules, starts, match_seed)
        own = played.decisions_of(SIDES.index(side))
        parts.append(own._replace(games=own.games + number * games))
        first, second = (name, opponent)[::order]
        results[opponent] = summarise(played, (first, second), rules, match_seed, 0)
    return results, Decisions(*map(np.concatenate, zip(*parts, strict=True)))
