"""Ctrl-C arrives as KeyboardInterrupt wherever it comes, and what is finished outlives it."""

import ast
import signal
import threading
from pathlib import Path

import numba
import numpy as np
import pytest
from llvmlite.binding import ExecutionEngine

import fw_agents
import fw_env
from fw_agents.evaluation import comparison, grader, tournaments
from fw_agents.search.step_trees import TREES
from fw_env import Rules, StateArray
from fw_env.engine.compiling import kernel
from support import highest, lowest

TWO = Rules(cleaners=2)


def test_no_kernel_returns_an_array_inside_a_tuple():
    """Numba would turn a Ctrl-C that came during such a kernel into a SystemError."""
    results = {
        f"{path.name}:{node.name}": node.returns
        for package in (fw_env, fw_agents)
        for path in Path(package.__file__).parent.rglob("*.py")
        if "@kernel" in (source := path.read_text())
        for node in ast.walk(ast.parse(source))
        if "kernel" in map(ast.unparse, getattr(node, "decorator_list", []))
    }
    numbers = {"int", "float", "bool", "np.int64", "np.float32"}
    in_tuples = {
        name: {ast.unparse(member) for member in result.slice.elts} - numbers
        for name, result in results.items()
        if ast.unparse(result).startswith("tuple[")
    }
    assert "step_trees.py:_average" in results
    assert {name: members for name, members in in_tuples.items() if members} == {}


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="It needs a timer's signal.")
def test_a_signal_during_the_exact_search_s_kernel_is_a_keyboard_interrupt():
    starts = StateArray.initial(20_000, TWO)
    answers = starts.masks() / 1
    TREES["cleaners"].flows(1.0, starts, lambda _: answers)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for _ in range(20):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.001)
                for _ in range(100_000):
                    TREES["cleaners"].flows(1.0, starts, lambda _: answers)
    finally:
        signal.signal(signal.SIGVTALRM, before)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="It sends a signal to a thread.")
def test_ctrl_c_while_a_kernel_compiles_is_not_lost(monkeypatch):
    add_one = kernel(lambda number: number + 1)
    add_one._cache = numba.core.caching.NullCache()
    find_module, presses = ExecutionEngine._find_module_ptr, [signal.SIGINT]

    def called_by_llvm(*arguments):
        if presses:
            signal.pthread_kill(threading.main_thread().ident, presses.pop())
        return find_module(*arguments)

    monkeypatch.setattr(ExecutionEngine, "_find_module_ptr", called_by_llvm)
    # A job that a shell has started in the background ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            add_one(1)
    finally:
        signal.signal(signal.SIGINT, before)
    assert add_one(1) == 2


@pytest.mark.parametrize(
    ("module", "statistic", "work"),
    [
        (grader, "count_blunders", lambda: fw_agents.evaluate(lowest, rules=TWO, grades="suite")),
        (tournaments, "mean_of", lambda: fw_agents.tournament([lowest, highest], rules=TWO)),
        (
            comparison,
            "ranks_of",
            lambda: fw_agents.compare({"a": lowest, "b": highest}, rules=TWO, games=2),
        ),
    ],
)
def test_ctrl_c_while_the_figures_are_summed_up_loses_none(module, statistic, work, monkeypatch):
    whole, function, presses = work(), getattr(module, statistic), [KeyboardInterrupt]

    def interrupted_once(*arguments, **options):
        if presses:
            raise presses.pop()
        return function(*arguments, **options)

    monkeypatch.setattr(module, statistic, interrupted_once)
    np.testing.assert_equal(work().to_dict(), whole.to_dict() | {"interrupted": True})
