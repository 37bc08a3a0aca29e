import collections
import hashlib
import itertools
import json
import runpy

import pyarrow.parquet as pq
import pytest

import fw_agents
import text_players
from fw_agents import text
from fw_agents.datasets.source import FORMATS, held_out
from fw_agents.policies.lookahead import may_play
from fw_agents.text.prompts import PROMPT_VERSION
from fw_agents.text.puzzle_sets import SPLITS, TEST_FRACTION
from fw_env import Rules, State, StateArray, solve
from fw_env.rules import parse_rules
from support import DATA, ROOT, SIDES, inputs_for

SMALL = Rules(cleaners=4)
WRITE = ("--format", "puzzles", "--rule", "cleaners=4")


@pytest.fixture(scope="module")
def rows():
    return text.puzzles(40)


def state_of(row):
    return State.parse(row["position"], parse_rules(row["rules"]))


def turn_ends(state, policy):
    """Each way in which the policy may play the turn, one move at a time, with its probability."""
    for action, probability in enumerate(policy.probabilities(*inputs_for([state]))[0]):
        if not probability:
            continue
        after = state.play(action)
        if after.is_over or after.to_move != state.to_move:
            yield after, probability
        else:
            yield from ((end, probability * rest) for end, rest in turn_ends(after, policy))


def share_of_optimal_turns(state, spec):
    oracle, policy = solve(state.rules), fw_agents.load(spec, rules=state.rules)
    value = oracle.value(state)
    return sum(share for end, share in turn_ends(state, policy) if oracle.value(end) == value)


def test_rows_are_plain_starts_of_turns(rows):
    assert json.loads(json.dumps(rows)) == rows
    for row in rows:
        assert list(row) == ["prompt", "position", "rules", "side", "difficulty", "chance"]
        assert row["position"].split()[2] == f"{row['side'][0]}1"
        assert row["prompt"] == text.prompt(state_of(row))


def test_sides_and_difficulties_are_even(rows):
    counts = collections.Counter((row["side"], row["difficulty"]) for row in rows)
    assert counts == {(side, level): 4 for side in SIDES for level in range(1, 6)}


def test_chance_and_difficulty_agree_with_trying_every_turn(rows):
    for row in [*rows[:20], *text.puzzles(20, rules=SMALL)]:
        state = state_of(row)
        assert 0 < row["chance"] < 1
        assert row["chance"] == pytest.approx(share_of_optimal_turns(state, "random"))
        for depth in range(1, min(row["difficulty"], 4) + 1):
            share = share_of_optimal_turns(state, f"lookahead:depth={depth}")
            assert (share == pytest.approx(1)) == (depth == row["difficulty"])


def test_the_ordinary_test_puzzles_are_those_of_release_1_3(rows):
    """Published scores are on these."""
    listed = " ".join(f"{row['position']} {row['difficulty']} {row['chance']}" for row in rows)
    assert hashlib.sha256(listed.encode()).hexdigest()[:16] == "e992ce2e604773e8"


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_one_search_of_each_turn_finds_what_lookahead_may_play_move_by_move(depth):
    """Among these are turns that end the game early, and a barrel's round."""
    rules = Rules(cleaners=2)
    starts = StateArray.concatenate(
        StateArray.initial(4, rules, opening_moves=moves, seed=moves) for moves in range(6, 33, 3)
    )
    turns = starts.turn_ends()
    found = may_play(turns, starts, depth)
    policy = fw_agents.load(f"lookahead:depth={depth}", rules=rules)
    assert turns.states[found].is_over.any() and not found.all()
    for row, start in enumerate(starts):
        played = {end for end, _ in turn_ends(start, policy)}
        assert set(turns.states[found & (turns.parents == row)]) == played


def test_the_seed_decides_and_fewer_puzzles_are_the_first_of_more():
    many = text.puzzles(500, rules=SMALL, seed=3)
    assert text.puzzles(7, rules=SMALL, seed=3) == many[:7] != text.puzzles(7, rules=SMALL)
    assert text.puzzles(5, side="waves", rules=SMALL, seed=3) == many[1:10:2]
    assert len(set(StateArray.of(map(state_of, many)).codes_without_score)) == 500


def test_the_splits_share_no_position_whatever_the_seed_or_the_score():
    def boards(split, seed):
        found = text.puzzles(300, split=split, rules=Rules(cleaners=3 + seed % 2), seed=seed)
        return {row["position"].rsplit(" ", 2)[0] for row in found}

    train, test = ([boards(split, seed) for seed in range(3)] for split in ("train", "test"))
    assert test[0] & test[2] and train[0] & train[2]  # So the games are small enough to collide.
    assert not set.union(*train) & set.union(*test)


@pytest.fixture(scope="module")
def hard_rows():
    return text.puzzles(120, hard=True)


def test_random_moves_and_a_shallow_search_fail_each_hard_puzzle(hard_rows):
    small = [text.puzzles(10, hard=True, rules=Rules(cleaners=n)) for n in (3, 5)]
    for row in itertools.chain(hard_rows[:20], *small):
        state = state_of(row)
        assert row["chance"] == pytest.approx(share_of_optimal_turns(state, "random"))
        assert 0 < row["chance"] <= 0.15 and row["difficulty"] >= 3
        for depth in (1, 2):
            assert share_of_optimal_turns(state, f"lookahead:depth={depth}") < 0.25 + 1e-9


def share_solved(replies, rows):
    columns = {name: [row[name] for row in rows] for name in ("position", "rules")}
    return text.reward(completions=replies, **columns).count(1) / len(rows)


@pytest.mark.parametrize("side", SIDES)
def test_no_constant_answer_solves_many_hard_puzzles(hard_rows, side):
    rows = [row for row in hard_rows if row["side"] == side]
    for answer in itertools.product(range(7), repeat=3):
        assert share_solved([f"Answer: {list(answer)}"] * 60, rows) <= 0.15


def test_a_rule_of_thumb_that_the_choice_did_not_know_fails_the_hard_puzzles(
    rows, hard_rows, monkeypatch
):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    benchmark = runpy.run_path(str(ROOT / "benchmarks" / "language_models.py"))
    chat = text_players.chat_of(benchmark["rule_of_thumb"])
    assert share_solved([chat(row["prompt"]) for row in rows], rows) > 0.6
    assert share_solved([chat(row["prompt"]) for row in hard_rows], hard_rows) <= 0.25


def test_the_hard_test_puzzles_are_the_stored_ones(hard_rows):
    """Published scores are on these."""
    stored = json.loads((DATA / "text" / "hard-puzzles.json").read_text())
    assert [row["position"] for row in hard_rows[::10]] == stored


def test_hard_puzzles_keep_to_their_split_and_fewer_are_the_first_of_more():
    found = {split: text.puzzles(80, hard=True, split=split, rules=SMALL) for split in SPLITS}
    for split, rows in found.items():
        states = StateArray.of(map(state_of, rows))
        assert len(set(states.codes_without_score)) == 80
        assert set(held_out(states, TEST_FRACTION)) == {split == "test"}
    assert text.puzzles(5, hard=True, side="waves", rules=SMALL) == found["test"][1:10:2]


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (-1, {}, "from 0 to 100,000"),
        (5, {"split": "valid"}, "valid: train, test"),
        (5, {"side": "wave"}, "did you mean 'waves'"),
        (5, {"rules": "cleaners=3"}, "must be a fw_env.Rules"),
        (5, {"hard": "no"}, "hard must be"),
        (5, {"hard": True, "rules": Rules(cleaners=1)}, "ask for fewer"),
        (1000, {"rules": Rules(cleaners=1)}, "test puzzles were found under the rules cleaners=1"),
    ],
)
def test_bad_options(count, options, message):
    with pytest.raises(ValueError, match=message):
        text.puzzles(count, **options)


def read_file(path):
    table = pq.read_table(path)
    return table.to_pylist(), json.loads(table.schema.metadata[b"freak_wave"])


def test_the_command_writes_both_splits(freakwave, tmp_path):
    status, output, _ = freakwave("dataset", tmp_path / "p", *WRITE, "--rows", 30, "--seed", 2)
    assert status == 0 and "test.parquet: 3 puzzles" in output
    for split, count in (("train", 27), ("test", 3)):
        found, description = read_file(tmp_path / "p" / f"{split}.parquet")
        assert found == text.puzzles(count, split=split, rules=SMALL, seed=2)
        assert (description["split"], description["seed"]) == (split, 2)
        assert description["prompt_version"] == PROMPT_VERSION


def test_the_command_writes_no_empty_split(freakwave, tmp_path):
    freakwave("dataset", tmp_path / "p", *WRITE, "--rows", 4, "--test-fraction", 1, "--side=waves")
    (path,) = (tmp_path / "p").iterdir()
    assert read_file(path)[0] == text.puzzles(4, side="waves", rules=SMALL)


def test_the_command_writes_hard_puzzles(freakwave, tmp_path):
    freakwave("dataset", tmp_path / "p", *WRITE, "--rows", 2, "--hard", "--side=waves")
    found, description = read_file(tmp_path / "p" / "train.parquet")
    assert found == text.puzzles(2, side="waves", split="train", rules=SMALL, hard=True)
    assert description["hard"] is True
    assert "--hard has no effect" in freakwave("dataset", tmp_path / "q", "--hard")[2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--rows", 100_001], "rows must be from 1 to 100,000"),
        (["--waves", "perfect"], "--waves has no effect"),
        (["--episodes", 3], "--episodes has no effect"),
        (["--side", "sea"], "unknown side"),
        (["--rule", "cleaners=1"], "ask for fewer"),
    ],
)
def test_the_command_refuses_and_leaves_nothing(freakwave, tmp_path, options, message):
    status, _, errors = freakwave("dataset", tmp_path / "p", "--format", "puzzles", *options)
    assert status == 2 and message in errors
    assert not list(tmp_path.iterdir())


def test_a_stored_dataset_still_opens_and_rewards():
    stored, description = read_file(DATA / "datasets" / "puzzles-format-1" / "test.parquet")
    assert (description["version"], description["kind"]) == (1, "puzzles")
    columns = {name: [row[name] for row in stored] for name in stored[0]}
    completions = [text_players.perfect(text.prompt(state_of(row))) for row in stored]
    assert text.reward(completions=completions, **columns) == [1] * 10


def test_the_test_puzzles_are_those_of_the_stored_dataset():
    """Published scores are on these, so they may change only with the format."""
    stored, _ = read_file(
        DATA / "datasets" / f"puzzles-format-{FORMATS['puzzles']}" / "test.parquet"
    )
    now = text.puzzles(len(stored))
    assert [{**row, "prompt": None} for row in now] == [{**row, "prompt": None} for row in stored]
