"""What this machine has to offer."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

MAX_THREADS = 256
_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_THREADS)


def available_memory() -> int:
    """The bytes that this process can still allocate, under the tightest limit on it."""
    import psutil  # Here, to keep `import fw_env` quick.

    free = [psutil.virtual_memory().available, *_free_in_cgroups()]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        # `ulimit -v` and `ulimit -d`.
        for kind, taken in (psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data):
            limit, _ = process.rlimit(kind)
            if limit != psutil.RLIM_INFINITY:
                free.append(limit - taken)
    return max(0, int(min(free)))


def _free_in_cgroups() -> Iterator[int]:
    """For our cgroup and each above it: Slurm limits a job, and runs its tasks some levels down."""
    for line in _read(_OWN_CGROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:  # Version 2.
            root, limit_file, used_key = _CGROUPS, "memory.max", "anon"
        elif "memory" in controllers.split(","):
            root, limit_file, used_key = _CGROUPS / "memory", "memory.limit_in_bytes", "total_rss"
        else:
            continue
        own = Path(path.lstrip("/"))
        for group in own, *own.parents:
            limit = _read(root / group / limit_file).strip()
            if limit.isdigit():
                # Cached files do not count as used, as the kernel drops them to make room.
                statistics = _read(root / group / "memory.stat")
                used = re.search(rf"^{used_key} (\d+)$", statistics, re.MULTILINE)
                yield int(limit) - (int(used[1]) if used else 0)


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"
