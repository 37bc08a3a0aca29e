"""The one screen that `eval` and `train` print: its plain lines, and the commands to run next."""

import dataclasses
import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fw_agents
from fw_agents.cli.screen import fold
from fw_agents.common.intervals import Estimate
from fw_agents.reports.verdicts import verdicts
from fw_agents.storage.run_folder import program
from fw_env import Rules
from networks import random_layers
from tiny import TINY_WORDS

THREE = Rules(cleaners=3)
RULE = ("--rule", "cleaners=3")
LONG = Path("Ann's runs; $HOME " * 4, "a-long-name-" * 10)
MENDING = Path(__file__).parents[2] / "configs" / "unbeatable.yaml"


@pytest.fixture
def screen(freakwave, tmp_path, monkeypatch):
    """Runs a command, checks that all it says fits the screen, and returns that."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        returned, output, errors = freakwave(*words)
        lines = (errors + output).splitlines()
        assert returned == status, errors
        assert len(lines) <= 25, errors + output
        assert max(map(len, lines)) <= 100, errors + output
        return errors + output

    return run


def commands_in(text):
    """The words of each suggested command, by its name."""
    lines = re.findall(r"(?m)(?:: |^  )\S*freakwave (.*)", text.replace("\\\n", ""))
    return {words[0]: words for words in map(shlex.split, lines)}


def as_one_line(text):
    return " ".join(text.split())


def saved_network(path, **options):
    layers = fw_agents.load("champion").agents["waves"].layers
    return fw_agents.save(fw_agents.NetworkPolicy(layers, rules=THREE, **options), path)


def test_the_lines_hold_the_figures_of_the_json(screen, freakwave):
    words = "eval", saved_network("net"), "--side", "waves", "--games", 20, "--exact"
    lines = screen(*words).splitlines()
    grade = json.loads(freakwave(*words, "--json")[1])["sides"]["waves"]
    weak, strong = (grade["results"][name]["saved"]["mean"] for name in ("random", "perfect"))
    blunders = grade["suite"]["overall"]
    assert grade["worst_case"]["saved"] == 1
    assert lines[1:7] == [
        "The grades of net. Perfect play on both sides saves 1 of 3.",
        "",
        "As the waves, playing its most likely move:",
        f"  On average it lets {weak:.2f} escape against random play,"
        f" and {strong:.2f} against perfect play.",
        "  It plays a wrong move in {mean:.1%} of {0:,} test positions"
        " (95% interval: {low:.1%} to {high:.1%}).".format(blunders["choices"], **blunders["rate"]),
        "  In its worst game it lets 1 escape, like perfect play, so it is unbeatable."
        " This is proved.",
    ]


@pytest.mark.parametrize(
    ("spec", "way"),
    [
        ("net", "playing its most likely move"),
        ("net:sample=true", "sampling its moves"),
        pytest.param(
            "net:simulations=4",
            "playing by a tree search with 4 simulations",
            marks=pytest.mark.slow,
        ),
        ("value:depth=1", "searching 1 turn ahead"),
        ("lookahead:depth=2", "searching 2 turns ahead and breaking ties at random"),
        ("support:lowest", "playing one fixed move in each position"),
    ],
)
def test_eval_says_how_the_policy_played(screen, spec, way):
    two = Rules(cleaners=2)
    critic = random_layers(1, outputs=1)
    fw_agents.save(fw_agents.NetworkPolicy(random_layers(0), critic=critic, rules=two), "net")
    fw_agents.save(fw_agents.ValuePolicy(critic, rules=two), "value")
    text = screen("eval", spec, "--games", 5, "--rule", "cleaners=2")
    for side in ("cleaners", "waves"):
        assert f"As the {side}, {way}:" in text


def test_exact_exploitability_is_called_exact(screen):
    text = screen("eval", "random", "--games", 5, "--rule", "cleaners=2")
    assert (
        "Sampling its moves, against the best possible opponent:\n"
        "  On average it saves 0.0469 as the cleaners, and lets 1.81 escape as the waves.\n"
        "  That is 1.76 cleaners worse than perfect play over both sides (its NashConv).\n"
        "  This is exact"
    ) in text
    assert list(commands_in(text)) == ["serve"]


@pytest.mark.parametrize(
    ("estimate", "saved", "loss"),
    [
        (None, "at least 1.2", "at least 0.2"),
        (Estimate(1.76, 1.7, 3), "at least 1.7", "at least 0.7"),
        (Estimate(0.9, 0.8, 3), "at least 0.8", "at least 0.0"),
    ],
)
def test_a_bound_on_exploitability_is_rounded_so_that_it_holds(estimate, saved, loss):
    result = fw_agents.evaluate("random", side="waves", rules=THREE, grades=["best_response"])
    grade = result.sides["waves"]
    bound = {"exact": False, "lower": 1.29, "upper": 3, "estimate": estimate}
    grade = dataclasses.replace(
        grade, best_response=dataclasses.replace(grade.best_response, **bound)
    )
    assert verdicts(dataclasses.replace(result, sides={"waves": grade}))[-1].notes == [
        f"On average it lets {saved} escape as the waves.",
        f"That is {loss} cleaners worse than perfect play (its exploitability).",
        "This is a bound, from a quick search. The best opponent may do far better.",
    ]


@pytest.mark.parametrize(
    ("sample", "side", "command"),
    [(False, "both", "attack"), (True, "waves", "best-response"), (True, "both", "nash-conv")],
)
def test_a_bound_is_called_a_bound_and_the_command_settles_it(
    screen, freakwave, sample, side, command
):
    path = saved_network("my agent; $HOME", sample=sample)
    other_rules = "--rule", "cleaners=4" if command == "attack" else "cleaners=2"
    small = "--side", side, "--games", 5, "--width", 1, "--max-positions", 1
    text = screen("eval", path, *small, *other_rules, "--allow-other-rules")
    assert "This is a bound" in text
    assert "Cut short: " in text
    status, output, _ = freakwave(*commands_in(text)[command], "--json")
    result = json.loads(output)
    assert status == 0
    for each in result.get("sides", {side: result}).values():
        assert (each["exact"], f"cleaners={each['rules']['cleaners']}") == (True, other_rules[1])


def test_only_a_proof_of_the_games_value_is_called_unbeatable():
    def last_line(policy):
        result = fw_agents.evaluate(
            policy, side="cleaners", rules=THREE, grades=["worst_case"], exact=True
        )
        return verdicts(result)[0].notes[-1]

    def best(observations, masks):
        return fw_agents.load("perfect", rules=THREE).probabilities(observations, masks).argmax(1)

    assert last_line(best) == (
        "In its worst game it saves 1, like perfect play, so it is unbeatable."
        " This is proved, if its answers do not depend on the batch."
    )
    assert "unbeatable" not in last_line(fw_agents.NetworkPolicy(random_layers(0)))
    assert last_line("perfect:error_rate=0.5").startswith(
        "If it always plays its most likely move, it saves 1 in its worst game (proved"
    )


def test_a_budget_that_ran_out_names_what_is_lacking(screen):
    text = as_one_line(screen("eval", "random", "--max-calls", 100, *RULE))
    assert text.count("of 50 test positions") == 2
    assert "Left out: results, worst case, best response (the budget is too small for it)" in text
    assert "Cut short: the waves' test positions (the first 50 of" in text


def test_illegal_answers_and_their_consequences_are_told(screen, monkeypatch):
    monkeypatch.setattr("support.highest", lambda observations, masks: [0] * len(masks))
    words = "support:highest", "--on-illegal", "count", "--games", 5, "--max-calls", 9000
    text = screen("eval", *words, *RULE)
    assert text.count("Illegal answers, played as the worst move") == 2
    assert "Left out: the waves' worst case" in text
    assert "(action 0 is illegal for the waves" in text
    assert list(commands_in(text)) == ["serve"]


def test_an_interruption_is_told(screen, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("support.highest", interrupt)
    text = screen("eval", "support:highest", *RULE, status=130)
    assert "Left out: test positions, results, worst case, best response (interrupted)." in text


def test_long_paths_fit_and_stay_whole_in_the_commands(screen):
    LONG.mkdir(parents=True)
    spec = str(saved_network(LONG / "net", sample=True))
    small = "--games", 5, "--width", 1, "--max-positions", 1
    text = screen("eval", spec, *small, "--html", LONG / "report.html")
    assert commands_in(text)["serve"] == ["serve", spec]
    report = (LONG / "report.html").read_text()
    assert report.index("As the waves, sampling its moves") < report.index("cleaners: results")


@settings(max_examples=25, deadline=None)
@given(st.lists(st.text("ab/ '\"$\\-", min_size=1, max_size=150), min_size=1, max_size=3))
def test_a_shell_reads_a_folded_command_as_it_was(words):
    purpose, *lines = fold(f"{'To go on ' * 10}: {program()} {shlex.join(words)}")
    script = "show() { printf '%s\\n' \"$@\"; }; show " + "\n".join(lines)
    read = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True)
    assert read.stdout.splitlines()[1:] == words
    assert max(map(len, [purpose, *lines])) <= 100


def train(screen, *words):
    tiny = [word.replace("cleaners=3", "cleaners=2") for word in TINY_WORDS]
    return screen("train", *tiny, *words)


@pytest.mark.extras
@pytest.mark.slow
def test_train_tells_of_both_players_of_a_network_that_sampled(screen, freakwave):
    text = train(screen, "method=klent", "output=random")  # The name of a built-in policy too.
    assert text.count("playing its most likely move:") == 2
    assert "Sampling its moves as it did in training, against the best possible opponent" in text
    exact = fw_agents.nash_conv("./random:sample=true", exact=True).value
    assert f"That is {exact:.3g} cleaners worse than perfect play" in text
    status, tables, _ = freakwave(*commands_in(text)["eval"])
    assert (status, "./random (most likely move) as the waves: blunders" in tables) == (0, True)
    tables = freakwave("train", "--resume", "random", "--details")[1]
    assert "(sampling) as the waves: against a best response" in tables
    assert "(most likely move) as the waves: blunders" in tables


@pytest.mark.extras
@pytest.mark.slow
def test_train_without_the_oracle_tells_what_it_has(screen, freakwave):
    text = train(screen, "oracle=false", "output=run")
    result = json.loads(Path("run/result.json").read_text())
    weak, strong = (match["saved"]["mean"] for match in result["matches"][2:])
    assert f"lets {weak:.2f} escape against random play, and {strong:.2f} against lookahead" in text
    assert "Perfect play" not in text
    assert freakwave(*commands_in(text)["eval"])[0] == 0


@pytest.mark.extras
def test_a_stopped_run_of_one_side_in_a_long_path_says_how_to_go_on(screen):
    words = "side=waves", "opponent=random", f"output={LONG}", "--max-seconds", 0
    text = train(screen, *words)
    assert ("Stopped early" in text, "As the cleaners" in text) == (True, False)
    assert "Finished after" in screen(*commands_in(text)["train"])


@pytest.mark.extras
@pytest.mark.slow
@pytest.mark.parametrize(("waves_goal", "told"), [(3, "Proved: the waves"), (0, "proved nothing")])
def test_train_tells_once_what_mending_has_proved(screen, waves_goal, told):
    goals = ["mending=1", "cleaners_goal=0", f"waves_goal={waves_goal}"]
    words = ["rules.cleaners=3", "steps=1", "network.width=8", "monitor.games=5", "output=run"]
    text = screen("train", MENDING, *words, *(f"value_iteration.{each}" for each in goals))
    assert text.count("Proved: the cleaners save at least 0") == as_one_line(text).count(told) == 1
    assert ("As the waves, searching" in text, "Sampling" in text) == (True, False)
