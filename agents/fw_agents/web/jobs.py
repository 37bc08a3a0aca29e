"""Slow work, kept off the requests, so that it holds up neither another tab nor Ctrl-C."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import CancelledError, Future, wait
from typing import Generic, TypeVar

from fw_env.progress import Progress

Result = TypeVar("Result")
_PATIENCE_SECONDS = 0.5


class Job(Generic[Result]):
    def __init__(self) -> None:
        self.future: Future[Result] = Future()
        self.progress = 0.0
        self.is_cancelled = False

    def report(self, task: str, done: float, total: float) -> None:
        """The work calls this as it goes, and a cancelled job ends here."""
        if self.is_cancelled:
            raise CancelledError
        self.progress = done / total


class Jobs(Generic[Result]):
    """Runs one job at a time, and remembers each result under its key."""

    def __init__(self) -> None:
        self._jobs: dict[Hashable, Job[Result]] = {}
        self._running = threading.Lock()

    def poll(self, key: Hashable, work: Callable[[Progress], Result]) -> Result | float:
        """The result, or the share of the work that is done if it takes longer: ask again then."""
        fresh: Job[Result] = Job()
        job = self._jobs.setdefault(key, fresh)
        if job is fresh:
            # Not in an executor, whose threads Python waits for at exit.
            threading.Thread(target=self._run, args=(job, work), daemon=True).start()
        if not wait([job.future], _PATIENCE_SECONDS).done or job.is_cancelled:
            return job.progress
        if job.future.exception() is not None:
            self._jobs.pop(key, None)  # The cause may be mended before the next try.
        return job.future.result()

    def cancel(self, key: Hashable) -> None:
        """Stops a job at its next report. A finished one keeps its result."""
        job = self._jobs.get(key)
        if job and not job.future.done():
            job.is_cancelled = True
            self._jobs.pop(key, None)

    def _run(self, job: Job[Result], work: Callable[[Progress], Result]) -> None:
        with self._running:
            try:
                job.future.set_result(work(job.report))
            except Exception as error:
                job.future.set_exception(error)
