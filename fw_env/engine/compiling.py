"""The one decorator that compiles every kernel, and its cache on disk."""

import contextlib
import functools
import gc
import hashlib
import os
import pickle
import re
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from fw_env.folders import cache_folder, check_writable

Function = TypeVar("Function", bound=Callable[..., Any])

_ENGINE_PACKAGE = Path(__file__).parent.parent
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def kernel(function: Function) -> Function:
    """Compile `function` at its first call, to run without the GIL.

    It may return one array, but none inside a tuple. Numba runs Python code to hand an array over,
    and in a tuple it turns a Ctrl-C that is raised there into a SystemError.
    """
    # Inlined, the rules' small functions let loops over many games become vector code.
    compiled = numba.njit(
        function, nogil=True, forceinline=True, error_model="numpy", no_cfunc_wrapper=True
    )
    compiled._compile_for_args = functools.partial(_off_main_thread, compiled._compile_for_args)
    package = _package_of(function.__code__.co_filename)
    if folder := _cache_for(package):
        compiled._cache = _KernelCache(function, folder, is_engine=package == _ENGINE_PACKAGE)
    return cast(Function, compiled)


def arithmetic(function: Function) -> Function:
    """For a few operations on integers: kernels inline it, and Python runs it as it is.

    So a call from Python compiles nothing, and on an array it is NumPy that does the work.
    """
    return cast(Function, register_jitable(forceinline=True, error_model="numpy")(function))


def _off_main_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    """Only the main thread gets Ctrl-C, which LLVM's calls back into Python would swallow."""
    if threading.current_thread() is not threading.main_thread():
        return _without_collecting(function, *arguments)
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(_without_collecting, function, *arguments).result()


def _without_collecting(function: Callable[..., Any], *arguments: Any) -> Any:
    """Numba makes so many objects that the garbage collector would add a tenth to its time."""
    with global_compiler_lock:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            return function(*arguments)
        finally:
            if was_enabled:
                gc.enable()


@dataclass
class _KernelCache(NullCache):  # type: ignore[misc]
    """One file with a checksum for each signature. A file that fails it is compiled again.

    Numba's own cache runs whatever a damaged file holds, and misses edits to a callee in another
    file. Here each version of the kernel sources has a folder of its own.
    """

    function: Any
    folder: Path
    is_engine: bool

    @property
    def cache_path(self) -> str:
        return str(self.folder)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            content = self._file_for(signature, context).read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        if self.is_engine:
            # Arrays are all that the engine needs. The rest would delay the first step.
            rtsys.initialize(context)
        else:
            context.refresh()
        return CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # It holds addresses of this process.
            return
        payload = serialize.dumps(result._reduce())
        # A reader who finds half a file sees the checksum fail. A full disk only costs time.
        with contextlib.suppress(OSError):
            file = self._file_for(signature, result.target_context)
            file.write_bytes(hashlib.sha256(payload).digest() + payload)

    def _file_for(self, signature: Any, context: Any) -> Path:
        function = self.function
        processor = context.codegen().magic_tuple()
        constants = [cell.cell_contents for cell in function.__closure__ or ()]
        key = (function.__module__, function.__qualname__, constants, signature, processor)
        digest = hashlib.sha256(repr((key, numba.__version__, sys.version)).encode()).hexdigest()
        return self.folder / f"{function.__name__}-{digest[:16]}.kernel"


@functools.cache
def _package_of(source: str) -> Path:
    folder = Path(source).parent
    while (folder.parent / "__init__.py").exists():
        folder = folder.parent
    return folder


@functools.cache
def _sources_digest(package: Path) -> bytes:
    """A hash of every file that defines a kernel or holds a constant which kernels freeze."""
    digest = hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        source = path.read_bytes()
        if re.search(b"@(kernel|arithmetic|intrinsic)", source) or path.name == "rules.py":
            digest.update(source)
    return digest.digest()


def _candidate_folders(package: Path) -> Iterator[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen).expanduser().absolute()
    yield package / "__pycache__"
    yield cache_folder()


@functools.cache
def _cache_for(package: Path) -> Path | None:
    sources = _sources_digest(_ENGINE_PACKAGE) + _sources_digest(package)
    name = f"kernels-{hashlib.sha256(sources).hexdigest()[:16]}"
    for parent in _candidate_folders(package):
        try:
            (parent / name).mkdir(parents=True, exist_ok=True)
            check_writable(parent / name)
        except OSError:
            continue
        return parent / name
    return None
