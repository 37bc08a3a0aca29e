"""Standard output and standard error, as every command treats them."""

import io
import logging
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import TextIO

import typer

_kept_for_json: list[TextIO] = []


def say(kind: str, message: object) -> None:
    """One line on standard error."""
    typer.echo(f"{kind}: {' '.join(str(message).split())}", err=True)


@contextmanager
def command_line() -> Iterator[None]:
    with ExitStack() as undo:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # A name may not fit the console's encoding.
                stream.reconfigure(errors="backslashreplace")
        undo.enter_context(warnings.catch_warnings())
        warnings.showwarning = lambda message, *_where, **_more: say("warning", message)
        notes, logger = logging.StreamHandler(), logging.getLogger("fw_agents")
        undo.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.INFO)
        logger.addHandler(notes)
        undo.callback(logger.removeHandler, notes)
        if threading.current_thread() is threading.main_thread():
            # Cluster schedulers stop a job with it.
            before = signal.signal(signal.SIGTERM, signal.default_int_handler)
            undo.callback(signal.signal, signal.SIGTERM, before)
        yield


def keep_output_for_json(context: typer.Context, as_json: bool) -> bool:
    """With `--json`, whatever a policy or a learner prints goes to standard error."""
    if as_json:
        _kept_for_json.append(sys.stdout)
        context.call_on_close(_kept_for_json.pop)
        context.with_resource(redirect_stdout(sys.stderr))
    return as_json


def print_json(text: str) -> None:
    typer.echo(text, file=_kept_for_json[-1])
