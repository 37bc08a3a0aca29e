"""What a comparison grades: each method's runs and their snapshots, and what is stored about them.

Nothing here runs a user's code.
"""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from fw_agents.common.tensors import checksum
from fw_agents.policies.player import name_of
from fw_agents.storage.agents import Agent
from fw_agents.storage.files import DESCRIPTION, read_agent
from fw_agents.storage.run_folder import RunFolder
from fw_agents.storage.sweep_folder import runs_by_setting, settings_of, telling_keys
from fw_env.errors import InputError, check_choice, quote
from fw_env.rules import SIDES, Side
from fw_env.specs import PolicySpec, check_exists, is_named, matching, split_path

MAX_METHODS = 200
MAX_SEEDS = 200
UNITS = ("steps", "cpu_seconds")
Methods = Mapping[str, Iterable[PolicySpec] | PolicySpec] | str | os.PathLike[str]


class Entry(NamedTuple):
    """A run, or one of its snapshots.

    Attributes:
        spent: Its `UNITS` of training; None where they are not known.
        content: Equal only for two that play alike.
        settings: The keys that its sweep varies, by their columns' names.
    """

    method: str
    run: str
    spec: PolicySpec
    is_snapshot: bool
    spent: dict[str, Any]
    content: object
    settings: dict[str, Any]

    @property
    def checkpoint(self) -> object:
        """Equal for a run and the snapshot that it has kept."""
        return self.method, self.run, self.spent["steps"], self.content


def entries_of(
    methods: Methods, side: Side | None, curves: str | None
) -> tuple[list[Entry], str | None]:
    """The runs in the order given, then any snapshots. Also the column that `curves` names."""
    specs = [(method, spec) for method, seeds in _specs_of(methods).items() for spec in seeds]
    runs = [_run_of(spec) for _, spec in specs]
    trials: dict[object, dict[str, Any]] = {
        run: settings_of(run) for run in runs if isinstance(run, Path) and _is_trial(run)
    }
    keys = telling_keys(list(trials.values()))
    entries = []
    for (method, spec), run in zip(specs, runs, strict=True):
        check_exists(spec)
        settings = {_column_of(key): trials.get(run, {}).get(key) for key in keys}
        spent, content = _stored(spec)
        if spent["cpu_seconds"] is None and isinstance(run, Path):
            with suppress(InputError):
                spent["cpu_seconds"] = RunFolder(run).read_result().get("cpu_seconds")
        entries.append(Entry(method, name_of(spec), spec, False, spent, content, settings))
    if curves is None:
        return entries, None
    if curves in UNITS:
        if snapshots := _snapshots(entries, side, curves):
            return entries + snapshots, curves
        if curves not in keys:
            raise InputError(
                "curves need runs with snapshots: train with the setting snapshot_steps"
            )
    numeric = [k for k in keys if all(type(t.get(k) or 0) in (int, float) for t in trials.values())]
    columns = {name: _column_of(key) for key in numeric for name in (key, _column_of(key))}
    chosen = check_choice("unit of the curves", curves, dict.fromkeys([*UNITS, *columns]))
    return entries, columns[chosen]


def _is_trial(run: Path) -> bool:
    return run.parent.name == "trials" and RunFolder(run).has_config()


def _column_of(key: str) -> str:
    return f"config.{key}" if key in ("method", *UNITS) else key


def _specs_of(methods: Methods) -> dict[str, list[PolicySpec]]:
    if isinstance(methods, str | os.PathLike):
        methods = runs_by_setting(methods) or methods
    if not isinstance(methods, Mapping):
        raise InputError(
            "compare takes a dict of methods, as in {'ppo': 'runs/ppo-*', 'mine': [first, second]},"
            f" or a sweep's folder that has trials, not {quote(methods)}"
        )
    if not 1 <= len(methods) <= MAX_METHODS:
        raise InputError(f"a comparison takes 1 to {MAX_METHODS} methods, each with its policies")
    specs: dict[str, list[PolicySpec]] = {}
    for method, given in methods.items():
        if not isinstance(method, str):
            raise InputError(f"a method's name must be text, not {quote(method)}")
        is_one = isinstance(given, str) or callable(given) or not isinstance(given, Iterable)
        patterns: Any = [given] if is_one else given
        seeds = specs[method] = [spec for pattern in patterns for spec in matching(pattern)]
        if not 1 <= len(seeds) <= MAX_SEEDS:
            raise InputError(f"{quote(method)} must have 1 to {MAX_SEEDS} seeds, not {len(seeds)}")
        seen: dict[object, PolicySpec] = {}
        for spec in seeds:
            run = _run_of(spec)
            if run in seen:
                name = quote(name_of(spec))
                first = quote(name_of(seen[run]))
                raise InputError(
                    f"{name} stands twice in {quote(method)}: it is the same seed as {first}"
                )
            seen[run] = spec
    return specs


def _run_of(spec: PolicySpec) -> object:
    """Equal for two specs of one training run, whichever of its agents and options they name."""
    if not isinstance(spec, str | os.PathLike):
        return id(spec)
    if is_named(spec):
        return spec
    path = Path(os.path.realpath(split_path(spec)[0]))
    if run := RunFolder.containing(path):
        return run.path
    return path.parent if path.name in SIDES else path


def _stored(spec: PolicySpec) -> tuple[dict[str, Any], object]:
    """An entry's `spent` and `content`."""
    run = _run_of(spec)
    if isinstance(run, Path):
        path, options = split_path(name_of(spec))
        with suppress(InputError, OSError):  # Grading it will say what is wrong.
            if agents := _agents_in(Path(path)):
                facts = [agent.description.trained for agent in agents]
                latest = max(facts, key=lambda each: each.get("steps", 0))
                content = run, options, *map(_content_of, agents)
                return {unit: latest.get(unit) for unit in UNITS}, content
    return dict.fromkeys(UNITS), object()


def _agents_in(path: Path) -> list[Agent]:
    if RunFolder(path).is_unfinished():
        return RunFolder(path).checkpoint_agents("last")
    folders = [path, *(path / side for side in SIDES)]
    return [read_agent(folder) for folder in folders if (folder / DESCRIPTION).exists()]


def _content_of(agent: Agent) -> str:
    return checksum(agent.tensors, agent.description.model_dump_json(exclude={"trained", "sha256"}))


def _snapshots(runs: list[Entry], side: Side | None, unit: str) -> list[Entry]:
    """Each run's, in order. A fixed baseline has none, and gets no curves."""
    found = [_snapshots_of(run, side, unit) for run in runs]
    with_curves = {run.method for run, own in zip(runs, found, strict=True) if own}
    for run, own in zip(runs, found, strict=True):
        if run.method in with_curves and not own:
            raise InputError(f"{quote(run.run)} has no snapshots, but other seeds of its method do")
    return [snapshot for own in found for snapshot in own]


def _snapshots_of(entry: Entry, side: Side | None, unit: str) -> list[Entry]:
    """They play with the options of the run's spec."""
    run = _run_of(entry.spec)
    if not isinstance(run, Path):
        return []
    path, options = split_path(entry.run)
    found = []
    for folder in {f for s in ([side] if side else SIDES) for f in RunFolder(run).snapshots(s)}:
        shown = folder if Path(path).is_absolute() else os.path.relpath(folder)
        spec = f"{shown}:{options}".removesuffix(":")
        spent, content = _stored(spec)
        if spent[unit] is None and spent["steps"] is not None:
            raise InputError(f"the snapshot {folder} does not record its {unit}")
        found.append(entry._replace(spec=spec, is_snapshot=True, spent=spent, content=content))
    return sorted(found, key=lambda each: (each.spent[unit] or 0, each.spec))
