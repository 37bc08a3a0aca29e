import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fw_env import OBSERVATION_LAYOUT, FreakWaveError, Rules, State
from support import DATA, any_rules, damaged, random_game, seeds

POSITION = "5/3/1/1/1/0/0 rFefrf w2 1 4 0 0"
RECORD = "012 246 001 135 003 456 012 1"


@settings(max_examples=40)
@given(any_rules, seeds)
def test_text_observation_and_pickle_lose_nothing(rules, seed):
    for state in random_game(rules, seed):
        assert State.parse(str(state), rules) == state
        assert State.from_observation(state.observation(), rules) == state
        assert pickle.loads(pickle.dumps(state)) == state


def test_equality_is_by_rules_and_position_not_history():
    assert State.from_moves("012 246") == State.from_moves("012 642")
    assert len({State.from_moves("001"), State.from_moves("010")}) == 1
    assert State.initial() != State.initial(Rules(jet_ski=False))


def test_a_state_cannot_be_changed():
    with pytest.raises(AttributeError):
        State.initial().rules = Rules(cleaners=3)


def test_observation_version_1():
    parts = {name: State.parse(POSITION).observation()[s] for name, s in OBSERVATION_LAYOUT.items()}
    assert OBSERVATION_LAYOUT.version == 1
    assert [(name, len(part)) for name, part in parts.items()] == [
        ("cleaners", 7), ("crowds", 28), ("waves", 24), ("moved", 6), ("side", 2),
        ("move", 3), ("barrel", 5), ("canisters", 6), ("score", 2), ("round", 1),
    ]  # fmt: skip
    assert parts["cleaners"] * 15 == pytest.approx([5, 3, 1, 1, 1, 0, 0])
    assert (parts["crowds"].reshape(7, 4) == np.eye(4)[[3, 3, 1, 1, 1, 0, 0]]).all()
    assert (parts["waves"].reshape(6, 4) == np.eye(4)[[1, 2, 0, 3, 1, 3]]).all()
    hot = {name: np.flatnonzero(parts[name]).tolist() for name in list(parts)[3:9]}
    assert list(hot.values()) == [[0], [1], [1], [3], [3], []]
    assert parts["round"] * 57 == pytest.approx([4])


def test_stored_texts_and_pickles_of_format_1_open():
    state = State.from_moves((DATA / "formats" / "record-v1.txt").read_text())
    assert state == State.parse((DATA / "formats" / "position-v1.txt").read_text())
    assert state == pickle.loads((DATA / "formats" / "state-v1.pickle").read_bytes())
    assert str(state) == POSITION


def test_winner_and_draw():
    ends = [random_game(Rules(cleaners=2), seed)[-1] for seed in range(60)]
    assert {(end.saved, end.winner) for end in ends} == {(0, "waves"), (1, None), (2, "cleaners")}
    assert State.initial().winner is None


@pytest.mark.parametrize(
    "action", [1, 7, -1, 0.0, "0", None, True, np.array([0, 0]), pytest.param(10**5000, id="huge")]
)
def test_a_wrong_action_names_the_legal_ones(action):
    with pytest.raises(ValueError, match=r"legal actions: 0$"):
        State.initial().play(action)


@pytest.mark.parametrize(
    "dress",
    [
        lambda text: f"\ufeff{text}\r\n",
        lambda text: text.replace(" ", ", "),
        lambda text: text.replace(" ", "\r\n"),
        lambda text: '  "' + text.replace(" ", "\u00a0\t") + '"',
    ],
)
def test_pasted_text_reads_like_clean_text(dress):
    assert State.from_moves(dress(RECORD)) == State.parse(dress(POSITION)) == State.parse(POSITION)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("012 244", "move 6 of the record: action 4 .* legal actions: 1, 3, 5, 6"),
        ("01x", "move 3 is 'x'"),
        ("0" * 20_000, "at most 10,000 characters"),
        (None, "must be text"),
    ],
)
def test_a_wrong_record_names_the_move(record, message):
    with pytest.raises(ValueError, match=message):
        State.from_moves(record)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "as in '11/0"),
        ("10/0/0/0/0/0/0 frfrfr c1 - 1 0 0", "do not add up"),
        ("27/0/0/0/0/0/0 frfrfr c1 - 1 0 0", "do not add up"),
        ("11/0/0/0/0/0/0 frfrfr w2 - 1 0 0", "moved waves"),
        ("11/0/0/0/0/0/0 frfrfr w2 11 1 0 0", "moved waves"),
        ("11/0/0/0/0/0/0 frfrfr c1 - 50 0 0", "rounds 1 to 57"),
        ("11/0/0/0/0/0/0 frfrfr c1 - 65 0 0", "rounds 1 to 57"),
    ],
)
def test_an_impossible_position_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        State.parse(text)


@settings(max_examples=400)
@given(st.one_of(damaged(POSITION.encode()), damaged(RECORD.encode())))
def test_any_text_gives_a_playable_state_or_our_error(content):
    for read in (State.parse, State.from_moves):
        try:
            state = read(content.decode(errors="replace"))
        except FreakWaveError as error:
            assert "\n" not in str(error)
        else:
            while not state.is_over:
                state = state.play(state.legal_actions()[0])
            assert state.saved + state.swallowed == 11


@given(st.integers(0, 83), st.floats(width=32))
def test_an_altered_observation_is_read_exactly_or_refused(column, value):
    observation = State.parse(POSITION).observation()
    observation[column] = value
    try:
        read = State.from_observation(observation).observation()
    except FreakWaveError:
        assert abs(value - State.parse(POSITION).observation()[column]) > 1e-4 or np.isnan(value)
    else:
        assert read == pytest.approx(observation, abs=0.01)


def test_an_observation_from_other_rules_is_refused():
    with pytest.raises(ValueError, match="cleaners=5"):
        State.from_observation(State.initial().observation(), Rules(cleaners=5))
