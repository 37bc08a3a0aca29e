"""It starts only in long runs, so these lower that limit."""

import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import fw_agents
import fw_env
from fw_agents.config.loading import load_config
from fw_agents.training import worker
from fw_agents.training.phases import Outside
from support import ROOT

pytestmark = pytest.mark.slow
QUICK = {"method": "learners:Declaring", "rules": {"cleaners": 1}, "steps": 4, "grade": False}
SCRIPT = """
import sys
sys.path[:0] = {path!r}
import fw_agents
from fw_agents.training import worker
worker._WORTH_A_PROCESS, worker.usable_cores = 0, lambda: 2
seen = set()
callbacks = [lambda report: seen.add(report.figures["process"])]
fw_agents.train(**{settings!r}, callbacks=callbacks, output="run")
print(len(seen), "processes")
"""


@pytest.fixture(autouse=True)
def even_in_short_runs(monkeypatch):
    monkeypatch.setattr(worker, "_WORTH_A_PROCESS", 0)
    monkeypatch.setattr(worker, "usable_cores", lambda: 2)


def start_script(folder, **settings):
    """A Python that finds all through `sys.path`, talks as it starts, and has no main guard."""
    (folder / "site").mkdir()
    (folder / "site" / "sitecustomize.py").write_text("print('Welcome to the cluster')")
    script = SCRIPT.format(path=[str(ROOT / "tests"), *sys.path], settings=QUICK | settings)
    (folder / "script.py").write_text(script)
    return subprocess.Popen(
        [Path(sys.executable).resolve(), "script.py"],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(folder / "site")},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def test_it_starts_from_wherever_the_first_one_can_and_leaks_nothing(tmp_path):
    with start_script(tmp_path, options={"crash": "lock"}) as script:
        output = script.communicate(timeout=300)[0]
    assert "2 processes\n" in output
    assert "leaked" not in output


def test_it_ends_with_its_parent_in_the_middle_of_a_phase(tmp_path):
    file = tmp_path / "waves.pid"
    with start_script(tmp_path, options={"crash": "sleep"}) as script:
        while not (file.exists() and file.read_text().endswith("\n")):
            assert script.poll() is None
            time.sleep(0.05)
        second = psutil.Process(int(file.read_text()))
        script.kill()
        assert second.pid != script.pid
        script.communicate(timeout=60)  # The pipe stays open as long as any child lives.
    assert not second.is_running() or second.status() == psutil.STATUS_ZOMBIE


def test_its_real_error_is_passed_on(tmp_path):
    with pytest.raises(KeyError, match="the real cause") as raised:
        fw_agents.train(**QUICK, options={"crash": "raise"}, output=tmp_path / "a")
    assert "in learn" in str(raised.value.__cause__)
    assert "phase 0 of the waves" in raised.value.__notes__[0]
    with pytest.raises(fw_env.FreakWaveError, match=r"EXIT\(3\).*processes=1"):
        fw_agents.train(**QUICK, options={"crash": "exit"}, output=tmp_path / "b")


@pytest.mark.parametrize(
    ("settings", "wanted"),
    [
        ({}, True),
        ({"network.module": "modules:Noisy"}, True),
        ({"network.module": "__main__:Mine"}, False),
        ({"device": "cuda:0"}, False),
        ({"method": "learners:Counting"}, False),
        ({"method": "value_iteration"}, False),
    ],
)
def test_when_it_is_used(settings, wanted):
    assert worker.wants_worker(load_config(settings), Outside()) == wanted
