import numpy as np
import pytest

import fw_agents
import fw_env
from fw_agents.config.settings import Config
from fw_agents.methods.games import Games
from fw_agents.methods.value_iteration.self_play import compute_targets, play_turns
from fw_env import Rules, StateArray
from support import SIDES
from tiny import TINY

RULES = Rules(cleaners=4)
SHORT = {"method": "value_iteration", "rules": RULES, "steps": 98_304, "phase_steps": 49_152}
SHORT |= {"network": {"width": 64}, "value_iteration": {"turns": 8, "batch_size": 512}}


def exact_values(states):
    return (fw_env.solve(states.rules).values(states) - states.saved).astype(np.float32)


def play(values, games, turns, exploration, temperature, td_lambda):
    playing = Games(fw_agents.Setup(RULES, SIDES, 0, Config()), RULES, games, exploration)
    phase = fw_agents.Phase(0, 0, 1, 1, (), StateArray.initial(0, RULES))
    rollout = play_turns(playing, values, turns, temperature, phase, np.random.default_rng(0))
    return compute_targets(rollout, td_lambda)


@pytest.mark.parametrize("td_lambda", [0, 0.7, 1])
def test_exact_values_are_a_fixed_point_of_the_labels(td_lambda):
    states, labels = play(exact_values, 50, 60, exploration=1, temperature=0.5, td_lambda=td_lambda)
    assert (states.round[50:] == 1).any()
    np.testing.assert_allclose(labels, exact_values(states))


def test_a_return_carries_later_rescues_back_but_not_across_random_turns():
    def first_labels(random_rate):
        ignorant = lambda states: np.zeros(len(states), np.float32)  # noqa: E731
        return play(ignorant, 200, 20, random_rate, temperature=0.01, td_lambda=1)[1][:200]

    assert first_labels(0).mean() > 1
    assert not first_labels(1).any()


@pytest.mark.slow
def test_it_learns_a_small_game_without_any_table(tmp_path, monkeypatch):
    monkeypatch.setenv("FW_CACHE_DIR", str(tmp_path / "cache"))
    run = fw_agents.train(SHORT, oracle=False, output=tmp_path / "run")
    found = [fw_agents.attack(run, side=side, exact=True, oracle=False) for side in SIDES]
    assert [(each.exact, each.value) for each in found] == [(True, None)] * 2
    assert found[0].saved <= 2 <= found[1].saved <= found[0].saved + 2
    assert (run.grades, tuple(run.worst_cases), len(run.matches)) == (None, SIDES, 4)
    assert not (tmp_path / "cache" / "tables").exists()


@pytest.mark.slow
def test_distilling_gives_a_policy_network_that_plays_well(tmp_path):
    run = fw_agents.train(SHORT, value_iteration={"distil": True}, output=tmp_path)
    assert isinstance(fw_agents.load(tmp_path / "waves"), fw_agents.NetworkPolicy)
    by_chance = fw_agents.evaluate("random", rules=RULES, games=1, width=1).sides
    for side, grade in run.grades.sides.items():
        assert grade.suite.overall.rate.mean < by_chance[side].suite.overall.rate.mean / 2


@pytest.mark.parametrize("distil", [False, True])
@pytest.mark.slow
def test_a_stopped_run_resumes_to_the_very_same_weights(tmp_path, distil):
    tiny = {**TINY, "method": "value_iteration", "value_iteration.distil": distil, "oracle": False}
    fw_agents.train(tiny, output=tmp_path / "whole")
    stopped = fw_agents.train(tiny, output=tmp_path / "stopped", max_seconds=0)
    files = [tmp_path / name / "waves" / "weights.safetensors" for name in ("whole", "stopped")]
    assert files[0].read_bytes() != files[1].read_bytes()
    fw_agents.train(resume=stopped)
    assert files[0].read_bytes() == files[1].read_bytes()


@pytest.mark.parametrize(("side", "taken"), [("waves", "waves"), ("both", "cleaners")])
def test_one_network_starts_from_the_agent_of_the_side_that_is_wanted(
    tmp_path, recwarn, side, taken
):
    settings = {**TINY, "method": "value_iteration", "steps": 128, "grade": False}
    init = tmp_path / "init"
    for seed, each in enumerate(SIDES):
        run = fw_agents.train(**settings | {"seed": seed}, output=tmp_path / each)
        fw_agents.save(fw_agents.load(run), init / each, side=each)
    settings |= {"value_iteration.learning_rate": 1e-9, "side": side, "init": init}
    fw_agents.train(**settings, output=tmp_path / "next")
    before, after = fw_agents.load(init / taken), fw_agents.load(tmp_path / "next" / "waves")
    np.testing.assert_allclose(after.layers[1].weight, before.layers[1].weight, atol=1e-5)
    assert any("an agent for each side" in str(w.message) for w in recwarn) == (side == "both")


@pytest.mark.parametrize("method", ["ppo", "imitation", "value_iteration"])
def test_init_starts_from_another_runs_weights_under_other_rules(tmp_path, method):
    settings = {**TINY, "method": method, "steps": 128, "imitation.mending": 0, "side": "waves"}
    small = fw_agents.train(settings, output=tmp_path / "small", rules={"cleaners": 2})
    settings |= {f"{method}.learning_rate": 1e-9, "seed": 1, "init": small}
    large = fw_agents.train(settings, output=tmp_path / "large")
    before, after = fw_agents.load(small), fw_agents.load(large)
    assert (before.rules.cleaners, after.rules.cleaners) == (2, 3)
    for old, new in zip(before.layers, after.layers, strict=True):
        np.testing.assert_allclose(new.weight, old.weight, atol=1e-5)
    observations = StateArray.initial(5, after.rules, opening_moves=4).observations()
    if method != "imitation":
        assert after.state_values(observations).std() > 0
    with pytest.raises(ValueError, match=r"hidden layers of \[8, 8\], but network.width"):
        fw_agents.train(settings, network={"width": 9}, output=tmp_path / "wide")
