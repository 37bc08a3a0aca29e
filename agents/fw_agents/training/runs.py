"""`train`: from a config, or a run that is to go on, to a run folder with graded agents."""

import math
import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from fw_agents.common.log import log
from fw_agents.common.process import borrowed_process, one_thread_at_a_time
from fw_agents.config.loading import ConfigSource, load_config, overridden, read_config, read_tree
from fw_agents.config.settings import CALLABLE_OPPONENT, Config
from fw_agents.learners.protocol import Callback
from fw_agents.storage.run_folder import RunFolder, new_run_folder
from fw_agents.training.inputs import given_starts, resumed_config, run_to_resume, stored_starts
from fw_agents.training.phases import Outside
from fw_agents.training.result import TrainResult
from fw_agents.training.stored_result import finished_result, store_result
from fw_env.errors import InputError, ResourceError, check_flag, check_number, needs_extra, quote
from fw_env.progress import Progress
from fw_env.solver.oracle import oracle_forbidden

# Torch has no class for running out of memory there.
_ON_THE_CPU = re.compile("can't allocate memory|not enough memory|bad_alloc")


def train(
    config: ConfigSource = None,
    *,
    resume: str | os.PathLike[str] | None = None,
    callbacks: Sequence[Callback] = (),
    max_seconds: float | None = None,
    grade: bool = True,
    trust: bool = False,
    progress: Progress = False,
    **settings: Any,
) -> TrainResult:
    """Train agents, and grade them.

    Calls in several threads take turns, as they would share the global random generators.

    Args:
        config: A YAML file or a mapping; by default, the settings of configs/quick.yaml.
        resume: The folder of a run to go on with. If it is also the `output`, the run starts there
            unless it has begun, and a finished one just returns its result.
            More `steps` or `cpu_seconds` extend a finished run, and its learning rate goes back up
            to the longer schedule. A proved run then needs a new proof, and keeps its proved agents
            in `proved/STEPS`. A method's `mending` may grow too. Of the other settings, only
            `device`, `threads` and `processes` may change. On a CPU it ends with the weights of an
            unbroken run; a GPU may add up numbers in a varying order. It is refused if your
            network's code has been edited so that it plays otherwise.
        callbacks: Functions that get a `PhaseReport` after each phase.
        max_seconds: End after the round of phases in which this time runs out, saved and graded.
            The schedule stays that of `steps`.
        grade: Whether to end with the final grades and the plots, which a short trial may skip.
        trust: Let a resumed run, `init` or `opponent` import the outside code that it names. Code
            that `config` or `settings` name needs none.
        progress: Whether to show bars, or a function of a task's name, the work done and in all.
        settings: Keys that replace the config's, such as `steps=100_000, ppo={"entropy": 0.01}`.
            Here `method` and `network.module` may also be classes, `opponent` a callable, and
            `starts.positions` a `StateArray`.
    """
    seconds = math.inf if max_seconds is None else check_number("max_seconds", max_seconds, 0, 1e9)
    trust = check_flag("trust", trust)
    check_flag("grade", grade)
    if not isinstance(callbacks, Sequence) or not all(map(callable, callbacks)):
        raise InputError(f"callbacks must be a list of functions, not {quote(callbacks)}")
    opponent = None
    if callable(settings.get("opponent")):
        opponent = settings["opponent"]
        settings["opponent"] = CALLABLE_OPPONENT
    with needs_extra("train"):  # Grading alone does not.
        from fw_agents.training import logs, trainer, worker
    given = overridden(read_tree(config), settings)

    with one_thread_at_a_time(), _memory_errors_named(), ExitStack() as stack:
        deadline = time.monotonic() + seconds
        folder = run_to_resume(resume, given)
        is_new = folder is None
        checkpoint = None
        has_grown = False
        # The oracle is forbidden before the method is imported, which could ask it too.
        if folder is None:
            stack.enter_context(oracle_forbidden(read_config(given).forbids_oracle))
            chosen = load_config(given)
            if chosen.output:
                folder = RunFolder(Path(chosen.output).expanduser())
                folder.check_empty()
            starts = given_starts(given, chosen)
        else:
            stack.enter_context(oracle_forbidden(folder.config().forbids_oracle))
            stack.enter_context(folder.held())
            checkpoint = folder.read_checkpoint()
            chosen, has_grown = resumed_config(folder, checkpoint, given, trust=trust)
            starts = stored_starts(folder, given, chosen)
            if checkpoint and not has_grown:
                result = finished_result(folder, chosen, checkpoint, graded=grade)
                if result:
                    return _announced(result)
        if chosen.opponent == CALLABLE_OPPONENT and opponent is None:
            raise InputError("this run's opponent was a callable: give it again as opponent=")

        outside = Outside(opponent, trust, starts)
        second = None
        if worker.wants_worker(chosen, outside):
            second = stack.enter_context(closing(worker.Worker(chosen, outside)))
        stack.enter_context(borrowed_process(chosen.threads))
        loop = trainer.Trainer(chosen, outside, checkpoint, second)

        try:
            folder = folder or new_run_folder(_name_for(config, chosen))
            if has_grown:
                folder.remove_result()  # Or an interruption would leave it looking finished.
            if is_new:
                stack.enter_context(folder.held())
                folder.check_empty()  # Another run may have come first.
                if starts:
                    folder.write_starts(starts)
            folder.write_config(chosen)
        except OSError as error:
            raise InputError(f"cannot write the run folder: {error}") from None

        name = str(folder.path)
        grades = {}
        try:
            log.info("Training in %s" if is_new else "Going on with %s", name)
            loop.run(folder, callbacks, deadline, progress)
            if grade:
                logs.draw_curves(loop.state.rows, folder.path / "curves.png")
                grades = loop.final_grades(name, progress)
        except KeyboardInterrupt:
            log.warning("Stopped. To go on: %s", folder.resume_command(trust=trust))
            raise
        result = loop.result(name, grades)
        if grade or not folder.result.exists():  # One that is still there may have grades.
            store_result(folder, result)
    return _announced(result)


def _announced(result: TrainResult) -> TrainResult:
    if result.why_unproved:
        log.warning("%s", " ".join(result._proofs_in_words()))
    return result


@contextmanager
def _memory_errors_named() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        on_a_device = getattr(sys.modules.get("torch"), "OutOfMemoryError", MemoryError)
        if not isinstance(error, MemoryError | on_a_device) and not _ON_THE_CPU.search(str(error)):
            raise
        raise ResourceError(
            "training ran out of memory: choose a smaller network, batch, rollout or replay"
        ) from error


def _name_for(source: ConfigSource, config: Config) -> str:
    if isinstance(source, str | os.PathLike):
        return Path(source).stem
    return "quick" if config.method == "ppo" else config.method.rpartition(":")[2]
