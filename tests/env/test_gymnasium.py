import copy
import json
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

from fw_env import Rules, State, StateArray
from support import DATA, SIDES, highest, lowest, run_python

ID = "fw_env/FreakWave-v0"


def play(env, steps=10**6):
    total, terminated = 0, False
    while not terminated and (steps := steps - 1) >= 0:
        _, reward, terminated, truncated, _ = env.step(env.unwrapped.action_masks().argmax())
        assert not truncated
        total += reward
    return total


@pytest.mark.filterwarnings("ignore:.*lowest legal action")
@pytest.mark.parametrize("side", SIDES)
def test_gymnasium_check_passes(side):
    env = gymnasium.make(ID, side=side, opening_moves=4).unwrapped
    check_env(env, skip_render_check=True)
    assert env.side == side


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("reward", ["score", "win"])
@pytest.mark.parametrize(("cleaners", "opening_moves"), [(11, 0), (11, 40), (1, 9)])
def test_rewards_sum_to_the_margin(side, reward, cleaners, opening_moves):
    env = gymnasium.make(
        ID, side=side, reward=reward, cleaners=cleaners, opening_moves=opening_moves
    )
    for seed in range(10):
        _, info = env.reset(seed=seed)
        assert env.unwrapped.position.to_move == side
        total, end = play(env), env.unwrapped.position
        margin = (end.saved - end.swallowed) * (1 if side == "cleaners" else -1)
        assert total == (margin - info["start_margin"] if reward == "score" else np.sign(margin))
        assert State.from_moves(env.unwrapped.moves, Rules(cleaners=cleaners)) == end
        assert env.unwrapped.action_masks().tolist() == [0, 1, 0, 0, 0, 0, 0]


@pytest.mark.slow
def test_a_seed_replays_across_processes_with_its_opponent():
    code = f"""
import gymnasium, fw_env
env = gymnasium.make({ID!r}, side="waves", opponent="lookahead", opening_moves=3)
for seed in (7, None, 8):
    _, info = env.reset(seed=seed)
    for _ in range(12):
        info = env.step(info["action_mask"].argmax())[-1]
    print(env.unwrapped.moves)
"""
    records = run_python(code, PYTHONHASHSEED="1")
    assert records == run_python(code, PYTHONHASHSEED="2")
    assert len(set(records.splitlines())) == 3


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_in_mid_game_plays_on_independently(duplicate):
    env = gymnasium.make(ID).unwrapped
    env.reset(seed=0)
    play(env, 10)
    twin = duplicate(env)
    assert (play(twin), twin.moves) == (play(env), env.moves)


def test_an_opponents_illegal_action_raises_and_changes_nothing():
    env = gymnasium.make(ID, opponent=lambda observations, masks: np.zeros(len(masks), int))
    env.reset()
    play(env, 2)
    with pytest.raises(ValueError, match=r"position '8/3/0/0/0/0/0 frfrfr w1.*action 0"):
        env.step(0)
    assert (env.unwrapped.position, env.unwrapped.moves) == (State.from_moves("00"), "00")


def test_reset_to_a_state_lets_the_opponent_finish_its_turn():
    env = gymnasium.make(ID, opponent=highest)
    env.reset(options={"state": State.from_moves("012 1")})
    assert env.unwrapped.position == State.from_moves("012 165")
    assert env.unwrapped.moves == "65"


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    "more",
    [
        {"opponent": highest},
        {"opponent": "random", "opening_moves": 7, "max_episode_steps": 13},
        {"opponent": "perfect:error_rate=0.5"},
    ],
    ids=["deterministic", "random", "perfect"],
)
def test_the_native_vector_env_equals_a_loop_of_single_ones(side, mode, more):
    keywords = {"num_envs": 4, "side": side, "cleaners": 3, **more}
    native = gymnasium.make_vec(ID, autoreset_mode=mode, **keywords)
    looped = gymnasium.make_vec(
        ID, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}, **keywords
    )
    assert type(native).__module__.startswith("fw_env")
    assert native.metadata["autoreset_mode"] is mode
    np.testing.assert_equal(native.reset(seed=0), looped.reset(seed=0))
    random, kept, games = np.random.default_rng(0), [], 0
    for _ in range(80):
        actions = (native.action_masks() * (1 + random.random((4, 7)))).argmax(axis=1)
        ours, theirs = native.step(actions), looped.step(actions)
        kept.append((ours, copy.deepcopy(ours)))
        np.testing.assert_equal(ours[:4], theirs[:4])
        assert_infos_equal(ours[4], theirs[4])
        assert native.get_attr("moves") == looped.get_attr("moves")
        games += (ended := ours[2] | ours[3]).sum()
        if mode is AutoresetMode.DISABLED and ended.any():
            after = [env.reset(options={"reset_mask": ended}) for env in (native, looped)]
            np.testing.assert_equal(after[0][0], after[1][0])
            assert_infos_equal(after[0][1], after[1][1])
    assert games > 8
    for outputs, copies in kept:
        np.testing.assert_equal(outputs[:4], copies[:4])
        assert_infos_equal(outputs[4], copies[4])


def assert_infos_equal(ours, theirs):
    assert set(ours) == set(theirs)
    for key in (key for key in ours if key[0] != "_"):
        present = theirs[f"_{key}"]
        assert np.array_equal(ours[f"_{key}"], present)
        if key == "final_info":
            assert_infos_equal(ours[key], theirs[key])
        else:
            np.testing.assert_equal(list(ours[key][present]), list(theirs[key][present]))


class Shuffler:
    """A user's policy with randomness of its own."""

    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)

    def __call__(self, observations, masks):
        return (masks * (1 + self.random.random(masks.shape))).argmax(axis=1)

    def reseeded(self, seed):
        return Shuffler(seed)


def records_after(envs, steps=9):
    for _ in range(steps):
        envs.step(np.stack(envs.call("action_masks")).argmax(axis=1))
    return envs.get_attr("moves")


@pytest.mark.parametrize("opponent", ["random", "lookahead:depth=1", Shuffler()])
def test_each_game_follows_its_own_seed(opponent):
    def records(seed, mode=None):
        envs = gymnasium.make_vec(ID, 3, mode, opening_moves=12, opponent=opponent)
        envs.reset(seed=seed)
        return records_after(envs)

    first, second = records([7, 8, 9]), records([7, None, 8])
    assert (first[0], first[1]) == (second[0], second[2])
    assert first == records([7, 8, 9], "sync")
    assert len(set(first)) == 3
    assert records(7) == records(np.int64(7))
    with pytest.raises(ValueError, match="one seed or 3, not 2"):
        records([1, 2])


@pytest.mark.parametrize("opponent", ["random", Shuffler()])
def test_a_partial_reset_leaves_the_other_games_alone(opponent):
    envs, twin = (gymnasium.make_vec(ID, 3, opening_moves=12, opponent=opponent) for _ in range(2))
    for each in (envs, twin):
        each.reset(seed=[1, 2, 3])
    _, infos = envs.reset(seed=2, options={"reset_mask": np.array([False, True, False])})
    assert all(mask.tolist() == [0, 1, 0] for key, mask in infos.items() if key[0] == "_")
    assert envs.get_attr("np_random_seed") == (1, 3, 3)
    ours, untouched = records_after(envs), records_after(twin)
    assert ours == (untouched[0], untouched[2], untouched[2])


@pytest.mark.parametrize("make", [gymnasium.make, lambda *a, **k: gymnasium.make_vec(*a, 2, **k)])
def test_np_random_decides_the_games(make):
    def openings(env, **keywords):
        return [env.reset(**keywords)[0].tolist(), env.reset()[0].tolist()]

    env, other = (make(ID, opening_moves=30) for _ in range(2))
    unseeded = openings(env)
    assert openings(other, seed=env.np_random_seed) == unseeded
    assert other.np_random_seed == env.np_random_seed
    results = []
    for seed in (3, 3, 4):
        env.np_random = np.random.default_rng(seed)
        results.append(openings(env))
    assert results[0] == results[1] != results[2]
    env.reset(seed=5)
    assert env.np_random.random() == np.random.default_rng(5).random()


def test_seeds_give_the_games_that_they_gave_in_release_1_0():
    for case in json.loads((DATA / "seeded-games.json").read_text()):
        env = gymnasium.make(ID, **case["keywords"])
        for seed, moves in zip((7, None, 2**64 - 1), case["moves"], strict=True):
            env.reset(seed=seed)
            play(env)
            assert env.unwrapped.moves == moves


def test_reset_takes_a_state_array():
    states = StateArray.of([State.from_moves(moves) for moves in ("0", "01", "012 123")])
    envs, env = gymnasium.make_vec(ID, 3), gymnasium.make(ID)
    envs.reset(options={"state": states})
    assert envs.states() == list(states)
    envs.reset(options={"state": states[::-1], "reset_mask": np.array([True, False, False])})
    assert envs.states() == list(states[[2, 1, 2]])
    env.reset(options={"state": states[2:]})
    env.step(3)
    assert (env.unwrapped.position, env.unwrapped.moves) == (states[2].play(3), "3")
    with pytest.raises(ValueError, match="one state or 3, not 2"):
        envs.reset(options={"state": states[:2]})


@pytest.mark.parametrize(
    ("make", "more"),
    [(gymnasium.make, {}), (gymnasium.make_vec, {"autoreset_mode": AutoresetMode.SAME_STEP})],
)
def test_the_spec_survives_json(make, more):
    rules, opponent = Rules(cleaners=3), DATA / "formats" / "run-v1"
    env = make(ID, rules=rules, opponent=opponent, opening_moves=np.int64(10), **more)
    again = make(EnvSpec.from_json(env.spec.to_json()))
    assert (again.unwrapped.rules, again.metadata) == (rules, env.metadata)
    assert again.spec.to_json() == env.spec.to_json()
    assert np.array_equal(again.reset(seed=1)[0], env.reset(seed=1)[0])


def test_workers_under_spawn_play_the_same_games():
    keywords = {"opponent": "perfect:error_rate=0.5", "cleaners": 2, "opening_moves": 3}
    native = gymnasium.make_vec(ID, 2, **keywords)
    spawned = gymnasium.make_vec(ID, 2, "async", {"context": "spawn"}, **keywords)
    try:
        for envs in (native, spawned):
            envs.reset(seed=0)
        assert records_after(native) == records_after(spawned)
    finally:
        spawned.close()


def test_the_vector_env_substitutes_or_refuses_wrong_actions():
    envs = gymnasium.make_vec(ID, num_envs=3, opponent=lowest)
    envs.reset(seed=[1, 2, 3])
    actions = np.array([4, 0, 5])
    with pytest.warns(UserWarning, match="game 0"):
        assert envs.step(actions)[-1]["illegal_actions"].tolist() == [1, 0, 1]
    assert actions.tolist() == [4, 0, 5]
    with pytest.raises(ValueError, match="game 2: action 9"):
        envs.step([0, 6, 9])
    assert envs.states() == [State.from_moves("0")] * 3
