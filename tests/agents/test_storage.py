import json
import shutil

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

import fw_agents
from fw_agents import NetworkPolicy, save
from fw_env import FreakWaveError, Rules
from networks import random_layers
from support import DATA, SIDES, damaged, inputs_for, random_states, run_python

INPUTS = inputs_for(random_states(Rules(), 2))


@pytest.fixture
def run(tmp_path):
    for seed, side in enumerate(SIDES):
        save(random_layers(seed), tmp_path / side, rules=Rules(), side=side)
    return tmp_path


def test_one_side_of_a_loaded_run_is_saved(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("again")
    with pytest.raises(FreakWaveError, match="name a side"):
        save(fw_agents.load(run), folder / "both")
    saved = fw_agents.load(save(fw_agents.load(run), folder / "waves", side="waves"))
    assert np.array_equal(saved(*INPUTS), NetworkPolicy(random_layers(1))(*INPUTS))


def test_only_arrays_can_be_computed_precisely():
    with pytest.raises(FreakWaveError, match="precise is for layers that are given as arrays"):
        fw_agents.ValuePolicy(lambda observations: observations[:, :1], precise=True)


def test_a_run_folder_plays_both_seats(run):
    cleaners, waves = (NetworkPolicy(random_layers(seed))(*INPUTS) for seed in range(2))
    waves_move = [state.to_move == "waves" for state in random_states(Rules(), 2)]
    assert np.array_equal(fw_agents.load(run)(*INPUTS), np.where(waves_move, waves, cleaners))
    assert np.array_equal(fw_agents.load(str(run / "waves" / "agent.json"))(*INPUTS), waves)


def test_an_agent_samples_only_when_asked(run):
    sampling = fw_agents.load(f"{run}:sample=true")
    assert (fw_agents.load(run).deterministic, sampling.deterministic) == (True, False)
    assert not np.array_equal(sampling(*INPUTS), sampling(*INPUTS))


def test_an_agent_plays_without_torch(run):
    code = f"""
import sys, fw_agents
fw_agents.match({str(run)!r}, "random", games=2)
print("torch" in sys.modules)
"""
    assert run_python(code) == "False\n"


def test_other_rules_or_another_side_need_permission(run):
    for keywords, message in [
        ({"side": "cleaners"}, "plays the waves"),
        ({"rules": Rules(cleaners=3)}, "cleaners=3"),
    ]:
        with pytest.raises(ValueError, match=message):
            fw_agents.load(run / "waves", **keywords)
        assert fw_agents.load(run / "waves", allow_other_rules=True, **keywords).sides == ("waves",)


def test_a_stored_agent_of_format_1_plays_as_it_did():
    folder, rules = DATA / "formats" / "run-v1", Rules(cleaners=3)
    expected = json.loads((DATA / "formats" / "run-v1-actions.json").read_text())
    assert (
        fw_agents.load(folder, rules=rules)(*inputs_for(random_states(rules, 2))).tolist()
        == expected
    )


def describe(**changes):
    def edit(folder):
        path = folder / "agent.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return edit


def reweigh(change):
    def edit(folder):
        tensors = safetensors.numpy.load_file(folder / "weights.safetensors")
        tensors["1.weight"] = change(tensors["1.weight"])
        safetensors.numpy.save_file(tensors, folder / "weights.safetensors")

    return edit


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (describe(format=6), "format 6"),
        (describe(observation_version=9), "observation format 9"),
        (describe(sides=[]), "sides"),
        (describe(rules={"cleaners": 99}), "cleaners"),
        (describe(trained={"padding": "x" * 200_000}), "too large"),
        (reweigh(lambda weight: weight * np.float32("nan")), "NaN"),
        (reweigh(lambda weight: weight[1:]), "layer 1"),
        (reweigh(lambda weight: weight * 2), "checksum"),
        (
            lambda folder: (folder / "weights.safetensors").write_bytes(b"\x10"),
            "no sound safetensors",
        ),
        (lambda folder: (folder / "weights.safetensors").unlink(), "cannot read"),
    ],
)
def test_a_bad_agent_is_refused_by_name(run, edit, message):
    edit(run / "waves")
    with pytest.raises(ValueError, match=f"cannot open the agent .*waves: .*{message}"):
        fw_agents.load(run / "waves")


@pytest.mark.parametrize("name", ["agent.json", "weights.safetensors"])
def test_any_bytes_give_the_same_agent_or_our_error(run, name):
    right, content = fw_agents.load(run / "waves")(*INPUTS), (run / "waves" / name).read_bytes()
    shutil.copytree(run / "waves", run / "copy")

    @settings(max_examples=200)
    @given(
        st.one_of(damaged(content), damaged(content[:500]).map(lambda head: head + content[500:]))
    )
    def check(altered):
        (run / "copy" / name).write_bytes(altered)
        try:
            assert np.array_equal(fw_agents.load(run / "copy")(*INPUTS), right)
        except FreakWaveError as error:
            assert "\n" not in str(error)

    check()
