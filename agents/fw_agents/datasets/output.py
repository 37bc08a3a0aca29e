"""Making a folder whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fw_agents.files import check_new_file


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yields an empty folder, which becomes `path` in one step if all goes well."""
    check_new_file(path)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
        # One level down, as a temporary folder is closed to other users.
        unfinished = Path(scratch, path.name)
        unfinished.mkdir()
        yield unfinished
        check_new_file(path)  # Another writer may have come first.
        unfinished.rename(path)
