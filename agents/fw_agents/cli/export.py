"""The command that writes an agent as one file."""

from pathlib import Path
from typing import Annotated, get_args

import typer

from fw_agents import export as exporting
from fw_agents.cli.options import read_side, with_home
from fw_agents.files import check_new_file
from fw_env.errors import check_choice


def export(
    source: Annotated[str, typer.Argument(help="A run folder, or a saved or shipped agent.")],
    output: Annotated[
        Path,
        typer.Argument(
            callback=with_home, help="A .safetensors or .onnx file. Any other name gives SB3's zip."
        ),
    ],
    side: Annotated[
        str,
        typer.Option(metavar="SIDE", help="cleaners, waves, or both if one network plays both."),
    ],
    checkpoint: Annotated[
        str | None,
        typer.Option(
            metavar="WHICH",
            help="A run's best or last. By default the one that grading takes, but for a PPO"
            " run's zip the last.",
        ),
    ] = None,
) -> None:
    """Write an agent as safetensors, ONNX or a MaskablePPO zip.

    A zip holds plain layers only. That of a PPO run also has its critic, its steps and its `ppo`
    settings, with the first learning rate as a constant, but no optimiser state. An agent without
    a critic gets an untrained one. The source may be a plain MaskablePPO zip too.

    A value network plays by search, so only safetensors can hold it. For the other formats, train
    with value_iteration.distil=true. An agent that is a learner's state cannot be exported.
    """
    check_new_file(output)
    choices: tuple[exporting.Checkpoint, ...] = get_args(exporting.Checkpoint)
    which = None if checkpoint is None else check_choice("checkpoint", checkpoint.lower(), choices)
    typer.echo(exporting.export(source, output, read_side(side), which))
