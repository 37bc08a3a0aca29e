"""From a spec (a name, a path, `FILE.py:attribute` or `module:attribute`) to a policy."""

import functools
import glob
import importlib.util
import inspect
import os
import re
import sys
from collections.abc import Callable
from importlib import metadata
from typing import Any

from fw_env.erring import ErringPolicy
from fw_env.errors import InputError, check_flag, check_number, check_seed, listing, quote, unknown
from fw_env.options import (
    IMPORT_PATH,
    attribute_of,
    import_attribute,
    parameters_of,
    read_arguments,
    read_pairs,
    read_value,
)
from fw_env.policy import Policy, RandomPolicy, check_fit, reseed, under_rules
from fw_env.python_files import import_file
from fw_env.rules import Rules, Side, check_rules, check_side

PolicySpec = str | os.PathLike[str] | Policy
Factory = Callable[..., Policy]

ENTRY_POINT_GROUP = "fw_env.policies"
_PATH_ENTRY = "saved"  # The entry that opens paths; fw_agents provides it.
_MAX_SPEC = 4096
_ERROR_RATE = "error_rate"  # The option that every spec takes.
_COLON_BEFORE_OPTIONS = re.compile(r"(?<=.):(?=[^:/\\]*=)")


@functools.cache
def _entries() -> dict[str, metadata.EntryPoint]:
    return {entry.name: entry for entry in metadata.entry_points(group=ENTRY_POINT_GROUP)}


def policy_names() -> list[str]:
    """The names that a spec may begin with, those of other packages included."""
    return sorted({"random", *_entries()} - {_PATH_ENTRY})


def load(
    spec: PolicySpec,
    *,
    rules: Rules | None = None,
    side: Side | None = None,
    seed: int = 0,
    allow_other_rules: bool = False,
    trust: bool = False,
) -> Policy:
    """The policy that `spec` names, seeded, and checked against `rules` and `side`.

    A spec is `name[:key=value,...]`, a path (which may take options too), `FILE.py:attribute` or
    `module:attribute`, tried in that order. A policy stands for itself. Every spec takes the option
    `error_rate`, the share of its moves that are uniformly random, as in
    `my_agent:policy:error_rate=0.1`.

    A file is run anew each time, with your rights. Its `import` statements find the modules in its
    folder first, and it has copies of those to itself. While it is imported, and no longer, that
    folder is the working folder of the whole process, so that it finds the weights beside it.

    Args:
        rules: If not given, a policy that declares its rules keeps them.
        allow_other_rules: Accept a policy that was made for other rules or the other side.
        trust: Let a saved agent import the outside code that it names.
    """
    checked = check_rules(rules)
    seed = check_seed(seed)
    side = None if side is None else check_side(side)
    if isinstance(spec, str | os.PathLike):
        context = {"rules": checked, "side": side, "seed": seed}
        policy = _resolve(spec, context, trust=check_flag("trust", trust))
    else:
        policy = spec
    _check_callable(policy, spec)
    if not check_flag("allow_other_rules", allow_other_rules):
        check_fit(policy, None if rules is None else checked, side)
    elif rules is not None:
        policy = under_rules(policy, checked)
    return reseed(policy, seed)


def _check_callable(policy: Policy, spec: PolicySpec) -> None:
    if not callable(policy) or inspect.isclass(policy):
        raise InputError(
            f"{quote(spec)} is no policy: expected a spec, or a callable (observations, masks)"
        )
    try:
        signature = inspect.signature(policy, follow_wrapped=False)
    except (TypeError, ValueError):  # Compiled code may have none.
        return
    try:
        signature.bind("observations", "masks")
    except TypeError:
        raise InputError(
            f"{quote(spec)} takes ({listing(signature.parameters)}), but a policy takes a batch:"
            " (observations [n, 84], masks [n, 7]), and returns n actions"
        ) from None


def is_named(spec: PolicySpec) -> bool:
    """Whether `spec` is a name, whose policy is made for the rules that it is loaded under."""
    return isinstance(spec, str) and spec.partition(":")[0] in ("random", *_entries())


def outside_code(spec: str) -> str | None:
    """The code beyond Freak Wave's own that loading `spec` would import."""
    if is_named(spec):
        entry = _entries().get(spec.partition(":")[0])
        return None if entry is None or entry.module.startswith("fw_agents.") else entry.value
    path, _ = split_path(spec)
    return path if python_file(path) or IMPORT_PATH.fullmatch(path) else None


def split_path(spec: str | os.PathLike[str]) -> tuple[str, str]:
    """The path that a spec would name, and the options after its colon.

    Both may hold colons of their own, so the path is the longest one that exists.
    """
    whole = os.path.expanduser(spec)  # noqa: PTH111 (Path's raises on an unknown user)
    ends = [colon.start() for colon in _COLON_BEFORE_OPTIONS.finditer(whole)] + [len(whole)]
    # Path's `exists` raises on a long name.
    existing = [end for end in ends if os.path.exists(whole[:end])]  # noqa: PTH110
    end = max(existing, default=ends[0])
    return whole[:end], whole[end + 1 :]


def python_file(path: str) -> str | None:
    """The file of `FILE.py:attribute`. A package may have a module `py`, which is none."""
    file = path.rpartition(":")[0]
    is_module = os.path.isdir(file.removesuffix(".py")) and not os.path.isfile(file)  # noqa: PTH112, PTH113
    return file if file.endswith(".py") and not is_module else None


def matching(spec: PolicySpec) -> list[PolicySpec]:
    """The specs that a pattern stands for, in which only * and ? are wild. Any other is itself."""
    if not isinstance(spec, str | os.PathLike) or is_named(spec):
        return [spec]
    path = file_of(spec)
    if not {"*", "?"}.intersection(path) or os.path.exists(path):  # noqa: PTH110
        return [spec]
    rest = os.path.expanduser(spec).removeprefix(path)  # noqa: PTH111
    if found := paths_matching(path):
        return [each + rest for each in found]
    raise InputError(f"no file or folder matches {quote(path)}")


def file_of(spec: str | os.PathLike[str]) -> str:
    """The file or folder that a spec would name, without its attribute and options."""
    path, _ = split_path(spec)
    return python_file(path) or path


def paths_matching(pattern: str) -> list[str]:
    """Sorted. Brackets stand for themselves."""
    return sorted(glob.glob(pattern.replace("[", "[[]")))  # noqa: PTH207


def check_exists(spec: PolicySpec) -> None:
    """Refuse a spec whose name, path or module does not exist. This runs no code of its."""
    if not isinstance(spec, str | os.PathLike):
        return
    if len(os.fspath(spec)) > _MAX_SPEC:
        raise InputError(f"a policy spec has at most {_MAX_SPEC:,} characters")
    path, _ = split_path(spec)
    if path.endswith(".py") and os.path.isfile(path):  # noqa: PTH113
        raise InputError(f"name the policy in that file, as in {quote(f'{path}:policy')}")
    path = file_of(spec)
    if is_named(spec) or os.path.exists(path):  # noqa: PTH110
        return
    name = path.partition(":")[0]
    if isinstance(spec, str) and IMPORT_PATH.fullmatch(path):
        package = name.partition(".")[0]
        if package in sys.modules or importlib.util.find_spec(package):
            return
        problem = str(unknown("policy or module", name, policy_names()))
    elif isinstance(spec, str) and not any(mark in path for mark in "/\\."):
        problem = str(unknown("policy", name, policy_names()))
    else:
        problem = (
            f"no such file or folder: {quote(path)}; {unknown('policy', path, policy_names())}"
        )
    raise InputError(f"{problem}, a path, or module:attribute")


def _resolve(spec: str | os.PathLike[str], context: dict[str, Any], *, trust: bool) -> Policy:
    check_exists(spec)
    if is_named(spec):
        name, _, options = os.fspath(spec).partition(":")
        return _build(name, context, read_pairs(options.split(",")), trust)
    path, options = split_path(spec)
    pairs = read_pairs(options.split(","))
    if os.path.exists(path):  # noqa: PTH110
        return _build(_PATH_ENTRY, context, {**pairs, "path": path}, trust)
    if file := python_file(path):
        policy = _attribute_of_file(file, path.rpartition(":")[2])
    else:
        policy = import_attribute(path, "policy", [*policy_names(), "a path"])
    _check_callable(policy, path)
    return _make(lambda: policy, path, {}, pairs)


def _attribute_of_file(file: str, attribute: str) -> Any:
    try:
        module = import_file(file)
    except ModuleNotFoundError as error:
        raise InputError(
            f"the file {quote(file)} needs {error.name!r}, which is missing"
        ) from error
    return attribute_of(module, file, attribute)


def _build(name: str, context: dict[str, Any], options: dict[str, str], trust: bool) -> Policy:
    if name != "random" and name not in _entries():
        raise InputError("saved agents open only where Freak Wave is installed: run pip install .")
    factory: Factory = RandomPolicy if name == "random" else _entries()[name].load()
    if name == _PATH_ENTRY:
        # Never one of the spec's own options, as a stored config holds specs.
        context = {**context, "trust": trust}
    return _make(factory, name, context, options)


def _make(factory: Factory, name: str, context: dict[str, Any], options: dict[str, str]) -> Policy:
    """A factory that has the parameter `error_rate`, as `perfect` has, applies it itself."""
    error_rate = 0.0
    if _ERROR_RATE in options and _ERROR_RATE not in parameters_of(factory):
        error_rate = check_number(_ERROR_RATE, read_value(options.pop(_ERROR_RATE), float), 0, 1)
    owner = f"the policy {name!r}"
    arguments = read_arguments(factory, options, owner, context, other_options=[_ERROR_RATE])
    policy = factory(**context, **arguments)
    return ErringPolicy(policy, error_rate) if error_rate else policy
