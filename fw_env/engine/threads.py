"""Running kernels on our own threads: Numba's parallel layers do not survive a fork."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

Result = TypeVar("Result")
MAX_THREADS = 256


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="fw_env")


if hasattr(os, "register_at_fork"):
    # A forked child has the pool but none of its threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_THREADS)


def in_parts(work: Callable[[slice], Result], count: int, threads: int) -> list[Result]:
    """Call `work` on consecutive parts of `range(count)`, one part a thread."""
    threads = min(threads, count)
    if threads <= 1:
        return [work(slice(0, count))]
    parts = [slice(count * i // threads, count * (i + 1) // threads) for i in range(threads)]
    others = [_pool().submit(work, part) for part in parts[1:]]
    try:
        first = work(parts[0])
    finally:
        wait(others)
    return [first, *(other.result() for other in others)]
