"""The one trainer: the sides take turns at phases, with a checkpoint after each round of them."""

import time
from collections.abc import Callable

import numpy as np

from fw_agents.evaluation.suite import fixed_suite
from fw_agents.policies.network import Network
from fw_agents.policies.storage import network_from, network_tensors, save_agent
from fw_agents.training.config import Config
from fw_agents.training.imitation import ImitationLearner
from fw_agents.training.learner import Learner, Lesson, Phase, Tensors, prefixed, under
from fw_agents.training.logs import Logs, draw_curves
from fw_agents.training.monitor import quick_grades
from fw_agents.training.ppo import PpoLearner
from fw_agents.training.run_folder import Progress, RunFolder
from fw_env.arrays import Bools
from fw_env.engine import game
from fw_env.errors import InputError
from fw_env.progress import progress_bar
from fw_env.rules import SIDES, Side, other_side
from fw_env.seeds import derive_seed


class Trainer:
    """Making one checks all that a run needs, and writes nothing."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.progress = Progress()
        self._learners = {side: self._new_learner(side) for side in config.trained_sides}
        self._best: dict[Side, Network] = {}
        graded = config.kept_sides if config.oracle else ()
        self._suites = {side: fixed_suite(config.game_rules, side).positions for side in graded}
        self._trained_on: dict[Side, Bools] = {
            side: np.zeros(len(suite), np.bool_) for side, suite in self._suites.items()
        }

    def _new_learner(self, side: Side) -> Learner:
        if self.config.method == "imitation":
            return ImitationLearner(self.config, side)
        return PpoLearner(self.config, side, lambda: self._learners[other_side(side)].network())

    def run(self, folder: RunFolder, *, show_progress: bool) -> None:
        """Go on from the folder's checkpoint to the end, and write the agents."""
        config = self.config
        self._restore(folder)
        steps_per_round = config.phase_length * len(self._learners)
        logs = Logs(folder.path)
        try:
            logs.update(self.progress.rows)
            with progress_bar(
                "Training",
                config.phases * steps_per_round,
                done=min(self.progress.phases_done, config.phases) * steps_per_round,
                shown=show_progress,
            ) as advance:
                while unfinished := self._unfinished_sides():
                    for side in unfinished:
                        self._train_phase(side, advance)
                    self.progress.phases_done += 1
                    folder.save_checkpoint(self.progress, self._tensors())
                    logs.update(self.progress.rows)
        finally:
            logs.close()
        self._write_agents(folder)
        draw_curves(self.progress.rows, folder.path / "curves.png")

    def _unfinished_sides(self) -> list[Side]:
        if self.progress.phases_done >= self.config.most_phases:
            return []
        return [side for side in self._learners if side not in self.progress.proved]

    def _train_phase(self, side: Side, on_steps: Callable[[int], None]) -> None:
        config, progress, number = self.config, self.progress, self.progress.phases_done
        started = time.perf_counter()
        seed = derive_seed(config.seed, SIDES.index(side), number)
        lesson = self._learners[side].learn(Phase(number, seed, on_steps))
        progress.seconds += time.perf_counter() - started
        steps = min(number + (not lesson.is_proved), config.phases) * config.phase_length
        row = {
            "side": side,
            "steps": steps,
            "seconds": round(progress.seconds, 2),
            **lesson.figures,
        }
        if lesson.is_proved:
            progress.proved.append(side)
        self._note_overlap(side, lesson)
        is_last = lesson.is_proved or number + 1 in (config.phases, config.most_phases)
        if side in config.kept_sides and (is_last or (number + 1) % config.monitor.every == 0):
            network = self._learners[side].network()
            grades = quick_grades(network, side, config)
            row |= grades
            if (
                lesson.is_proved
                or side not in self._best
                or grades["merit"] >= progress.best[side][0]
            ):
                self._best[side], progress.best[side] = network, (grades["merit"], steps)
        progress.rows.append(row)  # type: ignore[arg-type]

    def _note_overlap(self, side: Side, lesson: Lesson) -> None:
        if side in self._suites:
            suite, seen = (p & game.SCORELESS_BITS for p in (self._suites[side], lesson.positions))
            self._trained_on[side] |= np.isin(suite, seen)

    def suite_overlap(self) -> dict[Side, float]:
        return {
            side: float(seen.sum() / max(len(seen), 1)) for side, seen in self._trained_on.items()
        }

    def _tensors(self) -> Tensors:
        tensors = prefixed("trained_on", {str(s): seen for s, seen in self._trained_on.items()})
        for side, learner in self._learners.items():
            tensors |= prefixed(side, learner.tensors())
        for side, network in self._best.items():
            tensors |= network_tensors(network, f"best/{side}/")
        return tensors

    def _restore(self, folder: RunFolder) -> None:
        self.progress, tensors = folder.load_checkpoint()
        if not tensors:
            return
        try:
            for side, learner in self._learners.items():
                learner.restore(under(side, tensors))
            self._best = {
                s: network_from(tensors, "relu", f"best/{s}/") for s in self.progress.best
            }
            for side, seen in self._trained_on.items():
                seen[:] = tensors[f"trained_on/{side}"]
        except (KeyError, RuntimeError, ValueError) as error:
            raise InputError(
                f"the checkpoint in {folder.path} does not fit its config.yaml"
            ) from error

    def _write_agents(self, folder: RunFolder) -> None:
        config = self.config
        for side in config.kept_sides:
            last_steps = max(int(row["steps"]) for row in self.progress.rows if row["side"] == side)
            for path, network, steps in (
                (folder.path / side, self._best[side], self.progress.best[side][1]),
                (folder.path / "last" / side, self._learners[side].network(), last_steps),
            ):
                trained = {"method": config.method, "seed": config.seed, "steps": steps}
                save_agent(path, network, rules=config.game_rules, side=side, trained=trained)
