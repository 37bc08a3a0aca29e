"""The package as a stranger gets it: in an empty venv, and used outside the checkout."""

import json
import os
import re
import subprocess
import sys
import urllib.request

import pytest

from support import ROOT
from tiny import TINY_WORDS


class Venv:
    def __init__(self, folder):
        self.folder = folder
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)

    def command(self, program, *arguments):
        return [self.folder / "venv" / "bin" / program, *arguments]

    def run(self, *words, status=0, typed=""):
        done = subprocess.run(
            self.command(*words), cwd=self.folder, input=typed, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    def install(self, requirement):
        self.run("pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt", requirement)


def check_grades_champion(venv):
    grades = json.loads(venv.run("freakwave", "eval", "champion", "--games", "100", "--json"))
    assert grades["sides"]["waves"]["results"]["perfect"]["saved"]["mean"] == 5


def check_trains_and_serves(venv):
    venv.run("freakwave", "train", *TINY_WORDS, "output=run")
    assert (venv.folder / "run" / "waves" / "agent.json").exists()
    with subprocess.Popen(
        venv.command("freakwave", "serve", "--port", "0"),
        cwd=venv.folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env={**os.environ, "PYTHONUNBUFFERED": "1"},
    ) as server:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stdout)
            address = next(filter(None, found))[0]
            fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
            page = fetch(address).read().decode()
            assets = re.findall(r'(?:src|href)="/?([\w/.-]+\.(?:js|css))"', page)
            assert assets
            assert all(fetch(f"{address}/{asset}").read() for asset in assets)
        finally:
            server.terminate()


@pytest.fixture
def venv(tmp_path):
    return Venv(tmp_path)


def test_the_wheel(venv):
    subprocess.run([sys.executable, "-m", "build", "--outdir", venv.folder, ROOT], check=True)
    (wheel,) = venv.folder.glob("*.whl")
    venv.install(wheel)
    assert "torch" not in venv.run("pip", "list")
    assert 'pip install ".[train]"' in venv.run("freakwave", "train", status=1)
    assert "saves 5 of 11" in venv.run("freakwave", "solve")
    assert "Round 2" in venv.run("freakwave", "play", typed="0\n0\n0\nquit\n")
    check_grades_champion(venv)
    venv.install(f"{wheel}[train,web]")
    check_trains_and_serves(venv)


def test_a_git_url(venv):
    # The pip that comes with Python 3.11 refuses a URL without a host.
    venv.install(f"freak-wave[train,web] @ git+file://localhost{ROOT}")
    check_grades_champion(venv)
    check_trains_and_serves(venv)
