"""A run's folder, and who may write there."""

import itertools
import json
import os
import platform
import re
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock
import yaml

from fw_agents.common.files import (
    PATIENCE_SECONDS,
    opening,
    patiently,
    read_bytes,
    shell_word,
    write_atomically,
)
from fw_agents.common.tensors import checksum
from fw_agents.config import settings
from fw_agents.config.loading import read_config
from fw_agents.config.methods import named_methods, outside_method
from fw_agents.config.settings import SELF_PLAY, Config
from fw_agents.config.yaml_text import read_yaml
from fw_agents.learners.protocol import code_of_learner, hashes_of_code
from fw_agents.policies.network_policy import NetworkPolicy
from fw_agents.policies.player import player_of
from fw_agents.storage.agents import Agent
from fw_agents.storage.checkpoints import FORMAT, Checkpoint, read_checkpoint
from fw_agents.storage.starts import read_starts, starts_to_bytes
from fw_env import OBSERVATION_LAYOUT, StateArray
from fw_env.errors import InputError
from fw_env.folders import file_lock
from fw_env.options import read_value
from fw_env.rules import Side
from fw_env.specs import PolicySpec, is_named, load, outside_code, split_path

_AGENTS = re.compile(r"\.|(last/?|(snapshots|proved)/\d+/?)?((cleaners|waves)(/[\w.]+)?)?")
MAX_RESULT_BYTES = 10_000_000
_PACKAGES = "freak-wave numpy numba gymnasium torch stable-baselines3 sb3-contrib"


class RunFolder:
    """Knows the names of a run's files. Making one touches none of them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._config = path / "config.yaml"
        self._checkpoint = path / "checkpoint.safetensors"
        self.result = path / "result.json"
        self.regrets = path / "regrets.safetensors"
        self._starts = path / "starts.safetensors"

    @classmethod
    def containing(cls, path: Path) -> "RunFolder | None":
        """The run that `path` is, or whose agents, or files of those, it names."""
        path = Path(os.path.realpath(path))
        for folder in path, *path.parents:
            if _AGENTS.fullmatch(path.relative_to(folder).as_posix()) and cls(folder).is_run():
                return cls(folder)
        return None

    def is_run(self) -> bool:
        return self._config.is_file() and (self.path / "run.json").is_file()

    def folder_of(self, which: str | int) -> Path:
        """For the "best" agents, the "last" ones, or the snapshots after so many steps."""
        return self.path / {"best": "", "last": "last"}.get(str(which), f"snapshots/{which}")

    def snapshots(self, side: Side) -> list[Path]:
        """The folders of those that have an agent for `side`, in no order."""
        return [folder.parent for folder in self.path.glob(f"snapshots/*/{side}")]

    def has_config(self) -> bool:
        """Whether a run has begun here, so that it can be resumed."""
        return self._config.is_file()

    def config(self) -> Config:
        """The run's settings as they are stored. This imports no method."""
        if not self.has_config():
            raise InputError(f"{self.path} is no run folder: it has no {self._config.name}")
        return read_config(self._config)

    def write_config(self, config: Config) -> None:
        """From here on the run can be resumed. Until here, its folder still counts as empty."""
        tree = config.model_copy(update={"output": None}).model_dump()
        write_atomically(self._config, yaml.safe_dump(tree, sort_keys=False))
        if (self.path / "run.json").exists():
            return
        description = {
            "format": FORMAT,
            "newest_config_format": settings.FORMAT,
            "observation_version": OBSERVATION_LAYOUT.version,
            "python": platform.python_version(),
            "versions": {
                name: installed.version
                for name in _PACKAGES.split()
                for installed in metadata.distributions(name=name)
            },
        }
        write_atomically(self.path / "run.json", json.dumps(description, indent=2) + "\n")

    def release_format(self) -> int:
        """The config format whose defaults the run had, unless it asked for older ones."""
        written = int(read_yaml(self._config)["format"])
        return int(read_yaml(self.path / "run.json").get("newest_config_format", written))

    def write_starts(self, starts: StateArray) -> None:
        """Before the config, so that a run which can be resumed has them."""
        content = starts_to_bytes(starts)
        if self._starts.exists() and self._starts.read_bytes() != content:
            raise InputError(f"{self._starts} holds other positions: choose another output")
        write_atomically(self._starts, content)

    def read_starts(self, config: Config) -> StateArray | None:
        return read_starts(self._starts, config.rules) if config.starts.positions else None

    @contextmanager
    def held(self) -> Iterator[None]:
        """The system drops this lock when its process dies, however it dies."""
        with ExitStack() as stack:
            try:
                stack.enter_context(file_lock(self.path / ".lock", timeout=0))
            except filelock.Timeout:
                raise InputError(f"another process is training in {self.path}") from None
            yield

    def has_checkpoint(self) -> bool:
        return self._checkpoint.exists()

    def write_checkpoint(self, checkpoint: Checkpoint, patience: float = PATIENCE_SECONDS) -> None:
        self.remove_result(patience)  # Those grades are of earlier weights.
        write_atomically(self._checkpoint, checkpoint.to_bytes(), patience)

    def read_checkpoint(self) -> Checkpoint | None:
        """None for a run that was stopped before its first checkpoint."""
        return read_checkpoint(self._checkpoint, self.config()) if self.has_checkpoint() else None

    def read_result(self) -> dict[str, Any]:
        content = read_bytes(self.result, MAX_RESULT_BYTES)
        with opening(self.result, "result"):
            return dict(json.loads(content))

    def remove_result(self, patience: float = PATIENCE_SECONDS) -> None:
        patiently(lambda: self.result.unlink(missing_ok=True), patience)
        patiently(lambda: self.regrets.unlink(missing_ok=True), patience)

    def is_unfinished(self) -> bool:
        """Whether its checkpoint is newer than the agents beside it may be."""
        return self._checkpoint.exists() and self._config.exists() and not self.result.exists()

    def checkpoint_agents(self, which: str, *, only_kept: bool = True) -> list[Agent]:
        """The "last" or the "best". The checkpoint is whole at every instant of a run."""
        config = self.config()
        agents = read_checkpoint(self._checkpoint, config).by_side(which)
        return [
            self.completed(agents[s]) for s in agents if s in config.kept_sides or not only_kept
        ]

    def completed(self, agent: Agent) -> Agent:
        """Before 1.2, an agent did not carry the config of its run."""
        if agent.description.settings is None:
            with suppress(InputError):  # It plays without.
                config = self.config()
                tree = config.model_dump(exclude={"output"}) | read_value(config.sections)
                return agent.changed(settings=tree)
        return agent

    def check_empty(self) -> None:
        """Refuse a folder in which a new run could overwrite anything."""
        path = self.path
        if not path.exists():
            return
        # What a start that failed may have left.
        ours = (".lock", ".partial-starts.safetensors", self._starts.name, ".partial-config.yaml")
        if not path.is_dir() or any(each.name not in ours for each in path.iterdir()):
            raise InputError(
                f"{path} exists already: choose another output, or {self._resume_flags(False)}"
            )

    def resume_command(self, *, trust: bool) -> str:
        """To paste into a shell, in which the environment may not be active."""
        return f"{program()} train {self._resume_flags(trust)}"

    def names_outside_code(self) -> bool:
        """Whether its config does, so that a command may need --trust to open it."""
        with suppress(InputError):
            return bool(code_of_run(self.config()))
        return False

    def _resume_flags(self, trust: bool) -> str:
        flag = " --trust" if trust or self.names_outside_code() else ""
        return f"--resume {shell_word(str(self.path))}{flag}"


def program() -> str:
    """The first word of our commands, for a shell in which the environment may not be active."""
    script = shutil.which("freakwave", path=Path(sys.executable).parent)
    return shell_word(script) if script and not shutil.which("freakwave") else "freakwave"


def code_of_run(config: Config) -> list[str]:
    """The code beyond Freak Wave's own that a config names."""
    specs = [outside_code(spec) for spec in (config.opponent, config.init) if spec]
    others = [outside_method(name) for name in config.sections if name in named_methods()]
    return list(dict.fromkeys([*code_of_learner(config), *filter(None, specs + others)]))


def as_the_run_reads_it(spec: str, config: Config) -> PolicySpec:
    """Its `opponent` or `init`. Up to format 3, a zip declares nothing, and samples only if the
    spec says so."""
    path, options = split_path(spec)
    if config.format > 3 or is_named(spec) or not path.lower().endswith(".zip"):
        return spec
    policy = load(spec)
    if not isinstance(policy, NetworkPolicy):  # It searches.
        return spec
    return NetworkPolicy(policy.network, sample="sample" in options and not policy.deterministic)


def sources_of(config: Config, starts: StateArray | None = None) -> dict[str, str]:
    """Hashes of what a config only names, as far as it is on this machine: code, agents and
    positions. `starts` are those positions, if they have been read."""
    hashes = hashes_of_code(code_of_run(config))
    path = config.starts.positions
    if path:
        with suppress(InputError):
            starts = starts or read_starts(path, config.rules)
            hashes[path] = checksum({"codes": starts.codes})
    for spec in {config.opponent, config.init} - {*hashes, *SELF_PLAY}:
        if spec and not is_named(spec):
            with suppress(InputError):
                policy = load(as_the_run_reads_it(spec, config))
                content = player_of(policy, None, config.rules).fingerprint()
                if content:
                    hashes[spec] = content
    return hashes


def new_run_folder(name: str) -> RunFolder:
    """Under runs/, with `name` and the time."""
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    Path("runs").mkdir(exist_ok=True)
    for number in itertools.count(1):
        path = Path("runs", stem if number == 1 else f"{stem}-{number}")
        with suppress(FileExistsError):
            path.mkdir()
            break
    return RunFolder(path)
