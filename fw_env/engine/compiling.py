"""The one decorator that compiles every kernel, and its cache on disk."""

import functools
import hashlib
import inspect
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from fw_env.folders import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

_ENGINE_PACKAGE = Path(__file__).parent.parent
_settings: Any = numba.config


def kernel(function: Function) -> Function:
    """Compile `function` at its first call, to run without the GIL.

    Numba's cache only notices edits to a function's own file, not to what it calls. So each
    version of the kernel sources gets a cache folder of its own.
    """
    folder = _cache_for(_package_of(Path(inspect.getfile(function))))
    users_setting = _settings.CACHE_DIR
    _settings.CACHE_DIR = folder or users_setting
    try:
        # Inlined, the rules' small functions let loops over many games become vector code.
        compiler = numba.njit(
            nogil=True, forceinline=True, error_model="numpy", cache=folder is not None
        )
        return cast(Function, compiler(function))
    finally:
        _settings.CACHE_DIR = users_setting


def _package_of(source: Path) -> Path:
    folder = source.parent
    while (folder.parent / "__init__.py").exists():
        folder = folder.parent
    return folder


@functools.cache
def _sources_digest(package: Path) -> bytes:
    """A hash of every file that defines a kernel or holds a constant which kernels freeze."""
    digest = hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        source = path.read_bytes()
        if b"@kernel" in source or b"@intrinsic" in source or path.name == "rules.py":
            digest.update(source)
    return digest.digest()


def _candidate_folders(package: Path) -> Iterator[Path]:
    if _settings.CACHE_DIR:
        yield Path(_settings.CACHE_DIR)
    yield package / "__pycache__"
    yield cache_folder()


@functools.cache
def _cache_for(package: Path) -> str | None:
    sources = _sources_digest(_ENGINE_PACKAGE) + _sources_digest(package)
    name = f"kernels-{hashlib.sha256(sources).hexdigest()[:16]}"
    for parent in _candidate_folders(package):
        try:
            (parent / name).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=parent / name).close()
        except OSError:
            continue
        return str(parent / name)
    return None
