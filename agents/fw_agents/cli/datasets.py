"""The command that writes datasets."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fw_agents.cli import options
from fw_agents.cli.options import SPEC_HELP, AllowOtherRules, RuleOptions, Seed, Trust
from fw_agents.common.files import new_folder
from fw_agents.datasets.source import Source
from fw_agents.policies.player import load_players
from fw_agents.text.prompts import PROMPT_VERSION
from fw_agents.text.puzzle_sets import MAX_PUZZLES, puzzles
from fw_env import Rules
from fw_env.errors import check_choice, check_int, check_number, needs_extra
from fw_env.rules import SIDES, check_rules, check_side

MAX_ROWS = 100_000_000
MAX_EPISODES = 100_000
DEFAULT_ROWS = 100_000
DEFAULT_EPISODES = 1000
DEFAULT_PUZZLES = 2000
DEFAULT_TEST_FRACTION = 0.1
# For each format, the options that it has no use for.
_UNUSED = {
    "parquet": ("episodes", "side", "hard"),
    "minari": ("rows", "test_fraction", "split", "hard"),
    "puzzles": (
        "episodes",
        "split",
        "cleaners",
        "waves",
        "opening_moves",
        "allow_other_rules",
        "trust",
    ),
}


def dataset(
    context: typer.Context,
    output: Annotated[Path, typer.Argument(help="A new folder. For Minari, name it NAME-v0.")],
    file_format: Annotated[
        str,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help="parquet (labelled positions), minari (episodes) or puzzles (prompts).",
        ),
    ] = "parquet",
    cleaners: Annotated[str, typer.Option(metavar="POLICY", help=SPEC_HELP)] = "random",
    waves: Annotated[str, typer.Option(metavar="POLICY", help="As for --cleaners.")] = "random",
    rows: Annotated[
        int | None,
        typer.Option(
            help=f"Parquet: how many, up to {MAX_ROWS:,}.  [default: {DEFAULT_ROWS}]"
            f"  Puzzles: up to {MAX_PUZZLES:,}.  [default: {DEFAULT_PUZZLES}]"
        ),
    ] = None,
    test_fraction: Annotated[
        float | None,
        typer.Option(
            help=f"Parquet, puzzles: the share held out.  [default: {DEFAULT_TEST_FRACTION}]"
        ),
    ] = None,
    split: Annotated[
        str,
        typer.Option(
            metavar="UNIT",
            help="Parquet: hold out positions, or games. With games, each game is whole in one"
            " file, so the last one may add a few rows.",
        ),
    ] = "positions",
    episodes: Annotated[
        int | None,
        typer.Option(
            help=f"Minari: how many, up to {MAX_EPISODES:,}.  [default: {DEFAULT_EPISODES}]"
        ),
    ] = None,
    side: Annotated[
        str | None,
        typer.Option(
            "--side",
            metavar="SIDE",
            help="Minari: whose episodes.  [default: cleaners]  Puzzles: whose.  [default: both]",
        ),
    ] = None,
    hard: Annotated[bool, typer.Option("--hard", help="Puzzles: only the hard ones.")] = False,
    opening_moves: Annotated[int, typer.Option(help="Unrecorded random moves before a game.")] = 0,
    rule: RuleOptions = None,
    seed: Seed = 0,
    allow_other_rules: AllowOtherRules = False,
    trust: Trust = False,
) -> None:
    """Write two policies' games as a dataset, or puzzles for language models.

    The folder gets its name only when the dataset is whole. A process that is killed outright
    leaves a hidden folder .partial-* beside it, which you can delete.

    Minari: the id has a namespace, as in mine/waves-v0, if the folders around it lie in Minari's
    own folder, are marked as a namespace, or are the part of a relative path that does not exist
    yet. The opponent is stored as its spec, which must resolve wherever you call
    recover_environment().

    Puzzles come from games of their own, so the options about policies and openings do not apply.
    """
    output = output.expanduser()
    loading = options.loading(rule, allow_other_rules, trust)
    file_format = check_choice("format", file_format.lower(), tuple(_UNUSED))
    options.refuse_unused(context, *_UNUSED[file_format], when=f"with --format {file_format}")
    fraction = DEFAULT_TEST_FRACTION if test_fraction is None else test_fraction
    fraction = check_number("the test fraction", fraction, 0, 1)
    split = check_choice("split", split.lower(), ("positions", "games"))
    if file_format == "puzzles":
        rules = check_rules(loading["rules"])
        seat = options.read_side("both" if side is None else side)
        _write_puzzles(output, rows, fraction, rules, side=seat, seed=seed, hard=hard)
        return
    players = load_players([(cleaners, "cleaners"), (waves, "waves")], seed=seed, **loading)
    source = Source(
        dict(zip(SIDES, players, strict=True)),
        seed=seed,
        opening_moves=opening_moves,
        allow_other_rules=allow_other_rules,
    )
    if file_format == "parquet":
        _write_parquet(output, source, rows, fraction, split_by=split)
    else:
        _write_minari(output, source, episodes, side)


def _write_parquet(
    output: Path, source: Source, rows: int | None, fraction: float, *, split_by: str
) -> None:
    rows = check_int("rows", DEFAULT_ROWS if rows is None else rows, 1, MAX_ROWS)
    with needs_extra("parquet"):
        from fw_agents.datasets.parquet import write_positions
    counts = write_positions(output, source, rows, fraction, split_by=split_by)
    for split, count in counts.items():
        typer.echo(f"{output / split}.parquet: {count:,} rows")


def _write_puzzles(
    output: Path, rows: int | None, fraction: float, rules: Rules, **choice: Any
) -> None:
    """`choice` holds keywords of `puzzles`, which each file records."""
    rows = check_int("rows", DEFAULT_PUZZLES if rows is None else rows, 1, MAX_PUZZLES)
    test_rows = round(rows * fraction)
    # Hugging Face's `datasets` refuses a split without rows, so such a split gets no file.
    counts = {"train": rows - test_rows, "test": test_rows}
    counts = {split: count for split, count in counts.items() if count}
    with needs_extra("parquet"):
        from fw_agents.datasets.parquet import write_puzzles
    with new_folder(output) as folder:
        for split, count in counts.items():
            found = puzzles(count, rules=rules, split=split, **choice)
            path = folder / f"{split}.parquet"
            write_puzzles(path, found, rules, prompt_version=PROMPT_VERSION, split=split, **choice)
    for split, count in counts.items():
        typer.echo(f"{output / split}.parquet: {count:,} puzzles")


def _write_minari(output: Path, source: Source, episodes: int | None, side: str | None) -> None:
    episodes = DEFAULT_EPISODES if episodes is None else episodes
    episodes = check_int("episodes", episodes, 1, MAX_EPISODES)
    seat = check_side("cleaners" if side is None else side.lower())
    with needs_extra("minari"):
        from fw_agents.datasets.episodes import write_episodes
    steps = write_episodes(output, source, seat, episodes)
    typer.echo(f"{output}: {episodes:,} episodes of the {seat}, {steps:,} steps")
