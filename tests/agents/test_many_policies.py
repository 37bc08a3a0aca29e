"""One bad entry must not cost the rest."""

import csv
import json
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import fw_agents.cli
from fw_agents.common import isolation
from fw_agents.evaluation import exact_values
from fw_agents.evaluation.scores import Scorer
from fw_agents.policies.player import load_player
from fw_env import Rules
from fw_env.faults import fault_of
from networks import random_layers
from support import SIDES, highest, lowest

TWO = Rules(cleaners=2)
QUICK = {"rules": TWO, "games": 20}
WORDS = "--rule", "cleaners=2", "--games", "20"
POLICY = "def policy(observations, masks):\n    {}\n    return masks.argmax(axis=1)\n"
# It holds the GIL for ever, and first notes its own process and the child that it has started.
STUCK = f"""
import itertools, os, pathlib, subprocess, sys
def stick():
    sleeper = [sys.executable, "-c", "import time; time.sleep(600)"]
    child = subprocess.Popen(sleeper, start_new_session=True)
    pathlib.Path("new").write_text(f"{{os.getpid()}} {{child.pid}}")
    os.replace("new", "pids")
    sum(itertools.repeat(0))
{POLICY.format("stick()")}"""
GOOD = {
    "anna": "from model import policy",
    "ben": "import os\nfrom model import policy\nprint('{')\nos.write(1, b'}')",
    "cleo": "import fw_agents, networks\n"
    "policy = fw_agents.NetworkPolicy(networks.random_layers(0), sample=True)",
}
BAD = {
    "syntax": ("def policy(:", "SyntaxError: invalid syntax (agent.py, line 1)"),
    "missing": ("import no_such_library", "needs 'no_such_library', which is missing"),
    "raises": (POLICY.format("1 / 0"), "ZeroDivisionError: division by zero (agent.py, line 2)"),
    "exits": (POLICY.format("raise SystemExit(0)"), "called sys.exit(0) (agent.py, line 2)"),
    "crashes": (POLICY.format("import os; os.abort()"), "its process crashed"),
    "loops": ("while True: __import__('time').sleep(1)", "its budget (agent.py, line 1)"),
    "sticks": (STUCK, "it hung"),
    "peeks": (
        POLICY.format("import fw_env; fw_env.solve(fw_env.Rules(cleaners=2))"),
        "forbid_oracle forbids it (agent.py, line 2)",
    ),
    "reads": (POLICY.format("input()"), "EOFError"),
}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(isolation, "GRACE_SECONDS", 4)


def hand_in(name, code, model="lowest"):
    Path(name).mkdir()
    Path(name, "agent.py").write_text(code)
    Path(name, "model.py").write_text(f"from support import {model} as policy")
    return f"{name}/agent.py:policy"


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def stuck_processes():
    wait_until(Path("pids").exists)
    return list(map(int, Path("pids").read_text().split()))


def figures_of_eval(spec):
    figures = {}
    for side, grade in fw_agents.evaluate(spec, **QUICK).sides.items():
        figures |= {f"{side}_saved_against_{k}": v.saved.mean for k, v in grade.results.items()}
        figures[f"{side}_blunder_rate"] = grade.suite.overall.rate.mean
        best = grade.best_response.value if grade.best_response else grade.worst_case.saved
        figures[f"{side}_saved_against_best_response"] = pytest.approx(best)
    return figures


@pytest.mark.slow
def test_a_class_of_twelve_in_which_nine_fail(capfd):
    for (name, code), model in zip(GOOD.items(), ("lowest", "highest", "lowest"), strict=True):
        hand_in(name, code, model)
    for name, (code, _) in BAD.items():
        hand_in(name, code)
    before = psutil.Process().children()
    options = "--each", "--max-seconds", "6", "--forbid-oracle", "--rows", "rows.csv", "--json"
    status = fw_agents.cli.main(["compare", "*/agent.py:policy", *WORDS, *options])
    output, errors = capfd.readouterr()
    assert (status, "9 of 12 could not" in errors, "Traceback" in errors) == (1, True, False)
    rows = {Path(row["run"]).parent.name: row for row in json.loads(output)["rows"]}
    for name, (_, cause) in BAD.items():
        assert cause in rows[name]["fault"]
        assert rows[name]["waves_blunder_rate"] is None
    for name in GOOD:
        due = figures_of_eval(rows[name]["run"]) | {"fault": None, "reduced": None}
        assert {column: rows[name][column] for column in due} == due
    assert rows["anna"]["waves_blunder_rate"] != rows["ben"]["waves_blunder_rate"]
    written = list(csv.DictReader(Path("rows.csv").read_text().splitlines()))
    assert [row["fault"] or None for row in written] == [row["fault"] for row in rows.values()]
    assert all(map(has_ended, stuck_processes()))
    assert psutil.Process().children() == before


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="It sends signals.")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_no_process_outlives_the_command(ending):
    code = "import signal, sys, fw_agents.cli\n"
    code += (
        "signal.signal(signal.SIGINT, signal.default_int_handler)\nsys.exit(fw_agents.cli.main())"
    )
    words = "random", hand_in("sticks", STUCK), "perfect", "--workers", "1", "--rows", "rows.csv"
    with subprocess.Popen([sys.executable, "-c", code, "compare", *words, *WORDS]) as command:
        pids = stuck_processes()
        pids += [each.pid for each in psutil.Process(command.pid).children(recursive=True)]
        command.send_signal(getattr(signal, ending))
    wait_until(lambda: all(map(has_ended, pids)))
    if ending == "SIGINT":
        rows = csv.DictReader(Path("rows.csv").read_text().splitlines())
        assert (command.returncode, [row["fault"] for row in rows]) == (
            130,
            ["", *2 * ["grading was interrupted"]],
        )


@pytest.mark.slow
@pytest.mark.extras
def test_the_figures_do_not_depend_on_how_the_work_is_shared_out():
    from fw_agents.common.workers import share_out
    from fw_agents.sweeps.cluster import local_cluster

    fw_agents.save(random_layers(0), "net", rules=TWO)
    methods = {"net": "net:sample=true,error_rate=0.1", "lambda": lambda _, masks: masks.argmax(1)}
    here = fw_agents.compare(methods, games=20)
    assert (here.rules, fw_agents.compare(methods, games=20, workers=2)) == (TWO, here)
    with local_cluster(2) as cluster:
        address = cluster.scheduler_address
        assert fw_agents.compare(methods, games=20, scheduler=address) == here
        spec = hand_in("sticks", STUCK)

        def stick():
            fw_agents.load(spec)(None, None)

        works = [int, stick]
        outcomes = share_out(works, in_order=False, workers=1, scheduler=address, max_seconds=None)
        assert next(outcomes) == (0, (0, None))
        pids = stuck_processes()
        outcomes.close()
        wait_until(lambda: all(map(has_ended, pids)))


@pytest.mark.slow
def test_one_file_does_not_choose_the_rules_for_the_others():
    declaring = POLICY.format("pass") + "import fw_env\npolicy.rules = fw_env.Rules(cleaners={})"
    specs = [hand_in(f"no{n}", declaring.format(count)) for n, count in enumerate((1, 2, 2))]
    result = fw_agents.compare({"class": specs}, games=2, workers=2)
    assert (result.rules, result.methods) == (TWO, {"class": tuple(specs[1:])})
    assert "is for the rules cleaners=1" in result.faults["class"][specs[0]]


@pytest.mark.slow
def test_eval_ends_a_policy_that_hangs_and_keeps_the_finished_grades(freakwave):
    after_both_suites = "    asked.extend(masks); len(asked) > 32 and stick()"
    spec = hand_in("late", "asked = []" + STUCK.replace("    stick()", after_both_suites))
    words = "--rule", "cleaners=2", "--games", 19, "--suite-size", 16, "--max-seconds", 1, "--json"
    status, output, errors = freakwave("eval", spec, *words)
    assert (status, "error: it hung" in errors) == (1, True)
    whole = fw_agents.evaluate(lowest, rules=TWO, grades="suite", suite_size=16).to_dict()
    for side, grade in json.loads(output)["sides"].items():
        assert grade["suite"]["overall"] == whole["sides"][side]["suite"]["overall"]
        assert grade["missing"]["results"] == "interrupted"
    assert all(map(has_ended, stuck_processes()))


@pytest.mark.slow
def test_eval_gives_the_same_grades_from_the_process_that_it_can_end(freakwave):
    code = "import fw_agents\npolicy = fw_agents.load('baseline-ppo-2:sample=true')"
    spec = hand_in("cleo", code)
    words = "--grades", "state_values,best_response", "--games", 9, "--width", 1, "--json"
    shown = json.loads(freakwave("eval", spec, "--max-seconds", 60, *words)[1])
    options = {"grades": words[1].split(","), "games": 9, "width": 1, "max_seconds": 60}
    assert shown["nash_conv"]["lower"] == fw_agents.evaluate(spec, **options).nash_conv.lower
    assert shown["sides"]["waves"]["state_values"]["aims_at"] == "own play"


def test_in_the_caller_s_process_files_stay_apart_and_errors_are_raised():
    specs = [hand_in(model, GOOD["anna"], model) for model in ("lowest", "highest")]
    files = fw_agents.compare({"class": specs}, **QUICK)
    assert files.sides == fw_agents.compare({"class": [lowest, highest]}, **QUICK).sides
    with pytest.raises(SyntaxError):
        fw_agents.compare({"class": [*specs, hand_in("bad", BAD["syntax"][0])]}, **QUICK)


def test_a_tournament_leaves_out_what_cannot_be_imported(freakwave):
    specs = [hand_in(model, GOOD["anna"], model) for model in ("highest", "lowest")]
    bad = [hand_in(name, BAD[name][0]) for name in ("missing", "syntax")]
    words = "*/agent.py:policy", "--rule", "cleaners=2", "--openings", 20, "--json"
    status, output, errors = freakwave("tournament", *words)
    due = fw_agents.tournament(
        dict(zip(specs, (highest, lowest), strict=True)), rules=TWO, openings=20
    )
    shown = json.loads(output)
    assert (status, list(shown["missing"]), shown["table"]) == (1, bad, due.to_dict()["table"])
    assert "line 1" in errors


@pytest.mark.parametrize("command", ["compare", "tournament"])
@pytest.mark.parametrize(
    "spec", ["nobody", "nobody:policy", "nobody.py:policy", "lookahead:deep=1"]
)
def test_a_name_that_does_not_exist_is_still_bad_input(freakwave, command, spec):
    status, output, errors = freakwave(command, "random", spec, "--rule", "cleaners=2")
    assert (status, output, len(errors.splitlines())) == (2, "", 1)


@pytest.mark.parametrize("name", ["missing", "raises", "exits"])
def test_a_fault_names_the_users_file_and_line(name):
    code, cause = BAD[name]
    spec = hand_in(name, code)
    fault = fw_agents.tournament([spec, "random"], rules=TWO, openings=2).missing[spec]
    assert cause in fault
    assert fault.endswith(f"(agent.py, line {1 if name == 'missing' else 2})")


def test_a_file_finds_its_weights_during_its_import_and_is_told_why_not_later():
    spec = hand_in(
        "anna", "import numpy as np\nnp.load('w.npy')\n" + POLICY.format("np.load('w.npy')")
    )
    np.save("anna/w.npy", [1])
    before = Path.cwd()
    policy = fw_agents.load(spec)
    with pytest.raises(FileNotFoundError) as raised:
        policy(None, None)
    assert Path.cwd() == before
    assert "'w.npy' (agent.py, line 4); a relative path finds" in fault_of(raised.value)


def test_a_policy_that_catches_the_oracles_refusal_is_refused_all_the_same():
    code = "import contextlib, fw_env\nwith contextlib.suppress(Exception):\n    fw_env.solve()\n"
    spec = hand_in("sly", code + POLICY.format("pass"))
    scorer = Scorer(
        None, 1, 1, 1, None, forbid_oracle=True, seed=0, allow_other_rules=False, trust=False
    )
    with pytest.raises(ValueError, match="forbid_oracle forbids it") as raised:
        scorer.declared_rules(spec)
    assert fault_of(raised.value).endswith("(agent.py, line 3)")


def test_patterns_work_in_python_and_their_brackets_are_not_wild():
    specs = [hand_in(name, GOOD["anna"]) for name in ("[27] a", "[27] b", "2 c")][:2]
    pattern = "[27] ?/agent.py:policy"
    assert fw_agents.compare({"class": pattern}, **QUICK).methods == {"class": tuple(specs)}
    assert list(fw_agents.tournament([pattern], rules=TWO, openings=2).table) == specs


@pytest.mark.usefixtures("no_workers")
def test_a_file_with_an_equals_sign_is_not_split_at_it(freakwave):
    spec = hand_in("lr=0.1", GOOD["anna"])
    words = spec, "lr=*/agent.py:policy", f"mine={spec}"
    output = freakwave("compare", *words, *WORDS, "--json")[1]
    assert json.loads(output)["methods"] == {name: [spec] for name in (*words[:2], "mine")}


def test_a_syntax_error_takes_one_line(freakwave):
    status, _, errors = freakwave("eval", hand_in("bad", BAD["syntax"][0]))
    assert (status, errors) == (2, f"error: {BAD['syntax'][1]}\n")


def test_a_policy_that_cannot_travel_is_refused():
    lock = threading.Lock()
    with pytest.raises(ValueError, match="cannot be sent to another process"):
        fw_agents.compare({"a": lambda *_: lock}, workers=1, **QUICK)


def test_a_long_exact_search_is_found_again_by_content(monkeypatch):
    monkeypatch.setattr(exact_values, "LEAST_SECONDS", 0)
    monkeypatch.setattr(exact_values, "cache_folder", Path)

    def values(policy, positions=10**6):
        player = load_player(policy, None, TWO)
        return [exact_values.exact_saved(player, side, positions) for side in SIDES]

    def network(seed=0, sample=True):
        return fw_agents.NetworkPolicy(random_layers(seed), sample=sample)

    first = values(network())
    assert first == [fw_agents.best_response(network(), side=s, rules=TWO).value for s in SIDES]
    values(lowest)
    monkeypatch.setattr(exact_values, "_search", lambda *_: None)
    assert values(network()) == first
    others = values(network(1)) + values(network(sample=False)) + values(network(), 10)
    assert others + values(lowest) == [None] * 8
    assert len(list(Path("searches").iterdir())) == 2
