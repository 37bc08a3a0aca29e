"""Positions with their exact values, as Parquet files. It needs the extra `parquet`."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from fw_agents.datasets.output import new_folder
from fw_agents.datasets.positions import held_out, stream_decisions
from fw_agents.datasets.source import METADATA_KEY, Source
from fw_agents.evaluation.games import Decisions
from fw_env import Oracle
from fw_env.engine import encoding, game
from fw_env.progress import progress_bar
from fw_env.solver.cache import oracle_for
from fw_env.solver.oracle import position_action_values, position_values

_SCHEMA = pa.schema(
    {
        "observation": pa.list_(pa.float32(), encoding.SIZE),
        "action_mask": pa.list_(pa.int8(), game.ACTIONS),
        "to_move": pa.int8(),
        "value": pa.int8(),
        "action_values": pa.list_(pa.int8(), game.ACTIONS),
        "action": pa.int8(),
        "game": pa.int64(),
    }
)


def write_positions(path: Path, source: Source, rows: int, test_fraction: float) -> int:
    """Write `train.parquet` and `test.parquet` into a new folder. Returns the test set's rows."""

    def open_split(folder: Path, split: str) -> pq.ParquetWriter:
        description = source.describe("positions", split=split, test_fraction=test_fraction)
        schema = _SCHEMA.with_metadata({METADATA_KEY: json.dumps(description)})
        # As a file, since Arrow would read a name with a colon as the address of a remote store.
        file = files.enter_context((folder / f"{split}.parquet").open("wb"))
        return files.enter_context(pq.ParquetWriter(file, schema, compression="zstd"))

    test_rows = 0
    with new_folder(path) as folder, ExitStack() as files:
        cleaners, waves = source.policy_of("cleaners"), source.policy_of("waves")
        oracle = oracle_for(source.rules)
        train, test = open_split(folder, "train"), open_split(folder, "test")
        with progress_bar("Writing positions", rows) as advance:
            for chunk in stream_decisions(cleaners, waves, source, rows):
                is_test = held_out(chunk.positions, test_fraction)
                for writer, chosen in ((train, ~is_test), (test, is_test)):
                    if chosen.any():
                        writer.write_batch(_label(oracle, Decisions(*(c[chosen] for c in chunk))))
                test_rows += int(is_test.sum())
                advance(len(is_test))
    return test_rows


def _label(oracle: Oracle, decisions: Decisions) -> pa.RecordBatch:
    games, positions, actions = decisions
    observations, masks = encoding.observe(positions, game.options_of(oracle.rules))
    columns = {
        "observation": _lists(observations),
        "action_mask": _lists(masks),
        "to_move": game.mover_of(positions).astype(np.int8),
        "value": position_values(oracle, positions),
        "action_values": _lists(position_action_values(oracle, positions)),
        "action": actions.astype(np.int8),
        "game": games,
    }
    return pa.record_batch(columns, schema=_SCHEMA)


def _lists(rows: NDArray[Any]) -> pa.FixedSizeListArray:
    return pa.FixedSizeListArray.from_arrays(rows.reshape(-1), rows.shape[1])
