"""A scenario as plain data: read from a file, an example or a dict, with `--set` applied."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from gridloom.model.errors import InputError
from gridloom.model.settings import fold
from gridloom.readers.text import beside
from gridloom.readers.toml import MAX_DEPTH, read_toml
from gridloom.scenario.changes import apply_change, normalized_at_top

MAX_BYTES = 20_000_000
EXAMPLES = Path(__file__).parents[1] / "examples"

Source = str | os.PathLike[str] | Mapping[str, Any]


class Document(msgspec.Struct, frozen=True):
    """A scenario that has not been validated yet."""

    table: dict[str, Any]
    name: str
    label: str
    """What error messages call it."""
    folder: Path
    """What its paths are relative to."""
    warnings: list[str] = msgspec.field(default_factory=list)
    new_tables: dict[str, str] = msgspec.field(default_factory=dict)
    """The tables that `--set` added beside others, by dotted key, each with the remedy in case it was misspelt."""


def example_names() -> list[str]:
    return sorted(path.stem for path in EXAMPLES.glob("*.toml"))


def open_document(source: Source, changes: Iterable[tuple[str, Any]] = ()) -> Document:
    """`changes` are dotted keys with their new values. None removes a key."""
    if isinstance(source, Mapping):
        document = Document(plain_copy(source, "scenario"), "scenario", "scenario", Path.cwd())
    else:
        path = _find(os.fspath(source))
        table = plain_copy(read_toml(path, MAX_BYTES), str(path))
        label = path.stem if path.parent == EXAMPLES else str(path)
        document = Document(table, Path(path.name.removesuffix(".gz")).stem, label, path.absolute().parent)
    document.table.update({key: normalized_at_top(key, value) for key, value in document.table.items()})
    find = partial(_command_line_path, document.folder)
    for key, value in changes:
        added = apply_change(document.table, key, plain_copy(value, f"--set {key}"), find, document.warnings.append)
        document.new_tables.update(added)
    return document


def with_fault(document: Document, fault: Mapping[str, Any]) -> Document:
    """The scenario with one more `[[faults]]` table."""
    table = {"faults" if fold(key) == "faults" else key: value for key, value in document.table.items()}
    table["faults"] = [*table.get("faults", ()), plain_copy(fault, "")]
    return msgspec.structs.replace(document, table=table)


def _command_line_path(folder: Path, written: str) -> str:
    """A path on the command line may also be from the working folder, as it must be for a shipped example."""
    here = beside(Path.cwd(), written)
    meant = folder == EXAMPLES or os.path.isfile(here)
    return str(here) if meant and not os.path.lexists(beside(folder, written)) else written


def _find(source: str) -> Path:
    path = Path(source)
    if os.path.isdir(path) and (path / "scenario.toml").is_file():
        return path / "scenario.toml"
    if os.path.isfile(path) or source not in example_names():
        if not os.path.exists(path):
            remedy = f"Give the path of a scenario file, or one of the examples: {', '.join(example_names())}."
            if os.path.isfile(f"{source}.toml"):
                remedy = f"Did you mean {source}.toml?"
            raise InputError("there is no such file or example", remedy, source)
        return path
    return EXAMPLES / f"{source}.toml"


def plain_copy(value: Any, file: str, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        raise InputError(f"tables and lists are nested more than {MAX_DEPTH} deep", "Flatten them.", file)
    if type(value) in (float, int, str):
        return value
    if isinstance(value, Mapping):
        return {key: plain_copy(item, file, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_copy(item, file, depth + 1) for item in value]
    if type(value).__module__ == "numpy":
        return plain_copy(value.tolist(), file, depth + 1)
    return os.fspath(value) if isinstance(value, os.PathLike) else value
