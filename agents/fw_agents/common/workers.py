"""Sharing out work among this machine's cores, or among the workers of a Dask scheduler."""

import functools
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from typing import Any

from fw_agents.common.isolation import Job, Outcome, job_of, run_isolated
from fw_env.errors import InputError, ResourceError, cause_of, check_int, import_extra, quote
from fw_env.machine import MAX_THREADS, usable_cores

_CONNECT_SECONDS = 10
# A sum may round otherwise on more threads, and a figure must not depend on the number of workers.
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}


def check_workers(workers: int | None, scheduler: str | None) -> int:
    """How many work on this machine, unless there is a scheduler. By default, one for each core."""
    if scheduler is not None and workers is not None:
        raise InputError("--workers is for the local cluster; a scheduler has its own")
    return usable_cores() if workers is None else check_int("workers", workers, 1, MAX_THREADS)


def connect(scheduler: str) -> Any:
    """Dask's client of the scheduler at that address."""
    distributed = import_extra("distributed", "sweep")
    try:
        return distributed.Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {quote(scheduler)}: {error}") from None


def share_out(
    works: Sequence[Callable[[], Any]],
    *,
    in_order: bool,
    workers: int,
    scheduler: str | None,
    max_seconds: float | None,
) -> Generator[tuple[int, Outcome], None, None]:
    """Do each in a process of its own, and yield its index and outcome, `in_order` or as they end.

    Closing the generator ends the rest.
    """
    jobs = [job_of(work, max_seconds, **_ONE_THREAD) for work in works]
    with ExitStack() as stack:
        if scheduler is None:
            stop = threading.Event()
            run = functools.partial(run_isolated, is_stopped=stop.is_set)
            executor = ThreadPoolExecutor(workers)
            stack.callback(executor.shutdown, cancel_futures=True)
            stack.callback(stop.set)
        else:
            run = functools.partial(_run_on_dask)
            executor = stack.enter_context(connect(scheduler)).get_executor(pure=False)
            stack.callback(executor.shutdown, wait=False)
        futures = {executor.submit(run, job): index for index, job in enumerate(jobs)}
        for future in futures if in_order else as_completed(futures):
            error = future.exception()  # A worker has died, or could not start the process.
            outcome = Outcome(None, ResourceError(cause_of(error))) if error else future.result()
            yield futures[future], outcome


def _run_on_dask(job: Job) -> Outcome:
    """Dask cannot stop a task. It marks it as cancelled, also once its client is gone."""
    worker = import_extra("distributed", "sweep").get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return run_isolated(job, lambda: task.state == "cancelled")
