"""What the benchmarks share: a fresh process for each measurement, and tables to print."""

import json
import multiprocessing
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

REPEATS = 5


def peak_megabytes() -> float:
    """The process's peak resident memory, pages of mapped files included."""
    try:  # Linux's ru_maxrss starts at the parent's peak.
        with Path("/proc/self/status").open() as status:
            return next(int(line.split()[1]) for line in status if "VmHWM" in line) * 1024 / 1e6
    except OSError:
        unit = 1 if sys.platform == "darwin" else 1024
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def _run(function: Callable[..., Any], arguments: Sequence[Any]) -> tuple[Any, float]:
    return function(*arguments), peak_megabytes()


def isolated(function: Callable[..., Any], *arguments: Any, cores: int = 1) -> tuple[Any, float]:
    """The function's result and peak megabytes, in a new process held to `cores` cores."""
    can_pin = hasattr(os, "sched_setaffinity")
    allowed = os.sched_getaffinity(0) if can_pin else set()
    try:
        if can_pin:
            os.sched_setaffinity(0, sorted(allowed)[:cores])
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(_run, function, arguments).result()
    finally:
        if can_pin:
            os.sched_setaffinity(0, allowed)


def per_second(work: Callable[[], int], seconds: float = 0.15) -> float:
    """The median rate over REPEATS stretches, after one that warms up. `work` returns its count."""
    rates = []
    for _ in range(1 + REPEATS):
        done, started = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - started) < seconds:
            done += work()
        rates.append(done / elapsed)
    return statistics.median(rates[1:])


def timed(work: Callable[[], Any]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def remembered(path: Path, measure: Callable[[], Any]) -> Any:
    if not path.exists():
        path.write_text(json.dumps(measure()))
    return json.loads(path.read_text())


def trained(run: Path, config: Any = None, *, cpu_seconds: float, **settings: Any) -> Path:
    """The last checkpoint of a run without grades. One that exists is kept, or finished."""
    import fw_agents  # Most benchmarks of speed need only fw_env.

    if not run.exists():
        monitor = {"keep": "last", "every": 100_000, "games": 2, "width": 1}
        settings = {"oracle": False, "phase_steps": 32_768, "monitor": monitor} | settings
        fw_agents.train(config, cpu_seconds=cpu_seconds, grade=False, output=run, **settings)
    elif not (run / "result.json").exists():
        fw_agents.train(resume=run, grade=False, trust=True)
    return run


def spread(seeds: Sequence[float], style: str = "{:.1%}") -> str:
    """The mean, and the range over the seeds."""
    mean, low, high = map(style.format, (statistics.mean(seeds), min(seeds), max(seeds)))
    return f"{mean} ({low.removesuffix('%')} to {high.removesuffix('%')})"


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    first, *others = (f"| {' | '.join(map(str, line))} |\n" for line in (header, *rows))
    return "".join([first, "|---" * len(header) + "|\n", *others])
