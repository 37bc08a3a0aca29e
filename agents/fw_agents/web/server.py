"""Running the page's server."""

import contextlib
import signal
import socket
import sys
from collections.abc import Sequence

import uvicorn

from fw_agents.playing.solving import BackgroundTable
from fw_agents.web.app import make_app
from fw_agents.web.guards import HOST
from fw_agents.web.roster import Roster
from fw_env import Rules
from fw_env.errors import InputError


def serve(
    specs: Sequence[str],
    *,
    port: int,
    width: int,
    rules: Rules,
    seed: int | None,
    allow_other_rules: bool,
) -> None:
    with listen(port) as listener, BackgroundTable(rules) as table:
        roster = Roster(specs, table, seed=seed, width=width, allow_other_rules=allow_other_rules)
        for name, reason in roster.left_out.items():
            print(f"{name} is not offered: {reason}", file=sys.stderr)
        config = uvicorn.Config(
            make_app(roster, table), log_level="warning", ws="none", lifespan="off"
        )
        # Uvicorn raises the signal again when it has stopped. By default SIGTERM would then end
        # the process on the spot, and leave the solver behind.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with contextlib.suppress(KeyboardInterrupt):
            print(f"Open http://{HOST}:{listener.getsockname()[1]}/ (Ctrl-C stops)", flush=True)
            uvicorn.Server(config).run([listener])


def listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise InputError(
            f"cannot listen on port {port} ({cause}): --port 0 finds a free one"
        ) from None
    # Asyncio leaves this out on a socket made like this, and each answer would stall for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
