"""A script that ends a process, and all that it has started, when its own input closes.

The system closes that however the parent dies. The process could not see to this itself, as it may
be stuck in compiled code.
"""

import os
import signal
import sys
import threading
from contextlib import suppress

import psutil

_SECONDS_APART = 1


def reap(pid: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    waiting = threading.Thread(target=sys.stdin.read)
    waiting.start()
    members = set()
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        members.add(process)
        while waiting.is_alive():  # Once it has died, its children cannot be told from others.
            waiting.join(_SECONDS_APART)
            members.update(process.children(recursive=True))
    waiting.join()
    for member in members:
        with suppress(psutil.Error):
            member.kill()
    if sys.platform != "win32":  # Its group also has those that came too late to be seen.
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


if __name__ == "__main__":
    reap(int(sys.argv[1]))
