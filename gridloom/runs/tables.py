"""The CSV tables of a run folder: written as rows come, safe to open in a spreadsheet, and read back with types."""

from __future__ import annotations

import csv
import shlex
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from itertools import repeat
from pathlib import Path
from types import NoneType
from typing import Any, Literal, TextIO

import msgspec

from gridloom.model.errors import InputError, writing

_TYPE_NAMES = {str: "text", float: "float", int: "int", bool: "bool"}
_READERS: dict[str, Callable[[str], Any]] = {
    "text": lambda cell: cell.removeprefix("'"),
    "float": float,
    "int": int,
    "bool": "True".__eq__,
}
_ESCAPED = ("=", "+", "-", "@", "\t", "\r", "\n", "'")
"""A spreadsheet would take text that starts with one of these for a formula, so it gets an apostrophe before it."""
_QUOTED = ',"\r\n'
UNWRITTEN = "unwritten_tables"
"""The summary's key for the tables that agents wrote rows to, and that the folder does not have."""


class TableNotWritten(InputError):
    """It is no `KeyError`, which `tables.get` would take for a table without rows."""


def not_written(table: str, folder: Path, effect: str = "") -> TableNotWritten:
    command = shlex.join(["gridloom", "run", str(folder), "--set", "tables=all"])
    problem = f"{effect}the table {table} was not written, since the scenario's key tables leaves it out"
    return TableNotWritten(problem, f"To get it: {command}")


class TableWriter:
    """Appends to a CSV file, and keeps track of each column's type."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows = 0
        self._types: dict[str, set[type]] = {}
        self._header: tuple[str, ...] = ()
        self._file = _open(path, "x")

    def write(self, columns: tuple[str, ...], rows: Sequence[Sequence[Any]]) -> None:
        """Cells are numbers, strings, booleans or None. A column that is new to the table is added to it."""
        self.write_columns(dict(zip(columns, zip(*rows, strict=True) if rows else repeat(()), strict=False)))

    def write_columns(self, columns: Mapping[str, Sequence[Any]]) -> None:
        """The same, with the cells of each column."""
        with writing(self.path):
            self._append(columns)

    def _append(self, columns: Mapping[str, Sequence[Any]]) -> None:
        for name in columns:
            self._types.setdefault(name, set())
        writer = csv.writer(self._file)
        if not self._header:
            self._header = tuple(self._types)
            writer.writerow(map(_as_text, self._header))
        count = max(map(len, columns.values()), default=0)
        texts: dict[str, Sequence[str]] = dict.fromkeys(self._types, [""] * count)
        plain = len(texts) > 1
        for name, cells in columns.items() if count else ():
            types = set(map(type, cells))
            self._types[name] |= types
            texts[name] = _texts(cells, types)
            plain = plain and not (str in types and any(map("".join(texts[name]).__contains__, _QUOTED)))
        lines = zip(*texts.values(), strict=True)
        if plain and count:
            self._file.write("\r\n".join(map(",".join, lines)) + "\r\n")  # The writer takes several times as long.
        else:
            writer.writerows(lines)
        self.rows += count
        self._file.flush()

    def close(self) -> dict[str, Any]:
        """Returns the table's entry in the summary."""
        with writing(self.path):
            self._file.close()
            if len(self._header) < len(self._types):
                self._widen()
        return {"rows": self.rows, "columns": {name: _type_name(types) for name, types in self._types.items()}}

    def _widen(self) -> None:
        wider = self.path.with_suffix(".wider")
        with _open(wider, "w") as file:
            writer = csv.writer(file)
            writer.writerow(map(_as_text, self._types))
            writer.writerows(row + [""] * (len(self._types) - len(row)) for row in _body(self.path))
        wider.replace(self.path)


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
        for row in _body(self._folder / f"{name}.csv"):
            yield {column: read(cell) if cell else None for (column, read), cell in zip(readers, row, strict=True)}

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return f"Tables({', '.join(self._entries)})"


def _open(path: Path, mode: Literal["r", "w", "x"]) -> TextIO:
    return path.open(mode, encoding="utf-8", errors="replace", newline="")


def _body(path: Path) -> Iterator[list[str]]:
    csv.field_size_limit(2**31 - 1)
    with _open(path, "r") as file:
        rows = csv.reader(file)
        next(rows, None)
        yield from rows


def _texts(cells: Sequence[Any], types: set[type]) -> Sequence[str]:
    if types <= {float, int, NoneType}:
        numbers = msgspec.json.encode(cells).decode()  # The same digits as `repr`, in a tenth of the time.
        empty = cells.count(None) if NoneType in types else 0
        if numbers.count("null") == empty:  # Otherwise some are NaN or infinite.
            return numbers[1:-1].replace("null", "").split(",")
    if types == {str} and not any(map(str.startswith, set(cells), repeat(_ESCAPED))):
        return cells
    if types <= {str, bool, NoneType}:
        return list(map({cell: _text(cell) for cell in set(cells)}.__getitem__, cells))
    return list(map(_text, cells))


def _text(cell: object) -> str:
    return "" if cell is None else _as_text(cell) if isinstance(cell, str) else repr(cell)


def _as_text(text: str) -> str:
    return "'" + text if text.startswith(_ESCAPED) else text


def _type_name(types: set[type]) -> str:
    names = {_TYPE_NAMES[kind] for kind in types - {NoneType}}
    return names.pop() if len(names) == 1 else "float" if names == {"int", "float"} else "text"
