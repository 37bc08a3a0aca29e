import csv
import json

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

import fw_agents
import fw_env
from fw_agents.config.loading import load_config
from fw_agents.config.settings import Config
from fw_agents.methods.imitation.learner import ImitationLearner
from fw_agents.methods.natural_gradient import NaturalGradient
from fw_agents.methods.value_iteration import attack_fitting, mending
from fw_agents.methods.value_iteration.attack_fitting import AttackFitting, NarrowAttack
from fw_agents.methods.value_iteration.corrections import correct_turns, optimiser_for
from fw_agents.methods.value_iteration.game_tree import GameTree
from fw_agents.methods.value_iteration.learner import ValueIterationLearner
from fw_agents.methods.value_iteration.played_turns import PlayedTurns
from fw_agents.methods.value_iteration.self_attack import AttackOutcome, SelfAttack
from fw_agents.methods.value_iteration.value_network import ValueNetwork
from fw_agents.policies.player import player_of
from fw_agents.policies.rollouts import random_positions
from fw_agents.policies.value_search import in_play
from fw_agents.search.worst_case import attack_lines
from fw_env import Rules, State, StateArray
from support import ROOT, SIDES
from tiny import TINY

CONFIG = ROOT / "configs" / "unbeatable.yaml"
TWO, THREE = Rules(cleaners=2), Rules(cleaners=3)
# So little self-play that the mending has work to do, however the processor rounds.
SHORT = {"rules": THREE, "steps": 8_192, "network": {"width": 48, "depth": 3}}
SHORT |= {"value_iteration": {"batch_size": 256, "bfloat16": False}}
SHORT |= {"monitor": {"games": 2}, "threads": 1}


def untrained(rules, module=None):
    torch.manual_seed(0)
    network = {"module": module, "options": {"width": 32}} if module else {"width": 64}
    config = load_config({}, {"rules": rules, "network": network})
    setup = fw_agents.Setup(rules, SIDES, 0, config)
    return ValueNetwork(setup, weight_decay=0, bfloat16=False, habit=0).without_optimisers()


def like_expert(rules):
    config = load_config({}, {"rules": rules, "network": {"width": 256, "depth": 5}})
    setup = fw_agents.Setup(rules, SIDES, 0, config)
    network = ValueNetwork(setup, weight_decay=0, bfloat16=False, habit=0.1)
    network.warm_start(fw_agents.load("expert"))
    return network.without_optimisers()


def turn_starts(rules, side, games=40):
    states = random_positions(rules, side, games, 0)
    return states[states.observations()[:, fw_env.OBSERVATION_LAYOUT["move"]][:, 0] == 1]


def after_turn(policy, states):
    for actions in policy.turns(states).T:
        states = states.play(actions.clip(0))
    return states


def logged(run, column):
    with (run / "metrics.csv").open() as file:
        return [int(row[column]) for row in csv.DictReader(file) if row[column]]


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_it_stops_at_a_true_proof_of_the_value_without_any_table(tmp_path, monkeypatch, seed):
    monkeypatch.setenv("FW_CACHE_DIR", str(tmp_path / "cache"))
    run = tmp_path / "run"
    result = fw_agents.train(CONFIG, **SHORT, seed=seed, output=run, grade=False)
    assert result.proved == {"cleaners": 1, "waves": 1}
    assert fw_agents.train(resume=run, grade=False).proved == result.proved
    assert not (tmp_path / "cache" / "tables").exists()
    assert sum(logged(run, "fatal_turns")) > 0
    assert sum(logged(run, "searched_turns")) / 2 >= logged(run, "tree_positions")[-1] > 0
    proved = logged(run, "proved_sides")[::2]
    assert proved.index(2) == len(proved) - 1
    assert logged(run, "cleaners_goal")[-1] == logged(run, "waves_goal")[-1] == 1
    for side in SIDES:
        found = fw_agents.attack(run, side=side, exact=True, oracle=False)
        assert (found.exact, found.saved) == (True, 1)


def test_mending_that_runs_out_says_what_is_proved_and_what_is_not(tmp_path, freakwave):
    words = ["rules.cleaners=3", "steps=1", "network.width=8", f"output={tmp_path}", "--no-grade"]
    goals = ["mending=1", "cleaners_goal=0", "waves_goal=0"]  # No waves can hold that.
    errors = freakwave("train", CONFIG, *words, *(f"value_iteration.{each}" for each in goals))[2]
    assert " ".join(errors.split()).endswith(
        "Proved: the cleaners save at least 0 against any opponent."
        " Training proved nothing about the waves, as its phases ran out:"
        " resume it with more `mending`."
    )
    stored = json.loads((tmp_path / "result.json").read_text())
    assert stored["proved"] == {"cleaners": 0, "waves": None}


def test_imitation_says_what_it_has_proved_and_other_methods_claim_nothing(tmp_path, caplog):
    settings = {**TINY, "steps": 128, "rules.cleaners": 2, "grade": False}
    easy = {"method": "imitation", "imitation.goal": 0}
    run = fw_agents.train(output=tmp_path / "a", **settings | easy)
    assert run.proved == fw_agents.train(resume=run, grade=False).proved
    assert run.proved == {"cleaners": 0, "waves": None}
    assert "Training proved nothing about the waves" in caplog.text
    caplog.clear()
    assert fw_agents.train(output=tmp_path / "b", **settings).proved == dict.fromkeys(SIDES)
    assert "roved" not in caplog.text


def test_a_side_can_be_given_a_goal_of_its_own(tmp_path):
    easy = {"value_iteration.cleaners_goal": 0, "value_iteration.waves_goal": 3}
    fw_agents.train(CONFIG, **{**SHORT, "steps": 1}, **easy, output=tmp_path / "run", grade=False)
    assert logged(tmp_path / "run", "proved_sides") == [2, 2]
    with pytest.raises(ValueError, match=r"at most rules\.cleaners"):
        fw_agents.train(CONFIG, rules=TWO, **easy, output=tmp_path / "other")


@pytest.mark.slow
def test_a_run_that_stops_while_mending_resumes_to_the_very_same_weights(tmp_path, monkeypatch):
    """It stops in the middle of a fit."""
    monkeypatch.setattr(mending, "_STEPS_PER_ATTACK", 2048)
    monkeypatch.setattr(attack_fitting, "_ATTACKS_PER_PHASE", 3)
    monkeypatch.setattr(mending, "_WEIGHTS_PER_MISTAKE", 3000)

    def stop_while_mending(report):
        if "fatal_turns" in report.figures:
            report.stop()

    def weights(run):
        return [(tmp_path / run / side / "weights.safetensors").read_bytes() for side in SIDES]

    fw_agents.train(CONFIG, **SHORT, output=tmp_path / "whole", grade=False)
    stopped = fw_agents.train(
        CONFIG, **SHORT, output=tmp_path / "stopped", grade=False, callbacks=[stop_while_mending]
    )
    assert stopped.stopped_early
    assert any(
        "/fitting/" in name for name in load_file(stopped.folder + "/checkpoint.safetensors")
    )
    assert weights("stopped") != weights("whole")
    fw_agents.train(resume=stopped, grade=False)
    assert weights("stopped") == weights("whole")
    assert len(set(logged(tmp_path / "stopped", "fitted_turns")) - {0}) > 1


def test_a_side_that_keeps_failing_proves_a_lesser_goal_and_keeps_that_agent(tmp_path, monkeypatch):
    monkeypatch.setattr(mending, "_PATIENCE", 2)
    goals = {"mending": 12, "cleaners_goal": 0, "waves_goal": 0}  # The game's value is 1.
    settings = {**SHORT, "rules": TWO, "value_iteration": SHORT["value_iteration"] | goals}
    run = fw_agents.train(CONFIG, **settings, output=tmp_path, grade=False)
    goals = logged(tmp_path, "waves_goal")[::2]
    assert (goals[0], goals[2], goals[-1]) == (0, 1, 0)
    assert run.proved == {"cleaners": 0, "waves": 1}
    assert fw_agents.attack(run, side="waves", exact=True).saved == 1


def test_a_goal_that_the_other_sides_proof_rules_out_is_given_up(tmp_path):
    goals = {"mending": 11, "cleaners_goal": 2, "waves_goal": 1}  # The game's value is 1.
    settings = {**SHORT, "rules": TWO, "value_iteration": SHORT["value_iteration"] | goals}
    run = fw_agents.train(CONFIG, **settings, output=tmp_path, grade=False)
    goals = logged(tmp_path, "cleaners_goal")
    assert (goals[0], goals[-1]) == (2, 1)
    assert run.proved == {"cleaners": 1, "waves": 1}
    assert logged(tmp_path, "proved_sides")[-1] == 2


@pytest.mark.parametrize(
    ("key", "given"),
    [("waves_goal", {"waves_goal": 0}), ("habit", {"habit": 0.1, "distil": True})],
)
def test_a_setting_that_can_have_no_effect_gets_a_warning(key, given):
    setup = fw_agents.Setup(TWO, SIDES, 0, Config(rules=TWO))
    with pytest.warns(UserWarning, match=f"^value_iteration.{key}: ignored with"):
        ValueIterationLearner(setup, **given)


def test_imitation_takes_the_steps_that_it_is_given_after_its_proof():
    setup = fw_agents.Setup(TWO, ("cleaners",), 0, Config(rules=TWO))
    learner = ImitationLearner(setup, goal=0, batch_size=8)
    phase = fw_agents.Phase(0, 0, 8, 16, (), StateArray.initial(0, TWO))
    assert "loss" not in learner.learn(phase)
    assert learner.proved == {"cleaners": 0}
    assert learner.learn(phase)["loss"] > 0
    assert learner.proved == {}


def test_a_distilled_agent_cannot_be_mended(tmp_path):
    with pytest.raises(ValueError, match="with distil another plays"):
        fw_agents.train(CONFIG, output=tmp_path / "run", value_iteration={"distil": True})
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
@pytest.mark.long
def test_a_module_is_mended_but_its_proof_is_left_to_an_attack_on_what_is_saved(tmp_path, caplog):
    network = {"module": "examples.networks:ResNet", "options": {"width": 32, "dropout": 0.1}}
    run = fw_agents.train(CONFIG, **SHORT | {"network": network}, output=tmp_path, grade=False)
    assert sum(logged(tmp_path, "fatal_turns")) > 0
    assert (logged(tmp_path, "proved_sides")[-1], run.proved) == (2, dict.fromkeys(SIDES))
    assert "a module may round otherwise" in caplog.text
    assert [fw_agents.attack(run, side=side, exact=True).saved for side in SIDES] == [1, 1]


def test_the_tree_comes_closer_to_the_truth_than_its_network():
    states, values, tree = turn_starts(TWO, "cleaners"), untrained(TWO).value_function(), GameTree()
    states = states[states.round == 4]
    truth = fw_env.solve(TWO).values(states) - states.saved
    before = tree.estimates(states, values)
    np.testing.assert_array_equal(before, values(states))
    for seed in range(10):
        tree.search(states, values, np.random.default_rng(seed))
    after = tree.estimates(states, values)
    assert tree.has(states).all()
    assert abs(after - truth).mean() < abs(before - truth).mean() / 3


@pytest.mark.parametrize("side", SIDES)
def test_an_attack_passes_exactly_the_goals_that_the_policy_holds(side):
    network, random = untrained(TWO), np.random.default_rng(0)
    worst = fw_agents.attack(network.policy(), side=side, rules=TWO, exact=True).saved
    beyond = worst + (1 if side == "cleaners" else -1)
    held, missed = (
        SelfAttack(network, side, goal, GameTree(), random).run(10**6) for goal in (worst, beyond)
    )
    assert (held.is_exhaustive, held.has_failed) == (True, False)
    assert missed.has_failed
    assert not SelfAttack(network, side, beyond, GameTree(), random).run(1).is_exhaustive


@pytest.mark.parametrize("side", SIDES)
def test_the_mistakes_that_an_attack_names_have_a_searched_end_that_is_safe(side):
    """A later search may change a few verdicts."""
    attack = SelfAttack(untrained(THREE), side, 1, GameTree(), np.random.default_rng(0))
    ends = (mistakes := attack.run(300).mistakes).turn_ends()
    assert len(set(ends.parents[attack.is_safe(ends.states)])) > 0.9 * len(mistakes) > 0


@pytest.mark.parametrize("side", SIDES)
def test_an_attack_plays_the_very_turns_of_the_agent(side):
    policy, states = like_expert(THREE).policy(), turn_starts(THREE, side)
    played = PlayedTurns(side, THREE).play(policy, states)
    np.testing.assert_array_equal(played, policy.turns(states))


@pytest.mark.parametrize("side", SIDES)
def test_a_rerun_follows_all_lines_that_a_small_change_adds_and_few_others(side):
    def positions(outcome):
        return set(StateArray.concatenate(outcome.lines).codes_without_score.tolist())

    def new_attack():
        return SelfAttack(network, side, 2, GameTree(), np.random.default_rng(0))

    network = like_expert(Rules(cleaners=4))
    attack = new_attack()
    before = attack.run(10**6)
    nothing = before.mistakes[:0]
    assert not attack.rerun(nothing, 10**6).lines[-1]

    torch.manual_seed(0)
    last_layer = network.model[-1].weight.data
    last_layer *= 1 + 0.01 * torch.randn_like(last_layer)
    rerun = attack.rerun(nothing, 10**6)
    after = new_attack().run(10**6)
    added = positions(after) - positions(before)
    assert added <= positions(rerun)
    assert 0 < len(added) <= len(positions(rerun)) < len(positions(after)) / 4
    assert (after.is_exhaustive, rerun.is_exhaustive) == (True, False)


@pytest.mark.parametrize(
    ("side", "module"),
    [
        *((side, None) for side in SIDES),
        *(("waves", f"examples.networks:{name}") for name in ("ResNet", "Transformer")),
    ],
)
def test_a_correction_makes_fatal_turns_safe(side, module):
    oracle, states = fw_env.solve(THREE), turn_starts(THREE, side)
    network = untrained(THREE, module)
    states = states[oracle.values(states) == oracle.value(State.initial(THREE))]

    def is_safe(ends):
        return (oracle.values(ends) - 1) * (1 if side == "cleaners" else -1) >= 0

    mistakes = states[~is_safe(after_turn(network.policy(), states))][:5]
    assert len(mistakes) == 5
    correct_turns(network, optimiser_for(network, [mistakes]), mistakes, is_safe)
    assert is_safe(after_turn(network.policy(), mistakes)).all()


@pytest.mark.parametrize("side", SIDES)
def test_fitting_to_attacks_leaves_fewer_fatal_turns_on_a_sides_own_lines(side, monkeypatch):
    monkeypatch.setattr(attack_fitting, "_BATCH_SIZE", 256)
    monkeypatch.setattr(attack_fitting, "_WIDTH", 50)
    oracle, network = fw_env.solve(THREE), untrained(THREE)
    sign = 1 if side == "cleaners" else -1

    def fatal_share(network):
        attacked = attack_lines(player_of(network.policy(), side), 1, 300, 0).turns
        held = attacked[(oracle.values(attacked) == 1) & (in_play(attacked) > 1)]
        return (sign * (oracle.values(after_turn(network.policy(), held)) - 1) < 0).mean()

    fitting = AttackFitting(network, side, goal=1, attacks=40)
    assert fitting.go_on(0.02, np.random.default_rng(0)) > 40 * 50
    assert fitting.is_done
    assert fatal_share(fitting.network) < fatal_share(network) / 3


@pytest.mark.parametrize("side", SIDES)
def test_an_attacks_targets_put_right_an_estimate_that_is_wrong_on_its_own_lines(side):
    oracle = fw_env.solve(THREE)

    def truth(states):
        return (oracle.values(states) - states.saved).astype(np.float32)

    def too_hopeful(states):
        """About the side's own turns in round 2, which are too few for the attack to drop any."""
        is_wrong = (states.round == 2) & (states.to_move == SIDES.index(side))
        return truth(states) + (0.25 if side == "cleaners" else -0.25) * is_wrong

    attack = NarrowAttack(THREE, side, goal=1, habit=0)
    states, targets = attack.run(too_hopeful, np.random.default_rng(0))
    assert (too_hopeful(states) != truth(states)).any()
    assert states.round.max() > 5
    np.testing.assert_array_equal(targets, truth(states))


@pytest.mark.parametrize(("goal", "has_mistakes"), [(0, False), (1, True)])
def test_a_side_forgets_its_searches_if_it_fails_with_no_turn_to_blame(goal, has_mistakes):
    """Some of them may be wrong. Here they are right, as no waves can hold 0."""
    player = mending._Player("waves", untrained(THREE), StateArray.initial(1, THREE))
    counts = player.mend(goal, 0, 0.0, np.random.default_rng(0))
    assert not player.holds(goal)
    assert (counts["fatal_turns"] > 0, len(player.tree) > 0) == (has_mistakes, has_mistakes)


def test_reruns_end_once_they_have_played_as_many_turns_as_the_attack(monkeypatch):
    def outcome(turns):
        return AttackOutcome(True, False, states[:1], [states[:turns]])

    states = turn_starts(TWO, "waves")
    monkeypatch.setattr(SelfAttack, "run", lambda *given: outcome(25))
    monkeypatch.setattr(SelfAttack, "rerun", lambda *given: outcome(10))
    player = mending._Player("waves", untrained(TWO), StateArray.initial(1, TWO))
    assert player.mend(1, 0, 0.0, np.random.default_rng(0))["attacked_turns"] == 25 + 3 * 10


def test_a_tiny_correction_changes_hardly_any_turn_of_the_waves():
    """With coarse rounding it changes many, and each leads to new lines with new mistakes."""

    def changed_share(network):
        before = network.policy().turns(states)
        torch.manual_seed(0)
        first_layer = network.model[0].weight.data
        first_layer *= 1 + 1e-4 * torch.randn_like(first_layer)
        return (network.policy().turns(states) != before).any(axis=1).mean()

    rules = Rules(cleaners=7)
    states, coarse = turn_starts(rules, "waves", 400), like_expert(rules)
    player = mending._Player("waves", coarse, StateArray.initial(1, rules))
    assert changed_share(player.network) < changed_share(coarse) / 5


def test_a_proof_from_an_earlier_release_keeps_the_rounding_that_it_holds_for():
    player = mending._Player("waves", untrained(TWO), StateArray.initial(1, TWO))
    state = player.state_dict()
    player.load_state_dict(state)
    assert player.proved_network.policy().precise
    del state["precise"]
    player.load_state_dict(state)
    assert not player.proved_network.policy().precise


def test_steps_that_diverge_are_undone():
    model = torch.nn.Linear(2, 1)
    before = [weight.detach().clone() for weight in model.parameters()]
    optimiser = NaturalGradient(model, torch.eye(2), lambda outputs: outputs)
    optimiser.raise_margins(lambda: 1e-3 * model(torch.ones(1, 2))[0], target=1e6)
    assert all(map(torch.equal, model.parameters(), before))
    optimiser.raise_margins(lambda: model(torch.ones(1, 2))[0], target=10)
    assert model(torch.ones(2)) >= 5
