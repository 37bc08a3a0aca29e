"""The command `freakwave`."""

import signal
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Annotated

import typer

from fw_agents.cli import comparing, datasets, export, grading, playing, solving, training
from fw_agents.cli.options import command_line, say
from fw_env import FreakWaveError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command("train")(training.train)
app.command("match")(grading.match)
app.command("eval")(grading.evaluate)
app.command("transfer")(grading.transfer)
app.command("attack")(grading.attack)
app.command("best-response")(grading.best_response)
app.command("nash-conv")(grading.nash_conv)
app.command("tournament")(grading.tournament)
app.command("compare")(comparing.compare)
app.command("serve")(playing.serve)
app.command("play")(playing.play)
app.command("replay")(playing.replay)
app.command("solve")(solving.solve)
app.command("sweep")(training.sweep)
app.command("dataset")(datasets.dataset)
app.command("export")(export.export)


@app.callback(invoke_without_command=True)
def _about(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Train, grade and play agents for the board game Freak Wave."""
    if version:
        typer.echo(f"freak-wave {metadata.version('freak-wave')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. What the user can mend gets one line on standard error, and no traceback."""
    # As under `python -m`, a spec `module:attribute` finds modules in the current folder.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        with command_line():
            return int(app(arguments, prog_name="freakwave", standalone_mode=False) or 0)
    except (typer.Abort, KeyboardInterrupt):
        return 128 + signal.SIGINT
    except SystemExit as error:
        if isinstance(error.__context__, BrokenPipeError):  # Our output's reader has left.
            return 1
        message, status = f"a policy or a learner called sys.exit({error.code!r})", 1
    except typer.TyperException as error:
        message, status = error.format_message(), 2
    except FreakWaveError as error:
        message, status = str(error), 2 if isinstance(error, ValueError) else 1
    except (OSError, MemoryError) as error:
        message, status = str(error) or "out of memory", 1
    say("error", message)
    return status
