"""Puzzles for language models, as Parquet files. It needs the extra `parquet`."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fw_agents.datasets.source import METADATA_KEY, description
from fw_env import Rules


def write_puzzles(path: Path, rows: list[dict[str, Any]], rules: Rules, **details: object) -> None:
    described = json.dumps(description("puzzles", rules, **details))
    table = pa.Table.from_pylist(rows, metadata={METADATA_KEY: described})
    # As a file, since Arrow would read a name with a colon as the address of a remote store.
    with path.open("wb") as file:
        pq.write_table(table, file, compression="zstd")
