"""The process-wide settings that training needs, and putting them back afterwards."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import threadpoolctl

from fw_agents.generators import borrowed_generators


@contextmanager
def borrowed_process(threads: int) -> Iterator[None]:
    """Fixes the thread counts, on which the weights depend, and lends the global generators.

    Import the method first: torch is touched only if that has loaded it.
    """
    with borrowed_generators(), ExitStack() as undo:
        undo.enter_context(threadpoolctl.threadpool_limits(threads, user_api="blas"))
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        yield
