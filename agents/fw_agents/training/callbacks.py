"""What a user's function gets to see after each phase."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from fw_env import Policy
from fw_env.rules import Side


@dataclass(frozen=True)
class PhaseReport:
    """One side after a phase.

    Attributes:
        side: The side that trained.
        steps: Its steps so far.
        seconds: The run's time spent learning so far.
        figures: The learner's figures, and the quick grades if this phase had them.
        policy: How it plays now. Later training does not change it.
    """

    side: Side
    steps: int
    seconds: float
    figures: Mapping[str, float]
    policy: Policy
    _stop: Callable[[], None] = field(repr=False)

    def stop(self) -> None:
        """End the run after this round of phases, saved and graded. `resume` can go on with it."""
        self._stop()


Callback = Callable[[PhaseReport], object]
