"""Importing a Python file by its path, such that the modules beside it are its own."""

import builtins
import contextlib
import functools
import hashlib
import importlib.util
import sys
import threading
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

_SHARED = {*sys.stdlib_module_names, "fw_agents", "fw_env", "numpy"}  # No file stands for these.
_turn = threading.RLock()


def import_file(path: str) -> ModuleType:
    """Run the file anew, as a module, with its folder as the working folder meanwhile.

    Its `import` statements find the modules in its folder first, and so do theirs. Each file has
    copies of its own, so two that both import a `model.py` stay apart.
    """
    with _turn:  # Another thread's import may have changed the working folder.
        file = Path(path).absolute()
        spec = importlib.util.spec_from_file_location(file.stem.replace(".", "_"), file)
        assert spec is not None
        module = importlib.util.module_from_spec(spec)
        importer = _Importer(file)
        with contextlib.chdir(file.parent):
            importer.with_own_modules(lambda: importer.exec_module(module))
    return module


class _Importer:
    """The finder and loader of one file's modules."""

    def __init__(self, file: Path) -> None:
        self._folder = file.parent
        self._prefix = f"file_{hashlib.sha256(bytes(file)).hexdigest()[:12]}_"
        names = {each.stem for each in self._folder.glob("*.py")}
        for inner in self._folder.glob("*/*.py"):
            # As for Python, a folder without an __init__.py yields to an installed package.
            installed = PathFinder.find_spec(inner.parent.name)
            if inner.stem == "__init__" or not (installed and installed.origin):
                names.add(inner.parent.name)
        self._names = names - _SHARED
        self._modules: dict[str, ModuleType] = {}

    def with_own_modules(self, function: Callable[[], Any]) -> Any:
        """Call it while `sys.modules` has this file's modules in place of any of their names."""
        with _turn:
            if self in sys.meta_path:
                return function()
            others = self._swap(self._modules)
            sys.meta_path.insert(0, self)
            try:
                return function()
            finally:
                sys.meta_path.remove(self)
                self._modules = self._swap(others)

    def _swap(self, modules: dict[str, ModuleType]) -> dict[str, ModuleType]:
        before = {name: sys.modules.pop(name) for name in list(sys.modules) if self._owns(name)}
        sys.modules.update(modules)
        return before

    def _owns(self, name: str) -> bool:
        return name.partition(".")[0] in self._names

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        """Also for a statement inside a function, which runs long after the file has."""
        statement = functools.partial(builtins.__import__, name, globals, locals, fromlist, level)
        return self.with_own_modules(statement) if level or self._owns(name) else statement()

    def find_spec(self, name: str, path: Sequence[str] | None, _: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path or [str(self._folder)]) if self._owns(name) else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = self  # type: ignore[assignment]
        return spec

    def create_module(self, _: ModuleSpec) -> None:
        """Python then makes a plain one."""

    def exec_module(self, module: ModuleType) -> None:
        # Numba and pickle look a function's module up later, so that needs a name of its own.
        if not hasattr(module, "__path__"):
            module.__name__ = self._prefix + module.__name__
            sys.modules[module.__name__] = module
            cloudpickle.register_pickle_by_value(module)
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        file = str(module.__file__)
        exec(compile(Path(file).read_bytes(), file, "exec"), vars(module))
