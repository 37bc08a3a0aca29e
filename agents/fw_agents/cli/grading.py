"""The commands that measure policies."""

from typing import Annotated

import typer

import fw_agents
from fw_agents.cli import options
from fw_agents.cli.options import AllowOtherRules, Html, Json, RuleOptions, Seed, SideOption, Trust
from fw_agents.policies.interface import load_players
from fw_agents.search.attacks import DEFAULT_POSITIONS, DEFAULT_WIDTH, AttackResults, attack_player

PolicyArgument = Annotated[str, typer.Argument(help=options.SPEC_HELP)]
OpeningMoves = Annotated[int, typer.Option(help="Start each game after this many random moves.")]
Exact = Annotated[bool, typer.Option("--exact", help="Search exhaustively for the worst case.")]
Width = Annotated[int, typer.Option(help="The lines that the beam search keeps in each round.")]
MaxPositions = Annotated[int, typer.Option(help="An exhaustive search's budget, ten bytes each.")]
MaxSeconds = Annotated[float | None, typer.Option(help="An exhaustive search's budget in time.")]


def match(
    cleaners: PolicyArgument,
    waves: PolicyArgument,
    games: Annotated[int, typer.Option(help="How many to play.")] = 1000,
    opening_moves: OpeningMoves = 0,
    rule: RuleOptions = None,
    seed: Seed = 0,
    allow_other_rules: AllowOtherRules = False,
    trust: Trust = False,
    as_json: Json = False,
) -> None:
    """Play one policy as the cleaners against another as the waves."""
    result = fw_agents.match(
        cleaners,
        waves,
        games=games,
        rules=options.read_rules(rule),
        seed=seed,
        opening_moves=opening_moves,
        allow_other_rules=allow_other_rules,
        trust=trust,
    )
    options.show(result, as_json=as_json)


def evaluate(
    policy: PolicyArgument,
    side: SideOption = "both",
    games: Annotated[int, typer.Option(help="How many to play against each opponent.")] = 1000,
    exact: Exact = False,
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
    """Grade a policy: results, blunders and worst case."""
    options.check_report(html)
    result = fw_agents.evaluate(
        policy,
        side=options.read_side(side),
        rules=options.read_rules(rule),
        games=games,
        seed=seed,
        width=width,
        exact=exact,
        max_positions=max_positions,
        max_seconds=max_seconds,
        allow_other_rules=allow_other_rules,
        trust=trust,
        progress=True,
    )
    options.show(result, as_json=as_json, html=html)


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
    options.check_report(html)
    chosen = options.read_side(side)
    (player,) = load_players(
        [(policy, chosen)],
        options.read_rules(rule),
        seed=seed,
        allow_other_rules=allow_other_rules,
        trust=trust,
    )
    results = {
        each: attack_player(
            player,
            each,
            exact=exact,
            threshold=threshold,
            width=width,
            seed=seed,
            max_positions=max_positions,
            max_seconds=max_seconds,
            oracle=oracle,
            progress=True,
        )
        for each in player.sides
    }
    options.show(results[chosen] if chosen else AttackResults(results), as_json=as_json, html=html)


def tournament(
    policies: Annotated[list[str], typer.Argument(help=f"Two or more of: {options.SPEC_HELP}")],
    openings: Annotated[int, typer.Option(help="How many each pairing plays.")] = 500,
    opening_moves: OpeningMoves = 12,
    rule: RuleOptions = None,
    seed: Seed = 0,
    allow_other_rules: AllowOtherRules = False,
    trust: Trust = False,
    as_json: Json = False,
    html: Html = None,
) -> None:
    """Play a round robin, and rate the policies on each side."""
    options.check_report(html)
    result = fw_agents.tournament(
        policies,
        openings=openings,
        opening_moves=opening_moves,
        rules=options.read_rules(rule),
        seed=seed,
        allow_other_rules=allow_other_rules,
        trust=trust,
        progress=True,
    )
    options.show(result, as_json=as_json, html=html)
