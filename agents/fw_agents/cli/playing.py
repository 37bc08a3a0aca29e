"""The commands that show games to people."""

import secrets
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from fw_agents.cli import options
from fw_agents.cli.options import AllowOtherRules, RuleOptions, Trust
from fw_agents.common.files import check_new_file, write_atomically
from fw_agents.loading import SHIPPED
from fw_agents.playing.commentary import Judgement, judge, transcript
from fw_agents.playing.reading import linked_rules, read_argument, read_line, read_start
from fw_agents.playing.solving import BackgroundTable
from fw_agents.playing.terminal import TerminalPlay
from fw_agents.policies.player import Player, load_player, load_players
from fw_agents.search.attacks import DEFAULT_WIDTH, MAX_WIDTH
from fw_env import FreakWaveError, Rules
from fw_env.errors import check_int, check_seed, listing, needs_extra
from fw_env.rules import SIDES, other_side
from fw_env.solver.cache import oracle_for

_BUILT_IN = ("lookahead", "random", *SHIPPED, "perfect")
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
    trust: Trust = False,
) -> None:
    """Play and analyse games on a local web page.

    It also offers lookahead, random and perfect, and under the default rules the shipped agents.
    The first agent that you name, or else lookahead, starts as your opponent and under analysis.

    A missing table is solved in the background while you play. For one that is larger than the
    default, the page shows the command, and notices when you have run it.

    The server keeps no game. It runs one attack at a time, and keeps the results until it stops.
    It refuses any Host but 127.0.0.1 and localhost, and a request can only pick an agent from
    the list. The page loads nothing from elsewhere. Its routes under /api/ are internal.
    """
    with needs_extra("web"):
        from fw_agents.web import server
    check_int("port", port, 0, 65_535)
    check_int("width", width, 1, MAX_WIDTH)
    if seed is not None:
        check_seed(seed)
    with server.listen(port) as listener:
        players, rules = offered_players(
            agents or [], options.read_rules(rule), allow_other_rules=allow_other_rules, trust=trust
        )
        server.serve(listener, players, width=width, rules=rules, seed=seed)


def offered_players(
    specs: Sequence[str], rules: Rules | None, *, allow_other_rules: bool, trust: bool
) -> tuple[dict[str, Player | None], Rules]:
    """`specs` and the built-in agents, with the rules that they play under.

    `perfect` is left as None, since loading it would wait for the table.
    """
    players: dict[str, Player | None] = dict.fromkeys([*specs, *_BUILT_IN])
    names = [name for name in players if name.partition(":")[0] != "perfect"]
    given = [(name, None) for name in names if name in specs]
    loaded = load_players(given, rules, allow_other_rules=allow_other_rules, trust=trust)
    rules = loaded[0].rules if loaded else rules or Rules()
    refusals: dict[str, list[str]] = {}
    for name in names[len(given) :]:
        try:
            loaded.append(load_player(name, None, rules, allow_other_rules=allow_other_rules))
        except FreakWaveError as error:
            del players[name]
            refusals.setdefault(str(error), []).append(name)
    for reason, refused in refusals.items():
        typer.echo(f"Not offered ({listing(refused)}): {reason}", err=True)
    for player in loaded:
        players[player.name] = player._replace(sides=SIDES) if allow_other_rules else player
    return players, rules


def play(
    context: typer.Context,
    opponent: Annotated[str, typer.Argument(help=options.SPEC_HELP)] = "lookahead",
    side: Annotated[
        str, typer.Option(metavar="SIDE", help="Yours: cleaners, waves, or both (two people).")
    ] = "cleaners",
    start: Annotated[str, typer.Option(metavar="GAME", help=f"{_GAME_HELP}, to go on from.")] = "",
    rule: RuleOptions = None,
    seed: FreshSeed = None,
    allow_other_rules: AllowOtherRules = False,
    trust: Trust = False,
) -> None:
    """Play in the terminal, with hints and undo.

    A line with an illegal move is refused as a whole. If the table is missing, the first hint
    starts solving it, and until then a hint is the guess of lookahead:depth=3. A link goes on
    from the move that it shows.
    """
    text = read_argument(start)
    your_side = options.read_side(side)
    seed = secrets.randbits(63) if seed is None else check_seed(seed)
    rules = options.read_rules(rule) or linked_rules(text)
    agents = {}
    if your_side:
        its_side = other_side(your_side)
        player = load_player(
            opponent, its_side, rules, allow_other_rules=allow_other_rules, trust=trust
        )
        agents[its_side] = player.policy
        rules = player.rules
    else:
        about_the_opponent = ("opponent", "allow_other_rules", "trust")
        options.refuse_unused(context, *about_the_opponent, when="with --side both (two people)")
    line = read_start(text, rules)
    seats = f"the {your_side} against {opponent}" if your_side else "both sides"
    typer.echo(f"You play {seats}.")
    with BackgroundTable(line.start.rules) as table:
        TerminalPlay(line, agents, table, seed).run(sys.stdin.buffer)


def replay(
    context: typer.Context,
    record: Annotated[str, typer.Argument(help=f"{_GAME_HELP}; - reads standard input.")],
    gif: Annotated[
        Path | None,
        typer.Option(
            callback=options.with_home, help="Write an animation to this file instead of text."
        ),
    ] = None,
    boards: Annotated[bool, typer.Option("--boards", help="Draw the board at each turn.")] = False,
    values: Annotated[
        bool, typer.Option(help="Mark blunders, which needs the solved table.")
    ] = True,
    rule: RuleOptions = None,
) -> None:
    """Show a game with its blunders, as text or as an animated GIF.

    It solves a missing table first. If that is too large to solve unasked, or the position cannot
    arise in play, it shows no values and says why. A link brings its rules and the line it shows.
    """
    line = read_line(read_argument(record), options.read_rules(rule))
    if gif is not None:
        options.refuse_unused(context, "boards", when="with --gif, which draws every position")
        check_new_file(gif)
    judgement = judge(line, lambda: oracle_for(line.start.rules)) if values else Judgement()
    if judgement.problem:
        typer.echo(f"Blunders are not marked: {judgement.problem}", err=True)
    if gif is None:
        typer.echo("\n".join(transcript(line, judgement, boards=boards)))
        return
    from fw_agents.playing.animation import animation  # Here, as Pillow is slow to import.

    write_atomically(gif, animation(line, judgement))
    typer.echo(f"The animation is in {gif}")
