"""The loop: each learner trains for a phase, and a checkpoint follows each round of them."""

import math
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from fw_agents.common.log import log
from fw_agents.config.settings import MAX_PHASES, Config
from fw_agents.evaluation.grades import Evaluation
from fw_agents.learners.protocol import Callback, PhaseReport, learner_sides
from fw_agents.storage.agents import Agent
from fw_agents.storage.checkpoints import Checkpoint, RunState
from fw_agents.storage.description import GIVEN_STARTS
from fw_agents.storage.files import write_agent
from fw_agents.storage.run_folder import RunFolder
from fw_agents.training.grading import SELECTION_SCORE, FinalGrades, quick_grades
from fw_agents.training.logs import Logs
from fw_agents.training.phases import LABELS, Outside, PhaseResult, PhaseRunner
from fw_agents.training.result import TrainResult
from fw_agents.training.schedule import Round, Schedule, Sides
from fw_agents.training.worker import Worker
from fw_env.errors import InputError
from fw_env.progress import Progress, progress_bar
from fw_env.rules import SIDES, Side
from fw_env.solver.oracle import oracle_forbidden


class Trainer:
    """Making one checks all that a run needs, and writes nothing. A worker takes the waves."""

    def __init__(
        self, config: Config, outside: Outside, checkpoint: Checkpoint | None, worker: Worker | None
    ) -> None:
        self._config = config
        self._worker = worker
        self._is_stopped = False
        self._checkpoint = checkpoint or Checkpoint(RunState.at_the_start(config))
        self.state = self._checkpoint.state

        learners = learner_sides(config)
        local = learners[:1] if worker else learners
        self._runners = {sides: PhaseRunner(config, sides, outside) for sides in local}
        first = self._runners[learners[0]]
        self._seeks_proof = first.seeks_proof
        phase_steps = math.ceil(self.state.phase_steps / first.multiple) * first.multiple
        self._schedule = Schedule(config, learners, phase_steps, first.extra_phases)
        if self._schedule.most_phases > MAX_PHASES:
            raise InputError(f"steps / phase_steps must be at most {MAX_PHASES:,}")
        self._schedule.take_up_budget(self.state)

        # How each side plays now.
        self._last: dict[Side, Agent] = {}
        self._start_worker(learners, PhaseRunner.begin, self._checkpoint)
        for sides in learners:
            self._last |= self._call(sides, PhaseRunner.begin, self._checkpoint)
        for side, stored in self._checkpoint.by_side("last").items():
            self._last[side] = self._resumed(stored, self._last[side])

    def _resumed(self, stored: Agent, today: Agent) -> Agent:
        """`today` is what the learner has made of the checkpoint."""
        facts = today.description.trained
        if self._next_round():
            sources = {k: v for k, v in facts.get("sources", {}).items() if k != self._config.init}
            stored.check_code(today.restore(device=self._config.device), sources)
        stored = stored._replace(networks=today.networks)
        return stored.noted(proved=facts["proved"]) if "proved" in facts else stored

    def _next_round(self) -> Round | None:
        return self._schedule.next_round(self.state)

    def _start_worker(self, learners: list[Sides], method: Callable[..., Any], *given: Any) -> None:
        """If it has one of these learners, so that it works while this process does."""
        if self._worker and ("waves",) in learners:
            self._worker.start(method, *given)

    def _call(self, sides: Sides, method: Callable[..., Any], *given: Any) -> Any:
        """A method of the learner's runner. If that is the worker's, wait for what it began."""
        if self._worker and sides == ("waves",):
            return self._worker.result()
        return method(self._runners[sides], *given)

    def run(
        self, folder: RunFolder, callbacks: Sequence[Callback], deadline: float, progress: Progress
    ) -> None:
        """Go on to the end, the deadline or a callback's stop, and write the agents."""
        rows = self.state.rows
        logs = Logs(folder.path, rows)
        self._keep_proved_agents(folder)
        is_saved = True
        total = self._config.cpu_seconds or self._steps_in(self._schedule.most_phases)
        shown = min(self._work_done(), total)

        def show(amount: float) -> None:
            nonlocal shown
            shown += amount
            advance(amount)

        with progress_bar("Training", total, done=shown, shown=progress) as advance:
            while not self._is_stopped and (upcoming := self._next_round()):
                first_row = len(rows)
                self._train_round(upcoming, folder, None if self._config.cpu_seconds else show)
                show(max(self._work_done() - shown, 0))
                if upcoming.has_snapshot:
                    self._write_snapshot(folder)
                is_saved = self._try_to_save(folder)
                if is_saved:  # The logs never show more than a resumed run would have.
                    logs.update(rows)
                self._report(rows[first_row:], callbacks)
                self._is_stopped |= time.monotonic() >= deadline
        if not is_saved:
            folder.write_checkpoint(self._checkpoint)
        logs.update(rows)
        self._write_agents(folder)

    def _keep_proved_agents(self, folder: RunFolder) -> None:
        """More steps undo a proof, and a new one may fail."""
        upcoming = self._next_round()
        if upcoming is None or upcoming.number >= upcoming.phases:
            return
        for side in self._config.kept_sides:
            facts = self._last[side].description.trained
            if "proved" in facts and side not in self.state.finished:
                path = folder.path / "proved" / str(facts["steps"]) / side
                write_agent(path, self._last[side])
                log.warning("The proved %s are kept in %s", side, path)

    def _steps_in(self, rounds: int) -> int:
        return rounds * self._schedule.phase_steps * len(self._schedule.learners)

    def _work_done(self) -> float:
        if self._config.cpu_seconds:
            return self.state.cpu_seconds
        return self._steps_in(self.state.phases_done)

    def _train_round(
        self, this: Round, folder: RunFolder, on_steps: Callable[[int], None] | None
    ) -> None:
        state = self.state
        seconds_before = state.seconds
        agents_before = dict(self._last)
        # Without `simultaneous`, the waves meet the cleaners as this round has left them.
        agents = agents_before if self._config.simultaneous else self._last
        self._start_worker(this.learners, PhaseRunner.train, this, agents_before)
        for sides in this.learners:
            try:
                result = self._call(sides, PhaseRunner.train, this, agents, on_steps)
            except InputError as error:
                raise InputError(f"{error}; {_where(this, sides, folder)}") from error
            except Exception as error:
                error.add_note(f"In Freak Wave, {_where(this, sides, folder)}.")
                raise
            began = state.seconds if sides in self._runners else seconds_before
            state.seconds = max(state.seconds, began + result.seconds)
            state.cpu_seconds += result.cpu_seconds
            self._record(sides, result)
        self._schedule.count_round(state, this)

    def _record(self, sides: Sides, result: PhaseResult) -> None:
        state = self.state
        checkpoint = self._checkpoint
        own = f"learner/{sides[0]}/"
        others = {k: v for k, v in checkpoint.tensors.items() if not k.startswith(own)}
        checkpoint.tensors = others | result.tensors
        checkpoint.agents |= result.agents
        for side in sides:
            self._last[side] = agent = result.agents[f"last/{side}"]
            grades = result.grades.get(side, {})
            labels = {"side": side, "steps": result.steps, "seconds": round(state.seconds, 2)}
            state.rows.append({**labels, **result.figures, **grades})
            if result.is_finished:
                state.finished.append(side)
            if grades and (result.is_finished or self._is_best(side, grades)):
                checkpoint.agents[f"best/{side}"] = agent
                state.best_scores[side] = grades[SELECTION_SCORE]

    def _is_best(self, side: Side, grades: dict[str, float]) -> bool:
        to_beat = self.state.best_scores.get(side, -math.inf)
        return self._config.monitor.keep == "last" or grades[SELECTION_SCORE] >= to_beat

    def _try_to_save(self, folder: RunFolder) -> bool:
        try:
            folder.write_checkpoint(self._checkpoint, patience=1)
        except PermissionError as error:  # On Windows, while a reader has it open.
            warnings.warn(f"{error.filename} is in use; it catches up later", stacklevel=2)
            return False
        return True

    def _stop(self) -> None:
        self._is_stopped = True

    def _report(self, rows: Sequence[dict[str, Any]], callbacks: Sequence[Callback]) -> None:
        for row in rows if callbacks else ():
            policy = self._last[row["side"]].restore(device=self._config.device)
            for callback in callbacks:
                figures = {name: value for name, value in row.items() if name != "plays"}
                labels = {name: figures.pop(name) for name in LABELS}
                with oracle_forbidden(None):  # What a callback measures never reaches the run.
                    callback(
                        PhaseReport(**labels, figures=figures, policy=policy, _stop=self._stop)
                    )

    def _write_snapshot(self, folder: RunFolder) -> None:
        snapshot = folder.folder_of(self.state.phases_done * self._schedule.phase_steps)
        for side in self._config.kept_sides:
            agent = self._last[side].noted(cpu_seconds=round(self.state.cpu_seconds, 2))
            write_agent(snapshot / side, agent)

    def _write_agents(self, folder: RunFolder) -> None:
        agents = self._checkpoint.agents
        for side in self._config.kept_sides:
            last = self._last[side]
            row = next(row for row in reversed(self.state.rows) if row["side"] == side)
            # A run that was stopped early has not graded its last phase yet.
            is_graded = SELECTION_SCORE in row and side in self.state.best_scores
            if "proved" in last.description.trained or (
                not is_graded and self._is_best(side, quick_grades(last, side, self._config))
            ):
                agents[f"best/{side}"] = last
            write_agent(folder.folder_of("best") / side, agents[f"best/{side}"])
            write_agent(folder.folder_of("last") / side, last)

    def final_grades(self, name: str, progress: Progress) -> dict[Side, FinalGrades]:
        """Of the run's agents, which are called `name` there. The bar is this process's."""
        best = self._checkpoint.by_side("best")
        found: dict[Side, FinalGrades] = {}
        self._start_worker(self._schedule.learners, PhaseRunner.grade, best, name, False)
        for sides in self._schedule.learners:
            found |= self._call(sides, PhaseRunner.grade, best, name, progress)
        return found

    def result(self, name: str, found: dict[Side, FinalGrades]) -> TrainResult:
        """`found` are the final grades, if the run has any."""
        grades = {side: each.grade for side, each in found.items() if each.grade}
        proved: dict[Side, int | None] = dict.fromkeys(SIDES)
        why_unproved = {}
        overlap = {}
        for side in self._config.kept_sides:
            proved[side] = self._last[side].description.trained.get("proved")
            if self._seeks_proof and proved[side] is None:
                why_unproved[side] = self._why_unproved()
            seen = self._checkpoint.tensors.get(f"trained_on/{side}")
            if seen is not None and seen.any():  # A learner need not name its positions.
                overlap[side] = float(seen.mean())
        marks = [agent.description.oracle_marks() for agent in self._last.values()]
        return TrainResult(
            folder=name,
            seconds=self.state.seconds,
            grades=Evaluation(name, self._config.rules, 0, grades) if grades else None,
            matches=tuple(match for each in found.values() for match in each.matches),
            suite_overlap=overlap,
            worst_cases={side: each.worst_case for side, each in found.items() if each.worst_case},
            cpu_seconds=self.state.cpu_seconds,
            stopped_early=self._next_round() is not None,
            proved=proved,
            oracle_may_have_chosen_starts=any(GIVEN_STARTS in each for each in marks),
            when_sampling={
                s: each.when_sampling for s, each in found.items() if each.when_sampling
            },
            missing={side: each.missing for side, each in found.items() if each.missing},
            why_unproved=why_unproved,
        )

    def _why_unproved(self) -> str:
        if self._next_round():
            return "the run was stopped"
        if self._config.network.module:
            return "a module may round otherwise once it is saved: run `freakwave attack --exact`"
        return "its phases ran out: resume it with more `mending`"


def _where(failed: Round, sides: Sides, folder: RunFolder) -> str:
    text = f"that ended phase {failed.number} of the {' and '.join(sides)}"
    if not folder.has_checkpoint():
        return f"{text}, before the first checkpoint"
    return f"{text}, and the checkpoint in {folder.path} can still be graded or given as init"
