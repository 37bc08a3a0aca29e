"""`evaluate` within a budget. The clock is an imagined one, which only the policy advances."""

import json
import sys
import types
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fw_agents
import fw_env
from fw_agents import NetworkPolicy, ValuePolicy, evaluate
from fw_agents.evaluation import metering
from fw_agents.evaluation.grader import GRADES
from fw_agents.policies.player import player_of
from fw_agents.search import budget
from fw_env import Rules, StateArray
from networks import random_layers
from support import highest, lowest

RULES = Rules(cleaners=4)


class Counting:
    """Notes each position that it is asked about, and is interrupted at the `stop_at`th."""

    def __init__(self, deterministic, stop_at=None, error=KeyboardInterrupt):
        self.deterministic, self.stop_at, self.error = deterministic, stop_at, error
        self.policy = fw_agents.load("perfect:error_rate=0.2", rules=RULES)
        self.calls, self.batches, self.moved_in = 0, 0, []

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
        self.calls, self.batches = self.calls + len(observations), self.batches + 1
        if self.stop_at and self.calls >= self.stop_at:
            raise self.error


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


@pytest.mark.parametrize("make", [partial(NetworkPolicy, sample=True), NetworkPolicy, ValuePolicy])
def test_every_way_of_asking_one_of_our_policies_counts(make):
    policy = make(random_layers(0, outputs=1 if make is ValuePolicy else 7), rules=RULES)
    meter = metering.Meter(budget.Budget(10_000))
    player = metering.metered(player_of(policy), "waves", meter, {})
    states = fw_agents.suite("waves", rules=RULES, size=10).states
    arrays = states.observations(), states.masks()
    ways = {name: way for name, way in player._asdict().items() if callable(way)}
    inputs = dict.fromkeys(["policy", "probabilities", "priors"], arrays)
    inputs["state_values"] = arrays[:1]
    for name, way in ways.items():
        way(*inputs.get(name, [states]))
    assert meter.budget.spent.positions == 10 * len(ways) >= 30


def test_a_network_that_samples_gets_its_best_response_within_the_calls():
    policy = NetworkPolicy(random_layers(0), sample=True)
    result = evaluate(policy, side="waves", rules=RULES, grades=["best_response"], max_calls=2000)
    assert result.sides["waves"].best_response.out_of_budget
    assert result.calls <= 2000


def test_a_small_budget_all_goes_to_the_suite():
    result = evaluate(Counting(True), rules=RULES, max_calls=500)
    part = evaluate(lowest, rules=RULES, grades=["suite"], suite_size=250)
    for side, grade in result.sides.items():
        assert grade.suite == part.sides[side].suite
        assert grade.suite_sha256 == part.sides[side].suite_sha256
        assert list(grade.missing) == ["results", "state_values", "worst_case"]
        assert grade.reduced["suite"].startswith("the first 250 of ")


@pytest.mark.slow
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


@pytest.mark.parametrize("error", [ConnectionError("gone"), SystemExit(0)])
def test_a_policys_error_has_the_grades_so_far(error):
    with pytest.raises(type(error)) as caught:
        evaluate(Counting(True, 390, error), rules=RULES, max_calls=400)
    cleaners, waves = caught.value.grades.sides.values()
    assert (caught.value is error, error.grades.interrupted) == (True, True)
    assert (cleaners.suite.overall.choices, waves.suite.overall.choices) == (200, 165)
    whole = evaluate(lowest, rules=RULES, side="waves", grades=["suite"], suite_size=165)
    assert waves.suite == whole.sides["waves"].suite


@pytest.fixture
def failing(monkeypatch):
    def make(*arguments):
        monkeypatch.setitem(sys.modules, "mine", types.SimpleNamespace(policy=Counting(*arguments)))
        return "mine:policy", "--rule", "cleaners=4"

    return make


ENDINGS = [
    (KeyboardInterrupt, 130, "was interrupted"),
    (ConnectionError("gone"), 1, "error: gone"),
    (SystemExit(0), 1, "called sys.exit(0)"),
]


@pytest.mark.parametrize(("error", "due", "message"), ENDINGS)
def test_the_command_writes_what_is_finished_and_then_fails(
    error, due, message, failing, freakwave, tmp_path
):
    report = tmp_path / "report.html"
    status, output, errors = freakwave(
        "eval", *failing(True, 300, error), "--json", "--html", report
    )
    assert (status, message in errors) == (due, True)
    assert json.loads(output)["sides"]["cleaners"]["suite"]["overall"]["choices"] > 200
    assert "No results: interrupted." in report.read_text()


@pytest.mark.parametrize(("error", "due", "message"), ENDINGS)
@pytest.mark.usefixtures("no_workers")
def test_a_comparison_keeps_its_finished_seeds(error, due, message, failing, freakwave, tmp_path):
    spec, *rule = failing(True, 300, error)
    words = "a=random", "b=perfect", f"a={spec}", "b=lookahead", *rule, "--csv", tmp_path / "t.csv"
    quick = "--games", 5, "--max-positions", 9, "--width", 1, "--json"
    status, output, errors = freakwave("compare", *words, *quick)
    assert (status, message in errors) == (due, True)
    assert json.loads(output)["methods"] == {"a": ["random"], "b": ["perfect"]}
    assert "nash_conv" in (tmp_path / "t.csv").read_text()
    faults = [row["fault"] for row in json.loads(output)["rows"]]
    assert faults == [None, "grading was interrupted"] * 2


def test_an_attack_on_both_sides_keeps_the_first(failing, freakwave):
    policy = Counting(True)
    fw_agents.attack(policy, side="cleaners", rules=RULES)
    words = failing(True, policy.calls + 1, ConnectionError)
    status, output, _ = freakwave("attack", *words, "--json")
    assert (status, list(json.loads(output)["sides"])) == (1, ["cleaners"])


@pytest.mark.parametrize("stop_at", [1, 400])
@pytest.mark.parametrize("error", [ZeroDivisionError("oops"), SystemExit(0)])
def test_a_tournament_goes_on_without_an_entrant_that_crashes(stop_at, error):
    options, others = {"rules": RULES, "openings": 20}, {"low": lowest, "high": highest}
    result = fw_agents.tournament({"bad": Counting(True, stop_at, error), **others}, **options)
    assert result.ratings == fw_agents.tournament(others, **options).ratings
    assert list(result.missing) == ["bad"]
    assert ("sys.exit(0)" if isinstance(error, SystemExit) else "Error: oops") in result.missing[
        "bad"
    ]
    assert ">is left out: " in result._repr_html_().partition("<td>bad</td>")[2]


@pytest.mark.parametrize(("error", "due"), [(KeyboardInterrupt, 130), (KeyError, 1)])
def test_the_command_of_such_a_tournament_shows_it_and_fails(error, due, failing, freakwave):
    words = "random", "perfect", *failing(True, 1, error), "--openings", 9, "--json"
    status, output, _ = freakwave("tournament", *words)
    assert (status, list(json.loads(output)["table"])) == (due, ["random", "perfect"])


def test_a_policy_is_asked_in_few_batches():
    policy = Counting(True)
    evaluate(policy, side="waves", rules=RULES, grades=["suite"], suite_size=2000)
    assert (policy.calls, policy.batches) == (2000, 11)


@pytest.mark.parametrize("each", [0, 1e-4, 1e-3])
def test_a_policy_that_is_slow_for_each_call_gets_the_suite_in_its_time(each, monkeypatch):
    policy = Counting(True)
    clock = types.SimpleNamespace(monotonic=lambda: 0.5 * policy.batches + each * policy.calls)
    for module in (metering, budget):
        monkeypatch.setattr(module, "time", clock)
    result = evaluate(policy, rules=RULES, suite_size=1000, max_seconds=10)
    assert sum(grade.suite.overall.choices for grade in result.sides.values()) == 2000
    assert clock.monotonic() <= 10.5


def test_such_a_policy_is_searched_in_large_portions_too(monkeypatch):
    policy = Counting(True)
    clock = types.SimpleNamespace(monotonic=lambda: 0.5 * policy.batches)
    monkeypatch.setattr(budget, "time", clock)
    options = {"side": "waves", "rules": Rules(cleaners=4), "exact": True, "width": 1}
    assert fw_agents.attack(policy, **options, max_seconds=250).exact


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


def test_an_option_that_does_less_than_asked_says_so():
    rules = Rules(cleaners=1)
    with pytest.warns(UserWarning, match="exact: ignored"):
        result = evaluate("random", rules=rules, grades="best_response", exact=True, width=20_000)
    assert result.sides["waves"].reduced["best_response"].startswith("its width was 10,000")
    with pytest.warns(UserWarning, match="games: ignored"):
        fw_agents.best_response("random", side="waves", rules=rules, exact=True, games=5000)


def test_the_command_takes_the_budget(freakwave):
    words = "--grades suite,worst-case --suite-size 40 --max-calls 60 --on-illegal count --json"
    found = json.loads(freakwave("eval", "random", "--rule", "cleaners=4", *words.split())[1])
    waves = found["sides"]["waves"]
    assert (found["calls"], waves["suite"]["overall"]["choices"]) == (60, 30)
    assert waves["reduced"] == {"suite": "the first 30 of 40 positions"}
    assert (list(waves["missing"]), waves["results"]) == (["worst_case"], {})
