"""A comparison's table as CSV and as LaTeX. A method's name stays text in both."""

import csv
import io

from fw_agents.evaluation.comparison import Comparison
from fw_agents.reports.comparison import figures_by_side, label_of, mean_bounds, mean_text, title_of
from fw_env.rules import describe_rules

_COLUMNS = "side figure method plays seeds iqm low high lower_bound upper_bound"
_LATEX = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def as_csv(result: Comparison) -> str:
    """A row has either `iqm` or its bounds. `low` and `high` are the 95% interval."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_COLUMNS.split())
    for side, figures in figures_by_side(result).items():
        for figure, found in figures.items():
            for method, seeds in result.methods.items():
                iqm, bounds = found.iqm[method], mean_bounds(found, method)
                about = [side, figure, _csv_text(method), result.plays[method], len(seeds)]
                if bounds:
                    writer.writerow([*about, "", iqm.low, iqm.high, *bounds])
                else:
                    writer.writerow([*about, iqm.mean, iqm.low, iqm.high, "", ""])
    return text.getvalue()


def _csv_text(name: str) -> str:
    """An apostrophe keeps a spreadsheet from running it as a formula."""
    name = " ".join(name.split())
    return f"'{name}" if name.startswith(("=", "+", "-", "@")) else name


def as_latex(result: Comparison) -> str:
    """A column for each method, as there are usually fewer methods than figures."""
    methods = list(result.methods)
    lines = [
        "% Interquartile means over seeds, with 95% intervals; 'a to b' gives proved bounds.",
        f"% The number saved against each opponent, under {describe_rules(result.rules)}.",
        f"\\begin{{tabular}}{{l{'r' * len(methods)}}}",
        r"\toprule",
        _latex_row("", *methods),
        _latex_row("plays", *result.plays.values()),
        _latex_row("seeds", *(str(len(seeds)) for seeds in result.methods.values())),
    ]
    for side, figures in figures_by_side(result).items():
        lines += [r"\midrule", f"\\emph{{{title_of(side)}}} \\\\"]
        for figure, found in figures.items():
            label = label_of(figure)
            if figure.startswith("saved_against_"):
                label = f"saved against {label}"
            lines.append(_latex_row(label, *(mean_text(figure, found, m) for m in methods)))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _latex_row(*cells: str) -> str:
    return " & ".join(" ".join(cell.split()).translate(_LATEX) for cell in cells) + r" \\"
