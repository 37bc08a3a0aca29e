"""Running the page's server."""

import contextlib
import signal
import socket
from collections.abc import Mapping

import uvicorn

from fw_agents.playing.solving import BackgroundTable
from fw_agents.policies.interface import Player
from fw_agents.web.agents import OfferedAgents
from fw_agents.web.app import make_app
from fw_agents.web.guards import HOST
from fw_env import Rules
from fw_env.errors import InputError


def serve(
    listener: socket.socket,
    players: Mapping[str, Player | None],
    *,
    width: int,
    rules: Rules,
    seed: int | None,
) -> None:
    with BackgroundTable(rules) as table:
        agents = OfferedAgents(players, table, seed=seed, width=width)
        config = uvicorn.Config(
            make_app(agents, table), log_level="warning", ws="none", lifespan="off"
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
