"""Reading the checkout's source. Python keeps no docstring of a field, and a compiled module keeps none at all."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

ROOT = Path(__file__).parents[2]


class Undocumented(Exception):
    """Says what lacks its description, and where to put it."""


def find(name: str) -> Any:
    return resolve_name(f"gridloom.{name}")


@cache
def syntax(text: str) -> ast.Module:
    return ast.parse(text)


def definition(thing: Any) -> Any:
    """The syntax of a top-level class or function."""
    statements = syntax(modules()[thing.__module__.removeprefix("gridloom.")]).body
    return next(node for node in statements if getattr(node, "name", "") == thing.__name__)


def lineage(cls: type) -> list[type]:
    return [base for base in cls.__mro__ if base.__module__.startswith("gridloom.")]


def about(cls: type) -> str:
    if not (text := ast.get_docstring(definition(cls))):
        raise Undocumented(f"{cls.__name__} in {_shown(cls)} has no docstring. Say there what it is for.")
    return " ".join(text.split())


def fields(cls: type) -> Iterator[tuple[ast.AnnAssign, str]]:
    """Those that the class itself declares, each with the docstring under it."""
    for node, after in pairwise([*definition(cls).body, None]):
        if isinstance(node, ast.AnnAssign):
            text = getattr(after.value, "value", "") if isinstance(after, ast.Expr) else ""
            yield node, " ".join(text.split())


def meaning(cls: type, name: str) -> str:
    """A field that only gets another default keeps the meaning that a base gives it."""
    for base in lineage(cls):
        for node, text in fields(base):
            if ast.unparse(node.target) == name and text:
                return text
    raise Undocumented(f"{cls.__name__}.{name} in {_shown(cls)} has no meaning. Put a docstring under the field.")


def descendants(base: str) -> set[str]:
    """Each top-level class that derives from one of this name, as `module:Class`. Nothing is imported to find them."""
    classes = [
        (module, name, parents.split(","))
        for module, text in modules().items()
        for name, parents in re.findall(r"(?m)^class (\w+)\(([^)]*)\)", text)
    ]
    found: set[tuple[str, str]] = set()

    def derives(module: str, parent: str) -> bool:
        return parent == base or any(
            name == parent and (home == module or f"gridloom.{home} import" in modules()[module])
            for home, name in found
        )

    while more := {(m, name) for m, name, parents in classes if any(derives(m, p.strip()) for p in parents)} - found:
        found |= more
    return {f"{module}:{name}" for module, name in found}


def name_of(cls: type) -> str:
    return f"{cls.__module__.removeprefix('gridloom.')}:{cls.__name__}"


@cache
def modules() -> dict[str, str]:
    """The text of each, by its name within the package."""
    package = ROOT / "gridloom"
    folders = [folder for folder in package.iterdir() if folder.is_dir() and folder.name != "examples"]
    files = [*package.glob("*.py"), *(file for folder in folders for file in folder.rglob("*.py"))]
    return {".".join(file.relative_to(package).with_suffix("").parts): file.read_text("utf-8") for file in files}


def _shown(cls: type) -> str:
    return ROOT.joinpath(*cls.__module__.split(".")).with_suffix(".py").resolve().relative_to(ROOT.resolve()).as_posix()
