"""A run's folder, and who may write there."""

import itertools
import json
import platform
import shlex
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import metadata
from pathlib import Path

import filelock

from fw_agents.config.files import config_text, load_config
from fw_agents.config.settings import Config
from fw_agents.files import write_atomically
from fw_agents.policies.storage import Agent
from fw_agents.training.checkpoints import FORMAT, Checkpoint, read_checkpoint, write_checkpoint
from fw_env import OBSERVATION_LAYOUT
from fw_env.errors import InputError
from fw_env.locks import file_lock

_PACKAGES = (
    "freak-wave",
    "numpy",
    "numba",
    "gymnasium",
    "torch",
    "stable-baselines3",
    "sb3-contrib",
)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._config = path / "config.yaml"
        self._checkpoint = path / "checkpoint.safetensors"
        self._result = path / "result.json"

    @classmethod
    def create(cls, config: Config, name: str) -> "RunFolder":
        """At `config.output`, or under runs/ with `name` and the time. Never over another run."""
        try:
            run = cls(_claim(config.output, name))
            run.write_config(config)
        except OSError as error:
            raise InputError(f"cannot make the run folder: {error}") from None
        description = {
            "format": FORMAT,
            "observation_version": OBSERVATION_LAYOUT.version,
            "python": platform.python_version(),
            "versions": {
                name: installed.version
                for name in _PACKAGES
                for installed in metadata.distributions(name=name)
            },
        }
        write_atomically(run.path / "run.json", json.dumps(description, indent=2) + "\n")
        return run

    def config(self) -> Config:
        if not self._config.is_file():
            raise InputError(f"{self.path} is no run folder: it has no {self._config.name}")
        return load_config(self._config, warn=False)

    def write_config(self, config: Config) -> None:
        write_atomically(self._config, config_text(config.model_copy(update={"output": None})))

    @contextmanager
    def held(self) -> Iterator[None]:
        """The system drops this lock when its process dies, however it dies."""
        with ExitStack() as stack:
            try:
                stack.enter_context(file_lock(self.path / ".lock", timeout=0))
            except filelock.Timeout:
                raise InputError(f"another process is training in {self.path}") from None
            yield

    def write_checkpoint(self, checkpoint: Checkpoint) -> None:
        self._result.unlink(missing_ok=True)  # Those grades are of earlier weights.
        write_checkpoint(self._checkpoint, checkpoint)

    def read_checkpoint(self) -> Checkpoint | None:
        """None for a run that was stopped before its first checkpoint."""
        if not self._checkpoint.exists():
            return None
        return read_checkpoint(self._checkpoint, self.config().reward)

    def write_result(self, text: str) -> None:
        write_atomically(self._result, text + "\n")

    def is_unfinished(self) -> bool:
        return self._checkpoint.exists() and self._config.exists() and not self._result.exists()

    def last_agents(self) -> list[Agent]:
        """From the checkpoint, which is whole at every instant, even while the run goes on."""
        config, checkpoint = self.config(), self.read_checkpoint()
        return [
            Agent(policy, config.rules, side, {"steps": checkpoint.state.steps_of(side)})
            for side, policy in (checkpoint.policies("last") if checkpoint else {}).items()
            if checkpoint and side in config.kept_sides
        ]


def resume_flag(path: Path) -> str:
    return f"--resume {shlex.quote(str(path))}"


def check_output(output: str | None) -> None:
    path = None if output is None else Path(output).expanduser()
    if path and path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} exists already: choose another output, or {resume_flag(path)}")


def _claim(output: str | None, name: str) -> Path:
    if output is not None:
        check_output(output)
        path = Path(output).expanduser()
        path.mkdir(parents=True, exist_ok=True)
        (path / ".lock").touch(exist_ok=False)  # Of two runs that got this far, one fails here.
        return path
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    Path("runs").mkdir(exist_ok=True)
    for number in itertools.count(1):
        path = Path("runs", stem if number == 1 else f"{stem}-{number}")
        try:
            path.mkdir()
        except FileExistsError:
            continue
        return path
    raise AssertionError("unreachable")
