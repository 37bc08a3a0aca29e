import math

import pytest
from inspect_ai._cli.main import inspect
from inspect_ai.log import list_eval_logs, read_eval_log

import text_players
from fw_agents import text
from fw_agents.text.prompts import PROMPT_VERSION
from fw_env import Rules
from integrations.mock_models import means, model_of, run

SMALL = Rules(cleaners=4)


@pytest.fixture(autouse=True)
def data_folder(tmp_path, monkeypatch):
    """Inspect keeps its traces there."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


def erratic(messages):
    """Its replies depend only on the messages, as Inspect asks in any order."""
    number = text_players.state_in(messages[0]["content"]).round + len(messages)
    return [text_players.lowest(messages), "Hm.", "Answer: 9 9 9", "Answer: 0 1 2"][number % 4]


def test_puzzles_score_as_in_grade():
    log = run("fw_agents/puzzles", erratic, size=20, rules="cleaners=4", seed=1)
    grade = text.grade(erratic, puzzles=20, rules=SMALL, seed=1)
    expected = {name: getattr(grade, name).mean for name in ("optimal", "unreadable", "illegal")}
    assert min(expected.values()) > 0
    expected |= {"regret": grade.regret.mean, "chance": grade.chance}
    assert means(log) == pytest.approx(expected)
    groups = {metric.name: metric.value for metric in log.results.scores[0].metrics.values()}
    assert groups["waves"] == pytest.approx(grade.by_side["waves"].optimal.mean)
    assert groups["difficulty 1"] == pytest.approx(grade.by_difficulty[1].optimal.mean)
    assert (log.eval.task, log.eval.task_version) == ("fw_agents/puzzles", PROMPT_VERSION)


def test_games_are_those_of_grade():
    log = run("fw_agents/games", erratic, size=2, opponent="lookahead", rules={"cleaners": 4})
    games = text.grade(erratic, puzzles=0, games=2, opponent="lookahead", rules=SMALL).games
    assert [sample.scores["game_scores"].answer for sample in log.samples] == [
        game.moves for game in games
    ]
    assert means(log)["random_turns"] == sum(game.random_turns for game in games) / 2 > 0
    assert means(log)["game_regret"] == sum(sum(game.regrets) for game in games) / 2


def test_a_game_that_hits_a_limit_keeps_its_turns():
    log = run("fw_agents/games", text_players.perfect, token_limit=5, size=1, rules="cleaners=4")
    assert log.samples[0].metadata["regrets"] == [0, 0]
    assert means(log)["optimal"] == 1 and math.isnan(means(log)["game_regret"])


def test_the_command_line_with_options_that_hold_commas(monkeypatch):
    model = model_of(text_players.perfect)
    monkeypatch.setattr("inspect_ai.model._providers.mockllm.MockLLM.generate", model.api.generate)
    options = [
        "rules=cleaners=4,barrel=false",
        "opponent=lookahead:depth=1",
        "side=waves",
        "size=1",
    ]
    words = ["eval", "fw_agents/games", "--model", "mockllm/model", "--ctl-server=false"]
    inspect([*words, "--display=none", *(f"-T{one}" for one in options)], standalone_mode=False)
    log = read_eval_log(*list_eval_logs("logs"))
    game = log.samples[0].metadata
    assert (game["side"], Rules(**game["rules"])) == ("waves", Rules(cleaners=4, barrel=False))
    assert means(log)["game_regret"] == 0
