"""A policy's worst case: the game that beats it, and what is proved about all others."""

import math
import time
from dataclasses import dataclass

import numpy as np

from fw_agents.evaluation.games import name_of
from fw_agents.evaluation.records import Record
from fw_agents.evaluation.search import Search
from fw_agents.evaluation.targets import ScoreMerging, Target, make_target
from fw_env import Rules, State
from fw_env.engine import game
from fw_env.errors import check_flag, check_int, check_number, check_seed
from fw_env.notation import write_record
from fw_env.policy import ask, policy_fault
from fw_env.progress import progress_bar
from fw_env.rules import Side, check_rules, check_side, sign_of
from fw_env.solver.cache import oracle_for
from fw_env.specs import PolicySpec, load
from fw_env.state import position_of

DEFAULT_WIDTH = 10_000
MAX_WIDTH = 10_000_000
DEFAULT_POSITIONS = 250_000_000  # At ten bytes each, this keeps a search within 4 GB.


@dataclass(frozen=True)
class AttackResult(Record):
    """The worst game found for the policy's side, and proved bounds on the worst that exists.

    Attributes:
        moves: That game's record, and `saved` its final number saved.
        lower: The worst case, as a number saved, is at least this.
        upper: It is at most this.
        exact: Whether the bounds meet.
        value: What perfect play gets.
        holds: Whether no game is worse than `threshold`; None if not asked or not decided.
        out_of_budget: Whether an exhaustive search stopped before it had its answer.
        positions: In how many positions the policy was made to play a turn.
        most_likely_move: Whether the policy samples, so that its most likely move was attacked.
        score_merging: On what grounds positions that differ only in score were merged.
    """

    kind = "attack"
    policy: str
    side: Side
    rules: Rules
    moves: str
    saved: int
    lower: int
    upper: int
    exact: bool
    value: int
    threshold: int | None
    holds: bool | None
    out_of_budget: bool
    width: int
    seed: int
    positions: int
    most_likely_move: bool
    score_merging: ScoreMerging


@dataclass(frozen=True)
class AttackResults(Record):
    """The attacks on each side of one policy."""

    kind = "attacks"
    sides: dict[Side, AttackResult]

    @property
    def rules(self) -> Rules:
        return next(iter(self.sides.values())).rules


def attack(
    policy: PolicySpec,
    *,
    side: Side,
    rules: Rules | None = None,
    exact: bool = False,
    threshold: int | None = None,
    width: int = DEFAULT_WIDTH,
    seed: int = 0,
    max_positions: int = DEFAULT_POSITIONS,
    max_seconds: float | None = None,
    allow_other_rules: bool = False,
    progress: bool = False,
) -> AttackResult:
    """Find the worst game for `policy` as `side`.

    Args:
        exact: After the beam search, walk every line that could be worse.
        threshold: Instead, prove or refute only that no game is worse than this number saved.
        width: The lines that the beam keeps in each round.
        max_positions: A budget for the exhaustive search, which takes ten bytes for each.
        max_seconds: A budget too. When either runs out, the result holds bounds.
    """
    rules, side, seed = check_rules(rules), check_side(side), check_seed(seed)
    width = check_int("width", width, 1, MAX_WIDTH)
    max_positions = check_int("max_positions", max_positions, 1, 10**11)
    if threshold is not None:
        threshold = check_int("threshold", threshold, 0, rules.cleaners)
    seconds = math.inf if max_seconds is None else check_number("max_seconds", max_seconds, 0, 1e9)
    exhaustive = check_flag("exact", exact) or threshold is not None
    player = load(policy, rules=rules, side=side, seed=seed, allow_other_rules=allow_other_rules)
    target, oracle, sign = make_target(player, side, rules), oracle_for(rules), sign_of(side)

    deadline = time.monotonic() + seconds
    search = Search(target, side, oracle, width, seed)
    findings = search.beam(game.initial_position(rules))
    bar = None if threshold is None else sign * threshold
    goal = None if exact else bar

    def is_settled() -> bool:
        if goal is None:
            return findings.proved == findings.found
        return findings.found < goal or findings.proved >= goal

    if exhaustive and not is_settled():
        rounds = game.LAST_ROUND * rules.cleaners // 15 + 1
        with progress_bar(f"Attacking the {side}", rounds, shown=progress) as advance:
            findings = search.exhaust(
                findings,
                goal=goal,
                max_positions=max_positions,
                deadline=deadline,
                on_round=advance,
            )
    lower, upper = sorted((sign * findings.proved, sign * findings.found))
    decided = bar is not None and (findings.found < bar or findings.proved >= bar)
    return AttackResult(
        policy=name_of(policy),
        side=side,
        rules=rules,
        moves=write_record(findings.actions),
        saved=_replay(target, side, rules, findings.actions).saved,
        lower=lower,
        upper=upper,
        exact=lower == upper,
        value=oracle.value(State.initial(rules)),
        threshold=threshold,
        holds=findings.found >= bar if decided and bar is not None else None,
        out_of_budget=exhaustive and not is_settled(),
        width=width,
        seed=seed,
        positions=findings.positions,
        most_likely_move=target.most_likely_move,
        score_merging=target.score_merging,
    )


def _replay(target: Target, side: Side, rules: Rules, actions: list[int]) -> State:
    """The end of the game, after checking that the policy, asked afresh, does play it."""
    state = State.initial(rules)
    for action in actions:
        position = position_of(state)
        if state.to_move == side:
            again = ask(target.policy, np.array([position]), game.options_of(rules))[0]
            if again != action:
                cause = f"its answers vary (first {action}, then {again}), so it cannot be attacked"
                raise policy_fault(position, cause)
        state = state.play(action)
    return state
