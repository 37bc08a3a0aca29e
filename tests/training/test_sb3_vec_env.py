import functools
import inspect

import gymnasium
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common import callbacks, vec_env
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import SubprocVecEnv, VecMonitor, VecNormalize

import fw_agents
from fw_env import State
from support import SIDES, documented_rows

ID = "fw_env:fw_env/FreakWave-v0"


@pytest.mark.filterwarnings("ignore:.*lowest legal action")
@pytest.mark.parametrize("side", SIDES)
def test_sb3_check_passes(side):
    env = gymnasium.make(ID, side=side)
    check_env(env)
    assert env.unwrapped.side == side


def both(count=3, seed=5, **keywords):
    """Ours and SB3's own."""
    keywords = {"cleaners": 3, "opening_moves": 2, **keywords}
    ours = fw_agents.sb3.make_vec_env(count, seed=seed, **keywords)
    return ours, make_vec_env(ID, count, seed=seed, env_kwargs=keywords)


def assert_same_play(ours, theirs, steps=60):
    np.testing.assert_equal(ours.reset(), theirs.reset())
    random, games = np.random.default_rng(0), 0
    for _ in range(steps):
        np.testing.assert_equal(ours.unwrapped.reset_infos, theirs.unwrapped.reset_infos)
        masks = np.stack(ours.env_method("action_masks"))
        assert np.array_equal(masks, theirs.env_method("action_masks"))
        actions = (masks * (1 + random.random(masks.shape))).argmax(axis=1)
        results = ours.step(actions), theirs.step(actions)
        for info in (*results[0][3], *results[1][3]):
            assert "episode" not in info or info["episode"].pop("t") >= 0
        np.testing.assert_equal(*results)
        assert [a.dtype for a in results[0][:3]] == [a.dtype for a in results[1][:3]]
        games += results[0][2].sum()
    assert games > 5


@pytest.mark.parametrize(
    "keywords", [{}, {"side": "waves", "reward": "win"}, {"max_episode_steps": 17}], ids=str
)
def test_our_vec_env_equals_sb3s_own(keywords):
    ours, theirs = both(**keywords)
    assert_same_play(ours, theirs)
    for name in (
        *("position", "moves", "rules", "side", "render_mode", "metadata", "np_random_seed"),
        *("observation_space", "action_space", "episode_returns", "total_steps"),
    ):
        assert ours.get_attr(name) == theirs.get_attr(name), name
        assert ours.get_attr(name, [2, 0]) == theirs.get_attr(name, [2, 0]), name
    for name in ("get_episode_rewards", "get_episode_lengths", "get_total_steps"):
        assert ours.env_method(name, indices=1) == theirs.env_method(name, indices=1)
    for env in (ours, theirs):
        assert env.env_is_wrapped(Monitor) == [True] * 3
        assert env.env_is_wrapped(gymnasium.wrappers.ClipReward, 0) == [False]
        assert (env.has_attr("action_masks"), env.has_attr("nothing")) == (True, False)
        assert np.array_equal(env.get_attr("action_masks", 1)[0](), ours.action_masks()[1])
        env.set_attr("label", "mine", indices=[1])
        assert env.get_attr("label", 1) == ["mine"]
    specs = [env.get_attr("spec")[0] for env in (ours, theirs)]
    assert len({(s.id, s.max_episode_steps, tuple(sorted(s.kwargs.items()))) for s in specs}) == 1
    assert ours.metadata == theirs.metadata
    assert np.array_equal(ours.render(), theirs.render())


def test_a_setting_that_no_game_would_read_is_refused():
    with pytest.raises(ValueError, match="make a new environment"):
        both()[0].set_attr("opponent", "perfect")


WRAPPERS = documented_rows("wrappers.md", "SB3's wrappers")


def test_every_wrapper_of_sb3_is_documented():
    classes = inspect.getmembers(vec_env, inspect.isclass)
    names = {name for name, found in classes if issubclass(found, vec_env.VecEnvWrapper)}
    assert set(WRAPPERS) == names - {"VecEnvWrapper"}


# The video recorder needs MoviePy, and tests/integrations has its test.
@pytest.mark.filterwarnings("ignore:.*already wrapped with a `Monitor`")
@pytest.mark.parametrize("name", sorted(set(WRAPPERS) - {"VecVideoRecorder"}))
def test_each_wrapper_sees_what_it_sees_on_sb3s_own(name):
    arguments = {"VecFrameStack": [2], "VecExtractDictObs": ["observation"]}.get(name, [])
    wrapper, envs = getattr(vec_env, name), both()
    if WRAPPERS[name]["ours"] == "yes":
        assert_same_play(*(wrapper(env, *arguments) for env in envs))
    else:
        for env in envs:
            with pytest.raises(AssertionError):
                wrapper(env, *arguments)


def test_evaluation_under_vec_normalize_gives_the_games_own_returns():
    results = []
    for env in map(VecNormalize, both(4, opening_moves=0)):
        model = MaskablePPO("MlpPolicy", env, seed=0)
        results.append(evaluate_policy(model, env, 8, return_episode_rewards=True))
    assert results[0] == results[1]
    assert set(results[0][0]) <= {-3, -1, 1, 3}


def test_training_with_each_callback_goes_as_on_sb3s_own(tmp_path):
    results = []
    for number, (env, evaluation_env) in enumerate(zip(both(), both(seed=50), strict=True)):
        folder, calls = tmp_path / str(number), []
        note = callbacks.ConvertCallback(lambda *_, calls=calls: calls.append(1) or True)
        evaluation = MaskableEvalCallback(
            VecNormalize(evaluation_env, training=False),
            callback_on_new_best=callbacks.StopTrainingOnRewardThreshold(9),
            callback_after_eval=callbacks.StopTrainingOnNoModelImprovement(9),
            n_eval_episodes=3,
            eval_freq=30,
            log_path=folder,
            verbose=0,
        )
        chosen = [
            evaluation,
            callbacks.CheckpointCallback(40, folder, save_vecnormalize=True),
            callbacks.EveryNTimesteps(30, note),
            callbacks.LogEveryNTimesteps(60),
            callbacks.StopTrainingOnMaxEpisodes(4),
        ]
        model = MaskablePPO("MlpPolicy", VecNormalize(env), n_steps=32, batch_size=96, seed=0)
        model.learn(10_000, callback=chosen)
        episodes = [(episode["r"], episode["l"]) for episode in model.ep_info_buffer]
        files = sorted(file.name for file in folder.iterdir())
        results.append(
            (model.num_timesteps, episodes, evaluation.evaluations_results, calls, files)
        )
    assert results[0] == results[1]
    assert results[0][0] < 1000 and all(results[0])


def test_our_vec_env_takes_seeds_and_start_states():
    envs = [fw_agents.sb3.make_vec_env(4, seed=seed, opening_moves=9) for seed in (1, 1, 2)]
    first, again, other = (env.reset() for env in envs)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    envs[0].set_options([{}, {"state": State.from_moves("0")}, {}, {}])
    envs[0].reset()
    assert [state.round for state in envs[0].get_attr("position")] == [3, 1, 3, 3]


@pytest.mark.slow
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
