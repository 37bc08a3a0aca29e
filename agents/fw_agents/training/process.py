"""The process-wide settings that training needs, and putting them back afterwards."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import threadpoolctl


def seed_global_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


@contextmanager
def borrowed_process(threads: int) -> Iterator[None]:
    """Fixes the thread counts, on which the weights depend, and lends the global generators.

    Import the method first: torch is touched only if that has loaded it.
    """
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        undo.enter_context(threadpoolctl.threadpool_limits(threads, user_api="blas"))
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_rng_state, torch.get_rng_state())
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        yield
