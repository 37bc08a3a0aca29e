"""A run's folder, its checkpoint, and who may write there."""

import hashlib
import itertools
import json
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pydantic
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from fw_agents.files import read_bytes, write_atomically
from fw_agents.training.config import Config
from fw_agents.training.config_files import config_text, load_config
from fw_env import OBSERVATION_LAYOUT
from fw_env.errors import InputError, quote
from fw_env.rules import Side

FORMAT = 1
MAX_CHECKPOINT_BYTES = 8_000_000_000
_PACKAGES = (
    "freak-wave",
    "numpy",
    "numba",
    "gymnasium",
    "torch",
    "stable-baselines3",
    "sb3-contrib",
)


class Progress(pydantic.BaseModel):
    """All of a checkpoint but its tensors."""

    format: int = FORMAT
    phases_done: int = 0
    seconds: float = 0
    rows: list[dict[str, int | float | str]] = []
    best: dict[Side, tuple[float, int]] = {}  # Merit and steps.
    proved: list[Side] = []


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._config = path / "config.yaml"
        self._checkpoint = path / "checkpoint.safetensors"

    @classmethod
    def create(cls, config: Config, name: str) -> "RunFolder":
        """At `config.output`, or under runs/ with `name` and the time. Never over another run."""
        try:
            run = cls(_claim(config.output, name))
            resolved = config.model_copy(update={"output": None})
            write_atomically(run._config, config_text(resolved))
        except OSError as error:
            raise InputError(f"cannot make the run folder: {error}") from None
        description = {
            "format": FORMAT,
            "observation_version": OBSERVATION_LAYOUT.version,
            "python": platform.python_version(),
            "versions": {package: metadata.version(package) for package in _PACKAGES},
        }
        write_atomically(run.path / "run.json", json.dumps(description, indent=2) + "\n")
        return run

    def config(self) -> Config:
        if not self._config.is_file():
            raise InputError(f"{self.path} is no run folder: it has no {self._config.name}")
        return load_config(self._config)

    @contextmanager
    def held(self) -> Iterator[None]:
        """The system drops this lock when its process dies, however it dies."""
        try:
            lock = filelock.FileLock(self.path / ".lock", timeout=0).acquire()
        except filelock.Timeout:
            raise InputError(f"another process is training in {self.path}") from None
        with lock:
            yield

    def save_checkpoint(self, progress: Progress, tensors: dict[str, NDArray[Any]]) -> None:
        arrays = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
        # As a tensor, since safetensors limits the size of its header.
        arrays["progress"] = np.frombuffer(progress.model_dump_json().encode(), np.uint8)
        arrays["sha256"] = np.frombuffer(_digest(arrays), np.uint8)
        write_atomically(self._checkpoint, safetensors.numpy.save(arrays))

    def load_checkpoint(self) -> tuple[Progress, dict[str, NDArray[Any]]]:
        """Empty for a run that was stopped before its first checkpoint."""
        if not self._checkpoint.exists():
            return Progress(), {}
        content = read_bytes(self._checkpoint, MAX_CHECKPOINT_BYTES)
        try:
            tensors = safetensors.numpy.load(content)
            if tensors.pop("sha256").tobytes() != _digest(tensors):
                raise ValueError
            fields = json.loads(tensors.pop("progress").tobytes())
            found = fields["format"]
            if found == FORMAT:
                return Progress.model_validate(fields), tensors
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
            raise InputError(f"{self._checkpoint} is cut or damaged") from None
        raise InputError(
            f"{self._checkpoint} has format {quote(found)}; this release reads {FORMAT}"
        )


def _digest(tensors: dict[str, NDArray[Any]]) -> bytes:
    digest = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {tensor.shape}".encode() + tensor.tobytes())
    return digest.digest()


def check_output(output: str | None) -> None:
    path = None if output is None else Path(output).expanduser()
    if path and path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} exists already: choose another output, or --resume {path}")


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
