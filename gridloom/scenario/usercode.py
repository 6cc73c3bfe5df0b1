"""Loading the classes that a scenario names, from users' files or from installed modules."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from gridloom.model.errors import InputError, suggest


class UserCode:
    """Each run loads users' files afresh, so it sees edits and no state left by another run.

    Until `close`, a file can import its neighbours. They are searched last, so none hides a library.
    """

    def __init__(self, folder: Path) -> None:
        self.named: dict[str, Path] = {}
        """Each file by the path that the scenario gives for it."""
        self._folder = folder
        self._modules: dict[Path, ModuleType] = {}
        self._searched: list[str] = []
        self._before = dict(sys.modules)
        self._wrote_bytecode = sys.dont_write_bytecode

    def load_class(self, source: object, base: type) -> Any:
        found = source if isinstance(source, type) else self._find(source, base)
        if not (isinstance(found, type) and issubclass(found, base)):
            raise InputError(
                f"{source} is not a subclass of {base.__name__}", f"Define it as class X({base.__name__})."
            )
        return found

    def files(self) -> list[Path]:
        """The files that the scenario names, and the neighbours that they have imported."""
        return list(dict.fromkeys([*self._modules, *self._loaded().values()]))

    def close(self) -> None:
        for name in self._loaded():
            del sys.modules[name]
            if name in self._before:
                sys.modules[name] = self._before[name]
        for folder in self._searched:
            sys.path.remove(folder)
        sys.dont_write_bytecode = self._wrote_bytecode

    def _loaded(self) -> dict[str, Path]:
        """Modules that this run has loaded from beside the named files. An environment inside there is not."""
        loaded = {}
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            top = name.partition(".")[0]
            if isinstance(file, str) and self._before.get(name) is not module and top != "gridloom":
                path = Path(file)
                beside = (
                    path.is_relative_to(own.parent / top) or path == own.parent / f"{top}.py" for own in self._modules
                )
                if path in self._modules or any(beside):
                    loaded[name] = path
        return loaded

    def _find(self, source: object, base: type) -> object:
        where, colon, name = source.rpartition(":") if isinstance(source, str) else ("", "", "")
        if not (colon and where):
            raise InputError(f"{source!r:.80} does not name a class", 'Write it like "mine.py:Worker".')
        is_file = where.endswith(".py")
        path = (self._folder / where).resolve()
        if is_file and not path.is_file():
            nearby = sorted(file.name for file in path.parent.glob("*.py"))
            remedy = f"Paths are relative to the scenario. {suggest(path.name, nearby) if nearby else ''}"
            raise InputError(f"there is no file {path}", remedy.strip())
        try:
            module = self._load_file(path) if is_file else importlib.import_module(where)
        except (Exception, SystemExit) as error:
            raise _import_error(error, where, path.parent) from None
        if is_file:
            self.named[where] = path
        if not hasattr(module, name):
            classes = [key for key, item in vars(module).items() if inspect.isclass(item) and issubclass(item, base)]
            raise InputError(f"{where} has no class '{name}'", suggest(name, classes))
        return getattr(module, name)

    def _load_file(self, path: Path) -> ModuleType:
        if path in self._modules:
            return self._modules[path]
        if str(path.parent) not in sys.path:
            self._searched.append(str(path.parent))
            sys.path.append(str(path.parent))
        sys.dont_write_bytecode = True  # Cached bytecode can miss an edit made within the same second.
        importlib.invalidate_caches()
        name = path.stem
        if self._loaded().get(name) == path:  # A neighbour has imported it already.
            self._modules[path] = sys.modules[name]
            return sys.modules[name]
        if not name.isidentifier() or _origin(name) != path:
            name = f"_own{len(self._modules)}_{name.replace('.', '_')}"
        module = sys.modules[name] = self._modules[path] = ModuleType(name)
        module.__file__ = str(path)
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
        return module


def source_of(cls: type) -> tuple[Path, str] | None:
    """The file and name by which another process can load a class, if there are any."""
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    if file is None or "." in cls.__qualname__ or not file.endswith(".py") or not Path(file).is_file():
        return None
    return Path(file).resolve(), cls.__qualname__


def _origin(name: str) -> Path | None:
    """The file that `import name` would give."""
    if name in sys.modules:
        file = getattr(sys.modules[name], "__file__", None)
    else:
        file = getattr(importlib.util.find_spec(name), "origin", None)
    return Path(file).resolve() if file else None


def _import_error(error: BaseException, where: str, folder: Path) -> InputError:
    if isinstance(error, SyntaxError) and error.filename:
        place, text = f" at {Path(error.filename).name}, line {error.lineno}", f"SyntaxError: {error.msg}"
    else:
        own = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).parent == folder]
        place = f" at {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""
        text = traceback.format_exception_only(error)[-1].strip().rstrip(".")
    remedy = "Mend that line." if place else 'Install that module, or name a file, like "mine.py:Worker".'
    return InputError(f"{where} fails to import{place}: {text}", remedy)
