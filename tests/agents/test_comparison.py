import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import fw_agents
from fw_agents.evaluation.intervals import interquartile_mean, mean_of, probability_of_more
from fw_env import Rules
from networks import random_layers
from support import highest, lowest

RULES = Rules(cleaners=4)
QUICK = {"rules": RULES, "games": 40, "width": 30}
WORDS = ("--games", 40, "--width", 30, "--rule", "cleaners=4")
scores = st.lists(st.integers(0, 11), min_size=1, max_size=12)


def networks(count, **options):
    return [fw_agents.NetworkPolicy(random_layers(seed), **options) for seed in range(count)]


@pytest.fixture(scope="module")
def compared():
    good = [f"perfect:error_rate={rate}" for rate in (0, 0.01, 0.02)]
    return fw_agents.compare({"untrained": networks(4), "good": good}, **QUICK)


@given(scores)
def test_the_interquartile_mean_is_scipys_in_any_order(values):
    found = interquartile_mean(values, 0, 11, seed=0)
    assert found.mean == pytest.approx(stats.trim_mean(values, 0.25))
    assert 0 <= found.low <= found.mean <= found.high <= 11
    assert found == interquartile_mean(values[::-1], 0, 11, seed=0)


def test_up_to_three_seeds_get_students_interval():
    for values in ([4], [4, 4.1], [4, 4.1, 4.5]):
        expected = vars(mean_of(values, 0, 11))
        assert vars(interquartile_mean(values, 0, 11, 0)) == pytest.approx(expected, abs=0.02)


@given(scores, scores)
def test_the_probability_is_mann_and_whitneys_and_never_certain(first, second):
    found, back = probability_of_more(first, second), probability_of_more(second, first)
    wins = stats.mannwhitneyu(first, second).statistic
    assert found.mean == pytest.approx(wins / len(first) / len(second))
    assert (found.low, found.high) == pytest.approx((1 - back.high, 1 - back.low), abs=2e-4)
    assert found.low <= found.mean <= found.high > found.low + 0.1


@pytest.mark.parametrize("seeds", [3, 5, 10])
def test_the_intervals_hold_the_truth_about_95_times_in_100(seeds):
    draws, beats = np.random.default_rng(0).normal(size=(400, 2, seeds)), special.ndtr(0.5**0.5)
    means = [interquartile_mean(first, -99, 99, 0) for first, _ in draws]
    chances = [probability_of_more(first + 1, second) for first, second in draws]
    assert 0.92 < np.mean([found.low <= 0 <= found.high for found in means]) < 0.99
    assert 0.92 < np.mean([found.low <= beats <= found.high for found in chances]) < 0.99


@pytest.mark.parametrize("side", ["cleaners", "waves"])
def test_each_score_is_the_one_that_grading_gives(compared, side):
    policy = networks(3)[2]
    grade = fw_agents.evaluate(policy, side=side, **QUICK).sides[side]
    response = fw_agents.best_response(policy, side=side, rules=RULES, width=30)
    pair = (policy, response.policy) if side == "cleaners" else (response.policy, policy)
    against = fw_agents.match(*pair, rules=RULES, games=40)
    assert {name: found.scores["untrained"][2] for name, found in compared.sides[side].items()} == {
        **{f"saved_against_{name}": match.saved.mean for name, match in grade.results.items()},
        "saved_against_best_response": against.saved.mean,
        "blunder_rate": grade.suite.overall.rate.mean,
    }


@pytest.mark.parametrize("side", ["cleaners", "waves"])
@pytest.mark.parametrize("figure", ["blunder_rate", "saved_against_best_response"])
def test_the_better_method_beats_the_other_on_either_side(compared, side, figure):
    beats = compared.sides[side][figure].beats
    assert (beats["good"]["untrained"].mean, beats["untrained"]["good"].mean) == (1, 0)


def test_a_loose_bound_does_not_flatter_a_policy_that_samples():
    methods = {"random": "random", "careful": "perfect:error_rate=0.1"}
    found = fw_agents.compare(methods, side="waves", **QUICK).sides["waves"]
    assert found["saved_against_best_response"].scores["random"][0] > 2.7
    assert found["saved_against_best_response"].beats["careful"]["random"].mean == 1


def test_the_result_is_json_a_short_repr_and_notebook_tables(compared):
    stored = json.loads(compared.to_json())
    assert (stored["version"], stored["kind"]) == (1, "comparison")
    assert len(stored["sides"]["waves"]["blunder_rate"]["scores"]["untrained"]) == 4
    assert len(repr(compared)) < 400
    assert compared._repr_html_().count("<td>untrained beats good</td>") == 2


def test_a_figure_that_one_policy_lacks_is_left_out_with_the_reason():
    random = np.random.default_rng(0)

    def dice(observations, masks):
        return (random.random(masks.shape) * masks).argmax(axis=1)

    result = fw_agents.compare({"fixed": [lowest, highest], "dice": dice}, side="waves", **QUICK)
    assert list(result.sides) == ["waves"]
    assert len(result.sides["waves"]) == 4
    assert "dice: " in result.missing["waves"]["saved_against_best_response"]
    assert "its answers vary" in result._repr_html_()


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        (["random", "perfect"], "2 to 32 methods"),
        ({"a": "random"}, "2 to 32 methods"),
        ({"a": "random", "b": []}, "1 to 200 seeds"),
        ({"a": "random", 2: "random"}, "must be text"),
        ({"a": "random", "b": 3}, "is no policy"),
        ({"a": "random", "b": [lowest, lowest]}, "'lowest' stands twice"),
        ({"a": "random", "b": ["runs/x", "runs/./x/"]}, "stands twice"),
        ({"a": networks(1, side="waves"), "b": networks(1, side="cleaners")}, "no side in common"),
    ],
)
def test_bad_methods_are_refused(methods, message):
    with pytest.raises(ValueError, match=message):
        fw_agents.compare(methods, **QUICK)


def test_the_command_expands_patterns_and_keeps_names_as_text(freakwave, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in range(2):
        fw_agents.save(random_layers(seed), f"lr=1/net-{seed}", rules=RULES, side="waves")
    name = "<b>$x_$[bold]"
    words = [f"{name}=lr=1/net-*:sample=true", "lookahead:depth=1", f"{name}=random", *WORDS]
    assert json.loads(freakwave("compare", *words, "--json")[1])["methods"] == {
        name: ["lr=1/net-0:sample=true", "lr=1/net-1:sample=true", "random"],
        "lookahead:depth=1": ["lookahead:depth=1"],
    }
    status, output, _ = freakwave("compare", *words, "--plot", "plot.SVG")
    assert (status, f"{name} beats lookahead" in output) == (0, True)
    assert "best response found" in output
    assert "As the cleaners" not in output
    assert "As the waves" in (tmp_path / "plot.SVG").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a=nowhere/* random", "no file or folder matches"),
        ("a= random", "unknown policy ''"),
        ("random perfect --plot plot.html", "valid: .png, .svg, .pdf"),
    ],
)
def test_the_command_refuses_bad_words(freakwave, words, message):
    status, output, errors = freakwave("compare", *words.split())
    assert (status, output, message in errors) == (2, "", True)
