"""The command that writes an agent in another library's format."""

from pathlib import Path
from typing import Annotated

import typer

from fw_agents.files import check_new_file
from fw_env.errors import import_extra
from fw_env.rules import check_side


def export(
    source: Annotated[str, typer.Argument(help="A run folder, a saved agent, or champion.")],
    output: Annotated[Path, typer.Argument(help="The .zip to write.")],
    side: Annotated[str, typer.Option(metavar="SIDE", help="cleaners or waves.")],
) -> None:
    """Write a learner as an ordinary MaskablePPO zip."""
    check_new_file(output)
    exporting = import_extra("fw_agents.export", "train")
    has_critic = exporting.export_learner(source, check_side(side.lower()), output)
    typer.echo(f"Wrote {output}" + ("" if has_critic else ". Its critic is untrained."))
