"""`train`: from a config to a run folder with graded agents. The method loads after the checks."""

import logging
import math
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fw_agents.config.files import ConfigSource, load_config
from fw_agents.config.settings import CALLABLE_OPPONENT, Config
from fw_agents.evaluation.grades import Evaluation, Grade, grade_side, play_opponents
from fw_agents.evaluation.matches import MatchResult
from fw_agents.learner import find_method, outside_method
from fw_agents.oracles import oracle_forbidden
from fw_agents.policies.answers import UngradableError
from fw_agents.policies.interface import Player
from fw_agents.policies.stored import StoredPolicy
from fw_agents.records import Record
from fw_agents.search.attacks import AttackResult, attack_player
from fw_agents.training.callbacks import Callback
from fw_agents.training.resuming import resumed_config
from fw_agents.training.run_folder import RunFolder, check_output
from fw_env.errors import InputError, ResourceError, check_flag, check_number, import_extra, quote
from fw_env.machine import usable_cores
from fw_env.progress import Progress
from fw_env.rules import Side

if TYPE_CHECKING:
    from fw_agents.training.trainer import Trainer

_OUT_OF_MEMORY = re.compile("can't allocate memory|not enough memory|out of memory|bad_alloc")
_WORTH_A_PROCESS = 200_000  # Steps. A shorter run is over before a second process has started.


@dataclass(frozen=True)
class TrainResult(Record):
    """A run that has ended. Its folder is a policy spec.

    Attributes:
        seconds: The time spent learning, without grading, and `cpu_seconds` the processor's.
        grades: Of the best checkpoints; None with `oracle: false`.
        matches: With `oracle: false`, each agent against `random` and `lookahead`.
        worst_cases: With `oracle: false`, an attack on each agent that can be searched.
        suite_overlap: The share of the fixed suite's positions that each side trained on.
        stopped_early: Whether a callback or `max_seconds` ended it, so that it can be resumed.
    """

    kind = "training"
    folder: str
    seconds: float
    grades: Evaluation | None
    matches: tuple[MatchResult, ...]
    suite_overlap: dict[Side, float]
    worst_cases: dict[Side, AttackResult] = field(default_factory=dict)
    cpu_seconds: float = 0.0
    stopped_early: bool = False

    def __fspath__(self) -> str:
        return self.folder


def train(
    config: ConfigSource = None,
    *,
    resume: str | os.PathLike[str] | None = None,
    callbacks: Sequence[Callback] = (),
    max_seconds: float | None = None,
    trust: bool = False,
    progress: Progress = False,
    **settings: Any,
) -> TrainResult:
    """Train agents, and grade them.

    Args:
        config: A YAML file or a mapping; by default, the settings of configs/quick.yaml.
        resume: Instead, the folder of a run to go on with. More `steps` extend a finished one.
        callbacks: Functions that get a `PhaseReport` after each phase.
        max_seconds: End after the round of phases in which this time runs out, saved and graded.
        trust: Let a resumed run, `init` or `opponent` import the outside code that it names.
        progress: Whether to show bars, or a function of a task's name, the work done and in all.
        settings: Keys that replace the config's, such as `steps=100_000, ppo={"entropy": 0.01}`.
            Here `method` may also be a learner's class, and `opponent` a callable.
    """
    return run_training(
        config,
        settings,
        resume=resume,
        callbacks=callbacks,
        max_seconds=max_seconds,
        trust=trust,
        progress=progress,
    )


def run_training(
    source: ConfigSource,
    settings: dict[str, Any],
    *,
    resume: str | os.PathLike[str] | None,
    callbacks: Sequence[Callback] = (),
    max_seconds: float | None,
    trust: bool,
    progress: Progress,
    on_start: Callable[[Path], None] = lambda _folder: None,
) -> TrainResult:
    seconds = math.inf if max_seconds is None else check_number("max_seconds", max_seconds, 0, 1e9)
    deadline, trust = time.monotonic() + seconds, check_flag("trust", trust)
    if not isinstance(callbacks, Sequence) or not all(map(callable, callbacks)):
        raise InputError(f"callbacks must be a list of functions, not {quote(callbacks)}")
    opponent = settings["opponent"] if callable(settings.get("opponent")) else None
    if opponent is not None:
        settings = {**settings, "opponent": CALLABLE_OPPONENT}
    with _memory_errors_named(), ExitStack() as stack:
        folder, checkpoint = None, None
        if resume is None:
            config = load_config(source, settings)
            check_output(config.output)
        else:
            folder = RunFolder(Path(resume).expanduser())
            folder.config()  # So that no lock is made in a folder that holds no run.
            stack.enter_context(folder.held())
            config, checkpoint = resumed_config(folder, source, settings, trust)
        if config.opponent == CALLABLE_OPPONENT and opponent is None:
            raise InputError("this run's opponent was a callable: give it again as opponent=")
        # These need the extra, which grading alone does not.
        phases, process, workers, loop = (
            import_extra(f"fw_agents.training.{name}", "train")
            for name in ("phases", "process", "worker", "trainer")
        )
        outside, worker = phases.Outside(opponent, trust), None
        if opponent is None and _wants_worker(config):
            worker = stack.enter_context(workers.Worker())
            worker.start(config, ("waves",), outside)
        find_method(config.method)
        stack.enter_context(process.borrowed_process(config.threads))
        stack.enter_context(oracle_forbidden(config.forbids_oracle))
        trainer: Trainer = loop.Trainer(config, outside, checkpoint, worker)
        if folder is None:
            name = Path(source).stem if isinstance(source, str | os.PathLike) else _name_for(config)
            folder = RunFolder.create(config, name)
            stack.enter_context(folder.held())
        else:
            folder.write_config(config)
        on_start(folder.path)
        trainer.run(folder, callbacks, deadline, progress)
        result = _graded(trainer, str(folder.path), progress)
        folder.write_result(result.to_json())
    return result


@contextmanager
def _memory_errors_named() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # On the CPU, torch has no class of its own for it.
        if isinstance(error, RuntimeError) and not _OUT_OF_MEMORY.search(str(error)):
            raise
        raise ResourceError(
            "training ran out of memory: choose a smaller network, batch, rollout or replay"
        ) from error


def _name_for(config: Config) -> str:
    return "quick" if config.method == Config().method else config.method.rpartition(":")[2]


def _wants_worker(config: Config) -> bool:
    """A user's learner stays in the user's process, where it may hold a device or a debugger."""
    can_use = config.simultaneous and config.trained_sides[1:] and not outside_method(config.method)
    has_room = config.processes > 1 and usable_cores() >= 2 * config.threads
    return bool(can_use and has_room and config.steps >= _WORTH_A_PROCESS)


def _graded(trainer: "Trainer", name: str, progress: Progress) -> TrainResult:
    config, state = trainer.config, trainer.state
    grade = _grade if config.oracle else _grade_without_oracle
    pending: dict[Side, Callable[[], Any]] = {
        # The worker's side shows no progress, as the bar belongs to this process.
        side: trainer.submit(
            side, grade, name, trainer.best[side], side, config, not n and progress
        )
        for n, side in enumerate(config.kept_sides)
    }
    found = {side: outcome() for side, outcome in pending.items()}
    plain = {} if config.oracle else found
    return TrainResult(
        folder=name,
        seconds=state.seconds,
        grades=Evaluation(name, config.rules, 0, found) if config.oracle else None,
        matches=tuple(match for matches, _ in plain.values() for match in matches),
        suite_overlap=trainer.suite_overlap(),
        worst_cases={side: worst for side, (_, worst) in plain.items() if worst},
        cpu_seconds=state.cpu_seconds,
        stopped_early=bool(trainer.unfinished()),
    )


def _grade(
    _runner: object, name: str, stored: StoredPolicy, side: Side, config: Config, progress: Progress
) -> Grade:
    player = Player(name, stored.restore(config.rules, side), (side,), config.rules)
    return grade_side(player, side, progress=progress)


def _grade_without_oracle(
    _runner: object, name: str, stored: StoredPolicy, side: Side, config: Config, progress: Progress
) -> tuple[list[MatchResult], AttackResult | None]:
    player = Player(name, stored.restore(config.rules, side), (side,), config.rules)
    matches = play_opponents(player, side, ("random", "lookahead"), 1000, 0)[0]
    try:
        worst = attack_player(player, side, oracle=False, progress=progress)
    except UngradableError as error:
        logging.getLogger("fw_agents").warning("No worst case as the %s: %s.", side, error)
        worst = None
    return list(matches.values()), worst
