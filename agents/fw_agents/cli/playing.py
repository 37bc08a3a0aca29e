"""The commands that show games to people."""

import secrets
import sys
from pathlib import Path
from typing import Annotated

import typer

from fw_agents.cli import options
from fw_agents.cli.options import AllowOtherRules, RuleOptions
from fw_agents.files import check_new_file, write_atomically
from fw_agents.playing.commentary import Judgement, judge
from fw_agents.playing.games import Game
from fw_agents.playing.reading import read_game
from fw_agents.playing.solving import BackgroundTable
from fw_agents.playing.terminal import TerminalGame
from fw_agents.playing.transcript import transcript
from fw_agents.search.attacks import DEFAULT_WIDTH, MAX_WIDTH
from fw_env import Rules
from fw_env.errors import check_int, check_seed, import_extra
from fw_env.rules import other_side
from fw_env.solver.cache import oracle_for
from fw_env.specs import load

_GAME_HELP = "A record, a position with or without moves after it, a link, or a file with one"
FreshSeed = Annotated[
    int | None, typer.Option(help="Makes the agents' choices repeatable. By default they vary.")
]


def serve(
    agents: Annotated[
        list[str] | None,
        typer.Argument(help="Offered besides the built-in ones: a run folder, a .zip or any spec."),
    ] = None,
    port: Annotated[int, typer.Option(help="On 127.0.0.1; 0 takes any free one.")] = 8000,
    width: Annotated[
        int, typer.Option(help="The lines that an attack keeps in each round.")
    ] = DEFAULT_WIDTH,
    rule: RuleOptions = None,
    seed: FreshSeed = None,
    allow_other_rules: AllowOtherRules = False,
) -> None:
    """Play and analyse games on a local web page."""
    import_extra("fw_agents.web.server", "web").serve(
        agents or [],
        port=check_int("port", port, 0, 65_535),
        width=check_int("width", width, 1, MAX_WIDTH),
        rules=options.read_rules(rule) or Rules(),
        seed=None if seed is None else check_seed(seed),
        allow_other_rules=allow_other_rules,
    )


def play(
    opponent: Annotated[str, typer.Argument(help=options.SPEC_HELP)] = "lookahead",
    side: Annotated[
        str, typer.Option(metavar="SIDE", help="Yours: cleaners, waves, or both (two people).")
    ] = "cleaners",
    start: Annotated[str, typer.Option(metavar="GAME", help=f"{_GAME_HELP}, to go on from.")] = "",
    rule: RuleOptions = None,
    seed: FreshSeed = None,
    allow_other_rules: AllowOtherRules = False,
) -> None:
    """Play in the terminal, with hints and undo."""
    game, yours = _read(start, rule), options.read_side(side)
    rules = game.start.rules
    seed = secrets.randbits(63) if seed is None else check_seed(seed)
    agents = {
        seat: load(opponent, rules=rules, side=seat, allow_other_rules=allow_other_rules)
        for seat in ([other_side(yours)] if yours else [])
    }
    typer.echo(f"You play the {yours} against {opponent}." if yours else "You play both sides.")
    with BackgroundTable(rules) as table:
        TerminalGame(game, agents, table, seed).run(sys.stdin.buffer)


def replay(
    record: Annotated[str, typer.Argument(help=f"{_GAME_HELP}; - reads standard input.")],
    gif: Annotated[
        Path | None, typer.Option(help="Write an animation to this file instead of text.")
    ] = None,
    boards: Annotated[bool, typer.Option("--boards", help="Draw the board at each turn.")] = False,
    values: Annotated[
        bool, typer.Option(help="Mark blunders, which needs the solved table.")
    ] = True,
    rule: RuleOptions = None,
) -> None:
    """Show a game with its blunders, as text or as an animated GIF."""
    game = _read(record, rule)
    if gif is not None:
        check_new_file(gif)
    judgement = judge(game, lambda: oracle_for(game.start.rules)) if values else Judgement([], [])
    if judgement.problem:
        typer.echo(f"Blunders are not marked: {judgement.problem}", err=True)
    if gif is None:
        typer.echo("\n".join(transcript(game, judgement, boards=boards)))
        return
    from fw_agents.playing.animation import animation  # Here, as Pillow is slow to import.

    write_atomically(gif, animation(game, judgement))
    typer.echo(f"The animation is in {gif}")


def _read(argument: str, rule: list[str] | None) -> Game:
    return read_game(argument, options.read_rules(rule))
