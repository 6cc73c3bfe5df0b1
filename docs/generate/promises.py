"""What docs/compatibility.md promises, a line for each thing, so that an addition changes no line that is there.

A function's line has its required arguments. Each optional one has a line of its own, with its place and default.
"""

from __future__ import annotations

import ast
import hashlib
import re
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from gridloom.agents.discovery.policies import POLICIES
from gridloom.cli import app
from gridloom.protocol.charts import PREFIX

from . import keys, metrics
from .source import ROOT, definition, fields, find, lineage, modules

Function = ast.FunctionDef | ast.AsyncFunctionDef

PROMISED = ROOT / "tests" / "docs" / "promised.txt"
PACKAGES = {
    "gridloom": "agents.md running.md",
    "gridloom.agents.boinc": "boinc.md",
    "gridloom.agents.discovery": "discovery-own-policy.md agents.md",
    "gridloom.agents.grouping": "grouping.md",
    "gridloom.coordinator": "raap.md",
}
"""Each with the pages that name its classes' public members."""
_READ_BY_POLICIES = ("Rules",)
"""All attributes of these are public."""
_ONE_ROW = {"Job": "start", "Timer": "at"}
"""The kernel's own classes, whose public members stand in the row of the method that returns one."""
_REST = {"arguments": "vararg", "keywords": "kwarg"}
_BUILT_FOR_USERS = ("Allocator", "ClientPolicy", "SendPolicy")
"""A subclass may override their `__init__`."""


def promised() -> set[str]:
    return set(PROMISED.read_text(encoding="utf-8").splitlines())


def offered() -> set[str]:
    return {*_python(), *_commands(), *_keys(), *_metrics(), *_routes(), *_fixtures()}


def _python() -> Iterator[str]:
    packages = map(import_module, PACKAGES)
    public = {(module.__name__, name): getattr(module, name) for module in packages for name in module.__all__}
    for (package, name), thing in public.items():
        if isinstance(thing, type):
            named = _named_in(PACKAGES[package], name, issubclass(thing, BaseException))
            yield from _class(f"{package}.{name}", thing, list(public.values()), named)
        elif hasattr(thing, "__metadata__"):
            yield f"type {package}.{name}"
        else:
            yield from signature(f"{package}.{name}", definition(thing), _globals(thing))


def _named_in(pages: str, cls: str, error: bool) -> set[str]:
    text = "".join((ROOT / "docs" / page).read_text(encoding="utf-8") for page in pages.split())
    if cls in _ONE_ROW:
        text = next(line for line in text.splitlines() if line.startswith(f"| `{_ONE_ROW[cls]}(")).split(" | ")[1]
    elif error:
        text = "\n".join(line for line in text.splitlines() if f"{cls}`" in line)
    return set(re.findall(r"\w+", " ".join(code for _, code in re.findall(r"(?s)(`+)(.+?)\1", text))))


def _class(name: str, cls: type, public: list[Any], named: set[str]) -> Iterator[str]:
    """Its own members. Those that it has from a public base are that one's promises."""
    bases = [base for base in cls.__mro__[1:-1] if base in public or base.__module__ == "builtins"]
    yield f"class {name}"
    yield from (f"class {name} is a {base.__name__}" for base in bases)
    placed = getattr(cls, "__match_args__", ())
    yield from (f"attribute {name}.{field}, field {place}" for place, field in enumerate(placed, start=1))
    for owner in (owner for owner in lineage(cls) if not any(issubclass(base, owner) for base in bases)):
        for member, method in _members(owner):
            if member in placed or any(hasattr(base, member) for base in bases):
                continue
            if method is None and (member in named or (cls.__name__ in _READ_BY_POLICIES and member[0] != "_")):
                yield f"attribute {name}.{member}"
            elif method and (cls.__name__ in _BUILT_FOR_USERS if member == "__init__" else member in named):
                yield from signature(f"{name}.{member}", method, _globals(owner))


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


def signature(name: str, node: Function, constants: Mapping[str, Any]) -> Iterator[str]:
    def shown(default: ast.expr) -> str:
        """A constant's name would stay when its value changes."""
        text = ast.unparse(default)
        return repr(constants[text]) if text in constants else text

    given = node.args
    placed = [arg.arg for arg in (*given.posonlyargs, *given.args) if arg.arg not in ("self", "cls")]
    needed = len(placed) - len(given.defaults)
    named = dict(zip((arg.arg for arg in given.kwonlyargs), given.kw_defaults, strict=True))
    required = [*placed[:needed], *(f"{key}=" for key, default in named.items() if default is None)]
    yield f"function {name}({', '.join(required)})" + " async" * isinstance(node, ast.AsyncFunctionDef)
    for place, default in enumerate(given.defaults, start=needed):
        yield f"function {name}: argument {place + 1} is {placed[place]}={shown(default)}"
    yield from (f"function {name}: keyword {key}={shown(value)}" for key, value in named.items() if value)
    yield from (f"function {name}: any further {kind}" for kind, rest in _REST.items() if getattr(given, rest))


def _commands() -> Iterator[str]:
    commands: dict[str, Any] = {"gridloom": app} | {f"gridloom {name}": own for name, own in app.commands.items()}
    for name, command in commands.items():
        required = [p.opts[0] if p.param_type_name == "option" else "ARGUMENT" for p in command.params if p.required]
        yield " ".join(["command", name, *required])
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        yield from (f"command {name}: argument {place}" for place, _ in enumerate(arguments, start=1))
        for option in (p for p in command.params if p not in arguments):
            values = "" if option.is_flag else " VALUE" * option.nargs + " ..." * option.multiple
            default = f", by default {option.default}" if type(option.default) in (str, int) else ""
            if option.envvar:
                yield f"command {name}: ${option.envvar} gives {option.opts[0]}"
            for flag in (*option.opts, *option.secondary_opts):
                yield f"command {name}: {flag}{values}{default}"


def _keys() -> Iterator[str]:
    tables = {
        f"{name} {part.heading}": keys.keys_in(part) for name, (_, _, parts) in keys.PAGES.items() for part in parts
    }
    tables |= {f"discovery policy {name}": list(keys.described(cls.Keys)) for name, cls in POLICIES.items()}
    for where, own in tables.items():
        required = sorted(key.name for key in own if key.default == "required")
        yield f"key {where.lower()} requires {', '.join(required) or 'none'}"
        for key in own:
            yield f"key {where.lower()}: {key.name}" + (f" = {key.literal}" if key.literal else "")
            yield from (f"key {where.lower()}: {key.name} takes {word}" for word in re.findall(r'"[^"]+"', key.takes))


def _metrics() -> Iterator[str]:
    series = [(section, one) for section, exhibit in metrics.exhibits().items() for one in exhibit.series]
    for section, one in (*series, *(("boinc", one) for one in metrics.REAL_SERIES)):
        yield f"series {PREFIX}{section}_{one.name}{{{', '.join(one.labels or ())}}}"
    for place, (source, _) in metrics.PRINTED.items():
        yield from (f"figure {place}.{metric.key}" for metric in find(source))


def _routes() -> Iterator[str]:
    source = modules()["serve.web"]
    yield from (f"route {verb.upper()} {path}" for verb, path in re.findall(r'web\.(get|post)\("([^"]+)"', source))


def _fixtures() -> Iterator[str]:
    """So that no test of a stored format is mended by changing what it opens."""
    for fixture in (ROOT / "tests").rglob("format-[0-9]*"):
        yield f"stored {fixture.relative_to(ROOT).as_posix()} {fingerprint(fixture)}"


def fingerprint(fixture: Path) -> str:
    files = [fixture] if fixture.is_file() else [file for file in fixture.rglob("*") if file.is_file()]
    kept = (file for file in files if file.suffix != ".pyc" and not file.name.startswith("."))
    content = sorted((file.relative_to(fixture).as_posix(), file.read_bytes().splitlines()) for file in kept)
    return hashlib.sha256(repr(content).encode()).hexdigest()[:12]
