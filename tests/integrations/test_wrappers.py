"""Every standard wrapper does what its row in docs/wrappers.md says."""

import re

import gymnasium
import numpy as np
import pettingzoo.utils.wrappers
import pytest
import supersuit
import torch
from gymnasium import wrappers
from pettingzoo.utils import conversions
from stable_baselines3.common.vec_env import VecVideoRecorder

import fw_agents
import fw_env
from integrations import wrapped_games
from support import ROOT, SIDES, documented_rows

pytestmark = pytest.mark.filterwarnings("ignore")

ID = "fw_env/FreakWave-v0"
VIEWS = {
    "single": (lambda **more: gymnasium.make(ID, **more), wrapped_games.play_single),
    "vector": (lambda **more: gymnasium.make_vec(ID, 2, **more), wrapped_games.play_vector),
    "AEC": (fw_env.env, wrapped_games.play_aec),
    "parallel": (fw_env.parallel_env, wrapped_games.play_parallel),
}


def same(value, *_):
    return value


# By a part of the wrapper's name, in lower case and without underscores. The first match counts.
ARGUMENTS = {
    "vectorizetransformobservation": (wrappers.FlattenObservation,),
    "vectorizetransformaction": (lambda env: wrappers.TransformAction(env, same, None),),
    "vectorizetransformreward": (lambda env: wrappers.ClipReward(env, -9, 9),),
    "transformobservation|transformaction": (same, None),
    "transformreward|rewardlambda|observationlambda": (same,),
    "actionlambda": (same, lambda space: space),
    "delay|maxobservation|framestack|frameskip|repeataction|discretize": (2,),
    "dtype": (np.float64,),
    "filter": (["observation"],),
    "resizev": (4, 4),
    "resize": ((4, 4),),
    "reshape": ((7, 12),),
    "rescale": (-1.0, 1.0),
    "clipreward": (-9, 9),
    "sticky|scaleaction|whitenoise": (0.5,),
    "obstruct": (0.1, 10),
    "timelimit": (500,),
    "recordvideo": ("videos",),
    "arrayconversion": (np, torch),
    "terminateillegal": (-1,),
    "nannoop|multiepisode": (1,),
}
RENDERS = "Render|Video|Noise|Obstruct"
CONVERSIONS = {"ArrayConversion|ToTorch": torch.as_tensor, "JaxToNumpy": np.asarray}


def first_match(table, name, default):
    return next((value for key, value in table.items() if re.search(key, name)), default)


def find(library, name, view):
    if library == "Gymnasium":
        return getattr(wrappers.vector if view == "vector" else wrappers, name, None)
    if library == "SuperSuit":
        return getattr(supersuit, name)
    if view == "parallel" and "Parallel" not in name and name != "FrameStackV3":
        name = re.sub(r"(V\d|Env|Wrapper)?$", r"Parallel\1", name, count=1)
    elif view == "AEC" and "Parallel" in name:
        return None
    return getattr(pettingzoo.utils.wrappers, name, None)


def failure(wrapper, name, view, **keywords):
    """What goes wrong in a game through the wrapper, if anything."""
    make, play = VIEWS[view]
    if name == "TimeAwareObservation":
        keywords["max_episode_steps"] = 171
    env = make(
        cleaners=3, render_mode="rgb_array" if re.search(RENDERS, name) else None, **keywords
    )
    env.metadata = {**env.metadata, "render_fps": 1000}
    try:
        env = wrapper(env, *first_match(ARGUMENTS, name.lower().replace("_", ""), ()))
        total, margin = play(env, first_match(CONVERSIONS, name, same))
        assert total == margin or name == "NormalizeReward"
        env.close()
    except Exception as error:
        return error
    return None


def verdict(library, name, view):
    if (wrapper := find(library, name, view)) is None:
        return ""
    if (error := failure(wrapper, name, view)) is None:
        return "yes"
    assert not isinstance(error, ImportError | gymnasium.error.DependencyNotInstalled), error
    if view in ("AEC", "parallel") and failure(wrapper, name, view, mask_in="info") is None:
        return "info"
    return "no"


TABLES = {
    library: documented_rows("wrappers.md", f"{library}'s wrappers")
    for library in ("Gymnasium", "PettingZoo", "SuperSuit")
}


@pytest.mark.parametrize(("library", "name"), [(k, name) for k in TABLES for name in TABLES[k]])
def test_a_wrapper_does_what_its_row_says(library, name):
    row = {view: cell for view, cell in TABLES[library][name].items() if view}
    assert {view: verdict(library, name, view) for view in row} == row
    assert "no" not in row.values() or TABLES[library][name][""], "it needs a reason"


def test_no_wrapper_is_missing_from_the_tables():
    assert set(TABLES["Gymnasium"]) == {*wrappers.__all__, *wrappers.vector.__all__} - {"vector"}
    listed = {find("PettingZoo", n, v) for n in TABLES["PettingZoo"] for v in ("AEC", "parallel")}
    module = pettingzoo.utils.wrappers
    assert listed - {None} == {getattr(module, name) for name in module.__all__}
    page = (ROOT / "docs" / "wrappers.md").read_text()
    for name in filter(re.compile(r"_v\d$").search, vars(supersuit)):
        assert name in TABLES["SuperSuit"] or ("vec" in name and f"`{name}`" in page)


def test_pettingzoos_conversions():
    with pytest.raises(AssertionError, match="is_parallelizable"):
        conversions.aec_to_parallel(fw_env.env())
    env = conversions.turn_based_aec_to_parallel(fw_env.env())
    env.reset()
    for action in (0, 1, 2, 3):
        env.step(dict.fromkeys(SIDES, action))
    assert env.unwrapped.moves == "012 3"
    env = conversions.parallel_to_aec(fw_env.parallel_env())
    env.reset()
    for action in (0, 1, 1, 1):
        env.step(action)
    assert env.unwrapped.moves == "01"


def test_supersuits_copies_play_different_games():
    single, keywords = gymnasium.make(ID, opening_moves=30), {"opening_moves": 30}
    markov = supersuit.pettingzoo_env_to_vec_env_v1(fw_env.parallel_env(mask_in="info", **keywords))
    concatenated = supersuit.concat_vec_envs_v1(markov, 3)
    aec = supersuit.vectorize_aec_env_v0(fw_env.env(mask_in="info", **keywords), 3)
    aec.reset()
    for observations in (
        supersuit.gym_vec_env_v0(single, 3).reset()[0],
        supersuit.stable_baselines3_vec_env_v0(single, 3).reset(),
        concatenated.reset()[0],
        aec.observe("cleaners"),
    ):
        assert len(np.unique(observations, axis=0)) > 1
    ends = 0
    for _ in range(200):
        _, rewards, terminated, _, _ = concatenated.step(np.ones(6, int))
        assert np.array_equal(rewards[::2], -rewards[1::2])
        ends += terminated.sum()
    assert ends >= 6


def test_sb3_records_a_video_of_our_vec_env(tmp_path):
    ours = fw_agents.sb3.make_vec_env(2)
    env = VecVideoRecorder(ours, str(tmp_path), lambda step: step == 0, video_length=2)
    env.reset()
    for _ in range(3):
        env.step(ours.action_masks().argmax(axis=1))
    env.close()
    assert env.frames_per_sec == 4
    assert [file.stat().st_size > 1000 for file in tmp_path.glob("*.mp4")] == [True]
