"""The commands that train."""

from pathlib import Path
from typing import Annotated

import typer

from fw_agents.cli.options import Json
from fw_agents.files import check_new_file
from fw_agents.reports.tables import tables_of
from fw_agents.reports.terminal import print_tables
from fw_agents.training.config_files import read_overrides
from fw_agents.training.runs import run_training
from fw_agents.training.sweep_plan import read_sweep
from fw_env.errors import import_extra
from fw_env.rules import check_side


def train(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CONFIG] [KEY=VALUE]...", help="A YAML file, and settings over it."
        ),
    ] = None,
    resume: Annotated[Path | None, typer.Option(help="Go on with the run in this folder.")] = None,
    as_json: Json = False,
) -> None:
    """Train an agent for each side, and grade them."""
    words = words or []
    has_config = bool(words) and ("=" not in words[0] or words[0].endswith((".yaml", ".yml")))
    started: list[Path] = []

    def announce(folder: Path) -> None:
        started.append(folder)
        typer.echo(f"Training in {folder}", err=True)

    try:
        result = run_training(
            words[0] if has_config else None,
            read_overrides(words[has_config:]),
            resume=resume,
            progress=True,
            on_start=announce,
        )
    except KeyboardInterrupt:
        for folder in started:
            typer.echo(f"Stopped. To go on: freakwave train --resume {folder}", err=True)
        raise
    if as_json:
        typer.echo(result.to_json())
        return
    for graded in [result.grades] if result.grades else result.matches:
        print_tables(tables_of(graded, details=False))
    typer.echo(f"The agents, their learning curves and their grades are in {result.folder}")


def sweep(
    config: Annotated[Path, typer.Argument(help="A YAML file with base, grid and seeds.")],
    output: Annotated[Path | None, typer.Option(help="By default, sweeps/NAME.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use this Dask scheduler's workers.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(help="Local workers; one a core by default.")
    ] = None,
) -> None:
    """Train a grid of settings times seeds, and summarise it."""
    plan, folder = read_sweep(config), output or Path("sweeps", config.stem)
    import_extra("fw_agents.training.sweep", "sweep").run_sweep(plan, folder, scheduler, workers)
    summary = import_extra("fw_agents.training.sweep_summary", "sweep")
    print_tables([summary.write_summary(plan, folder)])


def export(
    source: Annotated[str, typer.Argument(help="A run folder, a saved agent, or champion.")],
    output: Annotated[Path, typer.Argument(help="The .zip to write.")],
    side: Annotated[str, typer.Option(metavar="SIDE", help="cleaners or waves.")],
) -> None:
    """Write a learner as an ordinary MaskablePPO zip."""
    check_new_file(output)
    exporting = import_extra("fw_agents.training.export", "train")
    has_critic = exporting.export_learner(source, check_side(side.lower()), output)
    typer.echo(f"Wrote {output}" + ("" if has_critic else ". Its critic is untrained."))
