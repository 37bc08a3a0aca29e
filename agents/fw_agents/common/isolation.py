"""Work in a new Python process, so that a user's code can raise, exit, crash or hang there.

The process is started afresh, as on Windows, and never imports the caller's script. It writes what
it has found to a file, one line each time. It is no sandbox.
"""

import base64
import faulthandler
import os
import pickle
import re
import signal
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, Popen, TimeoutExpired
from typing import IO, Any, NamedTuple

import cloudpickle

from fw_agents.common.process import collect_garbage_rarely
from fw_env.errors import FreakWaveError, InputError, cause_of
from fw_env.faults import fault_of, users_line

GRACE_SECONDS = 15  # Past its budget, for a single call of a user's code. An import is one too.
_EXIT_SECONDS = 2
_POLL_SECONDS = 0.1
_MARK = b"outcome "
_TIMEOUT = b"Timeout ("  # How the message of faulthandler begins.
_FRAME = re.compile(r'File "(.*)", line (\d+)')  # In that message, the innermost first.
_PYTHON = (sys.executable, "-P")
_channel: IO[bytes]  # These two are set in the new process.
_patience: float | None = None


class Outcome(NamedTuple):
    """What the work returned. With an `error`, the `value` is the last that it reported, if any."""

    value: Any
    error: FreakWaveError | None = None


class Job(NamedTuple):
    """Pickled work, with what it needs of its caller. `patience` is the limit of `watched`."""

    work: bytes
    patience: float | None
    folder: Path
    path: list[str]
    environment: Mapping[str, str]


def job_of(work: Callable[[], Any], max_seconds: float | None, **environment: str) -> Job:
    """Lambdas and a notebook's functions travel too."""
    try:
        pickled = cloudpickle.dumps(work)
    except (TypeError, RuntimeError, pickle.PicklingError) as error:
        raise InputError(
            f"a policy cannot be sent to another process ({cause_of(error)}): give it as a spec"
        ) from error
    patience = None if max_seconds is None else max_seconds + GRACE_SECONDS
    return Job(pickled, patience, Path.cwd(), list(map(os.path.abspath, sys.path)), environment)


def run_isolated(job: Job, is_stopped: Callable[[], bool] = lambda: False) -> Outcome:
    """However this ends, the process and those that it has started end too.

    After Ctrl-C, the error has the last value that was reported as `error.grades`.
    """
    path = os.pathsep.join(dict.fromkeys([*job.path, *map(os.path.abspath, sys.path)]))
    common: Any = {
        "env": {**os.environ, **job.environment, "PYTHONPATH": path},
        "start_new_session": True,
    }
    serve = [*_PYTHON, "-c", f"from {__name__} import _serve; _serve()"]
    reap = [*_PYTHON, str(Path(__file__).with_name("reaper.py"))]
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as channel:
        pickle.dump((job.work, job.patience), given)
        given.seek(0)
        try:
            with (
                Popen(serve, stdin=given, stdout=channel, cwd=job.folder, **common) as child,
                Popen([*reap, str(child.pid)], stdin=PIPE, **common) as reaper,
            ):
                try:
                    while child.returncode is None and not is_stopped():
                        with suppress(TimeoutExpired):
                            child.wait(_POLL_SECONDS)
                finally:
                    reaper.communicate()
        except KeyboardInterrupt as error:
            vars(error)["grades"] = _read(channel, job, 0).value
            raise
        return _read(channel, job, child.returncode)


def _read(channel: IO[bytes], job: Job, status: int) -> Outcome:
    channel.seek(0)
    lines = channel.readlines()
    value = None
    for line in lines:
        if line.startswith(_MARK) and line.endswith(b"\n"):
            message = pickle.loads(base64.b64decode(line.removeprefix(_MARK)))
            if isinstance(message, Outcome):
                return message
            if isinstance(message, FreakWaveError):
                return Outcome(value, message)
            value = message
    if any(line.startswith(_TIMEOUT) for line in lines):
        cause = f"it hung: no answer came in {job.patience:g} seconds, well past its budget"
        cause += users_line(_FRAME.findall(b"".join(lines).decode(errors="replace")))
    elif status < 0:
        cause = f"its process crashed: {signal.strsignal(-status)}"
    else:
        cause = f"its process exited with status {status}"
    return Outcome(value, FreakWaveError(cause))


def watched(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call it. In the process of a job, end that process if the call outlasts the job's patience.

    The timer of faulthandler needs no GIL, so it also ends compiled code.
    """
    if _patience is None:
        return function(*arguments)
    faulthandler.dump_traceback_later(_patience, file=_channel, exit=True)
    try:
        return function(*arguments)
    finally:
        faulthandler.cancel_dump_traceback_later()


def report(value: Any) -> None:
    """From the new process: what is to count if the work gets no further."""
    _channel.write(b"\n" + _MARK + base64.b64encode(pickle.dumps(value)) + b"\n")
    _channel.flush()


def _serve() -> None:
    global _channel, _patience
    _channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a policy prints must not get into the caller's JSON.
    collect_garbage_rarely()
    work, _patience = pickle.loads(sys.stdin.buffer.read())  # A policy finds that at its end.
    try:
        report(Outcome(watched(pickle.loads, work)()))
    except BaseException as error:
        report(_as_ours(error))
    sys.stdout.flush()
    # A thread that the policy has left running would keep the process alive.
    faulthandler.dump_traceback_later(_EXIT_SECONDS, file=_channel, exit=True)


def _as_ours(error: BaseException) -> FreakWaveError:
    """The caller must not have to import a user's class of errors."""
    return (InputError if isinstance(error, InputError) else FreakWaveError)(fault_of(error))
