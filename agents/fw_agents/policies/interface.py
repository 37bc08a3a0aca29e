"""Loading and asking policies, by the same code as the environments use for their opponents."""

import logging
import os
from collections.abc import Sequence
from typing import NamedTuple

from fw_env import Policy, Rules
from fw_env.policy import (
    RandomPolicy,
    SeededPolicy,
    ask,
    mask_array,
    policy_fault,
    reseed,
    uniform_over,
)
from fw_env.rules import DEFAULT_RULES, SIDES, Side, check_rules, describe_rules
from fw_env.specs import PolicySpec, is_named, load, outside_code

__all__ = [
    "Player",
    "PolicySpec",
    "RandomPolicy",
    "SeededPolicy",
    "ask",
    "is_named",
    "load",
    "load_players",
    "mask_array",
    "name_of",
    "outside_code",
    "policy_fault",
    "reseed",
    "uniform_over",
]


class Player(NamedTuple):
    """A policy that is loaded and checked, with the sides that it is to play and the rules."""

    name: str
    policy: Policy
    sides: tuple[Side, ...]
    rules: Rules


def name_of(spec: PolicySpec) -> str:
    if isinstance(spec, str | os.PathLike):
        return os.fspath(spec)
    return str(getattr(spec, "__name__", type(spec).__name__))


def load_players(
    wanted: Sequence[tuple[PolicySpec, Side | None]],
    rules: Rules | None,
    *,
    seed: int = 0,
    allow_other_rules: bool = False,
    trust: bool = False,
) -> list[Player]:
    """Load each spec once, for its side or for all sides that it declares, under common rules.

    Without `rules`, those are the first that a policy declares.
    """
    if rules is not None or allow_other_rules:
        rules = check_rules(rules)
    policies: dict[int, Policy] = {}
    # Names come last, as their policies are made for whichever rules are settled by then.
    for index in sorted(range(len(wanted)), key=lambda index: is_named(wanted[index][0])):
        spec, side = wanted[index]
        policies[index] = load(
            spec,
            rules=rules,
            side=side,
            seed=seed,
            allow_other_rules=allow_other_rules,
            trust=trust,
        )
        if rules is None and (declared := getattr(policies[index], "rules", None)) is not None:
            rules = check_rules(declared)
            if rules != DEFAULT_RULES:
                logging.getLogger("fw_agents").warning(
                    "Playing under %s, which %s declares.", describe_rules(rules), name_of(spec)
                )
    players = []
    for index, (spec, side) in enumerate(wanted):
        declared = getattr(policies[index], "sides", None) or SIDES
        sides = tuple(each for each in SIDES if each in declared) if side is None else (side,)
        players.append(Player(name_of(spec), policies[index], sides, check_rules(rules)))
    return players
