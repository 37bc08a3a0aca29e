"""From a spec (`name[:key=value,...]`, a path or `module:attribute`) to a policy."""

import functools
import importlib
import inspect
import os
import re
from collections.abc import Callable
from importlib import metadata
from typing import Any

from fw_env.errors import InputError, check_flag, check_seed, quote, unknown
from fw_env.policy import Policy, RandomPolicy, check_fit, reseed
from fw_env.rules import Rules, Side, check_rules, check_side

PolicySpec = str | os.PathLike[str] | Policy
Factory = Callable[..., Policy]

ENTRY_POINT_GROUP = "fw_env.policies"
_PATH_ENTRY = "saved"  # The entry that opens paths; fw_agents provides it.
_MAX_SPEC = 4096
_IMPORT_PATH = re.compile(r"[^\W\d]\w*(\.\w+)*:[^\W\d]\w*(\.\w+)*")


@functools.cache
def _entries() -> dict[str, metadata.EntryPoint]:
    return {entry.name: entry for entry in metadata.entry_points(group=ENTRY_POINT_GROUP)}


def policy_names() -> list[str]:
    return sorted({"random", *_entries()} - {_PATH_ENTRY})


def load(
    spec: PolicySpec,
    *,
    rules: Rules | None = None,
    side: Side | None = None,
    seed: int = 0,
    allow_other_rules: bool = False,
) -> Policy:
    """The policy that `spec` names, seeded, and checked against `rules` and `side`.

    A spec is `name[:key=value,...]`, a path (which may take options too) or `module:attribute`,
    tried in that order. A policy stands for itself.
    """
    rules, seed = check_rules(rules), check_seed(seed)
    side = None if side is None else check_side(side)
    if isinstance(spec, str | os.PathLike):
        context = {"rules": rules, "side": side, "seed": seed}
        policy = _resolve(os.fspath(spec), context, is_path=not isinstance(spec, str))
    else:
        policy = spec
    if not callable(policy) or inspect.isclass(policy):
        raise InputError(
            f"{quote(spec)} is no policy: expected a spec, or a callable (observations, masks)"
        )
    if not check_flag("allow_other_rules", allow_other_rules):
        check_fit(policy, rules, side)
    return reseed(policy, seed)


def _resolve(spec: str, context: dict[str, Any], *, is_path: bool) -> Policy:
    if len(spec) > _MAX_SPEC:
        raise InputError(f"a policy spec has at most {_MAX_SPEC:,} characters")
    name, _, options = spec.partition(":")
    if not is_path and (name == "random" or name in _entries()):
        return _build(name, context, _read_options(options))
    path, _, options = spec.rpartition(":")
    if os.path.exists(spec):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        return _build(_PATH_ENTRY, context, {"path": spec})
    if "=" in options and os.path.exists(path):  # noqa: PTH110
        return _build(_PATH_ENTRY, context, {**_read_options(options), "path": path})
    if not is_path and _IMPORT_PATH.fullmatch(spec):
        return _import(spec)
    is_path = is_path or any(mark in name for mark in "/\\.")
    problem = unknown("policy", name, policy_names())
    cause = f"no such file or folder: {quote(spec)}; {problem}" if is_path else problem
    raise InputError(f"{cause}, a path, or module:attribute")


def _build(name: str, context: dict[str, Any], options: dict[str, Any]) -> Policy:
    if name != "random" and name not in _entries():
        raise InputError("saved agents open only where Freak Wave is installed: run pip install .")
    factory: Factory = RandomPolicy if name == "random" else _entries()[name].load()
    parameters = inspect.signature(factory).parameters
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    valid = [key for key in parameters if key not in context]
    for key in options:
        if key in context or not (takes_any or key in valid):
            raise unknown(f"option of {name!r}:", key, valid)
    for key in valid:
        parameter = parameters[key]
        needed = parameter.default is parameter.empty and parameter.kind is parameter.KEYWORD_ONLY
        if needed and key not in options:
            raise InputError(f"the policy {name!r} needs an option: {name}:{key}=...")
    return factory(**context, **options)


def _read_options(text: str) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for item in filter(str.strip, text.split(",")):
        key, equals, value = (part.strip() for part in item.partition("="))
        if not equals or key in options:
            raise InputError(f"write each option once, as key=value, not {quote(item)}")
        options[key] = read_scalar(value)
    return options


def read_scalar(text: str) -> bool | int | float | str:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return text


def _import(spec: str) -> Policy:
    module, _, attribute = spec.partition(":")
    try:
        found: Any = importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise InputError(
                f"the module {module!r} needs {error.name!r}, which is missing"
            ) from error
        problem = unknown("policy or module", module, policy_names())
        raise InputError(f"{problem}, a path, or module:attribute") from None
    for name in attribute.split("."):
        if not hasattr(found, name):
            public = [n for n in dir(found) if n[0] != "_" and callable(getattr(found, n, None))]
            raise unknown(f"attribute of {module}:", name, public)
        found = getattr(found, name)
    policy: Policy = found
    return policy
