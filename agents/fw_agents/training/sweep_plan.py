"""A sweep's config, and the trials that it stands for."""

import hashlib
import itertools
import math
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field

from fw_agents.training.config import FORMAT, Config, Count, Section
from fw_agents.training.config_files import load_config, overridden, read_yaml, validated
from fw_env.errors import InputError

MAX_TRIALS = 10_000


class _SweepFile(Section):
    format: Count = Field(FORMAT, ge=FORMAT, le=FORMAT)
    base: str | dict[str, Any] = {}  # noqa: RUF012
    grid: dict[str, list[Any]] = {}  # noqa: RUF012
    seeds: list[Count] = Field([0, 1, 2], min_length=1)


class Trial(NamedTuple):
    setting: str
    config: Config

    @property
    def name(self) -> str:
        """Follows from the config, so a changed sweep reuses just the trials that it shares.

        Defaults are left out of the hash, so that a key added in a later release changes no name.
        """
        text = self.config.model_dump_json(exclude_defaults=True)
        return f"{hashlib.sha256(text.encode()).hexdigest()[:12]}-seed{self.config.seed}"


def read_sweep(path: Path) -> list[Trial]:
    """Every trial's config is checked here, before any of them runs.

    `base` is a training config, or its path from the sweep's folder. So is each value of the
    grid's key `config`, which goes over the base.
    """
    sweep = validated(_SweepFile, read_yaml(path))
    count = math.prod(map(len, sweep.grid.values())) * len(sweep.seeds)
    if not 1 <= count <= MAX_TRIALS:
        raise InputError(f"a sweep has 1 to {MAX_TRIALS:,} trials, and {path} has {count:,}")
    base = read_yaml(path.parent / sweep.base) if isinstance(sweep.base, str) else sweep.base
    if taken := {"seed", "output"} & set(sweep.grid):
        raise InputError(f"the grid cannot vary {min(taken)}: the sweep sets it for each trial")
    trials = []
    for values in itertools.product(*sweep.grid.values()):
        chosen = dict(zip(sweep.grid, values, strict=True))
        words = [Path(str(v)).stem if k == "config" else f"{k}={v}" for k, v in chosen.items()]
        layer = read_yaml(path.parent / str(chosen.pop("config"))) if "config" in chosen else {}
        tree = overridden(overridden(overridden({}, base), layer), chosen)
        trials += [
            Trial(" ".join(words) or "base", load_config(tree, {"seed": seed, "output": None}))
            for seed in sweep.seeds
        ]
    if len({trial.name for trial in trials}) < len(trials):
        raise InputError(f"{path} has the same trial twice: a seed or a value of the grid repeats")
    return trials
