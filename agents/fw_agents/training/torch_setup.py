"""The process-wide settings that training needs, and putting them back afterwards."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import threadpoolctl
import torch

from fw_env.errors import InputError, quote


def check_device(name: str) -> None:
    try:
        torch.ones(1, device=name).cpu()
    except (AssertionError, ImportError, RuntimeError):
        valid = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
        valid += ["mps"] * torch.backends.mps.is_available()
        raise InputError(f"device {quote(name)} is not here; valid: {', '.join(valid)}") from None


@contextmanager
def borrowed_process(threads: int) -> Iterator[None]:
    """Fixes the thread counts, on which the weights depend. SB3 reseeds all global generators."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    torch_state, torch_threads = torch.get_rng_state(), torch.get_num_threads()
    try:
        with threadpoolctl.threadpool_limits(threads, user_api="blas"):
            torch.set_num_threads(threads)
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
        torch.set_rng_state(torch_state)
        torch.set_num_threads(torch_threads)
