"""Trains every method, and rewrites the table and the plot of docs/results.md.

Finished trials under sweeps/ are reused: remove that folder to start afresh.
"""

import re
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fw_agents.config.settings import Config
from fw_agents.evaluation.intervals import mean_of
from fw_agents.reports.tables import number, percent
from fw_agents.sweeps.cluster import run_sweep
from fw_agents.sweeps.plan import Trial, read_sweep
from fw_agents.sweeps.summary import read_result, write_summary
from fw_env.rules import SIDES, Side
from measuring import markdown

ROOT = Path(__file__).parent.parent
Results = dict[str, list[tuple[Trial, dict[str, Any]]]]


def run(name: str) -> Results:
    """Each method's trials with their results."""
    trials, folder = (
        read_sweep(ROOT / "configs" / "sweeps" / f"{name}.yaml"),
        ROOT / "sweeps" / name,
    )
    run_sweep(trials, folder, None, None)
    write_summary(trials, folder)
    results = defaultdict(list)
    for trial in trials:
        results[trial.setting.split()[0]].append((trial, read_result(folder, trial)))
    return results


def uses_oracle(config: Config) -> bool:
    against_it = config.opponent.startswith("perfect")
    return against_it or config.method == "imitation" or config.starts.kind == "adversarial"


def bound(worst: dict[str, Any]) -> str:
    sign = "" if worst["exact"] else "≤ " if worst["side"] == "cleaners" else "≥ "
    return f"{sign}{worst['saved']}"


def table(results: Results, side: Side) -> str:
    rows = []
    for method, trials in results.items():
        grades = [result["grades"]["sides"][side] for _, result in trials]
        saved = [grade["results"]["perfect"]["saved"]["mean"] for grade in grades]
        blunders = [grade["suite"]["overall"]["rate"]["mean"] for grade in grades]
        rows.append(
            [
                f"`{method}`" + " †" * uses_oracle(trials[0][0].config),
                number(mean_of(saved, 0, 11)),
                percent(mean_of(blunders, 0, 1)),
                ", ".join(bound(grade["worst_case"]) for grade in grades),
                f"{statistics.mean(result['suite_overlap'][side] for _, result in trials):.1%}",
            ]
        )
    header = [f"as the {side}", "saved against `perfect`", "blunders", "worst case", "suite seen"]
    return markdown(header, rows)


def plot(results: Results) -> Figure:
    figure = Figure(figsize=(10, 4), layout="constrained")
    for side, axes in zip(SIDES, figure.subplots(1, 2, sharey=True), strict=True):
        for method, trials in results.items():
            worst = [result["grades"]["sides"][side]["worst_case"] for _, result in trials]
            sizes = [each["rules"]["cleaners"] for each in worst]
            label = method + " (uses the oracle)" * uses_oracle(trials[0][0].config)
            (line,) = axes.plot(sizes, [each["saved"] for each in worst], label=label)
            for size, each in zip(sizes, worst, strict=True):
                marker = "o" if each["exact"] else "v" if side == "cleaners" else "^"
                axes.plot(size, each["saved"], marker, color=line.get_color(), markersize=9)
        axes.plot(sizes, [each["value"] for each in worst], "k:", label="perfect play")
        axes.set(title=f"as the {side}", xlabel="cleaners", xticks=sizes)
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("saved in the worst case")
    figure.axes[0].legend()
    figure.suptitle("Dots are exact. A triangle is a bound, and points to where the truth may lie.")
    return figure


def main() -> None:
    methods, page = run("methods"), ROOT / "docs" / "results.md"
    tables = "\n".join(table(methods, side) for side in SIDES)
    text = re.sub(
        r"(?s)(?<=<!-- methods -->\n).*(?=<!-- end -->)", f"\n{tables}\n", page.read_text()
    )
    page.write_text(text)
    plot(run("cleaners")).savefig(ROOT / "docs" / "images" / "worst-cases.png", dpi=90)
    print(tables)


if __name__ == "__main__":
    main()
