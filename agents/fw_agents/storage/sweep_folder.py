"""The runs in a sweep's folder, by their setting."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from fw_agents.common.tensors import checksum
from fw_agents.config.loading import flattened
from fw_agents.storage.files import read_agent
from fw_agents.storage.run_folder import RunFolder
from fw_env.errors import InputError
from fw_env.specs import split_path

# These change the defaults of other keys, so they are the ones that a grid has varied.
_LEADING_KEYS = ("method", "starts.positions", "cpu_seconds", "phase_steps")
_NO_SETTINGS = ("seed", "processes")


def runs_by_setting(spec: str | os.PathLike[str]) -> dict[str, list[str]]:
    """For each setting, a spec for each seed, with the options of `spec`. A setting is named by
    the keys that tell it from the others. A path that is no sweep's has none."""
    folder, options = split_path(spec)
    trials = []
    for path in sorted(Path(folder).glob("trials/[!.]*/config.yaml")):
        settings = settings_of(path.parent)
        trials.append((settings["seed"], settings, f"{path.parent}:{options}".removesuffix(":")))
    trials.sort(key=lambda trial: trial[0])
    keys = telling_keys([settings for _, settings, _ in trials])
    runs: dict[str, list[str]] = {}
    for _, settings, run in trials:
        runs.setdefault(_name(settings, keys), []).append(run)
    return dict(sorted(runs.items()))


def settings_of(run: Path) -> dict[str, Any]:
    """A trial's settings by their keys, with a hash of the code and agents that they name."""
    config = RunFolder(run).config()
    settings = flattened(config)
    with suppress(InputError):  # Grading a damaged agent says so, and the others go on.
        sources = read_agent(run / config.kept_sides[0]).description.trained.get("sources")
        if sources:
            settings["sources"] = checksum({}, repr(sorted(sources.items())))[:8]
    return settings


def telling_keys(settings: list[dict[str, Any]]) -> list[str]:
    """Those that tell apart what the keys before them do not, in the order of a config."""
    every = dict.fromkeys(key for each in settings for key in each if key not in _NO_SETTINGS)
    telling: list[str] = []
    count = 1
    for key in (*_LEADING_KEYS, *every):
        names = {_name(each, [*telling, key]) for each in settings}
        if len(names) > count:
            telling.append(key)
            count = len(names)
    return [key for key in every if key in telling]


def _name(settings: dict[str, Any], keys: list[str]) -> str:
    return " ".join(f"{key}={settings[key]}" for key in keys if key in settings) or "base"
