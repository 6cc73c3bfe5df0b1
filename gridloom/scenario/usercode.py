"""Loading the classes that a scenario names, from users' files or from installed modules."""

from __future__ import annotations

import ast
import importlib
import importlib.util
import inspect
import itertools
import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import cached_property, lru_cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import TYPE_CHECKING, Any

from gridloom.agents.own.signatures import check_agent, check_main
from gridloom.kernel.stdlib.clocks import find_bound_methods
from gridloom.kernel.stdlib.files import flush_open_files
from gridloom.kernel.stdlib.model import importing, watching_files
from gridloom.kernel.stdlib.programs import agent_for, copy_for_each_program
from gridloom.model.errors import InputError, suggest
from gridloom.protocol.agent import Agent
from gridloom.protocol.system import System
from gridloom.readers.text import beside
from gridloom.scenario.misspelt import missed_in_messages, missed_overrides
from gridloom.scenario.notebook import NOTEBOOK_FILE

if TYPE_CHECKING:
    from gridloom.scenario.notebook.saving import SavedNotebook

IMPORTING: ContextVar[bool] = ContextVar("importing", default=False)
"""True while a user's file is being imported for a run."""
_SCRIPT_FOLDER = Path(sys.path[0]).resolve()
"""A study's workers have their caller's `sys.path`, and so the same one."""


class UserCode:
    """Each run loads users' files afresh, so it sees edits and no state left by another run.

    Until `close`, a file can import its neighbours. They are searched first, so that a stored copy is used and not its
    original in the caller's folder; but last if one of them would hide a library.
    """

    def __init__(self, folder: Path) -> None:
        self.named: dict[str, Path] = {}
        """Each file by the path that the scenario gives for it."""
        self.given: list[Any] = []
        """The classes and functions that the scenario holds as objects."""
        self.packages: set[str] = set()
        """The installed packages from which it takes a class, by `package.module:Class`."""
        self.warnings: list[str] = []
        self._folder = folder
        self._modules: dict[Path, ModuleType] = {}
        self._searched: dict[str, bool] = {}
        """The folders that it adds to `sys.path`, and whether each goes last."""
        self._before = dict(sys.modules)
        self._wrote_bytecode = sys.dont_write_bytecode

    def load_class(self, source: object, base: type) -> Any:
        """Loads `"file.py:Class"` or `"module:Class"`, or takes a class, and checks it against its base.

        An agent may also be a plain `async def main()`.
        """
        found = self._find(source, base)
        where, _, name = source.rpartition(":") if isinstance(source, str) else ("", "", "")
        # A notebook's programs share their globals, and must do so when they are loaded from its saved file too.
        file = None if Path(where).name == NOTEBOOK_FILE else self.named.get(where)
        if base is Agent and callable(found) and file is None:
            find_bound_methods(found)
        if base is Agent and inspect.isfunction(found):
            check_main(found)
            if file is not None:
                self._copy_for_each_program()
            return agent_for(found, None if file is None else self._modules[file], name)
        if not (isinstance(found, type) and issubclass(found, base)):
            raise InputError(
                f"{source} is not a subclass of {base.__name__}", f"Define it as class X({base.__name__})."
            )
        self.check(found, base)
        return found

    def load_function(self, source: object) -> Callable[..., Any]:
        """Loads `"file.py:name"` or `"module:name"`, or takes a function."""
        found = self._find(source, None)
        if not callable(found):
            raise InputError(f"{source} is not a function", "Define it with def.")
        return found

    def check(self, cls: type, base: type) -> None:
        """Refuses, or warns of, methods that would not run as their author meant."""
        missed = list(missed_overrides(cls, base, attributes=base is System))
        if issubclass(cls, Agent):
            check_agent(cls)
            missed += missed_in_messages(cls)
        for problem, remedy in missed:
            if base is System and remedy:
                raise InputError(problem, f"{remedy} If not, start its name with _.")
            if (text := f"{problem}. {remedy}".strip()) not in self.warnings:
                self.warnings.append(text)

    def files(self) -> list[Path]:
        """The files of the scenario's classes, and the neighbours that they import, now or later."""
        sources = []
        for given in self.given:
            with suppress(InputError):  # A run needs no file, and whatever does need one says so.
                sources.append(self.source(given)[0])
        files = list(dict.fromkeys([*self._modules, *sources, *self._loaded().values()]))
        folders = {self.location(file).parent for file in (*self._modules, *sources)}
        for file in files:  # It grows as neighbours are found.
            for name, folder in itertools.product(_imported_names(file.read_bytes()), sorted(folders)):
                package = sorted((folder / name).rglob("*.py")) if (folder / name / "__init__.py").is_file() else []
                files += [near for near in (folder / f"{name}.py", *package) if near.is_file() and near not in files]
        return files

    def source(self, given: Any) -> tuple[Path, str]:
        """The file and name by which another process can load a class or function that the scenario holds."""
        if _is_interactive(given):
            return self._notebook.file, self._notebook.names[id(given)]
        if (source := source_of(given)) is None:
            what = "class" if isinstance(given, type) else "function"
            name = getattr(given, "__name__", type(given).__name__)
            raise InputError(f"the {what} {name} is not at the top level of a file", "Move it to one.")
        return source

    def location(self, file: Path) -> Path:
        """Where a file is among the others. A notebook's is temporary, and counts as being in the working folder."""
        saved = vars(self).get("_notebook")
        return Path.cwd() / file.name if saved and file == saved.file else file

    @cached_property
    def _notebook(self) -> SavedNotebook:
        from gridloom.scenario.notebook.saving import save

        return save(list(filter(_is_interactive, self.given)))

    def close(self) -> None:
        for name in self._loaded():
            del sys.modules[name]
            package, _, member = name.rpartition(".")
            if package in sys.modules:  # A folder without __init__.py stays imported.
                vars(sys.modules[package]).pop(member, None)
            if name in self._before:
                sys.modules[name] = self._before[name]
        for folder in self._searched:
            sys.path.remove(folder)
        sys.dont_write_bytecode = self._wrote_bytecode
        flush_open_files()

    def _copy_for_each_program(self) -> None:
        """A package with compiled modules cannot be run twice, and stays shared."""
        loaded = self._loaded()
        compiled = {name.partition(".")[0] for name, path in loaded.items() if path.suffix != ".py"}
        for name, path in loaded.items():
            if name.partition(".")[0] not in compiled and path.name != NOTEBOOK_FILE:
                copy_for_each_program(sys.modules[name], _compiled(path.read_bytes(), str(path)))

    def _loaded(self) -> dict[str, Path]:
        """The modules that this run has loaded from beside the named files, outside any virtual environment."""
        loaded = {}
        for name, module in list(sys.modules.items()):
            if self._before.get(name) is module:
                continue
            file = getattr(module, "__dict__", {}).get("__file__")
            top = name.partition(".")[0]
            if isinstance(file, str) and top != "gridloom":
                path = Path(file)
                beside = (
                    path.is_relative_to(own.parent / top) or path == own.parent / f"{top}.py" for own in self._modules
                )
                if path in self._modules or any(beside):
                    loaded[name] = path
        return loaded

    def _find(self, source: object, base: type | None) -> object:
        """Finds a subclass of `base`, or without one a function."""
        if callable(source):
            self.given.append(source)
            return source
        kind, example = ("function", "mine.py:check") if base is None else ("class", "mine.py:Worker")
        where, colon, name = source.rpartition(":") if isinstance(source, str) else ("", "", "")
        if not (colon and where):
            raise InputError(f"{source!r:.80} does not name a {kind}", f'Write it like "{example}".')
        is_file = where.endswith(".py")
        path = beside(self._folder, where).resolve()
        if is_file and not path.is_file():
            nearby = sorted(file.name for file in path.parent.glob("*.py"))
            rule = "" if Path(where).is_absolute() else "Paths are relative to the scenario."
            remedy = f"{rule} {suggest(path.name, nearby) if nearby else ''}"
            raise InputError(f"there is no file {path}", remedy.strip())
        modelled = is_file and path not in self._modules and base in (Agent, System, None)
        with importing(path.parent) if modelled else watching_files():
            mark = IMPORTING.set(True)
            try:
                module = self._load_file(path) if is_file else importlib.import_module(where)
            except (Exception, SystemExit) as error:
                raise _import_error(error, where, path.parent) from None
            finally:
                IMPORTING.reset(mark)
        if is_file:
            self.named[where] = path
        else:
            self.packages.add(where.partition(".")[0])
        if not hasattr(module, name):
            known = [key for key, item in vars(module).items() if _could_be_meant(item, base, module)]
            raise InputError(f"{where} has no {kind} '{name}'", suggest(name, known))
        return getattr(module, name)

    def _search(self, folder: str) -> None:
        sys.path.insert(len(sys.path) if self._searched[folder] else 0, folder)

    def _load_file(self, path: Path) -> ModuleType:
        if path in self._modules:
            return self._modules[path]
        if str(path.parent) not in sys.path:
            self._searched[str(path.parent)] = _hides_a_library(path.parent)
            self._search(str(path.parent))
        sys.dont_write_bytecode = True  # Cached bytecode can miss an edit made within the same second.
        importlib.invalidate_caches()
        name = path.stem
        if sys.modules.get(name) is not self._before.get(name) and _origin(name) == path:  # Another file imported it.
            self._modules[path] = sys.modules[name]
            return sys.modules[name]
        if not name.isidentifier() or any(other.stem == name for other in self._modules):
            name = f"_own{len(self._modules)}_{name.replace('.', '_')}"
        elif _origin(name) != path:
            name = f"_own_{name}"  # Whether the name is taken depends on the machine, so the codec strips this prefix.
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        module = sys.modules[name] = self._modules[path] = importlib.util.module_from_spec(spec)
        exec(_compiled(path.read_bytes(), str(path)), vars(module))
        return module


@lru_cache(maxsize=64)
def _compiled(source: bytes, path: str) -> CodeType:
    return compile(source, path, "exec", dont_inherit=True)


def _could_be_meant(item: object, base: type | None, module: ModuleType) -> bool:
    if inspect.isfunction(item) and item.__module__ == module.__name__:
        return base is None or (base is Agent and inspect.iscoroutinefunction(item))
    return base is not None and inspect.isclass(item) and issubclass(item, base)


def source_of(cls: Any) -> tuple[Path, str] | None:
    """The file and name by which another process can load a class or function, if there are any."""
    file, name = _module_file(cls), getattr(cls, "__qualname__", "")
    return (file, name) if file and name.isidentifier() else None


def _is_interactive(given: Any) -> bool:
    """Whether it was defined in a notebook or at Python's prompt."""
    return given.__module__ == "__main__" and _module_file(given) is None


def _module_file(given: Any) -> Path | None:
    file = getattr(sys.modules.get(given.__module__), "__file__", None)
    return Path(file).resolve() if file and file.endswith(".py") and Path(file).is_file() else None


@lru_cache(maxsize=64)
def _imported_names(source: bytes) -> list[str]:
    try:
        nodes = list(_statements(ast.parse(source)))
    except (SyntaxError, ValueError):
        return []  # It is compiled, or the run never imports it.
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
    return sorted({name.partition(".")[0] for name in names} - {"gridloom"})


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, without the expressions, which are most of the nodes."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _statements(child)


def _origin(name: str) -> Path | None:
    """The file that `import name` would give."""
    if name in sys.modules:
        file = getattr(sys.modules[name], "__file__", None)
    else:
        file = getattr(importlib.util.find_spec(name), "origin", None)
    return Path(file).resolve() if file else None


def _hides_a_library(folder: Path) -> bool:
    """Whether a module in it has the name of one that is neither in the working folder nor beside the script."""
    names = {module.name for module in pkgutil.iter_modules([str(folder)])}
    origins = filter(None, map(_origin, names))
    places = {origin.parents[origin.stem == "__init__"] for origin in origins}
    return bool(places - {folder, Path.cwd(), _SCRIPT_FOLDER}) or not names.isdisjoint(sys.stdlib_module_names)


def _import_error(error: BaseException, where: str, folder: Path) -> InputError:
    if isinstance(error, SyntaxError) and error.filename:
        place, text = f" at {Path(error.filename).name}, line {error.lineno}", f"SyntaxError: {error.msg}"
    else:
        own = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).parent == folder]
        place = f" at {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""
        text = traceback.format_exception_only(error)[-1].strip().rstrip(".")
    remedy = "Fix that line." if place else 'Install that module, or name a file, like "mine.py:Worker".'
    return InputError(f"{where} fails to import{place}: {text}", remedy)
