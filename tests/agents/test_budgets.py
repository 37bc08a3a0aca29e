"""Every search keeps its budgets. The clock is an imagined one, which only the policy advances."""

import types

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fw_agents import attack, best_response, evaluate, load, nash_conv
from fw_agents.search import budget
from fw_env import Rules
from support import SIDES

RULES = Rules(cleaners=5)
ONE_GAME = 58  # Positions, which an attack always needs.


class Slow:
    """Takes `seconds` for each position. It never plays some moves, so a search must ask it."""

    deterministic = False

    def __init__(self, seconds):
        self.policy, self.seconds, self.now = load("perfect", rules=RULES), seconds, 0

    def __call__(self, observations, masks):
        self.now += self.seconds * len(masks)
        return self.policy(observations, masks)

    def probabilities(self, observations, masks):
        self.now += self.seconds * len(masks)
        return self.policy.probabilities(observations, masks)


@pytest.mark.parametrize("seconds", [3e-5, 1e-3])
@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(
    ("search", "options"),
    [
        (attack, {"side": "cleaners", "width": 10_000_000}),
        (attack, {"side": "waves", "width": 10_000_000, "oracle": False}),
        (best_response, {"side": "waves", "width": 200_000}),
        (nash_conv, {"width": 200_000}),
    ],
)
def test_a_wide_search_of_a_slow_policy_keeps_its_time(
    search, options, exact, seconds, monkeypatch
):
    slow = Slow(seconds)
    monkeypatch.setattr(budget, "time", types.SimpleNamespace(monotonic=lambda: slow.now))
    found = search(slow, rules=RULES, exact=exact, max_seconds=1, **options)
    assert 0.2 < slow.now < 1.2
    assert (found.out_of_budget, found.exact) == (True, False)


@settings(max_examples=20)
@given(
    st.integers(ONE_GAME, 3000),
    st.sampled_from(SIDES),
    st.sampled_from([{}, {"exact": True}, {"threshold": 2}, {"exact": True, "oracle": False}]),
    st.sampled_from(["perfect", "lookahead:depth=1"]),
    st.sampled_from([1, 10_000]),
)
def test_an_attack_keeps_its_positions(most, side, options, spec, width):
    found = attack(spec, side=side, rules=RULES, width=width, max_positions=most, **options)
    assert found.positions <= most
    assert found.lower <= found.saved <= found.upper


def test_each_search_of_an_evaluation_keeps_the_budget():
    grade = evaluate(
        "perfect:error_rate=0.1", side="waves", rules=RULES, games=5, max_positions=200
    )
    for found in (grade.sides["waves"].worst_case, grade.sides["waves"].best_response):
        assert (found.out_of_budget, found.positions <= 200) == (True, True)
