"""The command that compares methods."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import fw_agents
from fw_agents.cli import options
from fw_agents.cli.options import AllowOtherRules, Json, RuleOptions, Seed, SideOption, Trust
from fw_agents.evaluation.comparing import DEFAULT_WIDTH
from fw_agents.evaluation.comparison import Comparison
from fw_agents.reports.cells import csv_text
from fw_agents.storage.sweep_folder import runs_by_setting
from fw_env.errors import FreakWaveError, InputError
from fw_env.machine import usable_cores
from fw_env.specs import file_of, matching, paths_matching

_NAMED = re.compile(r"([^=:/\\]+)=(.*)", re.DOTALL)


def compare(
    policies: Annotated[
        list[str],
        typer.Argument(
            metavar="METHOD=SPEC...",
            help="A method's name and one of its seeds, or several as in 'ppo=runs/ppo-*'."
            " A spec alone is a method of its own, and so is each setting in a sweep's folder."
            f" Specs: {options.SPEC_HELP}",
        ),
    ],
    side: SideOption = "both",
    games: Annotated[int, typer.Option(help="How many to play against each opponent.")] = 1000,
    width: Annotated[int, typer.Option(help="That of the best response's beams.")] = DEFAULT_WIDTH,
    exact: Annotated[
        bool, typer.Option("--exact", help="Give each exact best response a full budget.")
    ] = False,
    max_positions: Annotated[
        int | None, typer.Option(help="The budget of each exact best response.")
    ] = None,
    curves: Annotated[
        str | None,
        typer.Option(
            metavar="KEY",
            help="Plot the snapshots against cpu_seconds or steps, or a sweep against its key.",
        ),
    ] = None,
    each: Annotated[
        bool, typer.Option("--each", help="Make a method of each match of a pattern.")
    ] = False,
    max_seconds: Annotated[
        float | None, typer.Option(help="The time that each run may take. One that hangs is ended.")
    ] = None,
    forbid_oracle: Annotated[
        bool, typer.Option("--forbid-oracle", help="Refuse a policy that asks the solved table.")
    ] = False,
    workers: Annotated[
        int | None, typer.Option(help="How many runs to grade at once; by default one a core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Grade on this Dask scheduler's workers.")
    ] = None,
    rule: RuleOptions = None,
    seed: Seed = 0,
    allow_other_rules: AllowOtherRules = False,
    trust: Trust = False,
    details: options.Details = False,
    as_json: Json = False,
    plot: options.Plot = None,
    csv: Annotated[
        Path | None, typer.Option(callback=options.with_home, help="Also write the table as CSV.")
    ] = None,
    latex: Annotated[
        Path | None, typer.Option(callback=options.with_home, help="Also write it as LaTeX.")
    ] = None,
    rows: Annotated[
        Path | None,
        typer.Option(callback=options.with_home, help="Also write a CSV with a row for each run."),
    ] = None,
) -> None:
    """Compare methods of several seeds each, or grade many policies at once.

    Each run is graded in a process of its own. That is no sandbox: a file runs with your rights.
    """
    files = [path for path in (plot, csv, latex, rows) if path is not None]
    if len({path.resolve() for path in files}) < len(files):
        raise InputError("--plot, --csv, --latex and --rows each need a file of their own")
    if curves and plot is None and rows is None and not as_json:
        raise InputError("--curves needs --plot or --json or --rows to show them")
    work = partial(
        fw_agents.compare,
        _methods_of(policies, each),
        side=options.read_side(side),
        games=games,
        width=width,
        exact=exact,
        max_positions=max_positions,
        curves=curves,
        max_seconds=max_seconds,
        forbid_oracle=forbid_oracle,
        workers=usable_cores() if workers is None and scheduler is None else workers,
        scheduler=scheduler,
        seed=seed,
        progress=True,
        **options.loading(rule, allow_other_rules, trust),
    )
    contents: Any = {
        csv: Comparison.to_csv,
        latex: Comparison.to_latex,
        rows: lambda result: csv_text(result.rows),
        **options.picture(plot),
    }
    result = options.show(work, as_json=as_json, details=details, files=contents)
    if faulty := sum(bool(row["fault"]) for row in result.rows):
        raise FreakWaveError(f"{faulty} of {len(result.rows)} could not be graded")


def _methods_of(words: list[str], apart: bool) -> dict[str, list[str]]:
    """Only words that give the same name are seeds of one method."""
    methods: dict[str, list[str]] = {}
    parsed = list(map(_name_and_spec, words))
    sweeps = {spec: runs_by_setting(spec) for name, spec in parsed if not name}
    has_several_sweeps = sum(map(bool, sweeps.values())) > 1
    given_names = {name or spec for name, spec in parsed}
    for name, pattern in parsed:
        if not name and (settings := sweeps[pattern]):
            is_ambiguous = has_several_sweeps or given_names & settings.keys()
            for setting, runs in settings.items():
                methods[f"{pattern} {setting}" if is_ambiguous else setting] = runs
        else:
            for spec in map(str, matching(pattern)):
                method = name or pattern
                if apart and spec != pattern:
                    method = f"{name} {spec}" if name else spec
                methods.setdefault(method, []).append(spec)
    return methods


def _name_and_spec(word: str) -> tuple[str | None, str]:
    """A word that names a file as a whole, such as `lr=0.1.py:policy`, gives no name."""
    named = _NAMED.fullmatch(word)
    return (named[1], named[2]) if named and not paths_matching(file_of(word)) else (None, word)
