"""Reads the CSV tables of a run folder, with their types."""

from __future__ import annotations

import csv
import shlex
from collections.abc import Callable, Container, Iterator, Mapping
from pathlib import Path
from typing import Any

from gridloom.model.errors import InputError

_READERS: dict[str, Callable[[str], Any]] = {
    "text": lambda cell: cell.removeprefix("'"),
    "float": float,
    "int": int,
    "bool": "True".__eq__,
}
UNWRITTEN = "unwritten_tables"
"""The summary's key for the tables that agents wrote rows to, and that the folder does not have."""


class TableNotWritten(InputError):
    """It is no `KeyError`, which `tables.get` would take for a table without rows."""


def not_written(table: str, folder: Path, effect: str = "") -> TableNotWritten:
    command = shlex.join(["gridloom", "run", str(folder), "--set", "tables=all"])
    problem = f"{effect}the table {table} was not written, since the scenario's key tables leaves it out"
    return TableNotWritten(problem, f"To get it: {command}")


class Tables(Mapping[str, list[dict[str, Any]]]):
    """A run's tables by name, each a list of rows, read from its folder when asked for. Empty cells are None."""

    def __init__(self, folder: Path, entries: Mapping[str, Any], unwritten: Container[str] = ()) -> None:
        self._folder = folder
        self._unwritten = unwritten
        self._entries = entries

    def __getitem__(self, name: str) -> list[dict[str, Any]]:
        return list(self.rows(name))

    def rows(self, name: str) -> Iterator[dict[str, Any]]:
        """One at a time, for a table too large to hold."""
        if name in self._unwritten:
            raise not_written(name, self._folder)
        readers = [(column, _READERS[kind]) for column, kind in self._entries[name]["columns"].items()]
        for row in csv_rows(self._folder / f"{name}.csv"):
            yield {column: read(cell) if cell else None for (column, read), cell in zip(readers, row, strict=True)}

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return f"Tables({', '.join(self._entries)})"


def csv_rows(path: Path) -> Iterator[list[str]]:
    """Those after the header."""
    csv.field_size_limit(2**31 - 1)
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        rows = csv.reader(file)
        next(rows, None)
        yield from rows
