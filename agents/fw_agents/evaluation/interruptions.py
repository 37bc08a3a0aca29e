"""Keeping the grades that are finished when Ctrl-C or an error ends the work."""

from collections.abc import Callable
from typing import TypeVar

from fw_agents.common.log import log

Result = TypeVar("Result")


def keeping_finished(work: Callable[[], None], summary: Callable[[bool], Result | None]) -> Result:
    """Do the `work`, and return `summary(interrupted)`, which is None while nothing is finished.

    After Ctrl-C that is the summary so far. Any other error is raised with it as `error.grades`.
    """
    try:
        work()
        result = summary(False)  # This takes time too, so Ctrl-C may come here.
    except BaseException as error:
        vars(error).pop("grades", None)  # Those of a part of the work.
        result = summary(True)
        if result is None:
            raise
        if not isinstance(error, KeyboardInterrupt):
            vars(error)["grades"] = result
            raise
        log.warning("Grading was interrupted.")
    assert result is not None
    return result
