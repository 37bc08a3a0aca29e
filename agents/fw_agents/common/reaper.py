"""A script that ends a process, and all that it has started, when its own input closes.

The system closes that however the parent dies. The process could not see to this itself, as it may
be stuck in compiled code.
"""

import os
import signal
import sys
from contextlib import suppress

import psutil


def reap(pid: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdin.read()
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.Error):
                member.kill()
    if sys.platform != "win32":  # Its group also has those whose parent is gone.
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


if __name__ == "__main__":
    reap(int(sys.argv[1]))
