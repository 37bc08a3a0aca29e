import copy
import importlib.util

import gymnasium
import numpy as np
import pytest
from pettingzoo.test import render_test
from PIL import Image, ImageDraw, ImageFont

import fw_env
from fw_env import Rules
from fw_env.adapters import rendering
from fw_env.drawing.raster import draw_scene
from fw_env.drawing.scene import WIDTH, Label
from support import random_game


@pytest.fixture
def quick_window(monkeypatch):
    assert importlib.util.find_spec("pygame"), 'install the extra "window"'
    monkeypatch.setattr(rendering, "FRAMES_PER_SECOND", 1000)


def test_pettingzoo_render_check_passes(quick_window):
    render_test(fw_env.env)
    assert fw_env.env().metadata["render_modes"] == ["ansi", "rgb_array", "human"]


def test_an_env_with_an_open_window_can_be_copied(quick_window):
    env = fw_env.env(render_mode="human")
    env.reset()
    twin = copy.deepcopy(env)
    env.close()
    twin.step(0)
    twin.close()
    assert (env.moves, twin.moves) == ("", "0")


@pytest.mark.parametrize("mode", ["ansi", "rgb_array"])
def test_every_move_changes_the_headless_frame(mode, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    env, frames = fw_env.env(render_mode=mode, cleaners=2), []
    for state in random_game(Rules(cleaners=2), 0)[:-1]:
        env.reset(options={"state": state})
        frames.append(np.asarray(env.render()))
    assert len({frame.tobytes() for frame in frames}) == len(frames) > 10
    assert mode == "ansi" or frames[0].std(axis=(0, 1)).min() > 20


def test_gymnasium_views_render():
    envs = gymnasium.make_vec("fw_env/FreakWave-v0", num_envs=2, render_mode="rgb_array")
    env = gymnasium.make("fw_env/FreakWave-v0", render_mode="rgb_array")
    envs.reset()
    env.reset()
    assert np.array_equal(envs.render(), [env.render()] * 2)


@pytest.mark.parametrize("text", ["", "just 3: (go)!"])
@pytest.mark.parametrize(("anchor", "pillows"), [("start", "lm"), ("middle", "mm"), ("end", "rm")])
def test_a_label_has_the_pixels_of_pillows_own_text(text, anchor, pillows):
    expected = Image.new("RGB", (2 * WIDTH, 80))
    ImageDraw.Draw(expected).text((600, 40), text, "orange", ImageFont.load_default(38), pillows)
    drawn = draw_scene({"words": [Label(300, 20, text, 19, "orange", anchor)]}, 40)
    assert drawn.tobytes() == expected.reduce(2).tobytes()
