"""Reading configs from YAML and from `key=value`, with messages that name the place."""

import copy
import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import pydantic
import yaml

from fw_agents.config.settings import FORMAT, FORMAT_1_DEFAULTS, MAX_PHASES, METHOD_DEFAULTS, Config
from fw_agents.files import read_bytes
from fw_env import Rules
from fw_env.errors import InputError, listing, quote, unknown
from fw_env.options import NULLS, read_pairs, read_value
from fw_env.rules import RULE_NAMES

Model = TypeVar("Model", bound=pydantic.BaseModel)
ConfigSource = str | os.PathLike[str] | Mapping[str, Any] | None

MAX_CONFIG_BYTES = 64_000
_MAX_DEPTH = 8
_NO_BREAK_SPACE = "there is a no-break space (U+00A0) here; type a plain space instead"


def read_yaml(path: Path) -> dict[str, Any]:
    """Scalars stay text, so that the config's own types decide what `3e-4` or `no` means."""
    tree = parse_yaml(read_bytes(path.expanduser(), MAX_CONFIG_BYTES), str(path))
    if tree is not None and not isinstance(tree, dict):
        raise InputError(f"{path} should hold lines of the form `key: value`")
    if not tree:
        warnings.warn(f"{path} holds no setting, so the defaults are used", stacklevel=2)
    return tree or {}


def parse_yaml(content: bytes, source: str) -> Any:
    try:
        _check_events(content)
        root = yaml.compose(content, yaml.BaseLoader)
        return None if root is None else _plain(root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = " ".join(str(error.problem).split())
        if "'\\t'" in problem:
            problem = "YAML does not allow a tab here; use spaces"
        elif b"\xa0" in b"".join(content.splitlines()[max(line - 2, 0) : line]):
            problem = (
                problem
                if problem == _NO_BREAK_SPACE
                else f"{problem}; is a no-break space (U+00A0) to blame?"
            )
        raise InputError(f"{source}, line {line}: {problem}") from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise InputError(f"{source} is not plain UTF-8 text") from None


def _problem(text: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=text, problem_mark=mark)


def _check_events(content: bytes) -> None:
    depth = 0
    for event in yaml.parse(content, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if isinstance(event, yaml.AliasEvent):
            raise _problem("aliases (*name) are not supported", event.start_mark)
        # YAML takes it for a letter, so it would spoil a key, a value or an indentation unseen.
        if isinstance(event, yaml.ScalarEvent) and not event.style and "\xa0" in event.value:
            raise _problem(_NO_BREAK_SPACE, event.start_mark)
        if depth > _MAX_DEPTH:
            raise _problem("this is nested too deeply", event.start_mark)


def _plain(node: yaml.Node) -> Any:
    if isinstance(node, yaml.ScalarNode):
        return None if node.style is None and node.value in NULLS else node.value
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item) for item in node.value]
    mapping = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _problem("a key must be a name", key.start_mark)
        if key.value in mapping:
            raise _problem(f"the key {quote(key.value)} stands twice", key.start_mark)
        mapping[key.value] = _plain(value)
    return mapping


def read_overrides(words: Iterable[str]) -> dict[str, Any]:
    return {key: None if value in NULLS else value for key, value in read_pairs(words).items()}


def overridden(tree: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `tree` with settings replaced. A key may have dots, as in `ppo.entropy`."""
    result = copy.deepcopy(dict(tree))
    for key, value in overrides.items():
        name, dot, rest = str(key).partition(".")
        if dot and rest.count(".") < _MAX_DEPTH:
            value = {rest: value}
        value = vars(value) if isinstance(value, Rules) else value
        if isinstance(value, Mapping):
            section = result.get(name)
            value = overridden(section if isinstance(section, Mapping) else {}, value)
        result[name] = os.fspath(value) if isinstance(value, os.PathLike) else value
    return result


def read_tree(source: ConfigSource) -> dict[str, Any]:
    tree = read_yaml(Path(source)) if isinstance(source, str | os.PathLike) else source or {}
    if not isinstance(tree, Mapping):
        raise InputError(f"a config is a YAML file or a mapping, not {quote(tree)}")
    # A section whose lines are all commented out is an empty section.
    sections = {name for name, value in Config().model_dump().items() if isinstance(value, dict)}
    tree = {key: value for key, value in tree.items() if value is not None or key not in sections}
    for key in tree:
        section, dot, name = str(key).partition(".")
        if dot and isinstance(tree.get(section), Mapping) and name in tree[section]:
            raise InputError(f"{key} is given twice")
    return overridden({}, tree)


def load_config(
    source: ConfigSource = None, overrides: Mapping[str, Any] | None = None, *, warn: bool = True
) -> Config:
    """With `warn`, say which of the settings have no effect."""
    tree = overridden(read_tree(source), overrides or {})
    given = validated(Config, tree)
    defaults = FORMAT_1_DEFAULTS if given.format == 1 else METHOD_DEFAULTS.get(given.method, {})
    if given.cpu_seconds:  # Time is then the only limit, unless `steps` is given too.
        defaults = {**defaults, "steps": MAX_PHASES * given.phase_steps}
    config = validated(Config, overridden(overridden(defaults, tree), {"format": FORMAT}))
    usual = flattened(Config.model_validate(defaults | {"steps": 1}))
    unused = [
        key
        for key, value in flattened(config).items()
        if {key, key.partition(".")[0]} & set(config.unused_keys()) and value != usual[key]
    ]
    if warn and unused:
        warnings.warn(
            f"{listing(unused)}: ignored with method={config.method}, opponent={config.opponent}"
            f" and starts.kind={config.starts.kind}",
            stacklevel=2,
        )
    return config


def flattened(config: Config) -> dict[str, Any]:
    """Every setting under its key, with dots for sections. Options lose how they were spelt."""
    tree = config.model_dump() | {"options": read_value(config.options)}
    return {
        f"{name}.{key}".rstrip("."): value
        for name, section in tree.items()
        for key, value in (section if isinstance(section, dict) else {"": section}).items()
    }


def validated(model: type[Model], tree: Mapping[str, Any]) -> Model:
    try:
        return model.model_validate(tree)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
    place = [str(part) for part in first["loc"]]
    if first["type"] == "extra_forbidden":
        raise _unknown_key(model, place)
    problem = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if first["type"] == "model_type":
        problem = "should be a section with keys of its own"
    if isinstance(first["input"], Mapping) and first["type"] in ("value_error", "missing"):
        raise InputError(": ".join([*place, problem]))
    raise InputError(f"{quote('.'.join(place))[1:-1]} is {quote(first['input'])}, but {problem}")


def _section_of(model: type[pydantic.BaseModel], name: str) -> type[pydantic.BaseModel] | None:
    kind = model.model_fields[name].annotation if name in model.model_fields else None
    return kind if isinstance(kind, type) and issubclass(kind, pydantic.BaseModel) else None


def _unknown_key(model: type[pydantic.BaseModel], place: list[str]) -> InputError:
    for name in place[:-1]:
        model = _section_of(model, name) or model
    elsewhere = [
        f"{name}.{place[-1]}"
        for name in model.model_fields
        if (section := _section_of(model, name)) and place[-1] in section.model_fields
    ]
    elsewhere += [f"rules.{place[-1]}"] * (model is Config and place[-1] in RULE_NAMES)
    where = "".join(f" in {name}:" for name in place[:-1])
    return unknown(f"config key{where}", place[-1], [*elsewhere, *model.model_fields])


def config_text(config: Config) -> str:
    return yaml.safe_dump(config.model_dump(), sort_keys=False)
