"""Measuring one side's grades, one at a time, each within its share of the budget."""

import functools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fw_agents.common.records import Shown
from fw_agents.evaluation.blunders import BlunderReport, count_blunders
from fw_agents.evaluation.matches import OPPONENTS, MatchResult, play_opponent
from fw_agents.evaluation.metering import Meter, Wrapped, led_through, metered, worst_if_illegal
from fw_agents.evaluation.own_play import (
    OWN_PLAY,
    OwnPlayErrors,
    aim_of,
    as_in_training,
    grade_own_play,
    plays_both_sides,
)
from fw_agents.evaluation.suite import (
    SUITE_SIZE,
    fixed_suite,
    suite_difficulty,
    suite_digest,
    suite_order,
)
from fw_agents.evaluation.value_errors import ValueReport, grade_values
from fw_agents.evaluation.whole_turns import WholeTurns
from fw_agents.policies.player import Player, UngradableError
from fw_agents.policies.rollouts import MOVES_PER_CLEANER, Decisions
from fw_agents.search.attacks import DEFAULT_WIDTH, AttackResult, attack
from fw_agents.search.best_response import best_response
from fw_agents.search.budget import Budget, OutOfBudgetError
from fw_agents.search.exploitability import BestResponse
from fw_agents.search.ways_of_playing import way_of
from fw_env.arrays import Bools, Values
from fw_env.errors import InputError, listing
from fw_env.policy import IllegalAnswerError, reseed
from fw_env.progress import Progress, progress_bar
from fw_env.rules import SIDES, Side
from fw_env.solver.cache import oracle_for

# The most informative grades come first.
GRADES = ("suite", "results", "state_values", "worst_case", "best_response")
_TOO_SMALL = "the budget is too small for it"
_LEAST_GAMES = 5  # With fewer, the calls tell more on the suite.
_SEARCH_CALLS = 600  # With fewer, the spot checks leave no room for a search.
_SEARCH_BATCHES = 40  # For each cleaner: those of the checks, of the beams and of a replay.
_TESTING_CALLS = 20_000  # With fewer, false probabilities could pass those checks.
_SEARCH_SHARE = 0.7  # Of a grade's share. The checks and a last game need the rest.
_CHECKING_CALLS = 400  # What the spot checks take at least.
_CALLS_PER_PROBE = 100  # For so many calls of its share, they get one more position.


@dataclass(frozen=True)
class Grade(Shown):
    """One side's grades. One that was not asked for, or does not apply, is None.

    Attributes:
        results: The match against each opponent, by its name.
        own_games: Blunders in all of those games.
        suite: Blunders on the fixed suite. `suite_sha256` is the hash of the positions asked.
        worst_case: An attack on the policy or, if it samples, on its most likely move.
        best_response: For a policy that samples, bounds on what it gets as it plays.
        against_responder: Its match against the opponent that that search found.
        state_values: For a policy that has them, their errors against perfect play on the fixed
            suite and, if it plays both sides, against its own play in its own games.
        missing: Why a grade is left out though it was due, by its name.
        reduced: What was done less fully than asked, by the name of the grade.
        plays: How the policy says that it chooses its moves, in words; "" if it does not say.
    """

    policy: str
    side: Side
    results: dict[str, MatchResult]
    own_games: BlunderReport | None
    suite: BlunderReport | None
    suite_sha256: str | None
    worst_case: AttackResult | None
    best_response: BestResponse | None
    against_responder: MatchResult | None
    state_values: ValueReport | None
    missing: dict[str, str]
    reduced: dict[str, str]
    plays: str = ""


class Options(NamedTuple):
    """Those of `evaluate`, checked. `grades` is None for all that apply."""

    grades: tuple[str, ...] | None
    games: int
    suite_size: int
    seed: int
    width: int
    exact: bool
    max_positions: int
    max_seconds: float | None
    counts_illegal: bool
    progress: Progress


class Grader:
    """It keeps what is measured so far, so that the work can stop at any moment."""

    def __init__(
        self,
        player: Player,
        side: Side,
        options: Options,
        budget: Budget,
        answers: dict[int, Any],
        ask: Callable[..., Any] | None = None,
    ) -> None:
        """Both sides share the `answers` that `metered` keeps. `ask` is that of `TwoThreads`, if
        the other side is graded meanwhile."""
        self.side = side
        self.meter = Meter(budget)
        self.after_step: Callable[[], None] = lambda: None
        self._options = options
        self._given = player
        self._answers = answers
        self._ask = ask
        player, self._agent = self._seated(side)
        self._player = player
        self._rules = rules = player.rules
        self._oracle = oracle_for(rules)
        self._order = suite_order(rules, side)[: options.suite_size]
        self._suite = fixed_suite(rules, side).rows(self._order)
        self._illegal_log: list[Bools] = []
        if options.counts_illegal:
            lenient = functools.partial(worst_if_illegal, self._oracle, self._illegal_log)
            player = player._replace(policy=Wrapped(lenient, player.policy))
        self._in_games = player
        self._on_suite = reseed(player.policy, options.seed)
        self._on_suite_so_far: list[tuple[Decisions, Bools]] = []  # With which were illegal.
        self._in_games_so_far: list[tuple[Decisions, Bools]] = []
        self._games_each = 0  # Against each opponent.
        self._found: dict[str, Any] = dict.fromkeys([*GRADES, "against_responder"])
        self._found["results"] = {}
        self._missing: dict[str, str] = {}
        self._own_play_gap = "interrupted"  # Why that was not graded in full, if it was due.

    def _seated(self, side: Side) -> tuple[Player, Player]:
        """The player for games and the agent for searches, as this grader must ask them."""
        player = self._given
        agent = player.on(side)
        if self.meter.counts_calls or self.meter.budget.is_timed:
            player = agent = metered(player, side, self.meter, self._answers)
        elif self._ask:
            player = led_through(player, self._ask)
            # The spot checks get a stream that the other side's thread does not draw from.
            own_stream = reseed(agent.policy, self._options.seed)
            agent = led_through(agent._replace(policy=own_stream), self._ask)
        if agent.turns and agent.deterministic:
            player = agent._replace(policy=WholeTurns(agent.turns, agent.rules))
        return player, agent

    @property
    def _answered(self) -> int:
        """How many of the suite's positions."""
        return sum(len(illegal) for _, illegal in self._on_suite_so_far)

    def is_due(self, name: str) -> bool:
        """Whether this grade was asked for or, if none was named, whether it applies."""
        if grades := self._options.grades:
            return name in grades
        if name == "state_values":
            return self._agent.state_values is not None
        if name != "best_response":
            return True
        # The worst case of a deterministic policy is its value against a best response.
        if worst_case := self._found["worst_case"]:
            return bool(worst_case.most_likely_move)
        was_refused = self._missing.get("worst_case", _TOO_SMALL) != _TOO_SMALL
        return was_refused or not self._agent.deterministic

    def measure(self, name: str, share: Budget) -> None:
        """Measure one of GRADES if it is due, or note why not."""
        if not self.is_due(name):
            return
        ways: dict[str, Callable[[Budget], None]] = {
            "suite": self.ask_suite,
            "results": self._play,
            "state_values": self._grade_values,
            "worst_case": self._attack,
            "best_response": self._respond,
        }
        try:
            ways[name](share)
        except OutOfBudgetError:
            self._missing[name] = _TOO_SMALL
        except (UngradableError, IllegalAnswerError) as error:
            if isinstance(error, IllegalAnswerError) and not self._options.counts_illegal:
                raise
            self._missing[name] = str(error)
        self.after_step()

    def ask_suite(self, share: Budget, most: int = SUITE_SIZE) -> None:
        """Go on, up to `most` positions in all, in portions that keep little work at risk."""
        most = min(most, len(self._order))
        done = self._answered
        label = f"Asking the {self.side} about the suite"
        with (
            progress_bar(label, most, shown=self._options.progress, done=done) as advance,
            suppress(OutOfBudgetError),
        ):
            while (size := min(most - done, self.meter.next_portion(share, done))) > 0:
                positions = self._suite.rows(np.arange(done, done + size))
                self._on_suite_so_far.append(self._flagged(positions.answers_of(self._on_suite)))
                done += size
                advance(size)
                self.after_step()

    def _flagged(self, moves: Decisions) -> tuple[Decisions, Bools]:
        """The policy's latest moves, and which of them stand for an illegal answer."""
        count = len(moves.games)
        flags = np.concatenate([np.zeros(count, np.bool_), *self._illegal_log])
        self._illegal_log.clear()
        return moves, flags[len(flags) - count :]

    def _affordable_games(self, share: Budget, matches: int) -> int:
        moves = matches * MOVES_PER_CLEANER * self._rules.cleaners
        return self.meter.affordable(share, self._options.games, moves, batches=2 * moves)

    def _play(self, share: Budget) -> None:
        """The number of games is fixed first, as stopping by the clock would favour short ones."""
        options = self._options
        games = self._affordable_games(share, len(OPPONENTS))
        suite_needs_calls = self.is_due("suite") and self._answered < len(self._order)
        if games < (min(_LEAST_GAMES, options.games) if suite_needs_calls else 1):
            raise OutOfBudgetError
        self._games_each = games
        label = f"Grading the {self.side}"
        with progress_bar(label, len(OPPONENTS), shown=options.progress) as advance:
            for name in OPPONENTS:
                result, moves = play_opponent(self._in_games, self.side, name, games, options.seed)
                self._in_games_so_far.append(self._flagged(moves))
                self._found["results"][name] = result
                advance(1)
                self.after_step()

    def _grade_values(self, share: Budget) -> None:
        agent = self._agent
        if agent.state_values is None:
            raise UngradableError("the policy has no state_values()")
        size = len(self._order)
        against_itself = plays_both_sides(self._given)
        count = self.meter.affordable(share.share(1 / 2) if against_itself else share, size)
        if size and not count:
            raise OutOfBudgetError
        positions = self._suite.rows(np.argsort(self._order[:count]))
        try:
            report = grade_values(agent, self._oracle, positions)
        except InputError as error:
            raise UngradableError(str(error)) from error
        report = replace(report, aims_at=aim_of(self._given, self.side))
        self._found["state_values"] = report  # It stays, whatever ends its own games.
        try:
            own_play = self._grade_own_play(share, report.aims_at) if against_itself else None
        except OutOfBudgetError:
            self._own_play_gap = _TOO_SMALL
        except (UngradableError, IllegalAnswerError) as error:
            self._own_play_gap = str(error)
        else:
            self._found["state_values"] = replace(report, own_play=own_play)

    def _grade_own_play(self, share: Budget, aim: str) -> OwnPlayErrors:
        agents = {}
        for side in SIDES:
            player, agent = self._seated(side)
            agent = agent._replace(policy=player.policy)
            agents[side] = as_in_training(agent) if aim == OWN_PLAY else agent
        is_one_game = all(agent.deterministic for agent in agents.values())
        wanted = 1 if is_one_game else self._options.games
        # On both sides, a game and at most another.
        games = min(self._affordable_games(share, matches=4), wanted)
        if games < min(_LEAST_GAMES, wanted):
            raise OutOfBudgetError
        errors = grade_own_play(agents, self.side, games, self._options.seed)
        self._own_play_gap = f"{games:,} of {wanted:,} games" if games < wanted else ""
        return errors

    def _attack(self, share: Budget) -> None:
        options = self._options
        self._found["worst_case"] = attack(
            **self._search_options(share, calls_per_position=3),
            exact=options.exact,
            width=options.width,
            seed=options.seed,
        )

    def _respond(self, share: Budget) -> None:
        options = self._options
        self._found["best_response"] = found = best_response(
            **self._search_options(share, calls_per_position=1),
            width=min(options.width, DEFAULT_WIDTH),
        )
        if games := self._affordable_games(share, 1):
            played, _ = play_opponent(self._player, self.side, found.policy, games, options.seed)
            self._found["against_responder"] = played

    def _search_options(self, share: Budget, calls_per_position: int) -> dict[str, Any]:
        """The arguments that both searches take, such that they stay within `share`."""
        agent = self._agent
        may_misreport = agent.probabilities and not (agent.deterministic or agent.same_in_any_batch)
        least_calls = _TESTING_CALLS if may_misreport else _SEARCH_CALLS
        batches = _SEARCH_BATCHES * agent.rules.cleaners
        if self.meter.affordable(share, least_calls, batches=batches) < least_calls:
            raise OutOfBudgetError
        positions = self._options.max_positions
        if self.meter.counts_calls:
            calls = share.positions_left()
            agent = agent._replace(most_probes=int(calls / _CALLS_PER_PROBE))
            affordable = _SEARCH_SHARE * (calls - _CHECKING_CALLS) / calls_per_position
            positions = min(positions, int(affordable))
        seconds = self._options.max_seconds
        return {
            "policy": agent,
            "side": self.side,
            "max_positions": positions,
            "max_seconds": seconds and min(seconds, _SEARCH_SHARE * share.seconds_left()),
            "progress": self._options.progress,
        }

    def grade(self, interrupted: bool) -> Grade:
        """All that is measured so far."""
        found = dict(self._found)
        answered = self._answered
        digest = None
        if self.is_due("suite") and (answered or not len(self._order)):
            difficulty = suite_difficulty(self._rules, self.side)[self._order[:answered]]
            found["suite"] = self._blunders(self._on_suite_so_far, difficulty)
            digest = suite_digest(self._rules, self.side, answered)
        cause = "interrupted" if interrupted else _TOO_SMALL
        lacking = [name for name in GRADES if self.is_due(name) and not found[name]]
        return Grade(
            policy=self._player.name,
            side=self.side,
            own_games=self._blunders(self._in_games_so_far) if self._in_games_so_far else None,
            suite_sha256=digest,
            missing={name: self._missing.get(name, cause) for name in lacking},
            reduced=self._reductions(),
            plays=way_of(self._agent),
            **found,
        )

    def _blunders(
        self, parts: list[tuple[Decisions, Bools]], difficulty: Values | None = None
    ) -> BlunderReport:
        moves, illegal = zip(*parts or [self._flagged(self._suite)], strict=True)  # If it is empty.
        return count_blunders(
            self._oracle,
            Decisions.concatenate(moves),
            illegal=np.concatenate(illegal),
            difficulty=difficulty,
        )

    def _reductions(self) -> dict[str, str]:
        found = self._found
        size = len(self._order)
        reduced = {}
        if self.is_due("suite") and 0 < self._answered < size:
            reduced["suite"] = f"the first {self._answered:,} of {size:,} positions"
        results = found["results"]
        games = self._options.games
        if results and (self._games_each < games or len(results) < len(OPPONENTS)):
            played = f"{self._games_each:,} of {games:,} games"
            reduced["results"] = f"{played}, against {listing(results)}"
        values = found["state_values"]
        notes = []
        if values and values.overall.positions < size:
            notes.append(f"the first {values.overall.positions:,} of {size:,} positions")
        if values and self._own_play_gap and plays_both_sides(self._given):
            notes.append(f"against its own play: {self._own_play_gap}")
        if notes:
            reduced["state_values"] = "; ".join(notes)
        for name in filter(found.get, ("worst_case", "best_response")):
            notes = []
            if found[name].out_of_budget:
                notes.append("the search was narrowed")
            if found[name].width < self._options.width:
                notes.append(f"its width was {DEFAULT_WIDTH:,}, and best_response takes more")
            if self.meter.counts_calls and self._agent.deterministic:
                notes.append(
                    "no position was asked twice to check that the policy is deterministic"
                )
            if notes:
                reduced[name] = ", and ".join(notes)
        return reduced
