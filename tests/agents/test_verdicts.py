"""The plain lines at the top of the grades."""

import shlex

import pytest

import fw_agents
from fw_agents.reports.verdicts import verdicts
from fw_env import Rules
from networks import random_layers

THREE = Rules(cleaners=3)


def lines_of(policy, side="cleaners", **options):
    result = fw_agents.evaluate(policy, side=side, games=20, **{"rules": THREE} | options)
    return result.sides[side], verdicts(result)[0].notes


def test_they_come_first_in_the_terminal_and_in_the_report(freakwave, tmp_path):
    report = tmp_path / "report.html"
    arguments = "--rule", "cleaners=2", "--games", 9, "--html", report
    for text in (freakwave("eval", "perfect", *arguments)[1], report.read_text()):
        assert text.index("cleaners, in short") < text.index("waves, in short")
        assert text.index("waves, in short") < text.index("cleaners: results")
        assert "it lets 1.00 escape on average. Perfect play lets 1 of 2 escape." in text
        assert "Against the best possible opponent it saves 1.00 on average. This is exact." in text


@pytest.mark.parametrize("sample", [False, True])
def test_a_bound_is_not_called_sure_and_the_command_settles_it(sample, freakwave, tmp_path):
    layers = fw_agents.load("champion").agents["waves"].layers
    policy = fw_agents.NetworkPolicy(layers, rules=THREE, sample=sample)
    path = fw_agents.save(policy, tmp_path / "my agent; $HOME")
    _, lines = lines_of(path, "waves", width=1, max_positions=1)
    assert len(lines) == 4
    assert lines[2].endswith("may exist.")
    status, output, _ = freakwave(*shlex.split(lines[3].partition(": freakwave ")[2]))
    assert (status, "exactly" in output) == (0, True)


def test_only_a_proof_of_the_games_value_is_called_unbeatable():
    weak, lines = lines_of(fw_agents.NetworkPolicy(random_layers(0)), exact=True)
    assert lines[2] == f"In its worst game it saves {weak.worst_case.saved}. This is proved."

    def best(observations, masks):
        return fw_agents.load("perfect", rules=THREE).probabilities(observations, masks).argmax(1)

    assert lines_of(best, exact=True)[1][2] == (
        "In its worst game it saves 1, so it is unbeatable."
        " This is proved, if no move depends on the batch."
    )
    careless = lines_of("perfect:error_rate=0.5", grades=["worst_case"], exact=True)[1]
    assert "unbeatable" not in careless[0]
    assert "freakwave best-response" in careless[1]


def test_a_small_budget_leaves_what_was_measured():
    _, lines = lines_of("random", max_calls=50)
    assert "of 50 test positions" in lines[0]
    assert lines[1].endswith("freakwave attack random --side cleaners --rule cleaners=3")
