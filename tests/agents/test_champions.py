from pathlib import Path

import pytest

import fw_agents
from fw_agents import policies
from fw_env import Rules
from support import SIDES

PROVED = 5


@pytest.mark.parametrize("side", SIDES)
def test_the_quick_attack_finds_nothing_worse_than_is_published(side, oracle):
    saved = fw_agents.attack("champion", side=side, seed=1, width=2000).saved
    assert saved == PROVED


def test_champions_are_small_and_play_without_a_table(tmp_path, monkeypatch):
    monkeypatch.setenv("FW_CACHE_DIR", str(tmp_path))
    assert fw_agents.match("champion", "random", games=200).cleaners_win_rate.mean > 0.95
    assert fw_agents.match("random", "champion", games=200).waves_win_rate.mean == 1
    assert not (tmp_path / "tables").exists()
    weights = list(Path(policies.__file__).parent.glob("champions/*/weights.safetensors"))
    assert [path.stat().st_size < 2_000_000 for path in weights] == [True, True]


def test_champions_know_their_rules():
    with pytest.raises(ValueError, match="for the default rules"):
        fw_agents.load("champion", rules=Rules(cleaners=5))
