"""Exploitability: what a policy gets, as it plays, against the opponent that is best against it."""

import functools
import time
import warnings
from contextlib import closing, nullcontext

import numpy as np

from fw_agents.common.intervals import Estimate, mean_count
from fw_agents.common.log import log
from fw_agents.policies.player import Player, load_player
from fw_agents.policies.rollouts import MOVES_PER_CLEANER, draw_starts, rollout_as
from fw_agents.search.budget import (
    BEAMS_SHARE,
    DEFAULT_POSITIONS,
    Budget,
    OutOfBudgetError,
    check_limits,
)
from fw_agents.search.checkpoints import Checkpoint, SavedSearch
from fw_agents.search.checks import affordable_probes, start_budget, with_true_chances
from fw_agents.search.exploitability import BestResponse, NashConv, nash_conv_of, one_sided
from fw_agents.search.likely_lines import likely_lines
from fw_agents.search.responder import ExactValues, Responder, ResponseGame
from fw_agents.search.sweep import Sweep
from fw_agents.search.threads import thread_count
from fw_agents.search.two_threads import TwoThreads
from fw_agents.search.ways_of_playing import way_of
from fw_env import Rules, State
from fw_env.errors import InputError, OutOfMemoryError, check_flag, check_int
from fw_env.machine import megabytes
from fw_env.progress import Progress, progress_bar
from fw_env.rules import SIDES, Side, check_side
from fw_env.solver.cache import oracle_for
from fw_env.specs import PolicySpec

DEFAULT_WIDTH = 50_000
DEFAULT_GAMES = 400_000  # Beyond that width, more games help more, and take no memory.
# Before an exact search, the beams matter only if a budget or the memory runs out.
_WIDTH_WITH_BUDGET = 10_000
_WIDTH_WITHOUT = 1000
MAX_WIDTH = 200_000  # A beam takes up to 25 kB for each.
MAX_GAMES = 100_000_000
GAMES_PER_WIDTH = 4  # So that learning takes about as long as the beams.
_EXACT_PER_GAME = 650  # Positions that there could be. In `evaluate`, four cleaners.
_LEAST_GAMES = 1000  # From fewer, the responder learns less than the beams find.
_SEARCH_SHARE = 0.9  # Of a budget, for the beams and learning. The rest is for the estimate.
_GAMES_PER_TEST = 20  # The estimate gets one game for so many that the responder learns from.
_LEAST_TESTS = 200
_MOST_TESTS = 10_000
_ROUNDING = 2e-12
_WORTH_A_NOTE = 200_000_000  # Positions.


def best_response(
    policy: PolicySpec | Player,
    *,
    side: Side,
    rules: Rules | None = None,
    exact: bool = False,
    resume: bool = False,
    width: int | None = None,
    games: int | None = None,
    max_positions: int | None = None,
    max_seconds: float | None = None,
    allow_other_rules: bool = False,
    trust: bool = False,
    progress: Progress = False,
) -> BestResponse:
    """Find the opponent that does best on average against `policy` as `side`.

    A policy with `probabilities` is taken by them, unless it declares `deterministic = True`. If it
    does not play by them it is refused, or taken by its moves if those never vary.

    Args:
        exact: Value every position that matters, however long that takes. If memory is too small
            for that, the result holds bounds. A search that is stopped keeps its work in the cache
            folder for 30 days. The same call goes on from there if the policy is one of ours, plain
            layers or a saved network, as we then know that it has not changed.
        resume: For any other policy, say that it is the one of that name whose search was stopped.
        width: About how many positions the beams keep after each move. They give the bounds.
            By default 50,000, as narrower beams flatter a policy. With `exact` it is 1,000, or
            10,000 under a budget.
        games: How many games the responder learns from, if the policy samples: four times a
            `width` that is given, and else 400,000. It needs 1,000. What it learns guides the
            beams, and both give the estimate. Where the exact search takes about as long, as it
            does by default with up to four cleaners, the result is exact instead.
        max_positions: A budget for the whole search: by default 250 million, and none with `exact`.
        max_seconds: A budget too. When either runs out, the result holds bounds.
    """
    player = load_player(
        policy, check_side(side), rules, allow_other_rules=allow_other_rules, trust=trust
    )
    return _respond(
        player._replace(sides=(side,)),
        exact=exact,
        resume=resume,
        width=width,
        games=games,
        max_positions=max_positions,
        max_seconds=max_seconds,
        progress=progress,
    )[side]


def nash_conv(
    policy: PolicySpec,
    *,
    rules: Rules | None = None,
    exact: bool = False,
    resume: bool = False,
    width: int | None = None,
    games: int | None = None,
    max_positions: int | None = None,
    max_seconds: float | None = None,
    allow_other_rules: bool = False,
    trust: bool = False,
    progress: Progress = False,
) -> NashConv:
    """How far `policy`, which must play both sides, is from perfect play.

    The options are those of `best_response`. The budgets are for both sides together. Without
    one, and without `exact`, both sides are searched at once if the policy is `thread_safe`.
    """
    player = load_player(policy, None, rules, allow_other_rules=allow_other_rules, trust=trust)
    if player.sides != SIDES and not allow_other_rules:
        raise InputError(
            f"NashConv needs both sides, and {player.name} plays only the {player.sides[0]}:"
            " best_response (freakwave best-response) grades one"
        )
    sides = _respond(
        player._replace(sides=SIDES),
        exact=exact,
        resume=resume,
        width=width,
        games=games,
        max_positions=max_positions,
        max_seconds=max_seconds,
        progress=progress,
    )
    return nash_conv_of(sides)


def _respond(
    player: Player,
    *,
    exact: bool,
    resume: bool,
    width: int | None,
    games: int | None,
    max_positions: int | None,
    max_seconds: float | None,
    progress: Progress,
) -> dict[Side, BestResponse]:
    """Each side gets an equal part of the budget, and passes on what it does not use."""
    check_flag("exact", exact)
    if check_flag("resume", resume) and not exact:
        raise InputError("only an exact search can be resumed: give exact=True (--exact) too")
    has_no_limits = max_positions is None and max_seconds is None
    if max_positions is None and not exact:
        max_positions = DEFAULT_POSITIONS
    positions, seconds = check_limits(max_positions, max_seconds)
    if width is None and exact:
        width = _WIDTH_WITHOUT if has_no_limits else _WIDTH_WITH_BUDGET
    elif width is None:
        width = DEFAULT_WIDTH
        games = DEFAULT_GAMES if games is None else games
    width = check_int("width", width, 1, MAX_WIDTH)
    if exact and games:
        warnings.warn("games: ignored with exact=True, as no responder learns then", stacklevel=3)
    games = GAMES_PER_WIDTH * width if games is None else check_int("games", games, 0, MAX_GAMES)
    oracle_for(player.rules)  # Solving a table is no part of the budget.
    suits_threads = player.sides == SIDES and player.thread_safe and thread_count() > 1
    if suits_threads and has_no_limits and not exact:
        return _respond_at_once(player, width, games, progress)
    found: dict[Side, BestResponse] = {}
    with closing(SavedSearch(player, resume=resume)) if exact else nullcontext() as saved:
        for side in player.sides:
            agent = player.on(side)
            sides_left = len(player.sides) - len(found)
            budget = start_budget(agent, positions / sides_left, seconds / sides_left)
            search = ResponseSearch(agent, budget, progress)
            found[side] = search.run(width, games, exact=exact, saved=saved)
            positions -= budget.spent.positions
            seconds -= budget.clock()
    if saved and all(each.exact for each in found.values()):
        saved.remove()
    return found


def _respond_at_once(
    player: Player, width: int, games: int, progress: Progress
) -> dict[Side, BestResponse]:
    """To each side in a thread of its own."""
    threads = TwoThreads()
    clock = functools.partial(threads.ask, time.monotonic)  # A search reads it at every step.
    searches = {
        side: ResponseSearch(player.on(side), Budget(DEFAULT_POSITIONS / 2, clock=clock), shown)
        for side, shown in zip(SIDES, (progress, threads.note), strict=True)
    }
    found = {}

    def respond(side: Side) -> None:
        found[side] = searches[side].run(width, games, exact=False)

    threads.run(lambda: respond("cleaners"), lambda: respond("waves"), progress)
    return {side: found[side] for side in SIDES}


class ResponseSearch:
    """For the one side of `player`. Each step narrows the bounds on the policy's gain, or finds a
    better responder."""

    def __init__(self, player: Player, budget: Budget, progress: Progress = False) -> None:
        self._rules = player.rules
        (self._side,) = player.sides
        self._game = ResponseGame(player)
        self._budget = budget
        self._progress = progress
        self._probes = affordable_probes(player, budget)
        self._player = with_true_chances(player, self._probes)
        self._sweep = Sweep({self._side: self._player}, budget, progress)
        self._estimate: Estimate | None = None

    def run(
        self, width: int, games: int, *, exact: bool, saved: SavedSearch | None = None
    ) -> BestResponse:
        """The arguments are those of `best_response`, checked."""
        is_small = self._is_small(games)
        exhaustive = exact or is_small
        learns = not exhaustive and self._player.samples and self._affordable(games) >= _LEAST_GAMES
        share = _SEARCH_SHARE if learns else 1
        label = f"Responding to the {self._side}"
        with progress_bar(label, 1 + learns, shown=self._progress) as advance:
            self._least, self._most, known, learned = likely_lines(
                self._player,
                self._budget.share(BEAMS_SHARE if exhaustive else share),
                advance,
                width=1 if is_small else width,
                games=games if learns else 0,
            )
        self._responder = Responder(self._game, known)
        if exhaustive and not self._is_exact:
            self._run_sweep(saved)
        if learned and not self._is_exact:
            self._measure(Responder(self._game, known, learned), games)
        return self._result(width)

    @property
    def _is_exact(self) -> bool:
        return self._most - self._least <= _ROUNDING

    def _is_small(self, games: int) -> bool:
        """Whether the exact search takes no longer than learning from so many games."""
        size = self._sweep.most_positions()
        is_covered = not self._budget.is_timed and 2 * size <= self._budget.left()
        return is_covered and size <= _EXACT_PER_GAME * games

    def _run_sweep(self, saved: SavedSearch | None) -> None:
        self._announce(is_saved=bool(saved))
        scores = "merged" if self._game.merge_scores else "apart"
        checkpoint = Checkpoint(saved, f"{self._side}-{scores}")
        # Listing too much does no harm, and saves asking twice.
        plays_everything = np.array_equal(
            self._player.as_played(self._probes) > 0, self._probes.masks()
        )
        try:
            value, table = self._sweep.run(everywhere=plays_everything, checkpoint=checkpoint)
        except OutOfBudgetError:
            return
        except OutOfMemoryError as error:
            log.warning("The result holds bounds, as %s.", error)
            self._budget.spent.ran_out = True
            return
        finally:
            checkpoint.save()
        self._least = self._most = self._convert(value)
        self._responder = Responder(self._game, ExactValues(table))

    def _announce(self, *, is_saved: bool) -> None:
        if min(self._sweep.most_positions(), self._budget.positions_left()) > _WORTH_A_NOTE:
            log.warning(
                "The exact search for the %s covers at most %s positions, in up to %s of memory%s.",
                self._side,
                f"{self._sweep.most_positions():,}",
                megabytes(self._sweep.most_memory()),
                " and of disk. If you stop it, it can go on later" if is_saved else "",
            )

    def _measure(self, learned: Responder, games: int) -> None:
        tests = min(max(games // _GAMES_PER_TEST, _LEAST_TESTS), _MOST_TESTS)
        saved = self._saved_against(learned, tests)
        # The beams' responder is sure to reach its bound, so this one must be seen to.
        if saved and max(self._convert(saved.low), self._convert(saved.high)) < self._most:
            self._responder = learned
            self._estimate = saved
        else:
            self._estimate = self._saved_against(self._responder, tests)

    def _result(self, width: int) -> BestResponse:
        perfect_play = self._game.oracle.value(State.initial(self._rules))
        ceiling = self._convert(float(perfect_play))
        # Sums of probabilities round, which must not put anything beyond or just short of perfect.
        most = ceiling if self._most > ceiling - _ROUNDING else self._most
        lower, upper = sorted(map(self._convert, (most if self._is_exact else self._least, most)))
        return BestResponse(
            policy=self._responder,
            against=self._player.name,
            side=self._side,
            rules=self._rules,
            lower=lower,
            upper=upper,
            exact=self._is_exact,
            value=lower if self._is_exact else None,
            estimate=self._estimate and one_sided(self._estimate, self._side, lower, upper),
            perfect_play=perfect_play,
            samples=self._player.samples,
            out_of_budget=self._budget.spent.ran_out and not self._is_exact,
            width=width,
            positions=self._budget.spent.positions,
            score_merging=self._player.score_merging,
            same_in_any_batch=self._player.same_in_any_batch,
            plays=way_of(self._player),
        )

    def _convert(self, number: float) -> float:
        """From the policy's gain to the number saved, or back."""
        return number if self._side == "cleaners" else self._rules.cleaners - number

    def _affordable(self, games: int) -> int:
        """Even if they are among the longest, which take twice the usual number of moves."""
        return int(min(games, self._budget.left() / (2 * MOVES_PER_CLEANER * self._rules.cleaners)))

    def _saved_against(self, responder: Responder, games: int) -> Estimate | None:
        games = self._affordable(games)
        if games < 2:
            return None
        starts = draw_starts(self._rules, games, 0, 0)
        played = rollout_as(self._side, self._player.policy, responder, starts, 0)
        self._budget.spend(len(played.decisions_of(self._side).games))
        return mean_count(played.finish(), 0, self._rules.cleaners)
