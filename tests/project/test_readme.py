"""The README shows what the code does."""

import re

import gymnasium
import pytest

from support import ROOT, blocks

README = ROOT / "README.md"
NUMBER = r"\d+(?:[.,]\d+)*"


def test_the_loop_plays_a_whole_game():
    names = {}
    exec(blocks(README, "python")[0], names)
    assert names["env"].unwrapped.position.is_over
    assert names["info"]["illegal_actions"] == 0


def test_the_gymnasium_call_makes_the_waves_environment():
    (call,) = re.findall(r"`(gymnasium\.make\(.*?\))`", README.read_text())
    env = eval(call, {"gymnasium": gymnasium})
    _, info = env.reset(seed=0)
    assert env.unwrapped.position.to_move == "waves"
    assert info["action_mask"].any()


@pytest.mark.slow
def test_the_graded_function_prints_what_its_comments_say(capsys):
    sample = blocks(README, "python")[1]
    exec(sample, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*  # (.*)", sample)


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["baseline-ppo-2", "grandmaster"])
def test_the_table_has_the_figures_that_its_command_prints(freakwave, agent):
    text = README.read_text()
    (command,) = re.findall(r"`freakwave (eval NAME.*?)`", text)
    (row,) = re.findall(rf"(?m)^\| `{agent}`(?:, which searches its turn)? (.*)", text)
    random, perfect, wrong, worst = re.findall(NUMBER, row)
    _, printed, _ = freakwave(*command.replace("NAME", agent).split())
    assert f"saves {random} against random play, and {perfect} against perfect play" in printed
    assert f"a wrong move in {wrong}% of" in printed
    assert f"In the worst game we found it saves {worst}." in printed


@pytest.mark.slow
@pytest.mark.long
def test_the_grades_are_those_that_train_prints_for_the_default_runs_agent(freakwave, tmp_path):
    untouched = "init=baseline-ppo-2", "steps=1", "ppo.learning_rate=1e-30"
    _, printed, _ = freakwave("train", *untouched, f"output={tmp_path}/run")
    (shown,) = blocks(README, "text")
    assert re.sub(NUMBER, "N", shown) in re.sub(NUMBER, "N", printed)
    # The figures of a policy that samples depend on the processor's rounding.
    assert shown.partition("Sampling its moves")[0] in printed
