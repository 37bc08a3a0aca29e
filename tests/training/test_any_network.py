"""A user's own architecture: as a policy, in our trainers, and as a saved agent."""

import json
import pickle
import shutil
import warnings

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given, settings

import fw_agents
import fw_env
import modules
from fw_agents import NetworkPolicy, ValuePolicy
from fw_agents.networks.modules import _translations
from fw_env import OBSERVATION_LAYOUT, FreakWaveError, Rules, StateArray
from networks import random_layers
from plain_search import expected_saved
from support import DATA, ROOT, SIDES, damaged, inputs_for, random_states, run_python
from tiny import TINY

RULES = Rules(cleaners=3)
INPUTS = inputs_for(random_states(RULES, 6))
STORED = DATA / "formats" / "v3"


def train(folder, module, method="ppo", **settings):
    given = {**TINY, "steps": 256, "imitation.mending": 0, "side": "waves", **settings}
    given.setdefault("grade", False)
    return fw_agents.train(method=method, output=folder, **given, network={"module": module})


def as_function(layers):
    def forward(hidden):
        for number, (weight, bias) in enumerate(layers):
            hidden = (np.maximum(hidden, 0) if number else hidden) @ weight + bias
        return hidden

    return forward


def weights_in(run):
    graph = onnx.load(run / "last" / "waves" / "network.onnx").graph
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}


def rescored(observations):
    changed = observations.copy()
    changed[:, OBSERVATION_LAYOUT["score"]] = changed[:, OBSERVATION_LAYOUT["score"]][:, ::-1]
    assert (changed != observations).any()
    return changed


def test_a_function_plays_as_its_layers_do():
    layers, critic = random_layers(0), random_layers(1, outputs=1)
    ours = NetworkPolicy(layers, critic=critic, sample=True)
    theirs = NetworkPolicy(as_function(layers), critic=as_function(critic), sample=True)
    np.testing.assert_equal(theirs(*INPUTS), ours(*INPUTS))
    np.testing.assert_allclose(theirs.priors(*INPUTS), ours.priors(*INPUTS), 1e-4)
    np.testing.assert_allclose(theirs.state_values(INPUTS[0]), ours.state_values(INPUTS[0]), 1e-3)


def test_a_search_over_the_exact_values_is_perfect_at_any_depth():
    oracle = fw_env.solve(RULES)

    def exact(observations):
        states = StateArray.from_observations(observations, RULES)
        return oracle.values(states) - states.saved

    for depth in (1, 2):
        policy = ValuePolicy(exact, rules=RULES, depth=depth)
        after = StateArray.from_observations(INPUTS[0], RULES).play(policy(*INPUTS))
        np.testing.assert_equal(oracle.values(after), oracle.values(INPUTS[0]))
        np.testing.assert_equal(policy.state_values(INPUTS[0]), oracle.returns(INPUTS[0]))


@pytest.mark.parametrize("hide_score", [False, True])
@pytest.mark.parametrize("side", SIDES)
def test_a_proof_takes_whole_turns_and_merges_scores_only_if_they_are_hidden(
    side, hide_score, monkeypatch
):
    rules, network = Rules(cleaners=2), as_function(random_layers(3, sees_score=True, outputs=1))
    policy, asked = ValuePolicy(network, rules=rules, hide_score=hide_score), []
    truth, call = expected_saved(policy, side, rules), ValuePolicy.__call__
    monkeypatch.setattr(ValuePolicy, "__call__", lambda *a: asked.append(1) or call(*a))
    found = fw_agents.attack(policy, side=side, width=1, exact=True)
    assert (found.exact, found.saved, found.same_in_any_batch) == (True, truth, False)
    assert found.score_merging == ("by construction" if hide_score else "none")
    assert len(asked) < 20 + len(found.moves)  # The spot checks and the replay.


def test_a_module_is_copied_and_plays_in_evaluation_mode():
    torch.manual_seed(0)
    module = modules.Noisy(7)
    policy = NetworkPolicy(module)
    assert module.training
    logits = module.eval()(torch.from_numpy(INPUTS[0])).detach().numpy()
    module.head.weight.data.neg_()
    for twin in (policy, pickle.loads(pickle.dumps(policy))):
        np.testing.assert_equal(twin(*INPUTS), np.where(INPUTS[1], logits, -99).argmax(axis=1))
        assert twin(INPUTS[0][:1], INPUTS[1][:1]) == policy(*INPUTS)[0]


@pytest.mark.slow
def test_a_module_in_float64_plays_and_is_saved(tmp_path):
    torch.manual_seed(0)
    module = torch.nn.Linear(84, 7)
    expected = NetworkPolicy(module).priors(*INPUTS)
    policy = NetworkPolicy(module.double())
    for each in policy, fw_agents.load(fw_agents.save(policy, tmp_path / "agent")):
        np.testing.assert_allclose(each.priors(*INPUTS), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (lambda observations: observations[:, :6], r"gives \[\d+, 6\] numbers, not \[\d+, 7\]"),
        (lambda observations: np.nan * observations[:, :7], "not finite"),
        (lambda observations: {"logits": 0}, "no array"),
        (modules.Noisy, "Noisy is a class"),
    ],
)
def test_a_network_that_does_not_fit_is_named(network, message):
    with pytest.raises(ValueError, match=message):
        NetworkPolicy(network)(*INPUTS)


def test_what_cannot_be_saved_whole_is_refused_and_writes_nothing(tmp_path):
    class Sampling(modules.Noisy):
        def forward(self, observations):
            return super().forward(observations) + torch.rand(observations.shape[0], 7)

    for network, message in [(as_function(random_layers(0)), "plain"), (Sampling(7), "other out")]:
        with pytest.raises(ValueError, match=message):
            fw_agents.save(NetworkPolicy(network), tmp_path / "agent")
    assert not list(tmp_path.iterdir())


def test_a_saved_module_opens_anywhere_as_it_was_and_exports(tmp_path, freakwave):
    torch.manual_seed(0)
    critic = random_layers(0, outputs=1)
    policy = NetworkPolicy(modules.Noisy(7), critic=critic, sample=True, hide_score=True)
    path = fw_agents.save(policy, tmp_path / "agent", rules=RULES)
    assert str(ROOT).encode() not in (path / "network.onnx").read_bytes()
    for name in ("x.onnx", "x.safetensors"):
        assert freakwave("export", path, tmp_path / name, "--side", "both")[0] == 0
    for name in ("agent", "x.onnx", "x.safetensors"):
        opened = fw_agents.load(tmp_path / name)
        assert (opened.deterministic, opened.ignores_score, opened.rules) == (False, True, RULES)
        for observations in (INPUTS[0], rescored(INPUTS[0])):
            found = opened.priors(observations, INPUTS[1])
            np.testing.assert_allclose(found, policy.priors(*INPUTS), atol=1e-5)
        values = opened.state_values(INPUTS[0])
        np.testing.assert_allclose(values, policy.state_values(INPUTS[0]), atol=1e-5)
    assert "plain layers" in freakwave("export", path, tmp_path / "x.zip", "--side", "both")[2]
    code = "import sys, fw_agents; fw_agents.match('agent', 'random'); print(*sys.modules)"
    assert not {"torch", "modules"} & set(run_python(code, cwd=tmp_path).split())


@pytest.mark.slow
@pytest.mark.parametrize("method", ["ppo", "value_iteration", "imitation", "klent", "alphazero"])
def test_each_method_trains_a_module_that_never_sees_the_score(tmp_path, method, monkeypatch):
    _translations.clear()  # Translating is slow, so it must be done once for each network.
    exports, export = [], torch.onnx.export
    monkeypatch.setattr(torch.onnx, "export", lambda *a, **k: exports.append(1) or export(*a, **k))
    reports, fixed = [], {"opponent": "random"} if method == "ppo" else {}
    run = train(
        tmp_path / "run", modules.Noisy, method, callbacks=[reports.append], grade=True, **fixed
    )
    assert len(exports) == (1 if method in ("value_iteration", "imitation") else 2)
    assert run.grades.sides["waves"].worst_case.score_merging == "by construction"
    first, last = reports[0].policy, fw_agents.load(tmp_path / "run" / "last")
    answers = [
        p.state_values(INPUTS[0]) if isinstance(p, ValuePolicy) else p.priors(*INPUTS)
        for p in (first, last)
    ]
    assert not np.array_equal(*answers)
    np.testing.assert_equal(last(rescored(INPUTS[0]), INPUTS[1]), last(*INPUTS))

    stopped = train(tmp_path / "stopped", "modules:Noisy", method, max_seconds=0, **fixed)
    with pytest.raises(ValueError, match=r"'modules:Noisy'.*--trust"):
        fw_agents.train(resume=stopped)
    fw_agents.train(resume=stopped, trust=True, grade=False)
    trained = weights_in(tmp_path / "run")
    np.testing.assert_equal(weights_in(tmp_path / "stopped"), trained)

    still = {f"{method}.learning_rate": 1e-9, "init": tmp_path / "run" / "last", "seed": 1, **fixed}
    train(tmp_path / "next", modules.Noisy, method, **still)
    weights = weights_in(tmp_path / "next")
    (head,) = (name for name in weights if name.endswith("head.weight"))
    np.testing.assert_allclose(weights[head], trained[head], 0, 1e-5)
    with pytest.raises(ValueError, match="other sizes"):
        train(tmp_path / "wide", modules.Noisy, method, **still, **{"network.options.width": 9})


@pytest.mark.slow
def test_a_module_that_no_graph_can_hold_is_saved_as_its_learner(tmp_path, monkeypatch):
    with warnings.catch_warnings(), pytest.raises(UserWarning, match="Branching cannot be saved"):
        warnings.filterwarnings("error", ".*cannot be saved as ONNX")
        train(tmp_path, modules.Branching, opponent="random")
    assert not list(tmp_path.iterdir())  # So the warning comes before the training.
    with pytest.warns(UserWarning, match="saved as its learner's state"):
        run = train(tmp_path, modules.Branching, opponent="random")
    with pytest.raises(ValueError, match="'modules:Branching'"):
        fw_agents.load(run)
    assert fw_agents.load(f"{run.folder}:sample=true", trust=True).deterministic is False
    assert fw_agents.attack(run, side="waves", trust=True).score_merging == "by construction"
    monkeypatch.setattr(modules.Branching, "sign", -1)
    with pytest.raises(ValueError, match="'ppo' with 'modules:Branching' now gives other"):
        fw_agents.load(run, trust=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"module": modules.Flat}, r"must give \[2, 7\] for 2 observations, not \[2, 3\]"),
        ({"module": modules.Noisy(7)}, "should be a class"),
        ({"module": "modules:Nosy"}, "did you mean 'Noisy'"),
        ({"module": "support:random_game"}, "needs an option"),
        ({"module": modules.Noisy, "network.options.widht": 2}, "did you mean 'width'"),
        ({"module": modules.Bare, "method": "imitation", "imitation.mending": 1}, "trains none"),
    ],
)
def test_a_slip_is_named_before_a_folder_is_made(tmp_path, settings, message):
    with pytest.raises(ValueError, match=message):
        train(tmp_path / "run", **settings)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("version", ["v3", "v4", "v5"])
def test_what_a_format_stored_plays_as_it_did(version):
    folder = STORED.with_name(version)
    for name, expected in json.loads((folder / "moves.json").read_text()).items():
        assert fw_agents.load(folder / name, trust=True)(*INPUTS).tolist() == expected, name


def test_any_bytes_give_the_same_graph_or_our_error(tmp_path):
    folder = shutil.copytree(STORED / "graph", tmp_path / "agent")
    right = fw_agents.load(folder)(*INPUTS)

    @settings(max_examples=60)
    @given(damaged((folder / "network.onnx").read_bytes()))
    def check(content):
        (folder / "network.onnx").write_bytes(content)
        try:
            np.testing.assert_equal(fw_agents.load(folder)(*INPUTS), right)
        except FreakWaveError as error:
            assert "checksum" in str(error)

    check()
