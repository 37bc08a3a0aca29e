"""A table, the figures in its cells as text, and rows as CSV in which text stays text."""

import csv
import io
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fw_agents.common.intervals import Estimate
from fw_agents.search.exploitability import BestResponse, NashConv

INTERVALS = "Brackets hold 95% intervals."
MARGINS = "± gives a 95% interval."
_PLAIN = re.compile(r"[\w./-]*( \w+)*")
_FORMULA = re.compile(r"['\t\r]|\s*[=+@-]")


class Table(NamedTuple):
    """Cells of text, with sentences below them. Without rows it is a title and its sentences.

    A cell of the header may have several lines. `faults` are last rows, each with a name and, in
    place of its cells, why it has none.
    """

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]
    faults: Sequence[tuple[str, str]] = ()


def printable(text: str) -> str:
    """With escapes for what would break a line, steer a terminal, or is no valid Unicode."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def number(estimate: Estimate, style: str = ".2f") -> str:
    """The mean and its interval, as in "4.35 [4.21, 4.49]"."""
    return f"{estimate.mean:{style}} [{estimate.low:{style}}, {estimate.high:{style}}]"


def margin(estimate: Estimate) -> float:
    """How far the interval reaches from the mean. A limit of the figure may cut one end short."""
    return max(estimate.high - estimate.mean, estimate.mean - estimate.low)


def with_margin(estimate: Estimate, style: str = ".2f") -> str:
    """As in "4.35 ±0.14", for tables of many columns."""
    return f"{estimate.mean:{style}} ±{margin(estimate):{style.removeprefix('+')}}"


def root(squared: Estimate) -> Estimate:
    """The square roots of a mean squared error and its interval, and 0 for a number below 0."""
    return Estimate(
        *(math.sqrt(max(each, 0)) for each in (squared.mean, squared.low, squared.high))
    )


def percent(estimate: Estimate) -> str:
    """A rate and its interval, as in "7.8% [7.3, 8.3]"."""
    return f"{estimate.mean:.1%} [{100 * estimate.low:.1f}, {100 * estimate.high:.1f}]"


def at_least(estimate: Estimate) -> str:
    return f"at least {math.floor(100 * estimate.low) / 100:.2f} (measured {estimate.mean:.2f})"


def at_most(estimate: Estimate) -> str:
    return f"at most {math.ceil(100 * estimate.high) / 100:.2f} (measured {estimate.mean:.2f})"


def bounds(result: BestResponse | NashConv) -> str:
    """What a search has proved, as in "exactly 2.5" or "1.2 to 3.4"."""
    if result.exact:
        return f"exactly {result.lower:.6g}"
    return outwards(result.lower, result.upper)


def outwards(lower: float, upper: float) -> str:
    """Bounds, rounded so that they still hold."""
    return f"{math.floor(1000 * lower) / 1000:g} to {math.ceil(1000 * upper) / 1000:g}"


def csv_text(rows: Sequence[Mapping[str, object]]) -> str:
    """The columns are the rows' keys, in the order in which they first appear."""
    text = io.StringIO()
    names = dict.fromkeys(name for row in rows for name in row)
    for row in ({name: name for name in names}, *rows):
        cells = [_as_text(row.get(name, "")) for name in names]
        # A spreadsheet may split at other marks than the comma, such as a semicolon.
        is_plain = all(_PLAIN.fullmatch(cell) for cell in cells if isinstance(cell, str))
        quoting: Any = csv.QUOTE_MINIMAL if is_plain else csv.QUOTE_NONNUMERIC
        csv.writer(text, lineterminator="\n", quoting=quoting).writerow(cells)
    return text.getvalue()


def _as_text(cell: object) -> object:
    """A spreadsheet would take these for formulas; after an apostrophe they stay text. A cell
    that has an apostrophe already gets one too, so that no two become the same."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
