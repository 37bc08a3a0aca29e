"""Several methods of several seeds each, graded on the same work. A seed is one sample."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fw_agents.evaluation.blunders import count_blunders
from fw_agents.evaluation.grades import MAX_GAMES, OPPONENTS, play_opponents
from fw_agents.evaluation.intervals import Estimate, interquartile_mean, probability_of_more
from fw_agents.evaluation.suite import fixed_suite
from fw_agents.oracles import oracle_for
from fw_agents.policies.answers import UngradableError
from fw_agents.policies.interface import Player, PolicySpec, load_players, name_of, reseed
from fw_agents.records import DRAWERS, Record
from fw_agents.rollouts import draw_starts, rollout_as
from fw_agents.search.best_response import MAX_WIDTH, respond_to
from fw_env import Rules
from fw_env.errors import InputError, check_int, check_seed, quote
from fw_env.progress import Progress, progress_bar
from fw_env.rules import SIDES, Side

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_METHODS = 32
MAX_SEEDS = 200
DEFAULT_WIDTH = 1000
BLUNDER_RATE, BEST_RESPONSE = "blunder_rate", "saved_against_best_response"
_DIGITS = 9  # Scores that differ by rounding alone are a tie.


@dataclass(frozen=True)
class Compared:
    """One figure on one side. Each field but the first is by the method's name.

    Attributes:
        scores: The figure for each seed, in the order given.
        iqm: Their interquartile mean.
        beats: `beats[a][b]` is the probability that a seed of a does better than one of b.
    """

    more_is_better: bool
    scores: dict[str, tuple[float, ...]]
    iqm: dict[str, Estimate]
    beats: dict[str, dict[str, Estimate]]


@dataclass(frozen=True)
class Comparison(Record):
    """How some methods compare.

    Attributes:
        methods: The names of each method's policies.
        sides: `sides[side][figure]`. The figures are `blunder_rate` on the fixed suite, and
            `saved_against_` each of random, lookahead, perfect and best_response. The last is
            the best one found: a wider search may find a better opponent.
        missing: `missing[side][figure]` says why that figure is left out.
    """

    kind = "comparison"
    methods: dict[str, tuple[str, ...]]
    rules: Rules
    seed: int
    games: int
    width: int
    sides: dict[Side, dict[str, Compared]]
    missing: dict[Side, dict[str, str]]

    def plot(self) -> "Figure":
        """Each figure's interquartile means, intervals and seeds. It needs the extra `plots`."""
        figure: Figure = DRAWERS["figure"](self)
        return figure


def compare(
    methods: Mapping[str, Iterable[PolicySpec] | PolicySpec],
    *,
    side: Side | None = None,
    rules: Rules | None = None,
    games: int = 1000,
    width: int = DEFAULT_WIDTH,
    seed: int = 0,
    allow_other_rules: bool = False,
    trust: bool = False,
    progress: Progress = False,
) -> Comparison:
    """Compare methods, each given as its name and a policy for each of its training seeds.

    Args:
        side: By default, each side that all the policies play.
        games: How many each policy plays against each opponent.
        width: That of the search for a best response.
    """
    seed, games = check_seed(seed), check_int("games", games, 1, MAX_GAMES)
    width, specs = check_int("width", width, 1, MAX_WIDTH), _specs_of(methods)
    wanted = [(spec, side) for seeds in specs.values() for spec in seeds]
    loaded = load_players(
        wanted, rules, seed=seed, allow_other_rules=allow_other_rules, trust=trust
    )
    rules, in_turn = loaded[0].rules, iter(loaded)
    players = {method: [next(in_turn) for _ in seeds] for method, seeds in specs.items()}
    sides: dict[Side, dict[str, Compared]] = {each: {} for each in _common_sides(loaded)}
    missing: dict[Side, dict[str, str]] = {each: {} for each in sides}
    with progress_bar("Grading", len(sides) * len(loaded), shown=progress) as advance:
        for each in sides:
            found: dict[str, dict[str, list[float]]] = {}
            for method, seeds in players.items():
                for player in seeds:
                    for figure, score in _scores(player, each, games, width, seed, missing[each]):
                        found.setdefault(figure, {}).setdefault(method, []).append(score)
                    advance(1)
            for figure, scores in found.items():
                if figure not in missing[each]:
                    sides[each][figure] = _compared(figure, scores, each, rules, seed)
    names = {method: tuple(player.name for player in seeds) for method, seeds in players.items()}
    return Comparison(names, rules, seed, games, width, sides, missing)


def _specs_of(
    methods: Mapping[str, Iterable[PolicySpec] | PolicySpec],
) -> dict[str, list[PolicySpec]]:
    if not isinstance(methods, Mapping) or not 2 <= len(methods) <= MAX_METHODS:
        raise InputError(f"a comparison takes 2 to {MAX_METHODS} methods, each with its policies")
    specs: dict[str, list[PolicySpec]] = {}
    for method, given in methods.items():
        if not isinstance(method, str):
            raise InputError(f"a method's name must be text, not {quote(method)}")
        is_one = isinstance(given, str) or callable(given) or not isinstance(given, Iterable)
        seeds = specs[method] = [given] if is_one else list(given)  # type: ignore[arg-type,list-item]
        if not 1 <= len(seeds) <= MAX_SEEDS:
            raise InputError(f"{quote(method)} must have 1 to {MAX_SEEDS} seeds, not {len(seeds)}")
        seen = [os.path.realpath(s) if isinstance(s, str | os.PathLike) else id(s) for s in seeds]
        for spec, identity in zip(seeds, seen, strict=True):
            if seen.count(identity) > 1:
                raise InputError(
                    f"{quote(name_of(spec))} stands twice in {quote(method)}, but is one seed"
                )
    return specs


def _common_sides(players: list[Player]) -> list[Side]:
    lacking = {side: [p.name for p in players if side not in p.sides] for side in SIDES}
    if all(lacking.values()):
        causes = [f"{quote(names[0])} does not play the {side}" for side, names in lacking.items()]
        raise InputError(f"the policies have no side in common: {', and '.join(causes)}")
    return [side for side in SIDES if not lacking[side]]


def _scores(
    player: Player, side: Side, games: int, width: int, seed: int, missing: dict[str, str]
) -> Iterable[tuple[str, float]]:
    """Each figure and its score. Why one cannot be given goes into `missing`."""
    for opponent, result in play_opponents(player, side, OPPONENTS, games, seed)[0].items():
        yield f"saved_against_{opponent}", result.saved.mean
    if BEST_RESPONSE not in missing:
        try:
            yield BEST_RESPONSE, _against_best_response(player, side, games, width, seed)
        except UngradableError as error:
            missing[BEST_RESPONSE] = f"{player.name}: {error}"
    answers = fixed_suite(player.rules, side).answers_of(reseed(player.policy, seed))
    if blunders := count_blunders(oracle_for(player.rules), answers).overall:
        yield BLUNDER_RATE, blunders.rate.mean
    else:
        missing[BLUNDER_RATE] = "no choice of this side matters under these rules"


def _against_best_response(player: Player, side: Side, games: int, width: int, seed: int) -> float:
    """In play. The proved bound is looser the more a policy samples, which would flatter it."""
    opponent = respond_to(player, side, width=width).policy
    starts = draw_starts(player.rules, games, 0, seed)
    return float(rollout_as(side, player.policy, opponent, starts, seed).finish().mean())


def _compared(
    figure: str, scores: dict[str, list[float]], side: Side, rules: Rules, seed: int
) -> Compared:
    more_is_better = side == "cleaners" and figure != BLUNDER_RATE
    high = 1 if figure == BLUNDER_RATE else rules.cleaners
    signed = {m: np.round(s, _DIGITS) * (1 if more_is_better else -1) for m, s in scores.items()}
    return Compared(
        more_is_better,
        {method: tuple(values) for method, values in scores.items()},
        {method: interquartile_mean(values, 0, high, seed) for method, values in scores.items()},
        {
            method: {b: probability_of_more(own, signed[b]) for b in signed if b != method}
            for method, own in signed.items()
        },
    )
