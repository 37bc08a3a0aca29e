"""The package as a stranger gets it: in an empty venv, and used outside the checkout."""

import json
import os
import subprocess
import sys
import tomllib

import pytest

from installed import jobs
from support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
# By the pins that they need. One venv takes them all in turn, the light ones first, so that a
# heavy one is not yet there to supply what a light one forgot to declare.
EXTRAS = {
    "constraints.txt": "window web parquet onnx plots openspiel pgx mctx train sweep",
    "tests/integrations/constraints-integrations.txt": "minari inspect torchrl tianshou trl",
    "tests/integrations/constraints-rllib.txt": "rllib",
}
# Their jobs are make targets, in a clone.
FOR_CLONES = {"benchmark", "dev", "docs"}


class Venv:
    def __init__(self, folder):
        self.folder = folder
        self.environment = {**os.environ, "PYTHONUNBUFFERED": "1", "RAY_ENABLE_AUTO_CONNECT": "0"}
        self.environment["HF_HUB_DISABLE_TELEMETRY"] = "1"
        self.environment.pop("PYTHONPATH", None)
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)

    def command(self, program, *arguments):
        return [self.folder / "venv" / "bin" / program, *map(str, arguments)]

    def run(self, *words, status=0, typed=""):
        done = subprocess.run(
            self.command(*words),
            cwd=self.folder,
            env=self.environment,
            input=typed,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    def python(self, code):
        """The last line that it prints."""
        return self.run("python", "-c", code).strip().rpartition("\n")[2]

    def json(self, *arguments):
        return json.loads(self.run("freakwave", *arguments, "--json"))

    def install(self, requirement, pins="constraints.txt"):
        self.run("pip", "install", "-q", "--no-compile", "--constraint", ROOT / pins, requirement)


@pytest.fixture
def venv(tmp_path):
    return Venv(tmp_path)


def check_core(venv):
    assert venv.python("import fw_env; print(fw_env.__file__)").startswith(str(venv.folder))
    assert venv.run("freakwave", "--version") == f"freak-wave {PROJECT['version']}\n"
    jobs.core(venv)


def install_wheel(venv):
    subprocess.run([sys.executable, "-m", "build", "--outdir", venv.folder, ROOT], check=True)
    (wheel,) = venv.folder.glob("*.whl")
    venv.install(wheel)
    return wheel


def test_the_wheel(venv):
    install_wheel(venv)
    check_core(venv)


def test_the_wheel_with_every_extra(venv):
    wheel = install_wheel(venv)
    for pins, extras in EXTRAS.items():
        for extra in extras.split():
            venv.install(f"{wheel}[{extra}]", pins)
            getattr(jobs, extra)(venv)


def test_a_git_url_with_every_extra(venv):
    # The pip that comes with Python 3.11 refuses a URL without a host.
    url = f"git+file://localhost{ROOT}"
    venv.install(f"freak-wave @ {url}")
    check_core(venv)
    # Several extras at once, as pip clones and builds anew for each install.
    for pins, extras in EXTRAS.items():
        venv.install(f"freak-wave[{extras.replace(' ', ',')}] @ {url}", pins)
        for extra in extras.split():
            getattr(jobs, extra)(venv)


def test_no_extra_is_left_out():
    tested = set(" ".join(EXTRAS.values()).split())
    assert tested | FOR_CLONES == set(PROJECT["optional-dependencies"])
