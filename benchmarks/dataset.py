"""Time and peak memory of `freakwave dataset` to Parquet, on Linux or macOS.

python benchmarks/dataset.py [--rows 10000000] [further options of freakwave dataset]

The memory is the command's peak resident size. It counts the pages of the memory-mapped table,
although all processes share those and the system can drop them at any time.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow.parquet as pq

FREAKWAVE = Path(sys.executable).with_name("freakwave")
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def write_dataset(folder: Path, rows: int, options: list[str]) -> resource.struct_rusage:
    command = [str(FREAKWAVE), "dataset", str(folder), "--rows", str(rows), *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("freakwave dataset failed")
    return usage


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--rows", type=int, default=10_000_000)
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        # Solving and compiling happen once for an installation, so they are left out.
        write_dataset(Path(scratch, "warm-up"), 1000, options)
        folder = Path(scratch, "measured")
        start = time.perf_counter()
        usage = write_dataset(folder, arguments.rows, options)
        seconds = time.perf_counter() - start
        rows = sum(pq.read_metadata(file).num_rows for file in folder.iterdir())
        size = sum(file.stat().st_size for file in folder.iterdir())
    print(f"rows         {rows:,}, in {size / 1e6:,.0f} MB")
    print(f"time         {seconds:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of CPU)")
    print(f"peak memory  {usage.ru_maxrss * RSS_UNIT / 1e6:,.0f} MB, with the table's pages")


if __name__ == "__main__":
    main()
