"""`evaluate` within a budget. The clock is an imagined one, which only the policy advances."""

import json
import sys
import types

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fw_agents
import fw_env
from fw_agents import evaluate
from fw_agents.evaluation import metering
from fw_agents.evaluation.grader import GRADES
from fw_agents.search import budget
from fw_env import Rules, StateArray
from support import lowest

RULES = Rules(cleaners=4)


class Counting:
    """Notes each position that it is asked about, and is interrupted at the `stop_at`th."""

    def __init__(self, deterministic, stop_at=None):
        self.deterministic, self.stop_at = deterministic, stop_at
        self.policy = fw_agents.load("perfect:error_rate=0.2", rules=RULES)
        self.calls, self.moved_in = 0, []

    def __call__(self, observations, masks):
        self.count(observations)
        self.moved_in += StateArray.from_observations(observations, RULES).codes.tolist()
        if self.deterministic is False:
            return self.policy(observations, masks)
        return lowest(observations, masks)

    def probabilities(self, observations, masks):
        self.count(observations)
        return self.policy.probabilities(observations, masks)

    def state_values(self, observations):
        self.count(observations)
        return np.zeros(len(observations))

    def count(self, observations):
        self.calls += len(observations)
        if self.stop_at and self.calls >= self.stop_at:
            raise KeyboardInterrupt


def given_grades(grade):
    return {name for name in GRADES if getattr(grade, name)}


@settings(max_examples=25)
@given(
    st.sampled_from([1, 2, 7, 500, 2500, 9000, 90_000]),
    st.sampled_from([True, False, None]),
    st.sets(st.sampled_from(GRADES), min_size=1),
)
def test_it_keeps_its_calls_and_accounts_for_every_grade(most, deterministic, grades):
    policy = Counting(deterministic)
    result = evaluate(policy, rules=RULES, grades=grades, max_calls=most)
    assert result.calls == policy.calls <= most
    if deterministic:
        assert len(set(policy.moved_in)) == len(policy.moved_in)
    for grade in result.sides.values():
        assert given_grades(grade) == grades - set(grade.missing)
        assert all(why == "the budget is too small for it" for why in grade.missing.values())
    assert json.loads(result.to_json())["calls"] == policy.calls
    assert f"asked about {policy.calls:,} positions" in result._repr_html_()


def test_a_small_budget_all_goes_to_the_suite():
    result = evaluate(Counting(True), rules=RULES, max_calls=500)
    part = evaluate(lowest, rules=RULES, grades=["suite"], suite_size=250)
    for side, grade in result.sides.items():
        assert grade.suite == part.sides[side].suite
        assert grade.suite_sha256 == part.sides[side].suite_sha256
        assert list(grade.missing) == ["results", "state_values", "worst_case"]
        assert grade.reduced["suite"].startswith("the first 250 of ")


def test_a_larger_budget_buys_every_grade():
    policy = Counting(False)
    grade = evaluate(policy, side="waves", rules=RULES, max_calls=90_000).sides["waves"]
    assert (given_grades(grade), grade.missing) == (set(GRADES), {})
    assert 5 <= grade.results["perfect"].games < 1000
    assert grade.reduced["results"].startswith(f"{grade.results['perfect'].games} of 1,000 games")
    assert policy.calls > 50_000


@pytest.mark.parametrize("name", ["worst_case", "best_response"])
@pytest.mark.parametrize(("deterministic", "calls"), [(True, 600), (False, 20_000), (None, 20_000)])
def test_a_search_that_begins_also_ends_within_its_calls(name, calls, deterministic):
    result = evaluate(
        Counting(deterministic), side="waves", rules=RULES, grades=[name], max_calls=calls
    )
    assert given_grades(result.sides["waves"]) == {name}


def test_a_budget_that_suffices_changes_no_grade():
    options = {"side": "waves", "rules": RULES, "games": 30, "width": 20}
    free = evaluate(Counting(True), **options).sides["waves"]
    for limit in ({"max_calls": 10**6}, {"max_seconds": 10**6}):
        grade = evaluate(Counting(True), **options, **limit).sides["waves"]
        assert {**vars(grade), "reduced": {}} == vars(free)


@pytest.mark.parametrize("grades", [None, ["results"], ["worst_case"], ["best_response"]])
@pytest.mark.parametrize(("pace", "seconds"), [(0.05, 1), (0.05, 6000), (0.001, 100)])
def test_max_seconds_limits_the_whole_grading(pace, seconds, grades, monkeypatch):
    policy = Counting(False)
    clock = types.SimpleNamespace(monotonic=lambda: pace * policy.calls)
    for module in (metering, budget):
        monkeypatch.setattr(module, "time", clock)
    result = evaluate(policy, rules=RULES, grades=grades, max_seconds=seconds)
    assert clock.monotonic() <= seconds + 2 * pace
    for grade in result.sides.values():
        if seconds > 1:
            assert given_grades(grade) >= set(grades or ["suite", "results"])
        elif not grades:
            assert grade.suite.overall.choices >= 9


def test_a_quick_policy_gets_every_grade_however_short_the_time(monkeypatch):
    policy = Counting(True)
    clock = types.SimpleNamespace(monotonic=lambda: 1e-6 * policy.calls)
    monkeypatch.setattr(metering, "time", clock)
    grade = evaluate(policy, side="waves", rules=RULES, games=20, max_seconds=0).sides["waves"]
    assert (grade.missing, list(grade.reduced)) == ({}, ["worst_case"])


@pytest.mark.parametrize("deterministic", [True, False])
def test_ctrl_c_gives_the_grades_so_far(deterministic):
    result = evaluate(Counting(deterministic, stop_at=1300), rules=RULES, suite_size=1000)
    cleaners, waves = result.sides.values()
    assert result.interrupted
    assert cleaners.suite.overall.choices == 1000
    assert 200 < waves.suite.overall.choices < 300
    assert waves.missing["results"] == waves.missing["worst_case"] == "interrupted"


def test_ctrl_c_ends_the_command_with_its_report_but_stops_a_comparison(
    freakwave, monkeypatch, tmp_path
):
    monkeypatch.setitem(sys.modules, "mine", types.SimpleNamespace(policy=Counting(True, 300)))
    words = ("mine:policy", "--rule", "cleaners=4")
    status, output, errors = freakwave("eval", *words, "--html", tmp_path / "report.html")
    assert (status, "fixed suite" in output, "was interrupted" in errors) == (130, True, True)
    assert "No results: interrupted." in (tmp_path / "report.html").read_text()
    assert freakwave("compare", "random", *words, "--games", 5, "--max-positions", 9)[:2] == (
        130,
        "",
    )


@pytest.mark.parametrize("limit", [{}, {"max_calls": 50_000}, {"max_seconds": 10**6}])
@pytest.mark.parametrize("wrong", [-1, 7, None, "left", np.nan, 2.5])
def test_illegal_answers_are_counted_as_the_worst_move(wrong, limit):
    oracle = fw_env.solve(RULES)

    def careless(observations, masks):
        best = np.nanargmin(oracle.regrets(observations), axis=1).tolist()
        rounds = StateArray.from_observations(observations, RULES).round
        return [wrong if r % 3 == 0 else action for r, action in zip(rounds, best, strict=True)]

    careless.deterministic = True
    options = {"side": "waves", "rules": RULES, "games": 10, "suite_size": 200, **limit}
    with pytest.raises(ValueError, match=r'fails in the position.*on_illegal="count"'):
        evaluate(careless, **options)
    grade = evaluate(careless, on_illegal="count", **options).sides["waves"]
    states = fw_agents.suite("waves", rules=RULES, size=200).states
    illegal = states.round % 3 == 0
    assert grade.suite.illegal.mean == grade.suite.overall.rate.mean == illegal.mean()
    np.testing.assert_equal(
        grade.suite.regrets, illegal * np.nanmax(oracle.regrets(states), axis=1)
    )
    assert 0.2 < grade.own_games.illegal.mean < 0.4
    assert "fails in the position" in grade.missing["worst_case"]
    assert "Illegal answers, fixed suite" in grade._repr_html_()


def test_a_masked_action_is_illegal_too():
    options = {"side": "cleaners", "rules": RULES, "grades": ["suite"], "suite_size": 100}
    result = evaluate(lambda o, m: np.full(len(m), 3), on_illegal="count", **options)
    masks = fw_agents.suite("cleaners", rules=RULES, size=100).states.masks()
    assert 0 < result.sides["cleaners"].suite.illegal.mean == (masks[:, 3] == 0).mean()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grades": ["suit"]}, "did you mean 'suite'"),
        ({"grades": []}, "at least one of"),
        ({"max_calls": 0}, "max_calls must be from 1"),
        ({"suite_size": 10_001}, "suite_size must be from 1"),
        ({"on_illegal": "skip"}, "valid: raise, count"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        evaluate("random", **options)


def test_the_command_takes_the_budget(freakwave):
    words = "--grades suite,worst-case --suite-size 40 --max-calls 60 --on-illegal count --json"
    found = json.loads(freakwave("eval", "random", "--rule", "cleaners=4", *words.split())[1])
    waves = found["sides"]["waves"]
    assert (found["calls"], waves["suite"]["overall"]["choices"]) == (60, 30)
    assert waves["reduced"] == {"suite": "the first 30 of 40 positions"}
    assert (list(waves["missing"]), waves["results"]) == (["worst_case"], {})
