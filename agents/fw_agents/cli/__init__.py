"""The command `freakwave`."""

import gc
import signal
import sys
from collections.abc import Callable, Sequence
from importlib import metadata
from pathlib import Path
from typing import Annotated

import typer

from fw_agents.cli import comparing, datasets, export, grading, playing, solving, training
from fw_agents.cli.options import command_line, say
from fw_agents.common.process import collect_garbage_rarely
from fw_env import FreakWaveError
from fw_env.faults import fault_of

_COMMANDS: dict[str, Callable[..., None]] = {
    "train": training.train,
    "match": grading.match,
    "eval": grading.evaluate,
    "transfer": grading.transfer,
    "attack": grading.attack,
    "best-response": grading.best_response,
    "nash-conv": grading.nash_conv,
    "tournament": grading.tournament,
    "compare": comparing.compare,
    "serve": playing.serve,
    "play": playing.play,
    "replay": playing.replay,
    "solve": solving.solve,
    "sweep": training.sweep,
    "dataset": datasets.dataset,
    "export": export.export,
}
app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for name, command in _COMMANDS.items():
    app.command(name)(command)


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
    collect_garbage_rarely()
    if arguments is None:  # The process is the command, and no code of the user's has run yet.
        gc.freeze()  # Or searching our imports for cycles would take a fifth of a short command.
    try:
        with command_line():
            return int(app(arguments, prog_name="freakwave", standalone_mode=False) or 0)
    except (typer.Abort, KeyboardInterrupt):
        return 128 + signal.SIGINT
    except SystemExit as error:
        if not isinstance(error.__context__, BrokenPipeError):  # Else our output's reader has left.
            say("error", fault_of(error))
        return 1
    except typer.TyperException as error:
        say("error", error.format_message())
        return 2
    except FreakWaveError as error:
        say("error", error)
        return 2 if isinstance(error, ValueError) else 1
    except (OSError, MemoryError) as error:
        say("error", str(error) or "out of memory")
        return 1
