"""Puzzles for language models, as Parquet files. It needs the extra `parquet`."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fw_agents.datasets.source import METADATA_KEY
from fw_env import Rules
from fw_env.rules import RULES_REVISION

FORMAT = 1


def write_puzzles(path: Path, rows: list[dict[str, Any]], rules: Rules, **details: object) -> None:
    description = {
        "version": FORMAT,
        "kind": "puzzles",
        "rules": vars(rules),
        "rules_revision": RULES_REVISION,
        **details,
    }
    table = pa.Table.from_pylist(rows, metadata={METADATA_KEY: json.dumps(description)})
    # As a file, since Arrow would read a name with a colon as the address of a remote store.
    with path.open("wb") as file:
        pq.write_table(table, file, compression="zstd")
