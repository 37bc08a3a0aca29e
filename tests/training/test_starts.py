"""Training from given positions, and finding those in which a policy blunders."""

import json
import shutil

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings

import fw_agents
import learners
from fw_agents.evaluation import weak_positions
from fw_agents.evaluation.suite import validation_suite
from fw_agents.storage.starts import read_starts
from fw_env import Rules, State, StateArray, solve
from support import DATA, SIDES, lowest, random_game, seeds
from tiny import TINY

THREE, FOUR = Rules(cleaners=3), Rules(cleaners=4)
FINISHED = random_game(THREE, 0)[-1]
PLAYING = ("ppo", "klent", "alphazero", "value_iteration")
pytestmark = pytest.mark.filterwarnings("ignore:.*ignored with method")


def late(side="waves"):
    """Positions that a short run from the start hardly meets."""
    states = fw_agents.suite(side, rules=THREE).states
    return states[states.round >= 7][:40]


def train(folder, positions, **changes):
    settings = TINY | {"starts.positions": positions, "monitor.every": 100} | changes
    return fw_agents.train(output=folder, grade=False, **settings)


def weights(run):
    return [(run / "last" / side / "weights.safetensors").read_bytes() for side in SIDES]


@pytest.mark.parametrize("side", SIDES)
def test_blunders_are_different_real_and_outside_the_suite(side):
    weak = fw_agents.blunders(lowest, side=side, count=300, rules=FOUR)
    assert len(set(weak.codes_without_score)) == len(weak) == 300
    assert {state.to_move for state in weak} == {side}
    played = lowest(weak.observations(), weak.masks())
    assert (solve(FOUR).regrets(weak)[np.arange(300), played] > 0).all()
    suite = fw_agents.suite(side, rules=FOUR).states
    assert not set(weak.codes_without_score) & set(suite.codes_without_score)


def test_blunders_follow_the_seed_and_cover_both_sides():
    first, again, other = (
        fw_agents.blunders("random", count=51, rules=FOUR, seed=s) for s in (0, 0, 1)
    )
    assert first == again != other
    assert np.bincount(first.to_move).tolist() == [25, 26]


def test_batches_of_games_that_overlap_give_each_blunder_once(monkeypatch):
    moves = validation_suite(FOUR, "waves")
    batches = (moves.rows(np.arange(end)) for end in (300, 600, 900, 900))
    monkeypatch.setattr(weak_positions, "positions_of_games", lambda *_: next(batches))
    states = moves.states[:900]
    played = lowest(states.observations(), states.masks())
    expected = states[solve(FOUR).regrets(states)[np.arange(900), played] > 0]
    assert fw_agents.blunders(lowest, side="waves", rules=FOUR) == expected


def test_a_policy_without_blunders_gives_none_and_says_so(caplog):
    assert not fw_agents.blunders("perfect", side="waves", rules=Rules(cleaners=2))
    assert "only 0 of 5,000" in caplog.text


@pytest.mark.parametrize("method", PLAYING)
def test_each_method_plays_from_the_starts_and_resumes_without_their_file(
    method, tmp_path, monkeypatch
):
    file, starts, seen = tmp_path / "weak.txt", late(), set()
    file.write_text("\n".join(map(str, starts)))
    monkeypatch.setattr(fw_agents.Phase, "advance", lambda _, n, states: seen.update(states.codes))
    whole = train(tmp_path / "whole", file, method=method, steps=1024)
    assert len(seen & set(starts.codes)) >= 4
    assert whole.oracle_may_have_chosen_starts

    stop = [lambda report: report.steps >= 256 and report.stop()]
    train(tmp_path / "halves", file, method=method, steps=1024, callbacks=stop)
    file.unlink()
    fw_agents.train(resume=tmp_path / "halves", grade=False)
    assert weights(tmp_path / "halves") == weights(tmp_path / "whole")


def test_a_learner_gets_the_starts_of_its_side_and_they_count_as_seen(tmp_path):
    learners.PHASES.clear()
    starts = StateArray.concatenate([late("cleaners")[:10], late("waves")])
    run = train(tmp_path, list(starts), method="learners:Counting")
    assert {sides: phase.starts for sides, phase in learners.PHASES} == {
        ("cleaners",): starts[:10],
        ("waves",): starts[10:],
    }
    assert run.suite_overlap["waves"] == 40 / len(fw_agents.suite("waves", rules=THREE).states)
    assert read_starts(tmp_path / "starts.safetensors", THREE) == starts


def test_positions_for_one_side_leave_the_other_as_it_was_and_are_half_of_its_own(tmp_path):
    def starts(name, positions, **changes):
        learners.PHASES.clear()
        train(tmp_path / name, positions, method="learners:Roaming", steps=128, **changes)
        return {side: phase.starts for (side,), phase in learners.PHASES}

    plain, given = starts("plain", None), starts("given", late())
    assert given["cleaners"] == plain["cleaners"]
    drawn, own = np.split(given["waves"].codes, 2)
    assert np.array_equal(drawn, plain["waves"].codes)
    assert set(own) == set(late().codes)
    for changes in {"format": 3}, {"starts.kind": "initial"}:
        alone = starts(str(len(str(changes))), late(), **changes)
        assert (len(alone["cleaners"]), alone["waves"]) == (0, late())


def test_a_resume_refuses_a_file_that_now_holds_other_positions(tmp_path):
    file, settings = tmp_path / "weak.txt", {"method": "learners:Counting", "trust": True}
    file.write_text(str(late()[0]))
    run = train(tmp_path / "run", file, max_seconds=0, **settings)
    fw_agents.train(resume=run, starts={"positions": file}, max_seconds=0, grade=False, **settings)
    file.write_text(str(late()[1]))
    with pytest.raises(ValueError, match="now holds others"):
        fw_agents.train(resume=run, starts={"positions": file}, **settings)


def test_the_mark_of_given_starts_is_kept_without_the_oracle_and_inherited(tmp_path):
    first = train(tmp_path / "first", late(), oracle=False)
    assert json.loads((tmp_path / "first/result.json").read_text())["oracle_may_have_chosen_starts"]
    assert train(tmp_path / "next", None, init=first).oracle_may_have_chosen_starts
    assert not train(tmp_path / "plain", None).oracle_may_have_chosen_starts


@pytest.mark.parametrize(
    ("positions", "changes", "message"),
    [
        (StateArray.initial(2, FOUR), {}, "under the rules cleaners=4, not the rules cleaners=3"),
        (StateArray.of([State.initial(THREE), FINISHED]), {}, "finished position"),
        (StateArray.initial(0, THREE), {}, "empty"),
        ([], {}, "empty"),
        (7, {}, "name or a path"),
        ("missing.txt", {}, "cannot read missing.txt"),
        ("<5 positions, 0123>", {}, "starts.safetensors"),
        (StateArray.initial(1, THREE), {"side": "waves", "opponent": "random"}, "waves to move"),
        (StateArray.initial(1, THREE), {"method": "imitation"}, "takes no starts"),
        (StateArray.initial(1, THREE), {"variants": [{"cleaners": 2}]}, "add {} to variants"),
    ],
)
def test_bad_starts_are_refused_before_anything_is_written(positions, changes, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        train(tmp_path / "run", positions, **changes)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_text_file_as_people_save_it(encoding, tmp_path):
    first, second = starts = late()[:2]
    text = f'# weak spots\r\n\r\n "{first}",\r\n{second}  # the worst\r\n'
    (tmp_path / "weak.csv").write_bytes(text.encode(encoding))
    assert read_starts(tmp_path / "weak.csv", THREE) == starts
    with pytest.raises(ValueError, match=r"weak.csv: line 3: .*cleaners=4"):
        read_starts(tmp_path / "weak.csv", FOUR)


def test_a_dataset_gives_its_positions_under_its_own_rules_alone(tmp_path, freakwave):
    pq = pytest.importorskip("pyarrow.parquet")
    assert freakwave("dataset", tmp_path / "d", "--rows", 300, "--rule", "cleaners=3")[0] == 0
    rows = pq.read_table(tmp_path / "d/train.parquet")["observation"].to_pylist()
    assert read_starts(tmp_path / "d", THREE) == StateArray.from_observations(rows, THREE)
    with pytest.raises(ValueError, match="it is under the rules cleaners=3, not"):
        read_starts(tmp_path / "d/train.parquet", Rules(cleaners=3, barrel_target="leader"))
    shutil.copy(DATA / "games.jsonl", tmp_path / "other.parquet")
    with pytest.raises(ValueError, match="no sound file of positions"):
        read_starts(tmp_path / "other.parquet", THREE)


def test_the_stored_starts_of_format_1_open():
    starts = read_starts(DATA / "formats/starts-v1.safetensors", THREE)
    assert list(starts) == [State.from_moves(moves, THREE) for moves in ("012", "012 246")]


@settings(max_examples=10)
@given(seeds)
def test_an_environment_begins_each_game_in_a_start_as_the_single_one_would(seed):
    keywords = {"side": "waves", "rules": THREE, "starts": late()}
    games = gymnasium.make_vec("fw_env/FreakWave-v0", 4, autoreset_mode="SameStep", **keywords)
    single = gymnasium.make("fw_env/FreakWave-v0", **keywords)
    assert np.array_equal(games.reset(seed=seed)[0][3], single.reset(seed=seed + 3)[0])
    begun = set(games.states())
    for _ in range(30):
        ended = games.step(games.action_masks().argmax(axis=1))[2]
        begun |= {state for state, is_new in zip(games.states(), ended, strict=True) if is_new}
    assert len(begun) > 4
    assert begun <= set(late())


def test_sb3_takes_starts_in_which_the_opponent_moves_first():
    starts = late("cleaners")
    env = fw_agents.sb3.make_vec_env(8, seed=0, side="waves", rules=THREE, starts=starts)
    begun = StateArray.from_observations(env.reset(), THREE)
    assert set(begun) <= set(starts.turn_ends().states)
    for keywords, message in ({"opening_moves": 2}, "not both"), ({"cleaners": 4}, "cleaners=3"):
        with pytest.raises(ValueError, match=message):
            fw_agents.sb3.make_vec_env(8, **{"rules": THREE, "starts": starts, **keywords})
