"""The command that writes datasets."""

from pathlib import Path
from typing import Annotated

import typer

from fw_agents.cli.options import SPEC_HELP, AllowOtherRules, RuleOptions, Seed, Trust, read_rules
from fw_agents.datasets.source import Source
from fw_agents.policies.interface import load_players
from fw_env.errors import InputError, check_choice, check_int, check_number, needs_extra
from fw_env.rules import check_side

MAX_ROWS, DEFAULT_ROWS = 100_000_000, 100_000
MAX_EPISODES, DEFAULT_EPISODES = 100_000, 1000
DEFAULT_TEST_FRACTION = 0.1


def dataset(
    output: Annotated[Path, typer.Argument(help="A new folder. For Minari, name it NAME-v0.")],
    file_format: Annotated[
        str,
        typer.Option(
            "--format", metavar="FORMAT", help="parquet (labelled positions) or minari (episodes)."
        ),
    ] = "parquet",
    cleaners: Annotated[str, typer.Option(metavar="POLICY", help=SPEC_HELP)] = "random",
    waves: Annotated[str, typer.Option(metavar="POLICY", help="As for --cleaners.")] = "random",
    rows: Annotated[
        int | None,
        typer.Option(help=f"Parquet: how many, up to {MAX_ROWS:,}.  [default: {DEFAULT_ROWS}]"),
    ] = None,
    test_fraction: Annotated[
        float | None,
        typer.Option(help=f"Parquet: the share held out.  [default: {DEFAULT_TEST_FRACTION}]"),
    ] = None,
    episodes: Annotated[
        int | None,
        typer.Option(
            help=f"Minari: how many, up to {MAX_EPISODES:,}.  [default: {DEFAULT_EPISODES}]"
        ),
    ] = None,
    side: Annotated[
        str | None,
        typer.Option("--side", metavar="SIDE", help="Minari: whose episodes.  [default: cleaners]"),
    ] = None,
    opening_moves: Annotated[int, typer.Option(help="Unrecorded random moves before a game.")] = 0,
    rule: RuleOptions = None,
    seed: Seed = 0,
    allow_other_rules: AllowOtherRules = False,
    trust: Trust = False,
) -> None:
    """Write two policies' games as a dataset."""
    output = output.expanduser()
    first, second = load_players(
        [(cleaners, "cleaners"), (waves, "waves")],
        read_rules(rule),
        seed=seed,
        allow_other_rules=allow_other_rules,
        trust=trust,
    )
    source = Source(
        cleaners=first,
        waves=second,
        seed=seed,
        opening_moves=opening_moves,
        allow_other_rules=allow_other_rules,
    )
    if check_choice("format", file_format.lower(), ("parquet", "minari")) == "parquet":
        _refuse({"--episodes": episodes, "--side": side}, only_for="minari")
        _write_parquet(output, source, rows, test_fraction)
    else:
        _refuse({"--rows": rows, "--test-fraction": test_fraction}, only_for="parquet")
        _write_minari(output, source, episodes, side)


def _refuse(options: dict[str, object], *, only_for: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"{name} is an option of --format {only_for}")


def _write_parquet(output: Path, source: Source, rows: int | None, fraction: float | None) -> None:
    rows = check_int("rows", DEFAULT_ROWS if rows is None else rows, 1, MAX_ROWS)
    fraction = DEFAULT_TEST_FRACTION if fraction is None else fraction
    fraction = check_number("the test fraction", fraction, 0, 1)
    with needs_extra("parquet"):
        from fw_agents.datasets.parquet import write_positions
    test_rows = write_positions(output, source, rows, fraction)
    typer.echo(f"{output / 'train.parquet'}: {rows - test_rows:,} rows")
    typer.echo(f"{output / 'test.parquet'}: {test_rows:,} rows")


def _write_minari(output: Path, source: Source, episodes: int | None, side: str | None) -> None:
    episodes = DEFAULT_EPISODES if episodes is None else episodes
    episodes = check_int("episodes", episodes, 1, MAX_EPISODES)
    seat = check_side("cleaners" if side is None else side.lower())
    with needs_extra("minari"):
        from fw_agents.datasets.episodes import write_episodes
    steps = write_episodes(output, source, seat, episodes)
    typer.echo(f"{output}: {episodes:,} episodes of the {seat}, {steps:,} steps")
