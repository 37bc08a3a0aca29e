"""A finished run's result, to its folder and back, so that a second start need not grade again."""

import functools
from typing import Any

import pydantic

from fw_agents.common.files import opening, read_bytes, write_atomically
from fw_agents.common.tensors import sealed, unsealed
from fw_agents.config.settings import Config
from fw_agents.storage.agents import Agent
from fw_agents.storage.checkpoints import Checkpoint
from fw_agents.storage.run_folder import MAX_RESULT_BYTES, RunFolder
from fw_agents.training.grading import final_grades
from fw_agents.training.result import TrainResult
from fw_env.arrays import Actions, Masks, Observations
from fw_env.errors import InputError
from fw_env.rules import Side, other_side

_WITH_REGRETS = ("suite", "own_games")  # Grades with an array, which their JSON leaves out.


def store_result(folder: RunFolder, result: TrainResult) -> None:
    """The JSON comes last, as it marks the run's files as whole."""
    if result.grades:
        regrets = {}
        for side, grade in result.grades.sides.items():
            for name in _WITH_REGRETS:
                report = getattr(grade, name)
                if report:
                    regrets[f"{side}/{name}"] = report.regrets
        write_atomically(folder.regrets, sealed(regrets))
    write_atomically(folder.result, result.to_json() + "\n")


def finished_result(
    folder: RunFolder, config: Config, checkpoint: Checkpoint, *, graded: bool
) -> TrainResult | None:
    """None if anything is left to do: steps, the grades if it must be `graded`, or files that are
    damaged, missing or from a release that stored less."""
    if checkpoint.state.budget != (config.steps, config.cpu_seconds):
        return None
    if not all((folder.folder_of("best") / side).is_dir() for side in config.kept_sides):
        return None
    try:
        result = _read(folder, config, checkpoint)
    except (InputError, KeyError, pydantic.ValidationError):
        return None
    if result.stopped_early or (graded and not result.grades and not result.matches):
        return None
    return result


def _read(folder: RunFolder, config: Config, checkpoint: Checkpoint) -> TrainResult:
    tree = folder.read_result()
    tree["folder"] = str(folder.path)  # It may have been moved.
    if tree["grades"]:
        with opening(folder.regrets, "file of regrets"):
            regrets = unsealed(read_bytes(folder.regrets, MAX_RESULT_BYTES))
        for side, grade in tree["grades"]["sides"].items():
            for name in filter(grade.get, _WITH_REGRETS):
                grade[name]["regrets"] = regrets[f"{side}/{name}"]
            for response in filter(None, [grade["best_response"], tree["when_sampling"].get(side)]):
                response["policy"] = _Responder(checkpoint.agents[f"best/{side}"], side, config)
    # Only as the item of a list does a dataclass take the adapter's config.
    allowed = pydantic.ConfigDict(arbitrary_types_allowed=True)
    return pydantic.TypeAdapter(list[TrainResult], config=allowed).validate_python([tree])[0]


class _Responder:
    """The opponent that the final grades found. No file holds it, so it is found again, by the same
    seeded search, if it is ever asked for a move."""

    deterministic = True

    def __init__(self, agent: Agent, side: Side, config: Config) -> None:
        self._grade = functools.partial(final_grades, agent, side, config, "", False)
        self.rules = config.rules
        self.sides = (other_side(side),)

    @functools.cached_property
    def _policy(self) -> Any:
        found: Any = self._grade()
        return (found.when_sampling or found.grade.best_response).policy

    def __call__(self, observations: Observations, masks: Masks, /) -> Actions:
        actions: Actions = self._policy(observations, masks)
        return actions
