"""Slow work, kept off the requests, so that it holds up neither another tab nor Ctrl-C."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

Result = TypeVar("Result")
_PATIENCE_SECONDS = 0.5


class Jobs(Generic[Result]):
    """Runs one job at a time, and remembers each result under its key."""

    def __init__(self) -> None:
        self._jobs: dict[Hashable, Future[Result]] = {}
        self._running = threading.Lock()

    def poll(self, key: Hashable, work: Callable[[], Result]) -> Result | None:
        """The result, or None if it takes longer: ask again then."""
        fresh: Future[Result] = Future()
        job = self._jobs.setdefault(key, fresh)
        if job is fresh:
            # Not in an executor, whose threads Python waits for at exit.
            threading.Thread(target=self._run, args=(job, work), daemon=True).start()
        if not wait([job], _PATIENCE_SECONDS).done:
            return None
        if job.exception() is not None:
            self._jobs.pop(key, None)  # The cause may be mended before the next try.
        return job.result()

    def _run(self, job: Future[Result], work: Callable[[], Result]) -> None:
        with self._running:
            try:
                job.set_result(work())
            except Exception as error:
                job.set_exception(error)
