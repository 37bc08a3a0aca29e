import functools
import io
import pickle
import zipfile

import gymnasium
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor

import fw_agents
from fw_env import FreakWaveError, Rules, State
from support import DATA, SIDES, damaged, highest, inputs_for, random_states

ID = "fw_env:fw_env/FreakWave-v0"
INPUTS = inputs_for(random_states(Rules(), 2))


def most_likely(model, inputs=INPUTS):
    return model.predict(inputs[0], action_masks=inputs[1], deterministic=True)[0]


@pytest.mark.filterwarnings("ignore:.*lowest legal action")
@pytest.mark.parametrize("side", SIDES)
def test_sb3_check_passes(side):
    env = gymnasium.make(ID, side=side)
    check_env(env)
    assert env.unwrapped.side == side


@pytest.mark.parametrize("side", SIDES)
def test_our_vec_env_equals_sb3s_loop_of_single_envs(side):
    keywords = {"side": side, "opponent": highest, "cleaners": 3, "on_illegal": "raise"}
    ours = fw_agents.sb3.make_vec_env(3, **keywords)
    theirs = VecMonitor(DummyVecEnv([lambda: gymnasium.make(ID, **keywords)] * 3))
    assert np.array_equal(ours.reset(), theirs.reset())
    random, games = np.random.default_rng(0), 0
    for _ in range(60):
        masks = np.stack(ours.env_method("action_masks"))
        assert np.array_equal(masks, theirs.env_method("action_masks"))
        actions = (masks * (1 + random.random(masks.shape))).argmax(axis=1)
        (*arrays, infos), (*expected, expected_infos) = ours.step(actions), theirs.step(actions)
        np.testing.assert_equal(arrays, expected)
        for info, reference in zip(infos, expected_infos, strict=True):
            assert ("terminal_observation" in info) == ("terminal_observation" in reference)
            reference.get("episode", {}).pop("t", None)
            np.testing.assert_equal(info, {key: reference[key] for key in info})
        games += arrays[2].sum()
    assert games > 5
    assert ours.get_attr("render_mode") == [None] * 3


def test_our_vec_env_takes_seeds_and_start_states():
    envs = [fw_agents.sb3.make_vec_env(4, seed=seed, opening_moves=9) for seed in (1, 1, 2)]
    first, again, other = (env.reset() for env in envs)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    envs[0].set_options([{}, {"state": State.from_moves("0")}, {}, {}])
    envs[0].reset()
    assert [state.round for state in envs[0].get_attr("position")] == [3, 1, 3, 3]


def test_training_works_in_subprocesses_under_spawn():
    make = functools.partial(
        gymnasium.make, ID, side="waves", opponent="lookahead", on_illegal="raise"
    )
    env = VecMonitor(SubprocVecEnv([make, make], start_method="spawn"))
    try:
        model = MaskablePPO("MlpPolicy", env, n_steps=128, n_epochs=1, seed=0).learn(256)
    finally:
        env.close()
    assert len(model.ep_info_buffer) >= 2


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
