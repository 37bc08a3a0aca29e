"""How comparisons and tournaments are shown, for few entries and for many."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fw_agents
from fw_agents.common.intervals import interquartile_mean
from fw_agents.reports.cells import Table
from fw_agents.reports.ranking import ranks
from fw_agents.reports.tables import tables_of
from fw_agents.reports.terminal import print_tables
from fw_env import Rules
from networks import random_layers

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
    assert list(ranks(figures).values()) == ["1", "2-3", "2-4", "3-4", "5-6", "5-6"]


@given(ranges, st.data())
def test_any_figures_within_the_ranges_give_places_within_the_ranks(given_ranges, data):
    figures = [data.draw(st.integers(*each)) for each in given_ranges]
    found = ranks(dict(enumerate(given_ranges)))
    for place, name in enumerate(np.argsort(figures), 1):
        ends = found[name].split("-")
        assert int(ends[0]) <= place <= int(ends[-1])


def test_the_interval_of_whole_numbers_holds_the_truth_though_all_seeds_often_agree():
    draws = 1 + (np.random.default_rng(0).random((100, 5)) < 0.3)
    truth = 1.1  # A tenth of the middle half is 2.
    found = [interquartile_mean(seeds, 0, 7, 0, counts=True) for seeds in draws]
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
