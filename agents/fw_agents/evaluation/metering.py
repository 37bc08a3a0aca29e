"""What stands between a grading and the policy: a budget of calls, and a count of illegal ones."""

import functools
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fw_agents.common.isolation import watched
from fw_agents.common.tensors import as_array
from fw_agents.networks.network import ACTIONS
from fw_agents.policies.player import Player
from fw_agents.search.budget import Budget
from fw_env import Oracle, Policy, Rules, StateArray
from fw_env.arrays import Bools, Masks, Observations
from fw_env.policy import reseed
from fw_env.rules import Side

MAX_CALLS = 10_000_000  # A deterministic policy's answers are all held in memory.
_FIRST_PORTION = 16
_LEAST_PORTIONS = 16  # Into which a budget of calls is split.
_MOST_GROWTH = 8  # From the largest call so far to the next, if the clock has to be watched.


@dataclass
class Meter:
    """Asks one side's policy within the `budget` of a whole grading.

    Attributes:
        seconds: The policy's own time, less that of the grading's first answer.
        largest_call: The positions of that call, and `seconds_each` its time for each. No larger
            call takes longer than in proportion.
        shortest_call: In seconds. It is what any call takes, as on a GPU.
    """

    budget: Budget
    seconds: float = 0
    largest_call: int = 0
    seconds_each: float = 1e-9
    shortest_call: float = 0

    @property
    def counts_calls(self) -> bool:
        return self.budget.max_positions < math.inf

    def affordable(self, share: Budget, wanted: int, calls_each: int = 1, batches: int = 0) -> int:
        """How many of the `wanted` pieces of work `share` has room for, if the policy is asked
        about all of them in so many `batches`."""
        seconds = share.seconds_left() - batches * self.shortest_call
        calls = min(share.positions_left(), seconds / self.seconds_each)
        return int(max(min(wanted, calls / calls_each), 0))

    def next_portion(self, share: Budget, done: int) -> int:
        """Of a long list of positions. Portions grow, so that few calls are made, but so slowly
        that an error loses little of the work."""
        size = min(_FIRST_PORTION + done // 2, max(self.budget.max_positions / _LEAST_PORTIONS, 1))
        if share.is_timed:
            worth_a_call = _MOST_GROWTH * self.shortest_call / self.seconds_each
            size = min(max(size, worth_a_call), self._safe_size())
        return self.affordable(share, int(size))

    def ask(self, function: Callable[..., Any], *inputs: Any) -> Any:
        """`function(*inputs)`, in portions if the clock has to be watched.

        Raises an OutOfBudgetError past the whole budget. Each grade only plans within its share.
        """
        count = len(inputs[0])
        self.budget.check(count)
        if not self.budget.is_timed or count <= self._safe_size():
            return self._timed(function, *inputs)
        answers = []
        done = 0
        while done < count:
            self.budget.check()
            stop = done + self._safe_size()
            answer = self._timed(function, *(each[done:stop] for each in inputs))
            answers.append(np.atleast_1d(_answer_array(answer)))
            done = stop
        return np.concatenate(answers)

    def _safe_size(self) -> int:
        """Of a call that takes no more than half of the time that is left."""
        in_time = self.budget.seconds_left() / self.seconds_each / 2
        return int(max(min(in_time, _MOST_GROWTH * self.largest_call), 1))

    def _timed(self, function: Callable[..., Any], *inputs: Any) -> Any:
        size = len(inputs[0])
        started = time.monotonic()
        answer = watched(function, *inputs)
        seconds = max(time.monotonic() - started, 1e-9)
        if self.budget.spent.positions:  # The first call may have to load code.
            self.seconds += seconds
            self.shortest_call = min(self.shortest_call or seconds, seconds)
            if size >= max(self.largest_call, 1):
                self.largest_call = size
                self.seconds_each = seconds / size
        self.budget.spend(size)
        return answer


def led_through(player: Player, ask: Callable[..., Any]) -> Player:
    """The player, with every way of asking it replaced by `ask(that_way, *inputs)`."""
    ways: Any = {
        name: functools.partial(ask, member)
        for name, member in player._asdict().items()
        if callable(member)
    }
    ways["policy"] = Wrapped(ask, player.policy)
    return player._replace(**ways)


def all_led_through(player: Player, ask: Callable[..., Any]) -> Player:
    """The same, also for the agent of each side."""
    seated = {side: led_through(player.on(side), ask) for side in player.agents}
    return led_through(player, ask)._replace(seated=seated)


def metered(player: Player, side: Side, meter: Meter, answers: dict[int, Any]) -> Player:
    """The player of one side, led through the meter, which is not thread-safe.

    Under a budget of calls, a deterministic one keeps its moves in `answers`, by position.
    """
    agent = player.on(side)._replace(policy=player.policy, thread_safe=False)
    agent = led_through(agent, meter.ask)
    if meter.counts_calls and agent.deterministic:
        once = functools.partial(_remembered, answers, player.rules)
        agent = agent._replace(policy=Wrapped(once, agent.policy), turns=None)
    if meter.counts_calls and agent.score_merging == "claimed and spot-checked":
        agent = agent._replace(score_merging="none")  # The checks would cost more than it saves.
    return agent


@dataclass(frozen=True)
class Wrapped:
    """A policy that is asked through `wrapper(policy, observations, masks)`."""

    wrapper: Callable[..., Any]
    policy: Policy

    def __call__(self, observations: Observations, masks: Masks, /) -> Any:
        return self.wrapper(self.policy, observations, masks)

    def reseeded(self, seed: int) -> "Wrapped":
        return Wrapped(self.wrapper, reseed(self.policy, seed))


def _remembered(
    answers: dict[int, Any], rules: Rules, policy: Policy, observations: Observations, masks: Masks
) -> Any:
    """Asks a deterministic policy about no position twice."""
    codes = StateArray.from_observations(observations, rules).codes.tolist()
    new = {code: row for row, code in enumerate(codes) if code not in answers}
    if rows := list(new.values()):
        answer = _answer_array(policy(observations[rows], masks[rows]))
        if answer.shape != (len(rows),):
            return answer  # The caller says what is wrong with it.
        answers.update(zip(new, answer.tolist(), strict=True))
    return [answers[code] for code in codes]


def worst_if_illegal(
    oracle: Oracle, log: list[Bools], policy: Policy, observations: Observations, masks: Masks
) -> Any:
    """Plays the worst legal move for an illegal answer, so that none can improve a blunder rate.

    It appends to `log` which answers were illegal.
    """
    regrets = oracle.regrets(observations)
    answer = _answer_array(policy(observations, masks))
    if answer.shape != (len(regrets),):
        return answer  # No row can be told from another. The caller says so.
    named = (answer[:, None] == np.arange(ACTIONS)) & ~np.isnan(regrets)
    illegal = ~named.any(axis=1)
    log.append(illegal)
    return np.where(illegal, np.nanargmax(regrets, axis=1), named.argmax(axis=1))


def _answer_array(answer: Any) -> NDArray[Any]:
    """A copy of any answer, unchecked. In a list, one odd entry leaves the others as they are."""
    if not isinstance(answer, list | tuple):
        return as_array(answer)
    with suppress(ValueError):  # It is ragged.
        array = np.array(answer)
        if array.dtype.kind in "iuf":
            return array
    return np.fromiter(answer, object)
