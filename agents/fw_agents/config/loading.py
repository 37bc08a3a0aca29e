"""From YAML files and `key=value` words to a `Config`, with messages that name the place."""

import os
import re
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from fw_agents.config.fields import validated
from fw_agents.config.formats import OLD_PPO, old_defaults
from fw_agents.config.methods import Method, find_method, named_methods, outside_method
from fw_agents.config.settings import MAX_PHASES, SELF_PLAY, Config
from fw_agents.config.yaml_text import MAX_DEPTH, parse_yaml, read_yaml
from fw_env import Rules
from fw_env.errors import InputError, listing, quote, unknown
from fw_env.options import NULLS, read_pairs, read_value

ConfigSource = str | os.PathLike[str] | Mapping[str, Any] | None


def read_overrides(words: Iterable[str]) -> dict[str, Any]:
    """The settings in the `key=value` words of a command line."""
    found = {key: None if value in NULLS else value for key, value in read_pairs(words).items()}
    if "variants" in found:  # A space after a colon is needed in YAML, and awkward in a shell.
        text = re.sub("[:=]", ": ", found["variants"] or "[]")
        return found | {"variants": parse_yaml(text.encode(errors="replace"), "variants")}
    return found


def overridden(tree: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `tree` with settings replaced. A key may have dots, as in `ppo.entropy`."""
    result = dict(tree)
    for key, value in overrides.items():
        name, dot, rest = str(key).partition(".")
        if dot and rest.count(".") < MAX_DEPTH:
            value = {rest: value}
        value = vars(value) if isinstance(value, Rules) else value
        if isinstance(value, Mapping):
            section = result.get(name)
            value = overridden(section if isinstance(section, Mapping) else {}, value)
        result[name] = os.fspath(value) if isinstance(value, os.PathLike) else value
    return result


def read_tree(source: ConfigSource) -> dict[str, Any]:
    """The settings of a file or a mapping as nested dicts, unchecked and without defaults."""
    tree = read_yaml(Path(source)) if isinstance(source, str | os.PathLike) else source or {}
    if not isinstance(tree, Mapping):
        raise InputError(f"a config is a YAML file or a mapping, not {quote(tree)}")
    # A section whose lines are all commented out is an empty section.
    usual = Config().model_dump()
    sections = [name for name, value in usual.items() if isinstance(value, dict | list)]
    sections += named_methods()
    tree = {key: value for key, value in tree.items() if value is not None or key not in sections}
    for key in tree:
        section, dot, name = str(key).partition(".")
        if dot and isinstance(tree.get(section), Mapping) and name in tree[section]:
            raise InputError(f"{key} is given twice")
    return overridden({}, tree)


def read_config(source: ConfigSource) -> Config:
    """Imports no method, so their settings stay as they are written. It suits a stored config."""
    return _with_defaults(read_tree(source), {})


def load_config(
    source: ConfigSource = None, overrides: Mapping[str, Any] | None = None, *, warn: bool = True
) -> Config:
    """Checked with its method. With `warn`, say which of the settings have no effect."""
    tree = overridden(read_tree(source), overrides or {})
    method = find_method(validated(Config, tree).method)
    config = _with_defaults(tree, method.config_defaults)
    checked: dict[str, Any] = {"options": {}}
    for name in config.sections:
        if name not in named_methods():
            raise _unknown_key(name, method)
        if name != method.name:
            checked[name] = find_method(name).checked(config.settings_of(name))
    checked[method.section] = method.checked(config.settings_of(method.name))
    common = config.model_dump(exclude=set(config.sections))
    config = validated(Config, common | checked)
    _check_needs(config, method)
    ignored = _ignored(config, method, tree) if warn else []
    if ignored:
        warnings.warn(
            f"{listing(ignored)}: ignored with method={config.method}, opponent={config.opponent}"
            f" and starts.kind={config.starts.kind}",
            stacklevel=2,
        )
    return config


def _with_defaults(tree: Mapping[str, Any], defaults: Mapping[str, Any]) -> Config:
    given = validated(Config, tree)
    if given.format <= 3:
        defaults = old_defaults(given.format, given.method, defaults)
        if given.method in defaults:  # Its settings may be given as `options` instead.
            own = defaults[given.method]
            defaults[given.method] = {key: own[key] for key in own if key not in given.options}
        if given.starts.positions:
            defaults = overridden(defaults, {"starts.kind": "initial"})
    ppo = given.settings_of("ppo") if given.method == "ppo" else {}
    if "entropy" in ppo and "final_entropy" not in ppo:  # Or a low one would rise to the default.
        defaults = overridden(defaults, {"ppo.final_entropy": None})
    if given.cpu_seconds:  # Time is then the only limit, unless `steps` is given too.
        defaults = {**defaults, "steps": MAX_PHASES * given.phase_steps}
    tree = overridden(overridden({}, defaults), tree)
    # Formats 1 to 3 differ only in their defaults, which are now spelt out.
    return validated(Config, tree | {"format": max(given.format, 3)})


def _unknown_key(key: str, method: Method) -> InputError:
    tree = Config().model_dump() | {method.section: method.fields()}
    elsewhere = [
        f"{name}.{key}" for name in tree if isinstance(tree[name], dict) and key in tree[name]
    ]
    return unknown("config key", key, [*elsewhere, *Config.model_fields, *sorted(named_methods())])


def _check_needs(config: Config, method: Method) -> None:
    needs_oracle = {
        f"method={method.name}": method.needs_oracle,
        "starts.kind=adversarial": config.starts.kind == "adversarial",
        f"opponent={quote(config.opponent)[1:-1]}": config.opponent.partition(":")[0] == "perfect",
    }
    needing = [setting for setting, needs in needs_oracle.items() if needs]
    if needing and not config.oracle:
        raise InputError(f"{' and '.join(needing)} would need oracle=true")
    if not method.needs_opponent and config.opponent != "self":
        raise InputError(f"opponent is not for method={method.name}")
    if config.variants and not method.takes_variants:
        raise InputError(
            f"the method {method.name!r} trains under one set of rules: to take variants, its"
            " class sets takes_variants = True and plays under each of setup.variants"
        )
    if config.starts.positions and config.rules not in config.trained_rules:
        raise InputError("starts.positions are under rules, so add {} to variants")


def _ignored(config: Config, method: Method, given: Mapping[str, Any]) -> list[str]:
    """The keys that were changed, but that nothing reads under the other settings."""
    draws_starts = config.starts.kind != "initial"
    module = config.network.module
    is_read = {
        "league": config.opponent == "league",
        "starts.positions": config.starts.share > 0,
        "starts.width": draws_starts and config.starts.share > 0,
        "starts.share": draws_starts or config.starts.positions,
        "allow_other_rules": config.opponent not in SELF_PLAY or config.init,
        "simultaneous": config.is_self_play,
        "network.width": not module,
        "network.depth": not module,
        "network.options": module,
    }
    unread = {key for key in is_read if not is_read[key]}
    unread.update(method.config_ignored, config.sections.keys() - {method.name})
    plain = {"format": config.format, "method": method.name}
    usual = flattened(_with_defaults(plain, method.config_defaults))
    keys = []
    for key, value in flattened(config).items():
        section = key.partition(".")[0]
        if section in given and {key, section} & unread and value != usual.get(key):
            keys.append(key)
    if config.init and not outside_method(method.name):  # Ours take nothing but its weights.
        keys += [f"init's {each}" for each in re.findall("[:,](sample|depth|device)=", config.init)]
    return keys


def flattened(config: Config) -> dict[str, Any]:
    """Each setting under its key, with dots for sections, such that equal runs have equal ones.

    So options lose how they were spelt, and another method's settings their defaults.
    """
    tree = config.model_dump()
    for name in "options", *config.sections:
        tree[name] = read_value(tree[name])
    tree["network"]["options"] = read_value(config.network.options)
    for name in config.sections.keys() & named_methods().keys() - {config.method}:
        todays = {key: each.default for key, each in find_method(name).fields().items()}
        # Stored configs spell out the defaults of their release.
        usual = [todays, *(OLD_PPO.values() if name == "ppo" else ())]
        tree[name] = {
            key: value
            for key, value in tree[name].items()
            if all(value != each.get(key) for each in usual)
        }
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{key}": setting for key, setting in value.items()}
        else:
            flat[name] = value
    return flat
