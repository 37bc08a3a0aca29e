"""Exploitability: what a policy gets, as it plays, against the opponent that is best against it."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass, field

from fw_agents.oracles import oracle_for
from fw_agents.policies.interface import Player, PolicySpec, load_player
from fw_agents.records import NOT_IN_JSON, Record
from fw_agents.search.budget import BEAMS_SHARE, Budget, OutOfBudgetError
from fw_agents.search.checkpoints import Checkpoint, Checkpoints
from fw_agents.search.expectimax import Expectimax, most_positions
from fw_agents.search.likely_lines import likely_lines
from fw_agents.search.responder import ExactValues, Responder, ResponseGame, ValueTable
from fw_agents.search.targets import ScoreMerging, action_probabilities
from fw_env import Policy, Rules, State
from fw_env.errors import InputError, check_flag, check_int
from fw_env.progress import Progress, progress_bar
from fw_env.rules import SIDES, Side, check_side

DEFAULT_WIDTH = 10_000
MAX_WIDTH = 200_000  # A beam takes up to 25 kB for each.
_EXACT_PER_WIDTH = 5000  # At the default width, this covers four cleaners.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class BestResponse(Record):
    """The expected number saved when `against` plays `side` and its opponent a best response.

    Attributes:
        policy: The best opponent found, as a deterministic policy. It gets `reached`, or better.
        lower: The expected number saved is at least this, and at most `upper`.
        exact: Whether the bounds meet.
        value: The expected number saved; None unless exact.
        perfect_play: The number saved when both sides play perfectly.
        samples: Whether the graded policy draws its moves.
        out_of_budget: Whether a budget left the bounds wider than the search would have.
        positions: How many the search expanded.
        score_merging: On what grounds positions that differ only in score were merged.
        same_in_any_batch: Whether the policy is of a kind in which rounding cannot tip a near tie.
            For any other kind that is only spot-checked.
    """

    kind = "best response"
    policy: Policy = field(compare=False, metadata=NOT_IN_JSON)
    against: str
    side: Side
    rules: Rules
    lower: float
    upper: float
    exact: bool
    value: float | None
    perfect_play: int
    samples: bool
    out_of_budget: bool
    width: int
    positions: int
    score_merging: ScoreMerging
    same_in_any_batch: bool

    @property
    def reached(self) -> float:
        """The bound that `policy` gets: `upper` against the cleaners, `lower` against the waves."""
        return self.upper if self.side == "cleaners" else self.lower


@dataclass(frozen=True)
class NashConv(Record):
    """A policy's value as the waves minus its value as the cleaners, each against a best response.

    It is in cleaners, and 0 for perfect play.

    Attributes:
        lower: NashConv is at least this, and at most `upper`.
        exact: Whether the bounds meet.
        value: NashConv; None unless exact.
        sides: The `BestResponse` to the policy as each side.
    """

    kind = "nash conv"
    against: str
    rules: Rules
    lower: float
    upper: float
    exact: bool
    value: float | None
    out_of_budget: bool
    sides: dict[Side, BestResponse]


def best_response(
    policy: PolicySpec,
    *,
    side: Side,
    rules: Rules | None = None,
    exact: bool = False,
    width: int = DEFAULT_WIDTH,
    max_positions: int | None = None,
    max_seconds: float | None = None,
    allow_other_rules: bool = False,
    trust: bool = False,
    progress: Progress = False,
) -> BestResponse:
    """Find the opponent that does best on average against `policy` as `side`.

    A policy that samples is taken by its `probabilities`, and any other by its moves.

    Args:
        exact: Value every position that matters, however long that takes. A search that is
            stopped keeps its work in the cache folder, and the same call goes on from there.
            If memory is too small for it, the result holds bounds.
        width: About how many positions the beams keep after each move. A game so small that the
            exact search costs little more than the beams gets that search in any case.
        max_positions: A budget for the whole search.
        max_seconds: A budget too. When either runs out, the result holds bounds.
    """
    player = load_player(
        policy, check_side(side), rules, allow_other_rules=allow_other_rules, trust=trust
    )
    budget = Budget(max_positions, max_seconds)
    return _respond_on(player, (side,), exact, width, budget, progress)[side]


def nash_conv(
    policy: PolicySpec,
    *,
    rules: Rules | None = None,
    exact: bool = False,
    width: int = DEFAULT_WIDTH,
    max_positions: int | None = None,
    max_seconds: float | None = None,
    allow_other_rules: bool = False,
    trust: bool = False,
    progress: Progress = False,
) -> NashConv:
    """How far `policy`, which must play both sides, is from perfect play.

    The options are those of `best_response`. The budgets are for both sides together.
    """
    player = load_player(policy, None, rules, allow_other_rules=allow_other_rules, trust=trust)
    if player.sides != SIDES and not allow_other_rules:
        raise InputError(
            f"NashConv needs both sides, and {player.name} plays only the {player.sides[0]}:"
            " best_response (freakwave best-response) grades one"
        )
    budget = Budget(max_positions, max_seconds)
    return nash_conv_of(_respond_on(player, SIDES, exact, width, budget, progress))


def _respond_on(
    player: Player,
    sides: tuple[Side, ...],
    exact: bool,
    width: int,
    budget: Budget,
    progress: Progress,
) -> dict[Side, BestResponse]:
    checkpoints, found = Checkpoints(), {}
    for number, side in enumerate(sides):
        with budget.share(1 / (len(sides) - number)):
            found[side] = respond_to(
                player,
                side,
                exact=exact,
                width=width,
                budget=budget,
                checkpoints=checkpoints if exact else None,
                progress=progress,
            )
    if all(each.exact for each in found.values()):
        checkpoints.remove()
    return found


def nash_conv_of(sides: dict[Side, BestResponse]) -> NashConv:
    cleaners, waves = sides["cleaners"], sides["waves"]
    lower, exact = waves.lower - cleaners.upper, cleaners.exact and waves.exact
    return NashConv(
        against=cleaners.against,
        rules=cleaners.rules,
        lower=lower,
        upper=waves.upper - cleaners.lower,
        exact=exact,
        value=lower if exact else None,
        out_of_budget=cleaners.out_of_budget or waves.out_of_budget,
        sides=sides,
    )


def respond_to(
    player: Player,
    side: Side,
    *,
    exact: bool = False,
    width: int = DEFAULT_WIDTH,
    budget: Budget | None = None,
    checkpoints: Checkpoints | None = None,
    progress: Progress = False,
) -> BestResponse:
    """`best_response` for a policy that is loaded already."""
    width, exact = check_int("width", width, 1, MAX_WIDTH), check_flag("exact", exact)
    rules, budget = player.rules, budget or Budget()
    oracle = oracle_for(rules)
    chances = action_probabilities(player, side, budget)
    game = ResponseGame(side, oracle, merge_scores=chances.score_merging != "none")
    budget.begin()
    size = most_positions(rules, side, merge_scores=game.merge_scores)
    if size <= _EXACT_PER_WIDTH * width and budget.is_sure_to_cover(2 * size):
        exact, beam_width = True, 1
    else:
        beam_width = width
    spent, label = budget.positions, f"Responding to the {side}"
    known: ValueTable | ExactValues
    with (
        progress_bar(label, 1, shown=progress) as advance,
        budget.share(BEAMS_SHARE if exact else 1),
    ):
        least, most, known = likely_lines(chances, game, beam_width, budget, advance)
    if exact and most - least > _ROUNDING:
        opened = checkpoints.open(chances, side) if checkpoints else nullcontext(Checkpoint())
        with opened as checkpoint, suppress(OutOfBudgetError):
            least, known = Expectimax(chances, game, budget, checkpoint, progress).run()
            most = least
    perfect_play = oracle.value(State.initial(rules))
    ceiling = perfect_play if side == "cleaners" else rules.cleaners - perfect_play
    # Sums of probabilities round, which must not put anything beyond or just short of perfect.
    most = float(ceiling) if most > ceiling - _ROUNDING else most
    if is_exact := most - least <= 2 * _ROUNDING:
        least = most
    lower, upper = (
        (least, most) if side == "cleaners" else (rules.cleaners - most, rules.cleaners - least)
    )
    return BestResponse(
        policy=Responder(game, known),
        against=player.name,
        side=side,
        rules=rules,
        lower=lower,
        upper=upper,
        exact=is_exact,
        value=lower if is_exact else None,
        perfect_play=perfect_play,
        samples=chances.samples,
        out_of_budget=budget.ran_out and not is_exact,
        width=width,
        positions=budget.positions - spent,
        score_merging=chances.score_merging,
        same_in_any_batch=chances.same_in_any_batch,
    )
