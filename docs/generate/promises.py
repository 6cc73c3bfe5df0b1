"""The lines of tests/docs/promised.txt: what the code offers, and the part of it that the user docs show.

A function's line has its required arguments. Each optional one has a line of its own, so an addition changes no line.
"""

from __future__ import annotations

import ast
import hashlib
import re
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from gridloom.cli.app import app

from . import keys, metrics
from .source import ROOT, definition, fields, lineage, modules

Function = ast.FunctionDef | ast.AsyncFunctionDef
Lines = Iterator[tuple[str, bool]]
"""Each line, with whether the user docs show it."""

PROMISED = ROOT / "tests" / "docs" / "promised.txt"
BREAK = " # break: "
"""After a line that no longer holds, and before the name under which the changelog gives the upgrade step."""
PACKAGES = {
    "gridloom": "agents.md running.md studies.md games.md published.md systems.md asyncio.md invariants.md "
    "simulation.md testing.md serve-operating.md",
    "gridloom.systems": "systems.md",
    "gridloom.agents.boinc": "boinc.md boinc-policies.md boinc-client-policy.md",
    "gridloom.agents.discovery": "discovery-own-policy.md",
    "gridloom.agents.grouping": "grouping.md",
    "gridloom.coordinator": "raap.md",
}
"""Each with the pages that show its use."""
_SHOWN_IN_ONE_LINE = {
    "Job": "| `start(",
    "Timer": "| `at(",
    "Table": "| `table`",
    "Directory": "| `directory`",
    "RunFailed": "`gridloom.RunFailed`",
    "RunInterrupted": "`gridloom.RunInterrupted`",
    "InputError": "`gridloom.InputError`",
    "FleetUnfit": "`gridloom.FleetUnfit`",
}
"""Classes whose members count as shown only in the line of the docs that has this text, or in its last cell."""
_SUBCLASSED = ("Agent", "Peer", "ClientPolicy")
"""The docs let users subclass the built-in subclasses of these too."""
_REST = {"arguments": "vararg", "keywords": "kwarg"}


def promised() -> dict[str, str]:
    """Each line, with the name of its break in the changelog, or "" while it must hold."""
    lines = PROMISED.read_text(encoding="utf-8").splitlines()
    return {line: name for line, _, name in (line.partition(BREAK) for line in lines)}


def offered() -> set[str]:
    """A table may require fewer keys than were promised."""
    lines = {line for line, _ in _lines()}
    required = dict(_required(line) for line in lines if " requires " in line)
    for line in promised():
        if " requires " in line:
            where, names = _required(line)
            if where in required and required[where] <= names:
                lines.add(line)
    return lines


def _required(line: str) -> tuple[str, set[str]]:
    where, _, names = line.partition(" requires ")
    return where, set(names.split(", ")) - {"none"}


def documented() -> set[str]:
    return {line for line, shown in _lines() if shown}


def add_release() -> None:
    """Adds what the docs show now. No line is ever removed."""
    lines = dict.fromkeys(documented(), "") | promised()
    text = "".join(f"{line}{BREAK if name else ''}{name}\n" for line, name in sorted(lines.items()))
    PROMISED.write_text(text, encoding="utf-8")


def _lines() -> Lines:
    yield from _python()
    yield from _commands()
    yield from _routes()
    yield from ((line, True) for line in (*_keys(), *_metrics()))  # The reference has them all.
    yield from ((line, True) for line in _fixtures())


@cache
def _pages(names: str) -> str:
    return "".join(path.read_text(encoding="utf-8") for name in names.split() for path in (ROOT / "docs").glob(name))


def _code_in(text: str) -> str:
    return " ".join(code for _, code in re.findall(r"(?s)(`+)(.+?)\1", text))


def _has(code: str, name: str) -> bool:
    return re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])|--{re.escape(name)}\b", code) is not None


def _python() -> Lines:
    packages = map(import_module, PACKAGES)
    public = {(module.__name__, name): getattr(module, name) for module in packages for name in module.__all__}
    for (package, name), thing in public.items():
        text = _pages(PACKAGES[package])
        if isinstance(thing, type):
            yield from _class(f"{package}.{name}", thing, list(public.values()), text)
        elif hasattr(thing, "__metadata__"):
            yield f"type {package}.{name}", _has(_code_in(text), name)
        else:
            code = _code_in(text)
            called = f"{name}(" in code or f"{package}.{name}" in code
            lines = signature(f"{package}.{name}", definition(thing), _globals(thing), code)
            yield from ((line, called and shown) for line, shown in lines)


def _class(name: str, cls: type, public: list[Any], text: str) -> Lines:
    """Its own members. Those that it has from a public base are that one's promises."""
    bases = [base for base in cls.__mro__[1:] if base in public]
    named = _has(_code_in(text), cls.__name__) or any(base.__name__ in _SUBCLASSED for base in bases)
    if mark := _SHOWN_IN_ONE_LINE.get(cls.__name__):
        text = "\n".join(line.rpartition(" | ")[2] for line in text.splitlines() if mark in line)
    elif cls.__name__ == "Rules":  # Its attributes are the scenario's keys.
        text = _pages("reference/raap-keys.md")
    code = _code_in(text)
    yield f"class {name}", named
    yield from ((f"class {name} is a {base.__name__}", named and base.__name__ in _SUBCLASSED) for base in bases[:1])
    if placed := getattr(cls, "__match_args__", ()):
        yield f"class {name}({', '.join(placed)})", f"{cls.__name__}({', '.join(placed)})" in code
    if any(base.__name__ == "Message" for base in bases):
        return  # The docs pass the systems' messages around, and look into none.
    for owner in (owner for owner in lineage(cls) if not any(issubclass(base, owner) for base in bases)):
        for member, method in _members(owner):
            if any(hasattr(base, member) for base in bases):
                continue
            shown = f"{cls.__name__}.__init__(" in code if member == "__init__" else _has(code, member)
            shown = shown and not any(base.__name__ in _SUBCLASSED[1:] for base in bases)
            if method is None:
                yield f"attribute {name}.{member}", shown
            else:
                lines = signature(f"{name}.{member}", method, _globals(owner), code)
                yield from ((line, shown and own) for line, own in lines)


def _members(cls: type) -> Iterator[tuple[str, Function | None]]:
    """Methods with their syntax, and attributes and properties without."""
    yield from ((ast.unparse(node.target), None) for node, _ in fields(cls))
    for node in definition(cls).body:
        if isinstance(node, Function):
            marks = " ".join(map(ast.unparse, node.decorator_list))
            yield node.name, None if "property" in marks or ".setter" in marks else node
            stored = (n for n in ast.walk(node) if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store))
            yield from ((n.attr, None) for n in stored if ast.unparse(n.value) == "self")


def _globals(thing: Any) -> Mapping[str, Any]:
    return vars(import_module(thing.__module__))


def signature(name: str, node: Function, constants: Mapping[str, Any], code: str = "") -> Lines:
    """An optional argument counts as shown if its name is in `code`."""

    def written(default: ast.expr) -> str:
        """A constant's name would stay when its value changes."""
        text = ast.unparse(default)
        return repr(constants[text]) if text in constants else text

    given = node.args
    placed = [arg.arg.lstrip("_") for arg in (*given.posonlyargs, *given.args) if arg.arg not in ("self", "cls")]
    needed = len(placed) - len(given.defaults)
    named = dict(zip((arg.arg for arg in given.kwonlyargs), given.kw_defaults, strict=True))
    required = [*placed[:needed], *(f"{key}=" for key, default in named.items() if default is None)]
    yield f"function {name}({', '.join(required)})" + " async" * isinstance(node, ast.AsyncFunctionDef), True
    for place, default in enumerate(given.defaults, start=needed):
        shown = _has(code, placed[place]) or name.count(".") == 1  # A command's arguments are in its usage line.
        yield f"function {name}: argument {place + 1} is {placed[place]}={written(default)}", shown
    for key, value in named.items():
        if value is not None:
            yield f"function {name}: keyword {key}={written(value)}", _has(code, key)
    yield from ((f"function {name}: any further {kind}", True) for kind, rest in _REST.items() if getattr(given, rest))


def _commands() -> Lines:
    code = _code_in(_pages("*.md"))
    commands: dict[str, Any] = {"gridloom": app} | {f"gridloom {name}": own for name, own in app.all_commands().items()}
    for name, command in commands.items():
        required = [p.opts[0] if p.param_type_name == "option" else "ARGUMENT" for p in command.params if p.required]
        yield " ".join(["command", name, *required]), name in code
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        yield from ((f"command {name}: argument {place}", name in code) for place, _ in enumerate(arguments, start=1))
        for option in (p for p in command.params if p not in arguments):
            values = "" if option.is_flag else " VALUE" * option.nargs + " ..." * option.multiple
            default = f", by default {option.default}" if type(option.default) in (str, int) else ""
            if option.envvar:
                yield f"command {name}: ${option.envvar} gives {option.opts[0]}", option.envvar in code
            for flag in (*option.opts, *option.secondary_opts):
                yield f"command {name}: {flag}{values}{default}", _has(code, flag)


def _keys() -> Iterator[str]:
    tables = {
        f"{name} {part.heading}": keys.keys_in(part) for name, (_, _, parts) in keys.PAGES.items() for part in parts
    }
    tables |= {f"discovery policy {name}": list(keys.described(cls.Keys)) for name, cls in keys.POLICIES.items()}
    for where, own in tables.items():
        required = sorted(key.name for key in own if key.default == "required")
        yield f"key {where.lower()} requires {', '.join(required) or 'none'}"
        for key in own:
            yield f"key {where.lower()}: {key.name}" + (f" = {key.literal}" if key.literal else "")
            yield from (f"key {where.lower()}: {key.name} takes {word}" for word in re.findall(r'"[^"]+"', key.takes))


def _metrics() -> Iterator[str]:
    series = [(section, one) for section, own in metrics.metrics_by_system().items() for one in own.series]
    for section, one in (*series, *(("boinc", one) for one in metrics.REAL_SERIES)):
        yield f"series {metrics.PREFIX}{section}_{one.name}{{{', '.join(one.labels or ())}}}"


def _routes() -> Lines:
    """Those of `gridloom serve`. Those that the docs do not show are BOINC's protocol, which other tests hold."""
    code = _code_in(_pages("serve.md"))
    for source in (text for text in modules().values() if '"/status.json"' in text):
        for verb, path in re.findall(r'web\.(get|post)\("([^"]+)"', source):
            yield f"route {verb.upper()} {path}", path in code.split()


def _fixtures() -> Iterator[str]:
    """So that no test of a stored format is made to pass by changing what it opens. A fixture may move."""
    for fixture in (ROOT / "tests").rglob("format-[0-9]*"):
        yield f"stored {fixture.name} {fingerprint(fixture)}"


def fingerprint(fixture: Path) -> str:
    files = [fixture] if fixture.is_file() else [file for file in fixture.rglob("*") if file.is_file()]
    kept = (file for file in files if file.suffix != ".pyc" and not file.name.startswith("."))
    content = sorted((file.relative_to(fixture).as_posix(), file.read_bytes().splitlines()) for file in kept)
    return hashlib.sha256(repr(content).encode()).hexdigest()[:12]
