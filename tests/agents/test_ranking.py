"""How comparisons and tournaments are shown, for few entries and for many."""

import csv
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fw_agents
from fw_agents.common.intervals import ranks
from fw_agents.reports.cells import Table
from fw_agents.reports.ranking import rank_text
from fw_agents.reports.tables import tables_of
from fw_agents.reports.terminal import print_tables
from fw_env import Rules
from made_up import compared, run
from networks import random_layers
from support import lowest

TWO = Rules(cleaners=2)
ranges = st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)).map(sorted), max_size=8)


@pytest.fixture
def printed(capsys, monkeypatch):
    """The lines that some tables take on a screen of 80 columns."""
    monkeypatch.setenv("COLUMNS", "80")

    def lines(tables):
        capsys.readouterr()
        print_tables(tables)
        return capsys.readouterr().out.splitlines()

    return lines


def test_a_rank_spans_the_places_that_the_figures_leave_open():
    figures = {"a": (0, 0), "b": (1, 3), "c": (2, 5), "d": (4, 6), "e": (7, 7), "f": (7, 7)}
    assert list(map(rank_text, ranks(figures).values())) == ["1", "2-3", "2-4", "3-4", "5-6", "5-6"]


@given(ranges, st.data())
def test_any_figures_within_the_ranges_give_places_within_the_ranks(given_ranges, data):
    figures = [data.draw(st.integers(*each)) for each in given_ranges]
    found = ranks(dict(enumerate(given_ranges)))
    for place, name in enumerate(np.argsort(figures), 1):
        assert found[name][0] <= place <= found[name][1]


def test_the_interval_of_whole_numbers_holds_the_truth_though_all_seeds_often_agree():
    draws = 1 + (np.random.default_rng(0).random((100, 5)) < 0.3)
    truth = 1.1  # A tenth of the middle half is 2.
    results = {
        tuple(gaps): compared(*(run("a", n, gap=gap) for n, gap in enumerate(gaps)))
        for gaps in np.unique(np.sort(draws), axis=0).tolist()
    }
    found = [results[tuple(sorted(seeds))].nash_conv.iqm["a"] for seeds in draws]
    assert np.mean([each.low <= truth <= each.high for each in found]) >= 0.95


def test_columns_that_do_not_fit_go_on_below_with_whole_cells(printed):
    cells = [f"{n}.00 [{n}.00, {n}.99]" for n in range(6)]
    lines = printed([Table("Title", ["", *"abcdef"], [["运行", *cells]], [])])
    rows = [re.split(" {2,}", line) for line in lines if line.startswith("运行")]
    assert rows == [["运行", *cells[:4]], ["运行", *cells[4:]]]


@pytest.mark.parametrize(
    ("names", "short"),
    [
        (["class/anna.py:policy", "class/andy.py:policy", "random"], ["anna", "andy", "random"]),
        (["class/a/x.py:f", "class/ab/x.py:g"], ["a/x.py:f", "ab/x.py:g"]),
        (["runs/lr=0.1", "runs/lr=1.1"], ["lr=0.1", "lr=1.1"]),
        (["runs/random", "random"], ["runs/random", "random"]),
    ],
)
def test_paths_lose_what_they_share_only_if_room_is_short_and_they_stay_apart(
    printed, names, short
):
    for cell, expected in {"1": names, "1" * 72: short}.items():
        lines = printed([Table("Title", ["", ""], [[name, cell] for name in names], [])])
        assert [line.split()[0] for line in lines[1 : 1 + len(names)]] == expected


def test_no_text_steers_the_terminal_or_begins_a_line(printed):
    text = "a\x1b[2J\nb"
    lines = printed([Table(text, ["", ""], [[text, text]], [text], [(text, text)])])
    assert (len(lines), "".join(lines).count(r"a\x1b[2J\nb")) == (5, 6)


def test_a_tournament_of_thirty_has_a_line_for_each_and_a_matrix_of_whole_cells(printed):
    def broken(observations, masks):
        raise RuntimeError("no <weights>")

    players = {
        f"handed-in/student-{n:02}.py:policy": fw_agents.NetworkPolicy(random_layers(n), side=side)
        for n, side in enumerate(["cleaners"] * 27 + ["waves"])
    }
    players |= {"handed-in/bad.py:policy": broken, "perfect": "perfect"}
    result = fw_agents.tournament(players, rules=TWO, openings=8, opening_moves=2)
    ranking, pairings = (printed([table]) for table in tables_of(result))
    assert max(map(len, ranking + pairings)) <= 80
    assert sum(line.startswith("student-") for line in ranking) == 28
    assert re.search("\nbad +is left out: RuntimeError: no <weights>", "\n".join(ranking))
    assert "RuntimeError: no &lt;weights&gt;" in result._repr_html_()

    name = "handed-in/student-05.py:policy"
    line = next(line for line in ranking if line.startswith("student-05"))
    assert f"most likely move  {result.ratings['cleaners'][name].mean:+.2f} ±" in line
    columns = [re.search(r"#\d+", next(r for r in pairings if n in r))[0] for n in ("-27", "perf")]
    cells = next(line for line in pairings if name in line).split()[-2:]
    gains = [f"{gain.mean:+.2f}" for gain in result.table[name].values()]
    assert dict(zip(pairings[1].split()[-2:], cells, strict=True)) == dict(
        zip(columns, gains, strict=True)
    )


@pytest.mark.parametrize("count", [1, 30, 200])
def test_each_method_has_one_line_of_at_most_80_columns_in_the_order_of_its_rank(printed, count):
    ways = "sampling", "most likely move"
    result = compared(
        *(
            run(
                f"handed-in/{n}.py:policy", gap=(0.1234, 10.4321), blunders=0.5 - n / 500, plays=way
            )
            for n, way in zip(range(count), ways * 100, strict=False)
        ),
        by="blunder_rate",
    )
    lines = printed(tables_of(result, details=False))
    ranked = [line for line in lines if "0.123 to 10.433" in line]
    assert [int(re.search(r"\d+", line)[0]) for line in ranked] == list(range(count))[::-1]
    assert max(map(len, lines)) <= 80
    assert len(lines) <= count + 13
    assert "sampling" in "".join(lines[:1] + ranked)
    assert not set("±[") & set("".join(lines))
    assert len(result._repr_html_()) < 2000 * count + 2000
    assert result.to_latex().count(" to 10.433") == 3 * count


def test_a_run_that_fails_has_its_cause_in_every_form(printed):
    cause = "SyntaxError: <b>50% $x_$"
    result = compared(run("mine", 0), run("mine", 1, fault="it hangs"), run("bad", fault=cause))
    lines = printed(tables_of(result, details=False))
    assert lines[5:7] == ["mine    mine-1 is not graded: it hangs", f"bad     not graded: {cause}"]
    assert "&lt;b&gt;50% $x_$</td>" in result._repr_html_()
    assert r"SyntaxError: \textless{}b\textgreater{}50\% \$x\_\$} \\" in result.to_latex()
    *_, last = csv.DictReader(result.to_csv().splitlines())
    assert (last["method"], last["fault"]) == ("bad", f"bad: {cause}")
    labels = [label.get_text() for label in result.plot().axes[0].get_yticklabels()]
    assert labels == ["mine (sampling)", "bad (not graded)"]


def test_a_comparison_in_which_all_fail_still_shows_why(printed):
    result = compared(run("bad", fault="it hangs"))
    assert "bad     not graded: it hangs" in printed(tables_of(result))
    assert "it hangs" in result.to_csv() + result.to_latex()
    assert result.plot().axes


def test_only_several_seeds_get_an_interval():
    result = compared(run("one", gap=3), *(run("three", n, gap=1 + n / 10) for n in range(3)))
    assert [row[:4] for row in tables_of(result)[0].rows] == [
        ["three", "1", "3", "1.10 ±0.25"],
        ["one", "2", "1", "3.00"],
    ]
    one, three, *_ = csv.DictReader(result.to_csv().splitlines())
    assert (one["low"], float(three["low"])) == ("", result.nash_conv.iqm["three"].low)
    assert tables_of(result)[3].rows == [["three beats one", "1.00"]]
    bars = [line for line in result.plot().axes[0].lines if len(line.get_xdata()) == 2]
    assert [list(line.get_ydata()) for line in bars] == [[0, 0]]


def standings(result):
    return {method: rank_text(rank) for method, rank in result.ranks.items()}


@pytest.mark.parametrize("odd", ["one side", "bounds"])
def test_an_entry_that_cannot_be_ranked_moves_no_other(odd):
    others = run("close", gap=2, blunders=0.1), run("safe", gap=1, blunders=0.2)
    entry, graded = run("odd", gap=(0, 9), blunders=0.01)
    if odd == "one side":
        graded.scores = {key: score for key, score in graded.scores.items() if key[0] == "waves"}
    result = compared((entry, graded), *others)
    assert list(standings(result).items()) == [("safe", "1"), ("close", "2"), ("odd", "")]
    assert "comes last" in " ".join(tables_of(result)[0].notes)


@pytest.mark.parametrize(
    ("options", "figure"),
    [
        ({"rules": TWO}, "nash_conv"),
        ({"rules": TWO, "side": "waves"}, "saved_against_best_response"),
        ({"rules": TWO, "max_positions": 9}, "blunder_rate"),
        ({"rules": Rules(cleaners=4), "side": "cleaners"}, "blunder_rate"),
        ({"rules": Rules(cleaners=4), "exact": True, "max_positions": 9}, "nash_conv"),
    ],
)
def test_the_request_says_what_ranks(options, figure):
    assert fw_agents.compare({"a": lowest}, games=2, width=1, **options).ranked_by == figure


def test_blunders_decide_a_tie_and_the_ranks_are_saved():
    rates = {"worst": 0.59, "bad": 0.41, "alike": 0.412}
    runs = [run(name, gap=2, blunders=rate) for name, rate in rates.items()]
    result = compared(*runs, run("safe", gap=1, blunders=0.7), run("broken", fault="it hangs"))
    due = {"safe": (1, 1), "bad": (2, 3), "alike": (2, 3), "worst": (4, 4)}
    assert list(result.ranks.items()) == list(due.items())
    saved = {row["method"]: (row["rank"], row["worst_rank"]) for row in result.rows}
    assert saved == due | {"broken": (None, None)}
    first = next(csv.DictReader(result.to_csv().splitlines()))
    assert (first["method"], first["rank"], first["worst_rank"]) == ("worst", "4", "4")


def test_seeds_that_agree_get_no_interval_and_no_interval_leaves_the_range():
    gaps = {"equal": (9, 9, 9), "low": (0, 0, 1), "near": (5, 5.001, 5.002)}
    runs = [run(name, n, gap=gap) for name in gaps for n, gap in enumerate(gaps[name])]
    result = compared(*runs)
    table = tables_of(result)[0]
    assert [row[1:3] for row in table.rows] == [
        ["1", "0.33 [0.00, 1.75]"],
        ["2", "5.00 ±0.01"],
        ["3", "9.00"],
    ]
    assert "seeds that agree" in " ".join(table.notes)
    assert next(csv.DictReader(result.to_csv().splitlines()))["low"] == ""


def test_seeds_that_nearly_agree_claim_no_more_than_their_sample_of_positions():
    result = compared(run("a", 0, blunders=0.2), run("a", 1, blunders=0.2001))
    assert tables_of(result)[0].rows[0][-1] == "20.0% ±0.5"


def test_methods_whose_seeds_vary_much_share_their_ranks():
    runs = [
        run(name, n, gap=gap + n) for name, gap in {"a": 1.5, "b": 2.5}.items() for n in range(3)
    ]
    assert standings(compared(*runs)) == {"a": "1-2", "b": "1-2"}


def test_more_saved_is_better_for_the_cleaners_and_an_absent_side_gives_no_rank():
    options = {"rules": TWO, "games": 2}
    methods = {"random": "random", "perfect": "perfect"}
    for side in "cleaners", "waves":
        places = standings(fw_agents.compare(methods, side=side, **options))
        assert list(places.items()) == [("perfect", "1"), ("random", "2")]
    half = fw_agents.NetworkPolicy(random_layers(0), side="waves")
    places = standings(fw_agents.compare({"half": half, "random": "random"}, **options))
    assert list(places.items()) == [("random", "1"), ("half", "")]


def nash_conv_curves(result):
    """The panel, its thick lines, and its legend's labels."""
    row = result.plot().subfigs[-3]
    (axes,) = row.axes
    thick = [line.get_xydata().tolist() for line in axes.lines if line.get_linewidth() == 2]
    return axes, thick, [text.get_text() for text in row.legends[0].get_texts()]


@pytest.mark.parametrize(
    ("widths", "scale"), [((16, 32, 64), "log"), ((16, 32, 48), "linear"), ((0, 8, 64), "linear")]
)
def test_a_sweeps_key_gives_a_line_for_each_setting_of_the_others(widths, scale):
    runs = [
        run(f"network.width={w} steps={steps}", n, gap=steps + w / 16 + n, **{"network.width": w})
        for w in widths
        for steps in (1, 2)
        for n in range(2)
    ]
    baseline = run("random", gap=9, **{"network.width": None})
    axes, thick, legend = nash_conv_curves(compared(*runs, baseline, curves="network.width"))
    assert thick == [[[w, steps + w / 16 + 0.5] for w in widths] for steps in (2, 1)]
    assert legend == ["steps=1 (sampling)", "steps=2 (sampling)", "random (sampling)"]
    assert (axes.get_xscale(), list(axes.lines[0].get_ydata())) == (scale, [9, 9])


def test_a_curve_draws_bounds_as_a_band_and_never_as_a_value():
    gaps = {None: 2, 10: (1, 5), 20: 3, 30: 2}
    runs = [run("ppo", gap=gap, at=at) for at, gap in gaps.items()]
    axes, (thick,), legend = nash_conv_curves(compared(*runs, curves="cpu_seconds"))
    assert np.array_equal(thick, [[10, np.nan], [20, 3], [30, 2]], equal_nan=True)
    (band,) = axes.collections
    assert {(10, 1), (10, 5)} <= set(map(tuple, band.get_paths()[0].vertices))
    assert legend[-1] == "not exact: between proved bounds"
