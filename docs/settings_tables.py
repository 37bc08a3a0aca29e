"""Every training setting with its default and its description, which its class's docstring has."""

import inspect
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from fw_agents.config.loading import load_config
from fw_agents.config.methods import find_method, named_methods
from fw_agents.config.settings import Config


class Group(NamedTuple):
    """`section` is empty for the keys at the top. A row is a key, its default and its meaning."""

    section: str
    introduction: str
    rows: list[tuple[str, Any, str]]


def groups() -> Iterator[Group]:
    defaults = load_config({name: {} for name in named_methods()}).model_dump()
    classes: dict[str, Any] = {"": Config}
    for name, field in Config.model_fields.items():
        if name != "rules" and hasattr(field.annotation, "model_fields"):
            classes[name] = field.annotation
    classes |= {name: find_method(name).factory for name in sorted(named_methods())}
    for section, described in classes.items():
        texts = (inspect.cleandoc(each.__doc__ or "") for each in described.__mro__)
        introduction, _, listed = next(t for t in texts if "Attributes:" in t).partition(
            "Attributes:"
        )
        values = defaults[section] if section else defaults
        found = re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", listed, re.MULTILINE)
        rows = [(key, values[key], " ".join(text.split())) for key, text in found]
        yield Group(section, introduction.strip(), rows)


def as_rst() -> str:
    parts = []
    for section, introduction, rows in groups():
        title = f"``{section}``" if section else "Every run"
        parts += [f"{title}\n{'-' * len(title)}", _literals(introduction)]
        for key, default, text in rows:
            shown = "" if default is None or isinstance(default, dict) else f" (``{default}``)"
            parts.append(f"``{section}{'.' if section else ''}{key}``{shown}\n   {_literals(text)}")
    return "\n\n".join(parts) + "\n"


def _literals(text: str) -> str:
    return text.replace("`", "``")
