"""Reading the data in a pickle without unpickling it: nothing is imported or called."""

import itertools
import pickletools
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fw_env.errors import InputError

MAX_OPCODES = 1_000_000
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_LITERAL = re.compile(r"BININT\d?|LONG1|BINFLOAT|(SHORT_)?BIN(UNICODE|BYTES)8?|BYTEARRAY8")
_TAKEN = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "APPEND": 1, "SETITEM": 2}


@dataclass(eq=False, repr=False)
class Call:
    """An object that unpickling would make: its maker, and all that it would be given."""

    name: str
    arguments: list[Any]
    state: Any = None
    items: dict[str, Any] = field(default_factory=dict)


def read_pickle(content: bytes) -> Any:
    """Protocols 4 and 5. Tuples and sets become lists, and objects a `Call`.

    Damaged bytes raise whichever error they lead to.
    """
    stack: list[Any] = []
    marks: list[int] = []
    memo: list[Any] = []

    def take(opcode: str) -> list[Any]:
        start = len(stack) - _TAKEN[opcode] if opcode in _TAKEN else marks.pop()
        taken, stack[start:] = stack[start:], []
        return taken

    for opcode, argument, _ in itertools.islice(pickletools.genops(content), MAX_OPCODES):
        match name := opcode.name:
            case "STOP":
                return stack.pop()
            case "PROTO" | "FRAME" | "READONLY_BUFFER":
                pass
            case "MARK":
                marks.append(len(stack))
            case "MEMOIZE":
                memo.append(stack[-1])
            case "BINGET" | "LONG_BINGET":
                stack.append(memo[argument])  # type: ignore[index]
            case "EMPTY_DICT":
                stack.append({})
            case "EMPTY_LIST" | "EMPTY_TUPLE" | "EMPTY_SET":
                stack.append([])
            case "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3" | "FROZENSET":
                stack.append(take(name))
            case "APPEND" | "APPENDS" | "ADDITEMS":
                added = take(name)
                stack[-1].extend(added)
            case "SETITEM" | "SETITEMS":
                added = take(name)
                pairs = zip(added[::2], added[1::2], strict=True)
                entries(stack[-1]).update(pair for pair in pairs if isinstance(pair[0], str))
            case "STACK_GLOBAL":
                stack.append(tuple(take("TUPLE2")))
            case "REDUCE" | "NEWOBJ":
                maker, arguments = take("TUPLE2")
                stack.append(Call(".".join(maker) if type(maker) is tuple else "", arguments))
            case "BUILD":
                state = stack.pop()
                stack[-1].state = state
            case _ if name in _CONSTANTS:
                stack.append(_CONSTANTS[name])
            case _ if _LITERAL.fullmatch(name):
                stack.append(argument)
            case _:
                raise ValueError(name)
    raise InputError(f"it holds a pickle of more than {MAX_OPCODES:,} instructions")


def entries(mapping: dict[str, Any] | Call) -> dict[str, Any]:
    """Of a dict, or of a subclass such as `OrderedDict`."""
    return mapping.items if isinstance(mapping, Call) else mapping


def numbers_of(value: Call | float) -> NDArray[Any]:
    """A number, or an array in one of the three ways in which NumPy pickles it."""
    if not isinstance(value, Call):
        return np.array(float(value))
    match value.name.rpartition(".")[2], value.arguments, value.state:
        case "_frombuffer", [content, dtype, shape, order, *_], _:
            pass
        case "_reconstruct", _, [_, shape, dtype, is_fortran, content]:
            order = "F" if is_fortran else "C"
        case "scalar", [dtype, content], _:
            shape, order = [], "C"
        case _:
            raise ValueError("no array")
    code = dtype.state[1] + dtype.arguments[0]
    if not re.fullmatch(r"[<>|][biuf]\d", code):
        raise ValueError("no array of numbers")
    return np.frombuffer(content, code).reshape(shape, order=order)
