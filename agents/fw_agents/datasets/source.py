"""Where a dataset's games come from, and how a dataset says so."""

from dataclasses import dataclass
from typing import Any

from fw_agents.policies.interface import Player
from fw_env import OBSERVATION_LAYOUT, Policy, Rules
from fw_env.errors import check_int, check_seed
from fw_env.rules import RULES_REVISION, Side

LONGEST_GAME = 342  # In moves, under any rules.
FORMAT = 1
METADATA_KEY = "freak_wave"


@dataclass(frozen=True, kw_only=True)
class Source:
    """Games between two policies. Their names are specs, which a dataset records."""

    cleaners: Player
    waves: Player
    seed: int
    opening_moves: int
    allow_other_rules: bool

    def __post_init__(self) -> None:
        check_seed(self.seed)
        check_int("opening_moves", self.opening_moves, 0, LONGEST_GAME)

    @property
    def rules(self) -> Rules:
        return self.cleaners.rules

    def spec_of(self, side: Side) -> str:
        return (self.cleaners if side == "cleaners" else self.waves).name

    def policy_of(self, side: Side) -> Policy:
        return (self.cleaners if side == "cleaners" else self.waves).policy

    def describe(self, kind: str, **details: object) -> dict[str, Any]:
        return description(
            kind,
            self.rules,
            observation_layout_version=OBSERVATION_LAYOUT.version,
            cleaners=self.cleaners.name,
            waves=self.waves.name,
            seed=self.seed,
            opening_moves=self.opening_moves,
            **details,
        )


def description(kind: str, rules: Rules, **details: object) -> dict[str, Any]:
    """The JSON that a dataset stores under METADATA_KEY."""
    made_by = {"rules": vars(rules), "rules_revision": RULES_REVISION}
    return {"version": FORMAT, "kind": kind, **made_by, **details}
