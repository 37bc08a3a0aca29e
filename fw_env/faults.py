"""An error in a user's code as one line, which says where to look."""

import sysconfig
import traceback
from collections.abc import Iterable
from pathlib import Path

from fw_env.errors import FreakWaveError, cause_of

_LIBRARIES = {"fw_env", "fw_agents", "site-packages", "dist-packages"}


def fault_of(error: BaseException) -> str:
    """Its cause, and the last line of the user's own code on the way to it."""
    frames = traceback.extract_tb(error.__traceback__)
    if error.__cause__:
        frames += traceback.extract_tb(error.__cause__.__traceback__)
    cause = str(error) if isinstance(error, FreakWaveError) else cause_of(error)
    if isinstance(error, SystemExit):
        cause = f"a policy or a learner called sys.exit({error.code!r})"
    cause += users_line((frame.filename, frame.lineno) for frame in reversed(frames))
    if isinstance(error, FileNotFoundError) and not Path(str(error.filename)).is_absolute():
        cause += "; a relative path finds the files beside a FILE.py only during its import"
    return cause


def users_line(frames: Iterable[tuple[str, object]]) -> str:
    """The first of these files and lines that is no library's, as in " (agent.py, line 3)"."""
    for name, line in frames:
        file = Path(name)
        is_library = _LIBRARIES & set(file.parts) or file.is_relative_to(
            sysconfig.get_path("stdlib")
        )
        if file.is_absolute() and not is_library:  # Compiled and frozen code have no such path.
            return f" ({file.name}, line {line})"
    return ""
