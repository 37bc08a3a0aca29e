"""Rows as CSV, in which text stays text."""

import csv
import io
from collections.abc import Mapping, Sequence


def csv_text(rows: Sequence[Mapping[str, object]]) -> str:
    """The columns are the rows' keys, in the order in which they first appear."""
    text = io.StringIO()
    names = dict.fromkeys(name for row in rows for name in row)
    writer = csv.DictWriter(text, names, lineterminator="\n")
    for row in ({name: name for name in names}, *rows):
        writer.writerow({name: _as_text(cell) for name, cell in row.items()})
    return text.getvalue()


def _as_text(cell: object) -> object:
    """A spreadsheet would take these for formulas; after an apostrophe they stay text."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
