import csv
import io
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import fw_agents
from fw_agents.common.intervals import interquartile_mean, mean_of, probability_of_more, with_ties
from fw_agents.evaluation import comparing, comparison
from fw_env import Rules
from networks import random_layers
from plain_search import expected_saved
from support import DATA, SIDES, highest, lowest

pytestmark = pytest.mark.usefixtures("no_workers")
RULES = Rules(cleaners=4)
TWO = Rules(cleaners=2)
QUICK = {"rules": RULES, "games": 40, "width": 30, "max_positions": 2000}
WORDS = ("--games", 40, "--width", 30, "--rule", "cleaners=4", "--max-positions", 2000)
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


@pytest.mark.parametrize("side", SIDES)
def test_each_score_is_the_one_that_evaluate_gives(compared, side):
    options = {"side": side, "rules": RULES, "games": 40, "width": 30}
    grade = fw_agents.evaluate("perfect:error_rate=0.02", **options).sides[side]
    assert {name: found.scores["good"][2] for name, found in compared.sides[side].items()} == {
        **{f"saved_against_{name}": match.saved.mean for name, match in grade.results.items()},
        "saved_against_best_response": grade.against_responder.saved.mean,
        "blunder_rate": grade.suite.overall.rate.mean,
    }
    bounds = compared.sides[side]["saved_against_best_response"].bounds["good"][2]
    assert bounds == (grade.best_response.lower, grade.best_response.upper)


@pytest.mark.parametrize("side", SIDES)
def test_the_better_method_beats_the_other_on_either_side(compared, side):
    beats = compared.sides[side]["blunder_rate"].beats
    assert (beats["good"]["untrained"].mean, beats["untrained"]["good"].mean) == (1, 0)


def test_best_responses_are_exact_where_the_budget_allows():
    methods = {"greedy": networks(2), "sampling": networks(2, sample=True), "best": "perfect"}
    result = fw_agents.compare(methods, rules=TWO, games=10, width=1)
    for method in ("greedy", "sampling"):
        truth = np.array([[expected_saved(p, s, TWO) for p in methods[method]] for s in SIDES])
        for side, values in zip(SIDES, truth, strict=True):
            found = result.sides[side]["saved_against_best_response"]
            assert (found.scores[method], found.bounds) == (pytest.approx(values), None)
        assert result.nash_conv.scores[method] == pytest.approx(truth[1] - truth[0])
        assert result.nash_conv.beats["best"][method].mean == 1
    assert result.nash_conv.scores["best"] == (0,)


@pytest.mark.slow
def test_the_default_budget_settles_three_cleaners():
    policy = fw_agents.NetworkPolicy(random_layers(0, sees_score=True), sample=True)
    result = fw_agents.compare({"all": policy, "random": "random"}, rules=Rules(cleaners=3))
    assert result.nash_conv.bounds is None
    assert result.nash_conv.scores["random"] == pytest.approx([2.907386672266 - 0.026703132033])


def test_exact_asks_for_more_than_the_default_budget(monkeypatch):
    monkeypatch.setattr(comparing, "EXACT_POSITIONS", 10)
    methods, options = {"a": "random", "b": "perfect"}, {"rules": TWO, "games": 5, "width": 1}
    assert fw_agents.compare(methods, **options).nash_conv.bounds is not None
    exact = fw_agents.compare(methods, exact=True, **options).nash_conv
    assert (exact.bounds, exact.scores["a"]) == (None, pytest.approx([1.761752]))


def test_bounds_that_overlap_name_no_winner():
    methods = {"random": "random", "careless": "perfect:error_rate=0.8"}
    result = fw_agents.compare(methods, rules=TWO, games=10, width=1, max_positions=10)
    for method, spec in methods.items():
        ((lower, upper),) = result.nash_conv.bounds[method]
        cleaners, waves = (expected_saved(fw_agents.load(spec, rules=TWO), s, TWO) for s in SIDES)
        assert lower < waves - cleaners < upper
    beats = result.nash_conv.beats["careless"]["random"]
    assert (beats.low, beats.mean, beats.high) == (0, 0.5, 1)
    assert "<td>careless beats random</td><td>undecided</td>" in result._repr_html_()
    row = list(csv.DictReader(result.to_csv().splitlines()))[1]
    assert (row["figure"], row["iqm"], float(row["upper_bound"])) == ("nash_conv", "", upper)


def test_bounds_that_are_apart_name_one(monkeypatch):
    monkeypatch.setattr("fw_agents.search.best_response._EXACT_PER_GAME", 0)
    methods = {"random": "random", "careful": "perfect:error_rate=0.01"}
    result = fw_agents.compare(methods, rules=TWO, games=10, width=1000, max_positions=10)
    assert result.nash_conv.bounds is not None
    assert result.nash_conv.beats["careful"]["random"].mean == 1


@given(st.lists(st.lists(st.tuples(*[st.integers(0, 2)] * 2), min_size=1, max_size=3), min_size=1))
def test_pairs_that_share_their_chance_have_the_same_as_alone(methods):
    ranges = {str(number): np.sort(seeds) for number, seeds in enumerate(methods[:5])}
    assert comparison._all_beats(ranges) == {
        a: {b: comparison._beats(ranges[a], ranges[b]) for b in ranges if b != a} for a in ranges
    }


def test_worst_cases_that_agree_claim_no_certainty():
    result = fw_agents.compare({"a": [lowest, lambda *given: lowest(*given)]}, rules=TWO, games=2)
    first, second = result.nash_conv.scores["a"]
    assert first == second == result.nash_conv.iqm["a"].mean > result.nash_conv.iqm["a"].low


def test_networks_that_differ_only_in_rounding_tie():
    *hidden, (weights, biases) = random_layers(0)
    same = fw_agents.NetworkPolicy([*hidden, (weights, biases + 5)], sample=True)
    own, other = networks(2, sample=True)
    result = fw_agents.compare({"own": own, "same": same, "other": other}, rules=TWO, games=2)
    scores = result.nash_conv.scores
    assert scores["own"] != scores["same"]
    assert result.ranks["own"] == result.ranks["same"] != result.ranks["other"]
    assert result.nash_conv.beats["own"]["same"].mean == 0.5


@given(st.floats(0, 11), st.floats(0, 5e-7), st.floats(1e-5, 1))
def test_figures_tie_if_they_differ_by_rounding_wherever_they_lie(figure, rounding, gap):
    rounded, same, other = with_ties([figure + rounding, figure, figure + gap])
    assert rounded == same == figure < other


def test_it_says_how_each_method_plays():
    methods = {
        "ppo": networks(1),
        "mine": networks(1, sample=True),
        "values": fw_agents.ValuePolicy(random_layers(0, outputs=1), rules=TWO, depth=3),
        "minimax": "lookahead",
        "mixed": [lowest, "random"],
    }
    result = fw_agents.compare(methods, side="waves", games=5, width=1, max_positions=10)
    assert list(result.plays.values()) == [
        "most likely move",
        "sampling",
        "search depth 3",
        "search depth 2, random ties",
        "deterministic or sampling",
    ]
    assert "do not all play in the same way" in result._repr_html_()
    assert re.search(r"\nppo & [-\d]+ & most likely move &", result.to_latex())


@pytest.fixture
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("first", "second"):
        shutil.copytree(DATA / "release-1.1.0" / "ppo", name)


@pytest.mark.parametrize(
    "part", ["/waves", "/waves/agent.json", "/last", "/snapshots/128/waves", ":sample=true"]
)
def test_two_agents_of_one_run_are_not_two_seeds(runs, part):
    with pytest.raises(ValueError, match="the same seed as 'first'"):
        fw_agents.compare({"ppo": ["first", f"first{part}"], "random": "random"})


@pytest.mark.parametrize("unit", ["steps", "cpu_seconds"])
def test_curves_grade_each_snapshot_as_its_run_plays(runs, unit):
    options = {"side": "waves", "games": 20}
    methods = {"ppo": ["first:sample=true", "second:sample=true"], "_$x_$": "random"}
    result = fw_agents.compare(methods, curves=unit, width=1, max_positions=10, **options)
    assert list(result.curves["waves"]) == ["ppo"]
    curve, _ = result.curves["waves"]["ppo"]
    assert curve.spent[0] == {"steps": 128, "cpu_seconds": 0.36}[unit] < curve.spent[1]
    spec = "first/snapshots/128:sample=true"
    grade = fw_agents.evaluate(spec, grades=["suite"], **options).sides["waves"]
    assert curve.scores["blunder_rate"][0] == grade.suite.overall.rate.mean
    panel = result.plot().axes[-2]
    assert panel.get_xlabel() == {"steps": "steps", "cpu_seconds": "CPU seconds"}[unit]
    blunders = np.column_stack([curve.spent, 100 * np.array(curve.scores["blunder_rate"])])
    assert any(np.array_equal(line.get_xydata(), blunders) for line in panel.lines)


def test_snapshots_get_rows_with_nash_conv_and_one_like_the_last_is_not_graded_twice(runs):
    totals = set()
    options = {"games": 5, "curves": "steps", "progress": lambda *told: totals.add(told[2])}
    rows = fw_agents.compare({"ppo": "first/last:sample=true"}, **options).rows
    assert [(row["steps"], row["snapshot"], row["is_run"], row["rank"]) for row in rows] == [
        (128, "first/snapshots/128:sample=true", False, None),
        (256, "first/snapshots/256:sample=true", True, 1),
    ]
    assert totals == {2}
    for row in rows:
        exact = fw_agents.nash_conv(row["snapshot"] or row["run"], exact=True).value
        assert row["nash_conv"] == row["nash_conv_upper"] == pytest.approx(exact)
        assert row["cpu_seconds"] > 0


def test_the_table_is_written_as_csv_and_latex_with_names_as_text(freakwave, tmp_path):
    files = "--csv", tmp_path / "table.csv", "--latex", tmp_path / "table.tex"
    methods = "@a,b_1&{x}%=random", "[b]^=perfect"
    status, output, _ = freakwave("compare", *methods, "--rule", "cleaners=2", "--json", *files)
    rows = list(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))
    assert (status, len(rows), rows[0]["method"]) == (0, 22, "'@a,b_1&{x}%")
    assert float(rows[0]["iqm"]) == pytest.approx(1.761752)
    assert float(rows[0]["iqm"]) == json.loads(output)["nash_conv"]["iqm"]["@a,b_1&{x}%"]["mean"]
    latex = (tmp_path / "table.tex").read_text()
    assert r"\usepackage{booktabs}" in latex.splitlines()[0]
    assert "\n" + r"{[}b]\textasciicircum{} & 1 & 0.00 &" in latex
    assert "\n" + r"@a,b\_1\&\{x\}\% & 2 & 1.76 &" in latex


def test_names_stay_apart_and_whole_under_any_separator():
    names = ["a;=1+1", "a  b", "a b", "=c", "'=c", " =d", "two\nlines"]
    result = fw_agents.compare(dict.fromkeys(names, "random"), side="waves", rules=TWO, games=2)
    text = result.to_csv()
    read = [row["method"] for row in csv.DictReader(io.StringIO(text))][: len(names)]
    assert read == ["a;=1+1", "a  b", "a b", "'=c", "''=c", "' =d", "two\nlines"]
    assert '"a;=1+1"' in text
    assert all(f"\n{name} &" in result.to_latex() for name in (r"a \ b", "a b"))


def test_the_files_are_written_though_the_reader_of_the_output_has_left(tmp_path):
    code = "import sys, fw_agents.cli; sys.exit(fw_agents.cli.main())"
    words = ["compare", "random", "perfect", "--rule", "cleaners=1", "--csv", tmp_path / "t.csv"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, *words], **pipes) as process:
        process.stdout.close()
        assert b"error" not in process.stderr.read().lower()
    assert "nash_conv" in (tmp_path / "t.csv").read_text()


def test_the_result_is_json_a_short_repr_and_notebook_tables(compared):
    stored = json.loads(compared.to_json())
    assert (stored["version"], stored["kind"]) == (1, "comparison")
    assert len(stored["sides"]["waves"]["blunder_rate"]["scores"]["untrained"]) == 4
    assert len(repr(compared)) < 400
    assert compared._repr_html_().count("<td>good beats untrained</td>") == 3


def test_each_policy_gets_the_figures_that_it_can_be_given():
    random = np.random.default_rng(0)

    def dice(observations, masks):
        return (random.random(masks.shape) * masks).argmax(axis=1)

    methods = {"fixed": [lowest, highest], "dice": dice, "half": networks(1, side="waves")}
    result = fw_agents.compare(methods, rules=TWO, games=5)
    assert list(result.sides["waves"]["saved_against_best_response"].iqm) == ["fixed", "half"]
    assert list(result.sides["cleaners"]["blunder_rate"].iqm) == ["fixed", "dice"]
    assert list(result.nash_conv.iqm) == ["fixed"]
    columns = "cleaners_blunder_rate", "waves_saved_against_best_response", "nash_conv", "fault"
    assert [[row[column] is not None for column in columns] for row in result.rows[1:]] == [
        [True, True, True, False],
        [True, False, False, False],
        [False, True, False, False],
    ]
    assert "dice: " in result.missing["waves"]["saved_against_best_response"]
    assert "its answers vary" in result._repr_html_()


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        (["random", "perfect"], "takes a dict of methods"),
        ("runs/ppo-*", "takes a dict of methods"),
        ({"a": "runs/ppo-*"}, "no file or folder matches"),
        (dict.fromkeys(map(str, range(201)), "random"), "1 to 200 methods"),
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
    status, output, _ = freakwave("compare", *words, "--details", "--plot", "plot.SVG")
    assert (status, f"lookahead:depth=1 beats {name}" in output) == (0, True)
    assert "gives proved bounds" in output
    assert "As the waves" in (tmp_path / "plot.SVG").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a=nowhere/* random", "no file or folder matches"),
        ("a= random", "unknown policy ''"),
        ("random perfect --plot plot.html", "valid: .png, .svg, .pdf"),
        ("random perfect --csv table --latex table", "a file of their own"),
        ("random perfect --curves steps", "needs --plot or --json"),
        ("random perfect --curves steps --json", "snapshot_steps"),
    ],
)
def test_the_command_refuses_bad_words(freakwave, words, message):
    status, output, errors = freakwave("compare", *words.split())
    assert (status, output, message in errors) == (2, "", True)
