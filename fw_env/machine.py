"""What this machine has to offer."""

import os
from pathlib import Path

MAX_THREADS = 256


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_THREADS)


def available_memory() -> int:
    """In bytes."""
    import psutil  # Here, to keep `import fw_env` quick.

    available = int(psutil.virtual_memory().available)
    try:  # A container's limit is not part of the machine's figures.
        return min(available, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (OSError, ValueError):
        return available


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"
