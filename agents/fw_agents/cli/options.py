"""What the commands share: their options, standard output and error, and reporting a result."""

import io
import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TextIO, TypeVar

import typer

from fw_agents.cli.screen import notes
from fw_agents.cli.summaries import print_result
from fw_agents.common.files import check_new_file, shell_word, write_atomically
from fw_agents.common.records import Record
from fw_agents.evaluation.grader import GRADES
from fw_env import Rules
from fw_env.errors import InputError, cause_of, check_choice, listing, needs_extra
from fw_env.rules import RULE_NAMES, SIDES, Side, check_side, parse_rules

_kept_for_json: list[TextIO] = []
Result = TypeVar("Result", bound=Record)
SPEC_HELP = (
    "random, lookahead, perfect, champion, expert, master, grandmaster, baseline-ppo,"
    " baseline-ppo-2, baseline-klent, baseline-alphazero, a run folder, a .safetensors, .onnx or"
    " .zip file, FILE.py:attribute, or module:attribute."
)


def say(kind: str, message: object) -> None:
    """One line on standard error."""
    typer.echo(_line(kind, message), err=True)


def _line(kind: str, message: object) -> str:
    return f"{kind}: {' '.join(str(message).split())}"


@contextmanager
def command_line() -> Iterator[None]:
    """Within it, warnings and log lines go to standard error, and SIGTERM acts as Ctrl-C."""
    with ExitStack() as undo:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # A name may not fit the console's encoding.
                stream.reconfigure(errors="backslashreplace")
        undo.enter_context(warnings.catch_warnings())
        warnings.showwarning = lambda message, *_, **__: notes.print(_line("warning", message))
        logger = logging.getLogger("fw_agents")
        notes.lines = 0
        undo.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.INFO)
        logger.addHandler(notes)
        undo.callback(logger.removeHandler, notes)
        if threading.current_thread() is threading.main_thread():
            # Cluster schedulers stop a job with it, and a server must not leave its solver behind.
            previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
            undo.callback(signal.signal, signal.SIGTERM, previous_handler)
        try:
            yield
        except SyntaxError as error:  # Of a user's file, which its message names.
            raise InputError(cause_of(error)) from error


def keep_output_for_json(context: typer.Context, as_json: bool) -> bool:
    """With `--json`, whatever a policy or a learner prints goes to standard error."""
    if as_json and context.params.get("details"):
        raise InputError("--details has no effect with --json, which holds every figure")
    if as_json:
        _kept_for_json.append(sys.stdout)
        context.call_on_close(_kept_for_json.pop)
        context.with_resource(redirect_stdout(sys.stderr))
    return as_json


def print_json(text: str) -> None:
    """Print to the standard output that `--json` has kept free of all else."""
    typer.echo(text, file=_kept_for_json[-1])


def with_home(path: Path | None) -> Path | None:
    """A shell leaves the tilde in `--html=~/report.html`."""
    return path and Path(os.path.expanduser(path))  # noqa: PTH111 (Path's raises on an unknown user)


RuleOptions = Annotated[
    list[str] | None,
    typer.Option("--rule", metavar="KEY=VALUE", help=f"Change a rule: {', '.join(RULE_NAMES)}."),
]
SideOption = Annotated[
    str, typer.Option(metavar="SIDE", help="cleaners, waves, or both (all that it plays).")
]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Json = Annotated[
    bool,
    typer.Option("--json", callback=keep_output_for_json, help="Print JSON instead of tables."),
]
Details = Annotated[  # Eager, so that the callback of --json sees it.
    bool, typer.Option("--details", is_eager=True, help="Print all the tables.")
]
Html = Annotated[
    Path | None,
    typer.Option(callback=with_home, help="Also write a self-contained report to this file."),
]
Plot = Annotated[
    Path | None, typer.Option(callback=with_home, help="Also draw it: a .png, .svg or .pdf.")
]
Grades = Annotated[
    list[str] | None, typer.Option(metavar="NAME,...", help=f"Some of: {listing(GRADES)}.")
]
AllowOtherRules = Annotated[
    bool,
    typer.Option("--allow-other-rules", help="Use a policy under rules or on a side not its own."),
]
Trust = Annotated[
    bool, typer.Option("--trust", help="Let a run or saved agent import the code that it names.")
]


def refuse_unused(context: typer.Context, *names: str, when: str) -> None:
    """Raise an InputError if the user has typed one of these parameters, whatever its value.

    `when` ends the message, as in "--boards has no effect with --gif".
    """
    for parameter in context.command.params:
        source = context.get_parameter_source(parameter.name or "")
        if parameter.name in names and source and source.name == "COMMANDLINE":
            spellings = "/".join(parameter.opts + parameter.secondary_opts)
            raise InputError(f"{spellings} has no effect {when}")


def read_rules(options: list[str] | None) -> Rules | None:
    """From `--rule` options, each with one or more `key=value` between commas; None without any."""
    return parse_rules(",".join(options)) if options else None


def read_side(side: str) -> Side | None:
    """From `--side`, in any case of letters; None for both."""
    chosen = check_choice("side", side.lower(), (*SIDES, "both"))
    return None if chosen == "both" else check_side(chosen)


def read_grades(grades: list[str] | None) -> list[str] | None:
    """From `--grades` options, each with one or more names between commas; None without any."""
    if not grades:
        return None
    names = ",".join(grades).replace("-", "_").split(",")
    return [check_choice("grade", name.strip(), GRADES) for name in names]


def picture(path: Path | None) -> dict[Path | None, Callable[[Any], bytes | str]]:
    """The file of `--plot`, as `show` takes it."""
    if path is None:
        return {}
    suffix = check_choice("kind of picture", path.suffix.lower(), (".png", ".svg", ".pdf"))
    with needs_extra("plots"):
        from fw_agents.reports.plots import as_bytes
    return {path: lambda result: as_bytes(result.plot(), suffix[1:])}


def loading(rule: list[str] | None, allow_other_rules: bool, trust: bool) -> dict[str, Any]:
    """The keywords with which every function loads its policies."""
    return {"rules": read_rules(rule), "allow_other_rules": allow_other_rules, "trust": trust}


def loading_flags(rule: list[str] | None, allow_other_rules: bool, trust: bool) -> str:
    """The same options as words of a command."""
    words = [f"--rule {shell_word(each)}" for each in rule or ()]
    switches = {"--allow-other-rules": allow_other_rules, "--trust": trust}
    return " ".join(words + [flag for flag, is_given in switches.items() if is_given])


def show(
    work: Callable[[], Result],
    *,
    as_json: bool,
    details: bool = True,
    flags: str = "",
    html: Path | None = None,
    files: Mapping[Path | None, Callable[[Result], bytes | str]] | None = None,
) -> Result:
    """Report the result of `work`, or what is finished of it, and then fail if it is not whole.

    `files` are those to write besides the report, with what each is to hold. `flags` are
    the `loading_flags`, for the commands that an evaluation suggests.
    """
    contents = {path: content for path, content in (files or {}).items() if path is not None}
    if html is not None:
        with needs_extra("plots"):
            from fw_agents.reports.page import report_page
        contents[html] = partial(report_page, flags=flags)
    for path in contents:
        check_new_file(path)
    printer: Callable[[Record], None] = partial(print_result, details=details, flags=flags)
    if as_json:
        printer = _print_as_json
    try:
        result = work()
    except BaseException as error:
        if (finished := vars(error).get("grades")) is not None:
            _report(finished, printer, contents)
        raise
    _report(result, printer, contents)
    if getattr(result, "interrupted", False):
        raise typer.Abort
    return result


def _print_as_json(result: Record) -> None:
    print_json(result.to_json())


def _report(
    result: Result,
    printer: Callable[[Record], None],
    files: Mapping[Path, Callable[[Result], bytes | str]],
) -> None:
    """Each part is tried even if another fails. The files come first, as a reader of the output
    may keep us waiting, or leave."""

    def write(path: Path) -> None:
        content = files[path](result)
        check_new_file(path)  # Another writer may have come first.
        write_atomically(path, content)
        notes.print(f"Wrote {path}")

    with ExitStack() as last_first:
        last_first.callback(printer, result)
        for path in files:
            last_first.callback(write, path)
