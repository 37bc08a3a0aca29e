"""The one reader of `key=value`: for policy specs, rules, links, configs and a learner's options.

A value stays text until its receiver's type is known, so that `no` or `1e3` mean the same
wherever a flag or a count is expected, and stay as they are wherever text is.
"""

import decimal
import importlib
import inspect
import re
import types
import typing
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Literal

from fw_env.errors import InputError, quote, unknown

IMPORT_PATH = re.compile(r"[^\W\d]\w*(\.\w+)*:[^\W\d]\w*(\.\w+)*")
NULLS = ("", "~", "null", "Null", "NULL")
_FLAGS = {
    **dict.fromkeys(("true", "yes", "on", "y", "t", "1"), True),
    **dict.fromkeys(("false", "no", "off", "n", "f", "0"), False),
}
_MOST_DIGITS = 20


def read_pairs(words: Iterable[str]) -> dict[str, str]:
    """From words of the form `key=value`. Blank ones are skipped."""
    pairs: dict[str, str] = {}
    for word in filter(str.strip, words):
        key, equals, value = (part.strip() for part in word.partition("="))
        if not equals or key in pairs:
            raise InputError(f"give each setting once, as key=value, not {quote(word)}")
        pairs[key] = value
    return pairs


def read_whole(text: str) -> int:
    """A count as people write it, such as `1e6` or `1_000_000`, or else a ValueError."""
    try:
        number = decimal.Decimal(text)
    except decimal.InvalidOperation:
        raise ValueError("should be a whole number") from None
    if not number.is_finite() or number.adjusted() > _MOST_DIGITS:
        raise ValueError("should be a whole number of a sensible size")
    if number != number.to_integral_value():
        raise ValueError("should be a whole number")
    return int(number)


def read_value(value: Any, kind: Any = None) -> Any:
    """Text as the type `kind`. Without one, its look decides. The receiver checks the result."""
    if isinstance(value, list):
        return [read_value(item, *typing.get_args(kind)[:1]) for item in value]
    if isinstance(value, dict):
        return {key: read_value(item) for key, item in value.items()}
    if not isinstance(value, str) or kind is str:
        return value
    if typing.get_origin(kind) is typing.Annotated:
        return read_value(value, kind.__origin__)
    if typing.get_origin(kind) in (types.UnionType, typing.Union):
        kinds = [each for each in typing.get_args(kind) if each is not types.NoneType]
        if value in NULLS and types.NoneType in typing.get_args(kind):
            return None
        return read_value(value, kinds[0] if len(kinds) == 1 else None)
    word = value.strip().lower()
    if typing.get_origin(kind) is Literal and word in typing.get_args(kind):
        return word
    if word in (_FLAGS if kind is bool else ("true", "false")):
        return _FLAGS[word]
    readers: dict[Any, tuple[Callable[[str], Any], ...]] = {int: (read_whole,), float: ()}
    for read in (*readers.get(kind, (int,)), float):
        try:
            return read(value)
        except ValueError:
            continue
    return value


def read_arguments(
    receiver: Callable[..., Any],
    options: Mapping[str, Any],
    owner: str,
    given: Collection[str] = (),
    *,
    other_options: Collection[str] = (),
) -> dict[str, Any]:
    """`options` as keyword arguments of `receiver`, checked and typed by its signature.

    Args:
        owner: What messages call the receiver.
        given: The parameters that the caller fills itself.
        other_options: Those that the caller has taken out, which a message lists as valid too.
    """
    parameters = parameters_of(receiver)
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    valid = {
        name: p
        for name, p in parameters.items()
        if name not in given and p.kind in (p.KEYWORD_ONLY, p.POSITIONAL_OR_KEYWORD)
    }
    for key in options:
        if key in given or not (takes_any or key in valid):
            raise unknown(f"option of {owner}:", key, dict.fromkeys([*valid, *other_options]))
    for name, parameter in valid.items():
        if parameter.default is parameter.empty and name not in options:
            raise InputError(f"{owner} needs an option: {name}=...")
    return {
        key: read_value(value, _kind_of(valid[key]) if key in valid else None)
        for key, value in options.items()
    }


def parameters_of(receiver: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """The parameters by name, with annotations that were written as text evaluated."""
    try:
        return inspect.signature(receiver, eval_str=True).parameters
    except NameError:  # An annotation names something that only type checkers import.
        return inspect.signature(receiver).parameters


def _kind_of(parameter: inspect.Parameter) -> Any:
    return None if parameter.annotation is parameter.empty else parameter.annotation


def import_attribute(path: str, what: str, other_choices: Iterable[str]) -> Any:
    """What `module:attribute` names. `what` is the kind of thing that the user was asked for."""
    module, _, attribute = path.partition(":")
    try:
        found: Any = importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise InputError(
                f"the module {module!r} needs {error.name!r}, which is missing"
            ) from error
        problem = unknown(f"{what} or module", module, other_choices)
        raise InputError(f"{problem}, or module:attribute") from None
    return attribute_of(found, module, attribute)


def attribute_of(found: Any, module: str, attribute: str) -> Any:
    """Of a module that is imported. `module` is what messages call it."""
    for name in attribute.split("."):
        if not hasattr(found, name):
            public = [n for n in dir(found) if n[0] != "_" and callable(getattr(found, n, None))]
            raise unknown(f"attribute of {module}:", name, public)
        found = getattr(found, name)
    return found
