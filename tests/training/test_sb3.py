import io
import pickle
import zipfile

import gymnasium
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from sb3_contrib import MaskablePPO

import fw_agents
from fw_env import FreakWaveError, Rules
from support import DATA, damaged, inputs_for, random_states

ID = "fw_env:fw_env/FreakWave-v0"
INPUTS = inputs_for(random_states(Rules(), 2))


def most_likely(model, inputs=INPUTS):
    return model.predict(inputs[0], action_masks=inputs[1], deterministic=True)[0]


@pytest.fixture
def write_zip(tmp_path):
    def write(**options):
        model = MaskablePPO("MlpPolicy", gymnasium.make(ID), policy_kwargs=options, seed=0)
        model.save(tmp_path / "model.zip")
        return model, tmp_path / "model.zip"

    return write


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"net_arch": []},
        {"activation_fn": torch.nn.ReLU, "net_arch": {"pi": [9, 5, 8], "vf": [4]}},
    ],
)
def test_a_users_zip_plays_as_its_model_does(write_zip, options):
    model, path = write_zip(**options)
    assert np.array_equal(fw_agents.load(path)(*INPUTS), most_likely(model))


def test_a_zip_that_we_would_misread_is_refused(write_zip):
    with pytest.raises(ValueError, match="neither ReLU nor Tanh"):
        fw_agents.load(write_zip(activation_fn=torch.nn.ELU)[1])


def test_nothing_in_a_zip_gets_to_run(write_zip, tmp_path):
    marker, (_, path) = tmp_path / "ran", write_zip()

    class Touching:
        def __reduce__(self):
            return open, (str(marker), "w")

    weights = io.BytesIO()
    torch.save({"action_net.weight": Touching()}, weights, pickle_module=pickle)
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(tmp_path / "bad.zip", "w") as target:
        target.writestr("data", source.read("data"))
        target.writestr("policy.pth", weights.getvalue())
    with pytest.raises(ValueError, match="no sound MaskablePPO zip"):
        fw_agents.load(tmp_path / "bad.zip")
    assert not marker.exists()


def test_any_bytes_give_the_same_policy_or_our_error(write_zip):
    model, path = write_zip(net_arch=[4])

    @settings(max_examples=100)
    @given(damaged(path.read_bytes()))
    def check(content):
        path.write_bytes(content)
        try:
            assert np.array_equal(fw_agents.load(path)(*INPUTS), most_likely(model))
        except FreakWaveError as error:
            assert "model.zip" in str(error)

    check()


@pytest.mark.parametrize(("source", "has_critic"), [("", True), ("last/waves", False)])
def test_an_exported_learner_is_an_ordinary_zip(freakwave, tmp_path, source, has_critic):
    run, rules = DATA / "formats" / "run-v1", Rules(cleaners=3)
    status, output, _ = freakwave("export", run / source, tmp_path / "waves.zip", "--side", "waves")
    model = MaskablePPO.load(tmp_path / "waves.zip", gymnasium.make(ID, side="waves"), n_steps=64)
    inputs = inputs_for(random_states(rules, 5))
    assert (status, "untrained" not in output) == (0, has_critic)
    assert np.array_equal(
        most_likely(model, inputs), fw_agents.load(run / "last/waves", rules=rules)(*inputs)
    )
    assert model.learn(64).num_timesteps == 64
