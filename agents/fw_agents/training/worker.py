"""A second process for a learner, so that both sides train at once.

It is a plain subprocess, since `multiprocessing` would run the user's script again. It writes no
file, and ends when its parent does.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from fw_agents.config.settings import Config
from fw_agents.learner import find_method
from fw_agents.oracles import oracle_forbidden
from fw_agents.training.phases import Outside, PhaseRunner
from fw_agents.training.process import borrowed_process
from fw_env.errors import ResourceError
from fw_env.rules import Side

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")


class Worker:
    """Holds one `PhaseRunner`, once `start` has been called."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._send(sys.path)

    def start(self, config: Config, sides: tuple[Side, ...], outside: Outside) -> None:
        self._send((config, sides, outside))

    def submit(
        self,
        function: Callable[Concatenate[PhaseRunner, Arguments], Result],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Callable[[], Result]:
        """Start a call on the runner. Returns a function that waits for its result."""
        self._send((function, arguments, keywords))
        return self._receive

    def _send(self, message: object) -> None:
        assert self._process.stdin is not None
        with suppress(OSError):  # If it has died, waiting for its result says so.
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    def _receive(self) -> Any:
        assert self._process.stdout is not None
        try:
            result, error = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise ResourceError(
                f"the second training process ended with status {self._process.wait()},"
                " perhaps for lack of memory; processes=1 trains in one"
            ) from None
        if error is not None:
            raise error
        return result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        with suppress(OSError):
            self._process.__exit__(None, None, None)


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent gets Ctrl-C too, and ends this.
    orders, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a learner prints must not get among the answers.
    sys.path[:] = pickle.load(orders)
    config, sides, outside = pickle.load(orders)
    runner = None
    with ExitStack() as stack:
        while True:
            function, arguments, keywords = pickle.load(orders)
            try:
                if runner is None:
                    find_method(config.method)
                    stack.enter_context(borrowed_process(config.threads))
                    stack.enter_context(oracle_forbidden(config.forbids_oracle))
                    runner = PhaseRunner(config, sides, outside)
                answer: Any = function(runner, *arguments, **keywords), None
            except Exception as error:
                answer = None, error
            pickle.dump(answer, answers)
            answers.flush()


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        _serve()
    os._exit(0)
