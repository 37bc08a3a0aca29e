"""Tables as LaTeX, in which every cell stays text."""

import re
from collections.abc import Iterable, Iterator

from fw_agents.reports.cells import Table, printable

_ROWS_ON_A_PAGE = 36
_ESCAPES = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        **{mark: f"{{{mark}}}" for mark in "[*"},  # After \\, they would begin its options.
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)


def tabulars(tables: Iterable[Table]) -> str:
    """Each table's notes as comments, and its rows in as many `tabular`s as they need pages."""
    lines = (line for table in tables for line in _lines(table))
    return "\n".join([r"% This needs \usepackage{booktabs}.", *lines])


def _lines(table: Table) -> Iterator[str]:
    yield from (f"% {printable(note)}" for note in table.notes)
    count = len(table.header) - 1
    header = [r"\\ ".join(map(_text, cell.splitlines())) for cell in table.header]
    rows = [" & ".join(map(_text, row)) for row in table.rows]
    for name, cause in table.faults:
        rows.append(rf"{_text(name)} & \multicolumn{{{count}}}{{p{{7cm}}}}{{{_text(cause)}}}")
    for first in range(0, len(rows), _ROWS_ON_A_PAGE):
        yield rf"\noindent\begin{{tabular}}{{l{'r' * count}}}"
        yield rf"\multicolumn{{{count + 1}}}{{l}}{{\emph{{{_text(table.title)}}}}} \\ \toprule"
        yield " & ".join(rf"\shortstack{{{cell}}}" for cell in header) + r" \\ \midrule"
        yield from (rf"{row} \\" for row in rows[first : first + _ROWS_ON_A_PAGE])
        yield from (r"\bottomrule", r"\end{tabular}\par\bigskip", "")


def _text(cell: str) -> str:
    """LaTeX would join spaces, and with them two methods' names."""
    return re.sub("(?<= ) ", r"\\ ", printable(cell).translate(_ESCAPES))
