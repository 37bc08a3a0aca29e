"""The loop: each learner trains for a phase, and a checkpoint follows each round of them."""

import functools
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from fw_agents.config.settings import Config
from fw_agents.learner import learner_sides
from fw_agents.oracles import oracle_forbidden
from fw_agents.policies.storage import Agent, write_agent
from fw_agents.tensors import prefixed
from fw_agents.training.callbacks import Callback, PhaseReport
from fw_agents.training.checkpoints import Checkpoint, RunState
from fw_agents.training.logs import Logs, draw_curves
from fw_agents.training.monitor import SELECTION_SCORE, quick_grades
from fw_agents.training.phases import Outside, PhaseResult, PhaseRunner, Policies
from fw_agents.training.run_folder import RunFolder
from fw_agents.training.worker import Worker
from fw_env.progress import Progress, progress_bar
from fw_env.rules import SIDES, Side

Result = TypeVar("Result")
Sides = tuple[Side, ...]


class Trainer:
    """Making one checks all that a run needs, and writes nothing.

    Attributes:
        last: How each side plays now, and `best` its best checkpoint so far.
    """

    def __init__(
        self, config: Config, outside: Outside, checkpoint: Checkpoint | None, worker: Worker | None
    ) -> None:
        self.config = config
        self.state = checkpoint.state if checkpoint else RunState()
        self._tensors = checkpoint.tensors if checkpoint else {}
        self.best = checkpoint.policies("best") if checkpoint else {}
        self.last: Policies = {}
        self._is_stopped = False
        # A worker takes the waves, and gets to work before this process has imported the method.
        self._worker, self._learners = worker, learner_sides(config)
        self._remote: Sides | None = SIDES[1:] if worker and len(self._learners) > 1 else None
        pending = []
        if worker and self._remote:
            pending.append(worker.submit(PhaseRunner.begin, checkpoint))
        self._runners = {
            sides: PhaseRunner(config, sides, outside)
            for sides in self._learners
            if sides != self._remote
        }
        pending[:0] = [functools.partial(r.begin, checkpoint) for r in self._runners.values()]
        for policies in pending:
            self.last |= policies()

    def submit(
        self, side: Side, function: Callable[..., Result], *given: Any
    ) -> Callable[[], Result]:
        """`function(runner, *given)`: at once if `side` is the worker's, else when asked for."""
        if self._worker and self._remote == (side,):
            return self._worker.submit(function, *given)
        runner = next(runner for sides, runner in self._runners.items() if side in sides)
        return functools.partial(function, runner, *given)

    def run(
        self, folder: RunFolder, callbacks: Sequence[Callback], deadline: float, progress: Progress
    ) -> None:
        """Go on to the end, the deadline or a callback's stop, and write the agents."""
        state, round_steps = self.state, self.config.phase_length * len(self._learners)
        total, by_time = self._phases() * round_steps, self.config.cpu_seconds
        logs = Logs(folder.path, state.rows)
        with (
            progress_bar(
                "Training",
                by_time or total,
                done=state.cpu_seconds if by_time else min(state.phases_done * round_steps, total),
                shown=progress,
            ) as advance,
        ):
            while not self._is_stopped and (learners := self.unfinished()):
                first_row, cpu_before = len(state.rows), state.cpu_seconds
                self._train_round(learners, (lambda _steps: None) if by_time else advance)
                advance(state.cpu_seconds - cpu_before if by_time else 0)
                self._write_snapshot(folder)
                folder.write_checkpoint(self._checkpoint())
                logs.update(state.rows)
                self._report(state.rows[first_row:], callbacks)
                self._is_stopped |= time.monotonic() >= deadline
        self._write_agents(folder)
        draw_curves(state.rows, folder.path / "curves.png")

    def _phases(self) -> int:
        return min(self.config.phases, self.state.phases_in_budget or self.config.phases)

    def unfinished(self) -> list[Sides]:
        if self.state.phases_done >= self._phases() + self.config.extra_phases:
            return []
        return [sides for sides in self._learners if sides[0] not in self.state.finished]

    def _train_round(self, learners: list[Sides], advance: Callable[[float], None]) -> None:
        state, length = self.state, self.config.phase_length
        number, phases, seconds = state.phases_done, self._phases(), state.seconds
        # Without `simultaneous`, the waves meet the cleaners as this round has left them.
        policies = dict(self.last) if self.config.simultaneous else self.last
        shown = [0]

        def on_steps(steps: int) -> None:
            shown[0] += steps
            advance(steps)

        pending = [
            self.submit(
                sides[0],
                PhaseRunner.train,
                number,
                phases,
                policies,
                *[on_steps] * (sides != self._remote),
            )
            for sides in learners
        ]
        for sides, outcome in zip(learners, pending, strict=True):
            result = outcome()
            ended = (seconds if sides == self._remote else state.seconds) + result.seconds
            state.seconds = max(state.seconds, ended)
            self._record(sides, result, min(number + (not result.is_finished), phases) * length)
        advance(max(length * len(self._learners) - shown[0], 0))
        state.phases_done += 1
        if self.config.cpu_seconds and state.phases_done < phases:
            affordable = self.config.cpu_seconds * state.phases_done / max(state.cpu_seconds, 1e-9)
            state.phases_in_budget = max(round(affordable), state.phases_done + 1)

    def _record(self, sides: Sides, result: PhaseResult, steps: int) -> None:
        state = self.state
        state.cpu_seconds += result.cpu_seconds
        state.finished += sides if result.is_finished else ()
        self.last |= result.policies
        own = tuple(f"{part}/{side}/" for part in ("learner", "league") for side in sides)
        self._tensors = {k: v for k, v in self._tensors.items() if not k.startswith(own)}
        self._tensors |= result.tensors
        for side in sides:
            state.architectures[side] = self.last[side].architecture
            grades = result.grades.get(side, {})
            labels = {"side": side, "steps": steps, "seconds": round(state.seconds, 2)}
            state.rows.append({**labels, **result.figures, **grades})
            if grades and (result.is_finished or self._is_best(side, grades)):
                self.best[side], state.best[side] = (
                    self.last[side],
                    (grades[SELECTION_SCORE], steps),
                )

    def _is_best(self, side: Side, grades: dict[str, float]) -> bool:
        if self.config.monitor.keep == "last" or side not in self.best:
            return True
        return grades[SELECTION_SCORE] >= self.state.best[side][0]

    def _checkpoint(self) -> Checkpoint:
        tensors = {k: v for k, v in self._tensors.items() if not k.startswith(("last/", "best/"))}
        for which, policies in (("last", self.last), ("best", self.best)):
            for side, policy in policies.items():
                tensors |= prefixed(f"{which}/{side}", policy.tensors)
        return Checkpoint(self.state, tensors)

    def _report(self, rows: Sequence[dict[str, Any]], callbacks: Sequence[Callback]) -> None:
        def stop() -> None:
            self._is_stopped = True

        for row in rows if callbacks else ():
            figures = dict(row)
            side, steps, seconds = (figures.pop(name) for name in ("side", "steps", "seconds"))
            policy = self.last[side].restore(self.config.rules, side)
            with oracle_forbidden(None):  # What a callback measures never reaches the run.
                for callback in callbacks:
                    callback(PhaseReport(side, steps, seconds, dict(figures), policy, stop))

    def _write_snapshot(self, folder: RunFolder) -> None:
        every, done, length = (
            self.config.snapshot_steps,
            self.state.phases_done,
            self.config.phase_length,
        )
        if (
            every
            and done <= self._phases()
            and done * length // every > (done - 1) * length // every
        ):
            for side in self.config.kept_sides:
                agent = self._agent(side, self.last, self.state.steps_of(side))
                agent.trained["cpu_seconds"] = round(self.state.cpu_seconds, 2)
                write_agent(folder.path / "snapshots" / str(done * length) / side, agent)

    def _write_agents(self, folder: RunFolder) -> None:
        for side in self.config.kept_sides:
            steps = best_steps = self.state.steps_of(side)
            row = next(row for row in reversed(self.state.rows) if row["side"] == side)
            # A run that was stopped early has not graded its last phase yet.
            if SELECTION_SCORE not in row and self._is_best(
                side, quick_grades(self.last[side], side, self.config)
            ):
                self.best[side] = self.last[side]
            else:
                best_steps = self.state.best[side][1]
            write_agent(folder.path / side, self._agent(side, self.best, best_steps))
            write_agent(folder.path / "last" / side, self._agent(side, self.last, steps))

    def _agent(self, side: Side, policies: Policies, steps: int) -> Agent:
        trained = {"method": self.config.method, "seed": self.config.seed, "steps": steps}
        return Agent(policies[side], self.config.rules, side, trained)

    def suite_overlap(self) -> dict[Side, float]:
        """For the sides whose learner has named any position that it trained on."""
        seen = {side: self._tensors.get(f"trained_on/{side}") for side in SIDES}
        return {side: float(s.mean()) for side, s in seen.items() if s is not None and s.any()}
