import json
import re

import pytest

from fw_agents import save
from fw_env import Rules, State
from networks import random_layers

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
    "command", [("eval", "--games", 20), ("attack",), ("tournament", "random", "--openings", 20)]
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


def test_a_policy_can_come_from_a_module_in_the_current_folder(freakwave, tmp_path, monkeypatch):
    (tmp_path / "my_agent.py").write_text("policy = lambda observations, masks: masks.argmax(1)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "restores-the-path")
    assert "count as one" in freakwave("match", "my_agent:policy", "my_agent:policy")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("match random nobody", "unknown policy 'nobody'; valid: champion, expert, lookahead"),
        ("match random", "Missing argument"),
        ("match random random --games 1000000000", "from 1 to 10,000,000"),
        ("match random random --games many", "--games"),
        ("match random random --rule cleaner=3", "did you mean 'cleaners'"),
        ("match random random --rule first_wave=ebb", "valid: falling, rising"),
        ("match random random --seed -1", "seed must be"),
        ("eval random --side sea", "valid: cleaners, waves"),
        ("eval random --html missing/report.html", "no folder missing"),
        ("eval random --html taken", "exists already"),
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
