"""Tables with a rank and a line for each competitor."""

from fw_agents.common.intervals import Rank
from fw_agents.reports.cells import Table

NO_WAY = "not declared"  # How a policy plays that does not say so.
SHARED_RANKS = "A rank such as 2-4 means that the figures do not tell these places apart."


def rank_text(rank: Rank | None) -> str:
    """As in "1" and "2-4"."""
    return "-".join(map(str, dict.fromkeys(rank or ())))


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
