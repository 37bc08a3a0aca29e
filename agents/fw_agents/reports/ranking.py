"""Ranks that claim no more than the figures show, and tables with a line for each competitor."""

from collections.abc import Mapping

from fw_agents.reports.cells import Table

NO_WAY = "not declared"  # How a policy plays that does not say so.
SHARED_RANKS = "A rank such as 2-4 means that the figures do not tell these places apart."


def ranks(ranges: Mapping[str, tuple[float, float]]) -> dict[str, str]:
    """From the lowest and the highest that each one's figure may be, where less is better.

    One is ahead of another only if their ranges are apart. So a rank is the best and the worst
    place that remain possible, as in "2-4", or the one place.
    """
    found = {}
    for name, (low, high) in ranges.items():
        best = 1 + sum(other_high < low for _, other_high in ranges.values())
        worst = sum(other_low <= high for other_low, _ in ranges.values())
        found[name] = str(best) if best == worst else f"{best}-{worst}"
    return found


def compact(table: Table) -> Table:
    """To leave room for long names, the title says how all play, and their seeds, if alike."""
    title = table.title
    kept = []
    for number, column in enumerate(table.header):
        cells = {row[number] for row in table.rows}
        if column in ("plays", "seeds") and len(cells) == 1:
            title += f"; {column}: {cells.pop()}"
        else:
            kept.append(number)
    header, *rows = ([row[number] for number in kept] for row in (table.header, *table.rows))
    return table._replace(title=title, header=header, rows=rows)
