"""Labelled positions and puzzles as Parquet files. It needs the extra `parquet`."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from fw_agents.common.files import new_folder
from fw_agents.common.log import log
from fw_agents.datasets.source import (
    Source,
    description,
    held_out,
    held_out_games,
    stream_decisions,
)
from fw_agents.networks.network import ACTIONS
from fw_agents.policies.mcts import rewards_and_discounts
from fw_agents.policies.player import Player, UngradableError, probes_for
from fw_agents.policies.rollouts import Decisions, waiting_for
from fw_agents.search.checks import with_true_chances
from fw_agents.storage.description import METADATA_KEY
from fw_env import OBSERVATION_LAYOUT, Oracle, Rules
from fw_env.arrays import Integers
from fw_env.progress import progress_bar
from fw_env.rules import SIDES
from fw_env.solver.cache import oracle_for

_PROBES = 128  # Positions in which a policy is seen to play by its probabilities.
_COLUMNS = {
    "observation": pa.list_(pa.float32(), OBSERVATION_LAYOUT.size),
    "action_mask": pa.list_(pa.int8(), ACTIONS),
    "to_move": pa.int8(),
    "value": pa.int8(),
    "action_values": pa.list_(pa.int8(), ACTIONS),
    "action": pa.int8(),
    "game": pa.int64(),
    "probabilities": pa.list_(pa.float32(), ACTIONS),
    "step": pa.int16(),
    "reward": pa.float32(),
    "terminated": pa.bool_(),
}
_PUZZLE_COLUMNS = {
    "prompt": pa.list_(pa.struct({"role": pa.string(), "content": pa.string()})),
    "position": pa.string(),
    "rules": pa.string(),
    "side": pa.string(),
    "difficulty": pa.int64(),
    "chance": pa.float64(),
}


def write_positions(
    path: Path, source: Source, rows: int, test_fraction: float, *, split_by: str
) -> dict[str, int]:
    """Write `train.parquet` and `test.parquet` into a new folder. Returns the rows of each.

    `split_by` is "positions" or "games". With "games", the last game is played to its end too.
    """
    by_games = split_by == "games"
    counts = {"train": 0, "test": 0}
    with new_folder(path) as folder, ExitStack() as files:
        oracle = oracle_for(source.rules)
        movers = [_with_probabilities(source.players[side].on(side)) for side in SIDES]
        columns = dict(_COLUMNS)
        if not all(movers):  # Older versions of pyarrow cannot read null among lists of one size.
            columns["probabilities"] = pa.list_(pa.float32())
        schema = pa.schema(columns)
        writers = {}
        for split in counts:
            described = source.describe(
                "positions", split=split, split_by=split_by, test_fraction=test_fraction
            )
            writer = _writer(folder / f"{split}.parquet", schema, described)
            writers[split] = files.enter_context(writer)
        with progress_bar("Writing positions", rows) as advance:
            for chunk in stream_decisions(source, rows, whole_games=by_games):
                if by_games:
                    is_test = held_out_games(chunk.games, test_fraction)
                else:
                    is_test = held_out(chunk.states, test_fraction)
                steps = np.arange(len(is_test)) - np.searchsorted(chunk.games, chunk.games)
                for split, chosen in (("train", ~is_test), ("test", is_test)):
                    if chosen.any():
                        labels = _label(oracle, movers, chunk.rows(chosen), steps[chosen])
                        writers[split].write_batch(pa.record_batch(labels, schema=schema))
                    counts[split] += int(chosen.sum())
                advance(len(is_test))
    return counts


def _with_probabilities(player: Player) -> Player | None:
    """The player, checked as for a best response. None if it does not say how it plays."""
    if player.deterministic:
        return player
    if not player.probabilities:
        return None
    try:
        return with_true_chances(player, probes_for(player.rules, player.sides[0], _PROBES))
    except UngradableError as error:
        log.warning("The probabilities of %s are left null: %s.", player.name, error)
        return None


def _label(
    oracle: Oracle, movers: list[Player | None], decisions: Decisions, steps: Integers
) -> dict[str, Any]:
    games, states, actions = decisions
    after = states.play(actions)
    return {
        "observation": _lists(states.observations()),
        "action_mask": _lists(states.masks()),
        "to_move": states.to_move,
        "value": oracle.values(states),
        "action_values": _lists(oracle.action_value_array(states)),
        "action": actions.astype(np.int8),
        "game": games,
        "probabilities": _probabilities(movers, decisions),
        "step": steps.astype(np.int16),
        "reward": rewards_and_discounts(states, after)[0],
        "terminated": after.is_over,
    }


def _probabilities(movers: list[Player | None], decisions: Decisions) -> pa.Array:
    """Only a mover that samples is asked again."""
    _, states, actions = decisions
    chances = np.eye(ACTIONS, dtype=np.float32)[actions]
    is_null = np.zeros(len(states), np.bool_)
    for side, mover in zip(SIDES, movers, strict=True):
        rows = waiting_for(states, side)
        if mover is None:
            is_null[rows] = True
        elif mover.samples and len(rows):
            chances[rows] = mover.as_played(states[rows])
    return _lists(chances, mask=pa.array(is_null))


def _lists(rows: NDArray[Any], mask: pa.Array | None = None) -> pa.FixedSizeListArray:
    return pa.FixedSizeListArray.from_arrays(rows.reshape(-1), rows.shape[1], mask=mask)


def write_puzzles(path: Path, rows: list[dict[str, Any]], rules: Rules, **details: object) -> None:
    """Write the puzzles into one file, whose description has these `details`."""
    table = pa.Table.from_pylist(rows, pa.schema(_PUZZLE_COLUMNS))
    with _writer(path, table.schema, description("puzzles", rules, **details)) as writer:
        writer.write_table(table)


@contextmanager
def _writer(path: Path, schema: pa.Schema, described: object) -> Iterator[pq.ParquetWriter]:
    schema = schema.with_metadata({METADATA_KEY: json.dumps(described)})
    # As a file, since Arrow would read a name with a colon as the address of a remote store.
    with path.open("wb") as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        yield writer
