import errno
import json
import math
import re

import pytest

from fw_agents import save
from fw_env import Rules, State
from networks import random_layers
from support import run_python

pytestmark = pytest.mark.usefixtures("no_workers")
SMALL = ("--rule", "cleaners=4")


def test_match_prints_a_table_or_json(freakwave):
    status, table, _ = freakwave("match", "lookahead", "random", "--games", 40, *SMALL)
    result = json.loads(
        freakwave("match", "lookahead", "random", "--games", 40, *SMALL, "--json")[1]
    )
    assert (status, result["version"], result["games"]) == (0, 1, 40)
    assert "{mean:.2f} [{low:.2f}, {high:.2f}]".format(**result["saved"]) in table


def test_attack_words_a_bound_as_a_bound_and_says_what_it_attacked(freakwave):
    beam = freakwave("attack", "perfect", "--side", "Waves", "--width", 2, *SMALL)[1]
    exact = freakwave("attack", "perfect", "--side", "waves", "--width", 2, "--exact", *SMALL)[1]
    assert all(words in beam for words in ("at least 2", "This is a bound", "most likely move"))
    assert "exactly 2" in exact
    assert State.from_moves(re.search("saved: (.*)", exact)[1], Rules(cleaners=4)).saved == 2


@pytest.mark.parametrize(
    "command",
    [
        ("eval", "--games", 20, "--width", 9, "--details"),
        ("attack", "--width", 9),
        ("tournament", "random", "--openings", 20),
    ],
)
def test_a_report_is_self_contained_and_keeps_names_as_text(freakwave, tmp_path, command):
    agent, report = tmp_path / "<script>$x_$[bold]", tmp_path / "report.html"
    save(random_layers(0), agent, rules=Rules(cleaners=4), side="waves")
    status, output, _ = freakwave(*command, agent, *SMALL, "--html", report)
    page = report.read_text()
    assert (status, agent.name in output) == (0, True)
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}
    assert ("<svg" in page) == (command[0] != "tournament")


def test_best_response_and_nash_conv_print_values_or_bounds(freakwave, tmp_path):
    two, report = ("--rule", "cleaners=2"), tmp_path / "report.html"
    exact = freakwave("best-response", "random", "--side", "Cleaners", "--exact", *two)[1]
    assert "exactly 0.046875" in exact
    gap = json.loads(freakwave("nash-conv", "random", "--width", 3, "--json", *two)[1])
    assert gap["lower"] < 1.80862734375 - 0.046875 < gap["upper"]
    for command in (("nash-conv",), ("eval", "--games", 5, "--details")):
        output = freakwave(*command, "random", "--width", 3, "--html", report, *two)[1]
        for text in (output, report.read_text()):
            assert text.count(": against a best response") == 2
            assert f"{math.floor(1000 * gap['lower']) / 1000:g} to " in text.split("NashConv")[-1]
        report.unlink()


def test_a_tournament_says_how_often_it_repeated_its_openings(freakwave):
    words = "random", "perfect", "--opening-moves", 0, "--openings", 30, *SMALL
    assert "Each was played 30 times." in freakwave("tournament", *words)[1]


@pytest.mark.parametrize(
    ("words", "always", "detail"),
    [
        ("tournament random perfect --openings 9", "Each pairing played", "cleaners \\ waves"),
        ("compare random perfect --games 2", "show no spread", "perfect beats random"),
        ("eval random --games 2", "It plays a wrong move", "mean regret"),
    ],
)
def test_details_add_tables_and_hide_no_note(freakwave, words, always, detail):
    brief = freakwave(*words.split(), "--rule", "cleaners=2")[1]
    whole = freakwave(*words.split(), "--rule", "cleaners=2", "--details")[1]
    assert [text in brief for text in (always, detail, "--details")] == [True, False, True]
    assert [text in whole for text in (always, detail, "--details")] == [True, True, False]


ATTACK = ("attack", "random", "--side", "waves", "--no-oracle", "--width", 1, *SMALL)


def test_a_tilde_is_the_home_folder(freakwave, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert freakwave(*ATTACK, "--html=~/report.html")[0] == 0
    comparing = ("compare", "random", "lookahead", "--games", 2, "--width", 1, *SMALL)
    assert freakwave(*comparing, "--side", "waves", "--plot=~/methods.svg")[0] == 0
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["methods.svg", "report.html"]


def no_space(*arguments):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_result_is_printed_though_its_report_fails(freakwave, tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", no_space)
    status, output, errors = freakwave(*ATTACK, "--json", "--html", tmp_path / "report.html")
    assert (status, json.loads(output)["kind"], errors.count("\n")) == (1, "attack", 1)
    assert "report.html" in errors
    assert not list(tmp_path.iterdir())


def test_a_report_is_written_though_the_output_fails(freakwave, tmp_path, monkeypatch):
    monkeypatch.setattr("fw_agents.cli.options.print_json", no_space)
    status, _, errors = freakwave(*ATTACK, "--json", "--html", tmp_path / "report.html")
    assert (status, "No space left" in errors) == (1, True)
    assert "worst case" in (tmp_path / "report.html").read_text()


def test_a_file_that_appears_during_the_work_is_kept(freakwave, tmp_path, monkeypatch):
    report = tmp_path / "report.html"
    monkeypatch.setattr("fw_agents.reports.page.render", lambda *_, **__: report.write_text("mine"))
    assert "exists already" in freakwave(*ATTACK, "--html", report)[2]
    assert report.read_text() == "mine"


def test_a_policy_can_come_from_a_module_in_the_current_folder(freakwave, tmp_path, monkeypatch):
    (tmp_path / "my_agent.py").write_text("policy = lambda observations, masks: masks.argmax(1)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "restores-the-path")
    assert "count as one" in freakwave("match", "my_agent:policy", "my_agent:policy")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            "match random nobody",
            "unknown policy 'nobody'; valid: baseline-alphazero, baseline-",
        ),
        ("match random", "Missing argument"),
        ("match random random --games 1000000000", "from 1 to 10,000,000"),
        ("match random random --games many", "--games"),
        ("match random random --rule cleaner=3", "did you mean 'cleaners'"),
        ("match random random --rule first_wave=ebb", "valid: falling, rising"),
        ("match random random --seed -1", "seed must be"),
        ("eval random --side sea", "valid: cleaners, waves"),
        ("eval random --grades best-response --exact", "--exact has no effect unless --grades has"),
        ("eval random --grades suite --games 1000", "--games has no effect"),
        ("eval random --grades results --suite-size 9", "has suite or state_values"),
        ("eval random --grades suite,results --width 9", "--width has no effect"),
        ("eval random --grades suite --max-positions 9", "--max-positions has no effect"),
        ("eval random --grades worstcase --exact", "did you mean 'worst_case'"),
        ("eval random --json --details", "--details has no effect with --json"),
        ("train --details --json", "--details has no effect with --json"),
        ("train --no-grade --details", "--details has no effect with --no-grade"),
        ("transfer random cleaners=2 --exact", "unless --grades has worst_case"),
        ("play champion --side both", "opponent has no effect with --side both"),
        ("play --side both --trust", "--trust has no effect"),
        ("play --side both --allow-other-rules", "--allow-other-rules has no effect"),
        ("replay 012 --gif game.gif --boards", "--boards has no effect with --gif"),
        ("eval random --html missing/report.html", "no folder missing"),
        ("eval random --html taken", "exists already"),
        ("eval random --html taken/report.html", "no folder taken"),
        ("eval random --html ~nobody-at-all/report.html", "no folder ~nobody-at-all"),
        pytest.param(f"nash-conv random --html {'x' * 250}", "name too long", id="long name"),
        ("nash-conv random --json out.json", "unexpected extra argument"),
        ("best-response random", "Missing option '--side'"),
        ("best-response random --side both", "valid: cleaners, waves"),
        ("best-response random --side waves --width 0", "from 1 to 200,000"),
        ("attack random --threshold 12", "from 0 to 11"),
        ("tournament random", "2 to 64"),
        ("tournament random random", "stands twice"),
        ("train missing.yaml", "cannot read missing.yaml"),
        ("train stepz=1", "did you mean 'steps'"),
        ("train entropy=0.1", "ppo.entropy"),
        ("train side=sea", "'both', 'cleaners' or 'waves'"),
        ("train opponent=nobody", "self, league or a policy"),
        ("train device=abacus", "valid: cpu"),
        ("train output=taken", "exists already"),
        ("train --resume nowhere", "no run folder"),
        ("train method=pop", "did you mean 'ppo'"),
        ("export random x.zip --side waves", "has no network"),
        ("sweep missing.yaml", "cannot read"),
        ("dance", "No such command"),
    ],
)
def test_bad_input_gets_one_line_and_no_work(freakwave, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken").write_text("mine")
    status, output, errors = freakwave(*arguments.split())
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert message in errors
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("taken", "mine")]


@pytest.mark.slow
def test_a_file_that_a_policy_leaves_open_is_written_at_the_exit(tmp_path):
    (tmp_path / "noting.py").write_text(
        "notes = open('notes.txt', 'w')\n"
        "def policy(observations, masks):\n"
        "    notes.write('asked')\n"
        "    return masks.argmax(axis=1)\n"
    )
    arguments = ["freakwave", "match", "noting:policy", "random", "--games=2"]
    code = f"import sys, fw_agents.cli; sys.argv = {arguments}; sys.exit(fw_agents.cli.main())"
    run_python(code, cwd=tmp_path)
    assert (tmp_path / "notes.txt").read_text().startswith("asked")
