"""`train`: from a config to a run folder with graded agents. Torch loads after the checks."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fw_agents.evaluation.grades import Evaluation, evaluate
from fw_agents.evaluation.matches import MatchResult, match
from fw_agents.evaluation.records import Record
from fw_agents.files import write_atomically
from fw_agents.training.config import SPARRING, Config
from fw_agents.training.config_files import ConfigSource, load_config
from fw_agents.training.run_folder import RunFolder, check_output
from fw_env import Rules
from fw_env.errors import InputError, import_extra
from fw_env.rules import Side, other_side, sign_of
from fw_env.specs import load


@dataclass(frozen=True)
class TrainResult(Record):
    """A finished run. Its folder is a policy spec.

    Attributes:
        seconds: The time spent learning, without grading.
        grades: Of the best checkpoints; None with `oracle: false`.
        matches: With `oracle: false`, each agent against `random` and `lookahead`.
        suite_overlap: The share of the fixed suite's positions that each side trained on.
    """

    kind = "training"
    folder: str
    seconds: float
    grades: Evaluation | None
    matches: tuple[MatchResult, ...]
    suite_overlap: dict[Side, float]

    def __fspath__(self) -> str:
        return self.folder


def train(
    config: ConfigSource = None,
    *,
    resume: str | os.PathLike[str] | None = None,
    progress: bool = False,
    **settings: Any,
) -> TrainResult:
    """Train agents, and grade them.

    Args:
        config: A YAML file or a mapping; by default, the settings of configs/quick.yaml.
        resume: Instead, the folder of a run to go on with.
        settings: Keys that replace the config's, such as `steps=100_000, ppo={"entropy": 0.01}`.
    """
    if isinstance(settings.get("rules"), Rules):
        settings["rules"] = vars(settings["rules"])
    return run_training(config, settings, resume=resume, progress=progress)


def run_training(
    source: ConfigSource,
    settings: dict[str, Any],
    *,
    resume: str | os.PathLike[str] | None,
    progress: bool,
    on_start: Callable[[Path], None] = lambda _folder: None,
) -> TrainResult:
    if resume is not None and (source is not None or settings):
        raise InputError("a resumed run keeps its own config: give no config or settings with it")
    folder = None if resume is None else RunFolder(Path(resume))
    config = folder.config() if folder else load_config(source, settings)
    check_output(None if folder else config.output)
    check_opponent(config)
    torch_setup = import_extra("fw_agents.training.torch_setup", "train")
    torch_setup.check_device(config.device)
    with torch_setup.borrowed_process(config.threads):
        trainer = import_extra("fw_agents.training.trainer", "train").Trainer(config)
        name = Path(source).stem if isinstance(source, str | os.PathLike) else "quick"
        folder = folder or RunFolder.create(config, name)
        with folder.held():
            on_start(folder.path)
            trainer.run(folder, show_progress=progress)
            result = TrainResult(
                str(folder.path),
                trainer.progress.seconds,
                *_grade(folder.path, config, progress),
                trainer.suite_overlap(),
            )
            write_atomically(folder.path / "result.json", result.to_json() + "\n")
    return result


def check_opponent(config: Config) -> None:
    for side in config.kept_sides if config.opponent not in SPARRING else ():
        try:
            load(
                config.opponent,
                rules=config.game_rules,
                side=other_side(side),
                allow_other_rules=config.allow_other_rules,
            )
        except InputError as error:
            raise InputError(f"opponent ({', '.join(SPARRING)} or a policy): {error}") from None


def _grade(
    folder: Path, config: Config, progress: bool
) -> tuple[Evaluation | None, tuple[MatchResult, ...]]:
    rules = config.game_rules
    if config.oracle:
        return evaluate(folder, rules=rules, progress=progress), ()
    return None, tuple(
        match(*[str(folder), opponent][:: sign_of(side)], rules=rules)
        for side in config.kept_sides
        for opponent in ("random", "lookahead")
    )
