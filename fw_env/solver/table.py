"""The table's file. Format 1 is, in this order:

the rows     1,024 bytes each, in blocks of one side's turn in one round, first round first
the index    one bit for each block and rank: whether it has a row
the header   JSON: format, rules and their revision, and a CRC-32 for each block
the trailer  the lengths of index and header, and a SHA-256 of both
"""

import hashlib
import json
import mmap
import os
import struct
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fw_env.arrays import Bools, Bytes, Integers
from fw_env.errors import ResourceError, enough_memory
from fw_env.rules import RULES_REVISION, Rules
from fw_env.solver.indexing import distribution_count
from fw_env.solver.plan import ROW_BYTES, row_numbers

FORMAT = 1
_TRAILER = struct.Struct("<II32s")  # index length, header length, their hash
_MAX_DESCRIPTION = 4_000_000  # The index for 15 cleaners takes 2.4 MB.


class DamagedTableError(ResourceError):
    """The file is not what the solver wrote."""


def _identity(rules: Rules) -> dict[str, Any]:
    return {"format": FORMAT, "revision": RULES_REVISION, "rules": vars(rules)}


def _block_starts(stored: Bools) -> Integers:
    return np.concatenate([[0], np.cumsum(stored.sum(axis=-1))])


def write_table(
    file: BinaryIO, rules: Rules, stored: Bools, blocks: Iterable[tuple[int, Bytes]]
) -> None:
    """Write numbered blocks, which may come in any order, as they come."""
    starts = _block_starts(stored) * ROW_BYTES
    checksums = [0] * (len(starts) - 1)
    for number, block in blocks:
        checksums[number] = zlib.crc32(block.data)
        file.seek(int(starts[number]))
        file.write(block.data)
    index = np.packbits(stored).tobytes()
    header = json.dumps({**_identity(rules), "checksums": checksums}).encode()
    file.seek(int(starts[-1]))
    file.write(index + header)
    file.write(_TRAILER.pack(len(index), len(header), hashlib.sha256(index + header).digest()))


class Table:
    """An open table, mapped into memory, so that all processes share one copy.

    Attributes:
        numbers: int32 [blocks, ranks], the row of each distribution, or -1.
        rows: uint8 [rows, 1024].
    """

    @enough_memory("opening the solved table")
    def __init__(self, path: Path, rules: Rules) -> None:
        self.path = path
        with path.open("rb") as file:
            self._status = os.fstat(file.fileno())
            if self._status.st_size < _TRAILER.size:
                raise self._damaged("it is cut")
            self._memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        index, header, rows_length = self._read_description()
        if {key: header.get(key) for key in _identity(rules)} != _identity(rules):
            raise self._damaged("it is for other rules or in another format")
        self._checksums: list[int] = header["checksums"]
        shape = (len(self._checksums), distribution_count(rules.cleaners))
        bits = np.unpackbits(np.frombuffer(index, np.uint8), count=shape[0] * shape[1])
        stored = bits.view(np.bool_).reshape(shape)
        self._starts = _block_starts(stored)
        if self._starts[-1] * ROW_BYTES != rows_length:
            raise self._damaged("it has the wrong size")
        self.numbers = row_numbers(stored)
        self.rows = np.frombuffer(self._memory, np.uint8, rows_length).reshape(-1, ROW_BYTES)
        self._verified_rounds = 0

    def _read_description(self) -> tuple[bytes, dict[str, Any], int]:
        end = len(self._memory) - _TRAILER.size
        index_length, header_length, digest = _TRAILER.unpack(self._memory[end:])
        length = index_length + header_length
        if length > min(end, _MAX_DESCRIPTION):
            raise self._damaged("it is cut")
        description = self._memory[end - length : end]
        if hashlib.sha256(description).digest() != digest:
            raise self._damaged("its header fails its checksum")
        return description[:index_length], json.loads(description[index_length:]), end - length

    def verify(self, rounds: int) -> None:
        """Check the blocks that positions in these rounds (as bits) read, each once."""
        # Reading mapped pages beyond the end of a file that was cut would kill the process.
        if self._memory.size() != self._status.st_size:
            raise self._damaged("it was cut while in use")
        # The waves' turn ends in the next round.
        unverified = (rounds | rounds << 1) & ~self._verified_rounds
        if unverified:
            for block, checksum in enumerate(self._checksums):
                round_number = block // 2 + 1
                rows = self.rows[self._starts[block] : self._starts[block + 1]]
                if unverified >> round_number & 1 and zlib.crc32(rows.data) != checksum:
                    raise self._damaged(f"round {round_number} fails its checksum")
            self._verified_rounds |= unverified

    def is_current(self) -> bool:
        """Whether the path still holds the very file that was opened, unchanged."""
        try:
            now = self.path.stat()
        except OSError:
            return False
        fields = ("st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")
        return all(getattr(now, field) == getattr(self._status, field) for field in fields)

    def _damaged(self, cause: str) -> DamagedTableError:
        return DamagedTableError(f"the table {self.path} is damaged: {cause}")
