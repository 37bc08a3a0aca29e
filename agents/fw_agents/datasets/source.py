"""Where a dataset's games come from, and how a dataset says so."""

from dataclasses import dataclass
from typing import Any

from fw_env import OBSERVATION_LAYOUT, Policy, Rules
from fw_env.engine import game
from fw_env.errors import check_int, check_seed
from fw_env.rules import RULES_REVISION, Side
from fw_env.specs import load

FORMAT = 1
METADATA_KEY = "freak_wave"


@dataclass(frozen=True, kw_only=True)
class Source:
    """Games between two policies. They are specs, so that a dataset can name them."""

    cleaners: str
    waves: str
    rules: Rules
    seed: int
    opening_moves: int
    allow_other_rules: bool

    def __post_init__(self) -> None:
        check_seed(self.seed)
        check_int("opening_moves", self.opening_moves, 0, game.LONGEST_GAME)

    def spec_of(self, side: Side) -> str:
        return self.cleaners if side == "cleaners" else self.waves

    def policy_of(self, side: Side) -> Policy:
        return load(
            self.spec_of(side),
            rules=self.rules,
            side=side,
            seed=self.seed,
            allow_other_rules=self.allow_other_rules,
        )

    def describe(self, kind: str, **details: object) -> dict[str, Any]:
        """The JSON that a dataset stores under METADATA_KEY."""
        return {
            "version": FORMAT,
            "kind": kind,
            "rules": vars(self.rules),
            "rules_revision": RULES_REVISION,
            "observation_layout_version": OBSERVATION_LAYOUT.version,
            "cleaners": self.cleaners,
            "waves": self.waves,
            "seed": self.seed,
            "opening_moves": self.opening_moves,
            **details,
        }
