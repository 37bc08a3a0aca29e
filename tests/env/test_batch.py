import copy
import pickle

import numpy as np
import pytest

from fw_env import Batch, Rules, State
from fw_env.engine.threads import in_parts
from support import run_python


def play(batch, steps):
    seen = []
    for _ in range(steps):
        batch.step(batch.random_actions())
        outputs = ("observations", "masks", "to_move", "rewards", "terminated", "final_saved")
        seen.append(np.column_stack([getattr(batch, name) for name in outputs]))
    return np.array(seen)


@pytest.mark.parametrize("opening_moves", [0, 7])
def test_games_depend_on_the_seed_but_not_on_size_or_threads(opening_moves):
    def run(size, **options):
        return play(Batch(size, opening_moves=opening_moves, **options), 200)

    reference = run(33, seed=5)
    assert np.array_equal(reference, run(33, seed=5, threads=3))
    assert np.array_equal(reference[:, :4], run(4, seed=5))
    assert not np.array_equal(reference, run(33, seed=6))


def test_an_error_on_another_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        in_parts(lambda part: 1 / (part.start - 2), 4, 4)
    assert in_parts(lambda part: part.start, 4, 4) == [0, 1, 2, 3]


def test_threads_work_after_a_fork():
    code = """
import os, fw_env
batch = fw_env.Batch(64, threads=2)
batch.step(batch.random_actions())
child = os.fork()
batch.step(batch.random_actions())
os.write(1, b"%d " % hash(tuple(map(float, batch.observations.flat))))
os._exit(os.waitpid(child, 0)[1] if child else 0)
"""
    first, second = run_python(code).split()
    assert first == second


@pytest.mark.parametrize("wrong", [1, 7, 8, -1, 64, 2**40])
def test_a_masked_action_raises_and_changes_no_game(wrong):
    batch = Batch(3, threads=2)
    with pytest.raises(ValueError, match=f"game 2: action {wrong} .* legal actions: 0"):
        batch.step([0, 0, wrong])
    assert batch.states() == [State.initial()] * 3


@pytest.mark.parametrize("actions", [[0], [0.0, 0.0], [[0, 0]], None, ["0", "0"], [0, [0]]])
def test_actions_of_a_wrong_shape_or_type_are_refused(actions):
    with pytest.raises(ValueError, match="must be 2 integers"):
        Batch(2).step(actions)


def test_after_a_restart_the_view_is_new_and_the_rewards_are_old():
    batch = Batch(1, Rules(cleaners=1))
    batch.reset(State.parse("0/0/0/0/0/0/1 frfrfr c1 - 3 0 0", Rules(cleaners=1)))
    batch.step([6])
    assert (batch.rewards.tolist(), batch.terminated[0], batch.final_saved[0]) == ([[1, -1]], 1, 1)
    assert np.array_equal(batch.observations[0], State.initial(Rules(cleaners=1)).observation())


def test_without_autoreset_a_finished_game_waits_and_wins_are_paid_once():
    batch, total = Batch(200, Rules(cleaners=4), reward="win", autoreset=False), 0
    while not batch.terminated.all():
        batch.step(batch.random_actions())
        assert not batch.rewards[~batch.terminated].any()
        total += batch.rewards[:, 0]
    assert np.array_equal(total, np.sign(batch.final_saved - 2))
    assert set(total) == {-1, 0, 1}
    assert (batch.masks == [0, 1, 0, 0, 0, 0, 0]).all()


def test_reset_chooses_games_and_states():
    start, one, two = State.initial(), State.from_moves("0"), State.from_moves("012")
    batch = Batch(3)
    batch.reset([one, two], where=[True, False, True])
    assert (batch.states(), batch.to_move.tolist()) == ([one, start, two], [0, 0, 1])
    batch.reset([start, two, start], where=np.array([False, True, False]))
    batch.reset(where=[True, False, False])
    assert batch.states() == [start, two, two]
    with pytest.raises(ValueError, match="cleaners=3"):
        batch.reset(State.initial(Rules(cleaners=3)))
    with pytest.raises(ValueError, match="3 booleans"):
        batch.reset(where=[0, 2])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda b: pickle.loads(pickle.dumps(b))])
def test_a_copy_plays_on_independently(duplicate):
    batch = Batch(8, threads=2)
    play(batch, 20)
    twin = duplicate(batch)
    assert np.array_equal(play(batch, 50), play(twin, 50))


def test_random_play_saves_the_known_mean():
    batch = Batch(20_000, autoreset=False)
    while not batch.terminated.all():
        batch.step(batch.random_actions())
    assert batch.final_saved.mean() == pytest.approx(4.35, abs=0.03)
    assert (batch.final_saved > 5).mean() == pytest.approx(0.159, abs=0.009)


def test_absurd_sizes_and_endless_openings_are_refused():
    with pytest.raises(ValueError, match="from 1 to 16,777,216"):
        Batch(10**9)
    with pytest.raises(ValueError, match="opening_moves=100 is too many"):
        Batch(1, Rules(cleaners=1), opening_moves=100)
