"""Running kernels on our own threads: Numba's parallel layers do not survive a fork."""

import functools
import os
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

Result = TypeVar("Result")
MAX_THREADS = 256


class _Task(Generic[Result]):
    """A future on a bare lock, which hands over a third quicker than `concurrent.futures`."""

    def __init__(self, work: Callable[[slice], Result], part: slice) -> None:
        self._work, self._part = work, part
        self._error: BaseException | None = None
        self._unfinished = threading.Lock()
        self._unfinished.acquire()

    def run(self) -> None:
        try:
            self._result = self._work(self._part)
        except BaseException as error:
            self._error = error
        self._unfinished.release()

    def wait(self) -> None:
        self._unfinished.acquire()

    def result(self) -> Result:
        if self._error is not None:
            raise self._error
        return self._result


class _Helpers:
    def __init__(self) -> None:
        self._tasks: SimpleQueue[_Task[Any]] = SimpleQueue()
        self._count = 0

    def start(self, tasks: list[_Task[Any]]) -> None:
        while self._count < len(tasks):
            threading.Thread(target=self._serve, name="fw_env", daemon=True).start()
            self._count += 1
        for task in tasks:
            self._tasks.put(task)

    def _serve(self) -> None:
        while True:
            self._tasks.get().run()


_helpers = functools.cache(_Helpers)

if hasattr(os, "register_at_fork"):
    # A forked child has the queue but none of its threads.
    os.register_at_fork(after_in_child=_helpers.cache_clear)


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_THREADS)


def in_parts(work: Callable[[slice], Result], count: int, threads: int) -> list[Result]:
    """Call `work` on consecutive parts of `range(count)`, one part a thread."""
    threads = min(threads, count)
    if threads <= 1:
        return [work(slice(0, count))]
    parts = [slice(count * i // threads, count * (i + 1) // threads) for i in range(threads)]
    others = [_Task(work, part) for part in parts[1:]]
    _helpers().start(others)
    try:
        first = work(parts[0])
    finally:
        for other in others:
            other.wait()
    return [first, *(other.result() for other in others)]
