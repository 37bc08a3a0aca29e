"""What a run shares with the whole process: the global generators, thread counts and clocks."""

import atexit
import gc
import os
import random
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

import numpy as np
import threadpoolctl
from numba.core import event

# The generators belong to the whole process, so threads take turns at them.
_turn = threading.RLock()


def _free_in_child() -> None:
    global _turn
    _turn = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_free_in_child)


def one_thread_at_a_time() -> AbstractContextManager[bool]:
    """A context in which no other thread of ours uses the global generators."""
    return _turn


def collect_garbage_rarely() -> None:
    """For a process that is ours alone. Importing torch and compiling make millions of objects that
    stay, and Python would search them for cycles again and again."""
    gc.set_threshold(100_000)


def exit_quickly() -> None:
    """Skip the search for cycles at the exit, which takes a second once torch is loaded.

    It is not for a process in which a user's code may rely on that to close a file that it writes.
    """
    atexit.register(gc.freeze)


def seed_global_generators(seed: int) -> None:
    """Those of Python, NumPy and, if it is loaded, torch."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


@contextmanager
def borrowed_generators() -> Iterator[None]:
    """Puts them back afterwards. Meanwhile torch has its usual defaults, whatever the caller's are.

    Import the method first, as that may load torch.
    """
    with _turn, ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_rng_state, torch.get_rng_state())
            if torch.cuda.is_initialized():
                undo.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
            else:  # Reading its state would start CUDA. Until then, it has only a seed.
                undo.callback(torch.cuda.manual_seed_all, torch.initial_seed())
            if torch.backends.mps.is_available():
                undo.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
            undo.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(torch.float32)
            undo.enter_context(torch.inference_mode(False))  # This also turns gradients on.
            if torch.get_default_device().type != "cpu":  # The context slows every operation.
                undo.enter_context(torch.device("cpu"))
        yield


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


class Stopwatch(event.Listener):  # type: ignore[misc]
    """Times a block, less what Numba takes there to compile or load kernels. That depends on its
    cache, and would cost only the first run of a comparison."""

    def __enter__(self) -> "Stopwatch":
        self._compiling = 0.0
        self._begun: dict[int, list[float]] = defaultdict(list)  # By thread, as compiling nests.
        event.register("numba:compiler_lock", self)
        self._started = time.perf_counter()
        self._cpu_started = time.process_time()
        return self

    def __exit__(self, *_error: object) -> None:
        event.unregister("numba:compiler_lock", self)
        self.seconds = max(time.perf_counter() - self._started - self._compiling, 0)
        self.cpu_seconds = max(time.process_time() - self._cpu_started - self._compiling, 0)

    def on_start(self, _event: object) -> None:
        self._begun[threading.get_ident()].append(time.thread_time())

    def on_end(self, _event: object) -> None:
        begun = self._begun[threading.get_ident()]
        if len(begun) == 1:
            self._compiling += time.thread_time() - begun[0]
        del begun[-1:]
