"""What `train` returns."""

from dataclasses import dataclass, field

from fw_agents.common.records import Record
from fw_agents.evaluation.grades import Evaluation
from fw_agents.evaluation.matches import MatchResult
from fw_agents.search.attacks import AttackResult
from fw_agents.search.exploitability import BestResponse
from fw_env.rules import Side


@dataclass(frozen=True)
class TrainResult(Record):
    """A run that has ended. Its folder is a policy spec.

    Attributes:
        seconds: The time spent learning, without grading, and `cpu_seconds` the processor's.
        grades: Of the run's agents as they are saved, so a policy network of ours plays its most
            likely move. None with `oracle: false` or `grade=False`.
        matches: With `oracle: false`, each agent against `random` and `lookahead`.
        worst_cases: With `oracle: false`, an attack on each agent that can be searched.
        suite_overlap: The share of the fixed suite's positions that each side trained on.
        stopped_early: Whether a callback or `max_seconds` ended it, so that it can be resumed.
        proved: For each side, the number saved that training has proved its agent to hold out for,
            as mending does; None if it has proved none.
        oracle_may_have_chosen_starts: Whether this run, or one whose agent it built on, was given
            `starts.positions`. We cannot tell where those came from, whatever `oracle` says.
        when_sampling: For a network that was trained to sample, a narrow best response to each
            agent as it samples. Its bounds always hold, but its estimate flatters the agent: see
            `nash_conv`. It is empty with `oracle: false` or `grade=False`.
        missing: Why a side has no "worst_case" or "when_sampling", though one was due.
        why_unproved: For each side whose proof was sought in vain.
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
    proved: dict[Side, int | None] = field(default_factory=dict)
    oracle_may_have_chosen_starts: bool = False
    when_sampling: dict[Side, BestResponse] = field(default_factory=dict)
    missing: dict[Side, dict[str, str]] = field(default_factory=dict)
    why_unproved: dict[Side, str] = field(default_factory=dict, repr=False)

    def _proofs_in_words(self) -> list[str]:
        lines = []
        for side, held in self.proved.items():
            if held is not None:
                gets = "save at least {}" if side == "cleaners" else "let at most {} escape"
                lines.append(f"Proved: the {side} {gets.format(held)} against any opponent.")
            elif why := self.why_unproved.get(side):
                lines.append(f"Training proved nothing about the {side}, as {why}.")
        return lines

    def __fspath__(self) -> str:
        return self.folder
