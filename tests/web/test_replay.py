import io
import re

import numpy as np
from PIL import Image, ImageSequence

from fw_agents.playing.lines import Line
from fw_env import State
from fw_env.drawing import raster
from fw_env.state import position_of
from support import actions_of, vectors

SMALL = ("--rule", "cleaners=3")


def test_text_marks_exactly_the_moves_that_change_the_value(freakwave, oracle):
    played = next(game for game in vectors("games.jsonl") if not game["rules"])
    states = Line.of(State.initial(), played["moves"]).states
    values = [oracle.value(state) for state in states]
    changes = [(n, *values[n - 1 : n + 1]) for n in range(1, len(values))]
    blunders = [change for change in changes if change[1] != change[2]]
    status, out, err = freakwave("replay", played["moves"])
    marked = re.findall(r"(\d+)\. \d .*\n +\?  Blunder: the value goes from (\d+) to (\d+)", out)
    assert (status, err) == (0, "")
    assert blunders
    assert [tuple(map(int, found)) for found in marked] == blunders
    assert [int(a) for a in re.findall(r"(?m)^ +\d+\. (\d) ", out)] == actions_of(played["moves"])
    assert out.count("swallows a cleaner") == states[-1].swallowed
    losses = [before - after for _, before, after in blunders if after < before]
    assert f"Blunders of the cleaners: {len(losses)}, which cost {sum(losses)}" in out


def test_a_file_a_pipe_and_a_link_give_the_same(freakwave, small_oracle, tmp_path, monkeypatch):
    (tmp_path / "game.txt").write_bytes(b"\xef\xbb\xbf0,1,2\r\n2,4,6\r\n")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"012246\n")))
    expected = freakwave("replay", "012 246", *SMALL)
    assert "Position: 2/0/0/1/0/0/0 fFfFfF c1 - 2 0 0" in expected[1]
    assert freakwave("replay", tmp_path / "game.txt", *SMALL) == expected
    assert freakwave("replay", "-", *SMALL) == expected
    assert freakwave("replay", "http://127.0.0.1/#v=1&rules=cleaners=3&moves=012246") == expected


def test_boards_are_drawn_for_each_turn(freakwave):
    assert freakwave("replay", "012 246 0", "--no-values", "--boards")[1].count("start (0)") == 4


def test_an_illegal_move_is_named(freakwave):
    status, out, err = freakwave("replay", "012 246 5")
    assert (status, out) == (2, "")
    assert re.fullmatch(r"error: move 7 .* legal actions: 0, 3\n", err)


def test_without_a_table_the_game_is_shown_unmarked(freakwave, tmp_path, monkeypatch):
    monkeypatch.setenv("FW_CACHE_DIR", str(tmp_path))
    assert freakwave("replay", "012", "--no-values")[::2] == (0, "")
    status, out, err = freakwave("replay", "012", "--rule", "cleaners=12")
    assert status == 0
    assert "A cleaner steps from 2 to 3" in out
    assert "freakwave solve --rule cleaners=12" in err
    assert not list(tmp_path.rglob("*.table"))


def test_a_position_that_cannot_arise_is_shown_unmarked(freakwave, small_oracle):
    status, out, err = freakwave("replay", "0/0/0/0/0/0/3 frfrfr c1 - 1 0 0 6", *SMALL)
    assert status == 0
    assert "reaches the rocks" in out
    assert "cannot arise" in err


def test_the_gif_shows_each_position_and_lingers_on_a_swallow(freakwave, small_oracle, tmp_path):
    game = Line.of(State.initial(small_oracle.rules), "001 21")
    assert freakwave("replay", game, "--gif", tmp_path / "game.gif", *SMALL)[0] == 0
    with Image.open(tmp_path / "game.gif") as gif:
        frames = [(f.convert("RGB"), f.info["duration"]) for f in ImageSequence.Iterator(gif)]
    boards = [
        np.array(raster.draw(position_of(state), state.rules, game.events(number)), int)
        for number, state in enumerate(game.states)
    ]
    differences = [
        [np.abs(np.array(frame)[: len(board)] - board).mean() for board in boards]
        for frame, _ in frames
    ]
    assert np.argmin(differences, axis=1).tolist() == list(range(6))
    assert np.min(differences, axis=1).max() < 2
    assert frames[4][1] > 2 * frames[0][1]


def test_a_position_alone_makes_a_still_gif(freakwave, tmp_path):
    assert freakwave("replay", State.initial(), "--gif", tmp_path / "a.gif", "--no-values")[0] == 0
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames == 1


def test_no_file_is_overwritten(freakwave, tmp_path):
    (tmp_path / "game.gif").write_text("mine")
    status, _, err = freakwave("replay", "012", "--gif", tmp_path / "game.gif")
    assert (status, (tmp_path / "game.gif").read_text()) == (2, "mine")
    assert "exists already" in err
