"""The commands that measure policies."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

import typer

import fw_agents
from fw_agents.cli import options
from fw_agents.cli.options import AllowOtherRules, Html, Json, RuleOptions, Seed, SideOption, Trust
from fw_agents.common.records import Record
from fw_agents.evaluation.hanging import evaluate_apart
from fw_agents.evaluation.suite import SUITE_SIZE
from fw_agents.policies.player import load_player
from fw_agents.search.attacks import DEFAULT_WIDTH, AttackResult, AttackResults
from fw_agents.search.budget import DEFAULT_POSITIONS
from fw_env.errors import FreakWaveError, listing
from fw_env.rules import Side, check_side, parse_rules
from fw_env.specs import outside_code

PolicyArgument = Annotated[str, typer.Argument(help=options.SPEC_HELP)]
OpeningMoves = Annotated[int, typer.Option(help="Start each game after this many random moves.")]
Exact = Annotated[bool, typer.Option("--exact", help="Search exhaustively for the worst case.")]
Width = Annotated[int, typer.Option(help="The lines that the beam search keeps in each round.")]
ExactValue = Annotated[
    bool, typer.Option("--exact", help="Find the exact value. The full game takes some minutes.")
]
Resume = Annotated[
    bool, typer.Option("--resume", help="Say that this is the policy whose search was stopped.")
]
BeamWidth = Annotated[
    int | None,
    typer.Option(help="The positions that the beams keep: by default 50,000, unless --exact."),
]
LearningGames = Annotated[
    int | None, typer.Option(help="How many the opponent learns from: 4 x --width, or 400,000.")
]
MaxPositions = Annotated[int, typer.Option(help="A search's budget, at ten bytes each.")]
MaxSeconds = Annotated[float | None, typer.Option(help="A search's budget in time.")]
PositionsUnlessExact = Annotated[
    int | None, typer.Option(help="A budget: by default 250 million, and none with --exact.")
]
_GRADES_THAT_USE = {
    "games": ("results", "best_response", "state_values"),
    "suite_size": ("suite", "state_values"),
    "exact": ("worst_case",),
    "width": ("worst_case", "best_response"),
    "max_positions": ("worst_case", "best_response"),
}


def _refuse_options_of_other_grades(context: typer.Context, grades: list[str]) -> None:
    for option, users in _GRADES_THAT_USE.items():
        if set(users).isdisjoint(grades):
            options.refuse_unused(context, option, when=f"unless --grades has {' or '.join(users)}")


def match(
    context: typer.Context,
    cleaners: PolicyArgument,
    waves: PolicyArgument,
    games: Annotated[int, typer.Option(help="How many to play.")] = 1000,
    opening_moves: OpeningMoves = 0,
    exact: Annotated[
        bool, typer.Option("--exact", help="Play no games, but work out the exact expected score.")
    ] = False,
    rule: RuleOptions = None,
    seed: Seed = 0,
    allow_other_rules: AllowOtherRules = False,
    trust: Trust = False,
    as_json: Json = False,
) -> None:
    """Play one policy as the cleaners against another as the waves."""
    loading = options.loading(rule, allow_other_rules, trust)
    work: Callable[..., Record]
    if exact:
        options.refuse_unused(context, "games", "opening_moves", "seed", when="with --exact")
        work = partial(fw_agents.policy_values, progress=True)
    else:
        work = partial(fw_agents.match, games=games, opening_moves=opening_moves, seed=seed)
    options.show(partial(work, cleaners, waves, **loading), as_json=as_json)


def evaluate(
    context: typer.Context,
    policy: PolicyArgument,
    side: SideOption = "both",
    grades: options.Grades = None,
    games: Annotated[int, typer.Option(help="How many to play against each opponent.")] = 1000,
    suite_size: Annotated[
        int, typer.Option(help="Use only this many positions of the fixed suite.")
    ] = SUITE_SIZE,
    exact: Exact = False,
    width: Width = DEFAULT_WIDTH,
    max_positions: MaxPositions = DEFAULT_POSITIONS,
    max_calls: Annotated[
        int | None, typer.Option(help="Ask the policy about this many positions at most, in all.")
    ] = None,
    max_seconds: Annotated[
        float | None,
        typer.Option(help="The time that the policy may take. If it hangs, it is ended."),
    ] = None,
    on_illegal: Annotated[
        Literal["raise", "count"], typer.Option(help="Stop at an illegal answer, or count it.")
    ] = "raise",
    rule: RuleOptions = None,
    seed: Seed = 0,
    allow_other_rules: AllowOtherRules = False,
    trust: Trust = False,
    details: options.Details = False,
    as_json: Json = False,
    html: Html = None,
) -> None:
    """Grade a policy: results, blunders, worst case, and what else applies."""
    chosen = options.read_grades(grades)
    if chosen:
        _refuse_options_of_other_grades(context, chosen)
    may_hang = max_seconds is not None and (trust or outside_code(policy))
    work = partial(
        evaluate_apart if may_hang else fw_agents.evaluate,
        policy,
        side=options.read_side(side),
        grades=chosen,
        games=games,
        suite_size=suite_size,
        exact=exact,
        width=width,
        max_positions=max_positions,
        max_calls=max_calls,
        max_seconds=max_seconds,
        on_illegal=on_illegal,
        seed=seed,
        progress=True,
        **options.loading(rule, allow_other_rules, trust),
    )
    flags = options.loading_flags(rule, allow_other_rules, trust)
    options.show(work, as_json=as_json, details=details, flags=flags, html=html)


def transfer(
    context: typer.Context,
    policy: PolicyArgument,
    variants: Annotated[
        list[str],
        typer.Argument(
            metavar="KEY=VALUE,...",
            help="Each is one variant, as in cleaners=7 cleaners=9,jet_ski=false.",
        ),
    ],
    side: SideOption = "both",
    grades: options.Grades = None,
    exact: Exact = False,
    seed: Seed = 0,
    trust: Trust = False,
    as_json: Json = False,
    plot: options.Plot = None,
) -> None:
    """Count a policy's blunders under many variants. --grades adds more grades."""
    chosen = options.read_grades(grades) or []
    _refuse_options_of_other_grades(context, chosen)
    work = partial(
        fw_agents.transfer,
        policy,
        list(map(parse_rules, variants)),
        side=options.read_side(side),
        grades=chosen,
        exact=exact,
        seed=seed,
        trust=trust,
        progress=True,
    )
    options.show(work, as_json=as_json, files=options.picture(plot))


def attack(
    policy: PolicyArgument,
    side: SideOption = "both",
    exact: Exact = False,
    threshold: Annotated[
        int | None, typer.Option(help="Prove or refute that no game is worse than this many saved.")
    ] = None,
    oracle: Annotated[
        bool,
        typer.Option(help="Order the lines by the solved table. A proof holds without it too."),
    ] = True,
    width: Width = DEFAULT_WIDTH,
    max_positions: MaxPositions = DEFAULT_POSITIONS,
    max_seconds: MaxSeconds = None,
    rule: RuleOptions = None,
    seed: Seed = 0,
    allow_other_rules: AllowOtherRules = False,
    trust: Trust = False,
    as_json: Json = False,
    html: Html = None,
) -> None:
    """Find the game in which a policy does worst."""
    chosen = options.read_side(side)

    def work() -> Record:
        player = load_player(
            policy, chosen, seed=seed, **options.loading(rule, allow_other_rules, trust)
        )
        results: dict[Side, AttackResult] = {}
        for each in player.sides:
            try:
                results[each] = fw_agents.attack(
                    player,
                    side=each,
                    exact=exact,
                    threshold=threshold,
                    oracle=oracle,
                    width=width,
                    max_positions=max_positions,
                    max_seconds=max_seconds,
                    seed=seed,
                    progress=True,
                )
            except BaseException as error:
                vars(error)["grades"] = AttackResults(results) if results else None
                raise
        return results[chosen] if chosen else AttackResults(results)

    options.show(work, as_json=as_json, html=html)


def best_response(
    policy: PolicyArgument,
    side: Annotated[
        str, typer.Option(metavar="SIDE", help="The side that the policy plays: cleaners or waves.")
    ],
    exact: ExactValue = False,
    resume: Resume = False,
    width: BeamWidth = None,
    games: LearningGames = None,
    max_positions: PositionsUnlessExact = None,
    max_seconds: MaxSeconds = None,
    rule: RuleOptions = None,
    allow_other_rules: AllowOtherRules = False,
    trust: Trust = False,
    as_json: Json = False,
    html: Html = None,
) -> None:
    """Find what a policy gets on average against its best opponent."""
    work = partial(
        fw_agents.best_response,
        policy,
        side=check_side(side.lower()),
        exact=exact,
        resume=resume,
        width=width,
        games=games,
        max_positions=max_positions,
        max_seconds=max_seconds,
        progress=True,
        **options.loading(rule, allow_other_rules, trust),
    )
    options.show(work, as_json=as_json, html=html)


def nash_conv(
    policy: PolicyArgument,
    exact: ExactValue = False,
    resume: Resume = False,
    width: BeamWidth = None,
    games: LearningGames = None,
    max_positions: PositionsUnlessExact = None,
    max_seconds: MaxSeconds = None,
    rule: RuleOptions = None,
    allow_other_rules: AllowOtherRules = False,
    trust: Trust = False,
    as_json: Json = False,
    html: Html = None,
) -> None:
    """Find how far a policy for both sides is from perfect play."""
    work = partial(
        fw_agents.nash_conv,
        policy,
        exact=exact,
        resume=resume,
        width=width,
        games=games,
        max_positions=max_positions,
        max_seconds=max_seconds,
        progress=True,
        **options.loading(rule, allow_other_rules, trust),
    )
    options.show(work, as_json=as_json, html=html)


def tournament(
    policies: Annotated[list[str], typer.Argument(help=f"Two or more of: {options.SPEC_HELP}")],
    openings: Annotated[int, typer.Option(help="How many each pairing plays.")] = 500,
    opening_moves: OpeningMoves = 12,
    rule: RuleOptions = None,
    seed: Seed = 0,
    allow_other_rules: AllowOtherRules = False,
    trust: Trust = False,
    details: options.Details = False,
    as_json: Json = False,
    html: Html = None,
) -> None:
    """Play a round robin, and rate the policies on each side."""
    work = partial(
        fw_agents.tournament,
        policies,
        openings=openings,
        opening_moves=opening_moves,
        seed=seed,
        progress=True,
        **options.loading(rule, allow_other_rules, trust),
    )
    result = options.show(work, as_json=as_json, details=details, html=html)
    if result.missing:
        raise FreakWaveError(f"the tournament went on without {listing(result.missing)}")
