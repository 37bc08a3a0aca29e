"""Tables in the terminal. No figure is broken: the columns that do not fit go on below."""

import os
import re
import shutil
import textwrap
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size
from rich.console import Console

from fw_agents.reports.cells import Table, printable

_PIPED_SIZE = 200, 25
_GAP = "  "
_PATH = re.compile(r"(?P<folder>.*/).*?(?P<ending>(\.py)?:\S+|$)")
_LEAST_ROOM = 30  # For the cause of a fault.


def print_tables(tables: Iterable[Table]) -> None:
    """Print each table with its title and its notes, on standard output."""
    console = Console(highlight=False)
    screen = shutil.get_terminal_size(_PIPED_SIZE).columns
    for table in tables:
        console.out(printable(table.title), style="bold")
        lines = _lines(table, screen) if table.rows or table.faults else ()
        console.out(*lines, *map(printable, table.notes), "", sep="\n")


def _lines(table: Table, screen: int) -> Iterator[str]:
    """Each block of columns begins with the rows' names."""
    upwards = (reversed(cell.splitlines()) for cell in table.header)
    header = list(zip_longest(*upwards, fillvalue=""))[::-1]
    rows = [list(map(printable, row[1:])) for row in (*header, *table.rows)]
    widths = [len(_GAP) + max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    names = [printable(row[0]) for row in (*header, *table.rows, *table.faults)]
    is_too_wide = max(map(cell_len, names)) + sum(widths) > screen
    names, notes = _shortened(names) if is_too_wide else (names, [])
    indent = max(map(cell_len, names))
    names = [set_cell_size(name, indent) for name in names]
    for block in _blocks(widths, screen - indent):
        lines = [
            name + "".join(" " * (widths[n] - cell_len(row[n])) + row[n] for n in block)
            for name, row in zip(names, rows, strict=False)
        ]
        if header:
            lines.insert(len(header), "-" * cell_len(lines[0]))
        yield from ["", *lines] if block.start else lines
    room = max(screen - indent - len(_GAP), _LEAST_ROOM)
    for name, (_, cause) in zip(names[len(rows) :], table.faults, strict=True):
        yield name + _GAP + f"\n{' ' * indent}{_GAP}".join(textwrap.wrap(printable(cause), room))
    yield from notes


def _blocks(widths: list[int], room: int) -> Iterator[range]:
    """The columns' numbers, in groups that each fit the room or have only one column."""
    first = 0
    for column in range(1, len(widths)):
        if sum(widths[first : column + 1]) > room:
            yield range(first, column)
            first = column
    yield range(first, len(widths))


def _shortened(names: list[str]) -> tuple[list[str], list[str]]:
    """The names without the folder and the ending that their paths share, and a note on that."""
    paths = [path for name in names if (path := _PATH.match(name))]
    folder = os.path.commonprefix([path["folder"] for path in paths])  # noqa: RUF071
    folder = folder[: folder.rfind("/") + 1]
    endings = {path["ending"] for path in paths}
    ending = endings.pop() if len(endings) == 1 else ""
    short = {p.string: p.string.removeprefix(folder).replace(ending, "", 1) for p in paths}
    if not folder or set(names) & set(short.values()):
        return names, []
    return [short.get(name, name) for name in names], [f"Paths are short for {folder}*{ending}"]
