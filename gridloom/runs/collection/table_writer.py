"""Writes a CSV table as its rows come, in a form that is safe to open in a spreadsheet."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gridloom.model.errors import writing
from gridloom.runs.collection.csv_lines import BOOL, FLOAT, INT, CsvFormatter
from gridloom.runs.tables import csv_rows

_TYPE_NAMES = {FLOAT: "float", INT: "int", FLOAT | INT: "float", BOOL: "bool"}
_ROWS_AT_ONCE = 2048


class TableWriter:
    """Appends to a CSV file, and keeps track of each column's type."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows = 0
        self._types: dict[str, int] = {}
        self._header_width = 0
        self._formatter = CsvFormatter()
        self._file = path.open("xb")

    def write(self, columns: tuple[str, ...], rows: Sequence[Sequence[Any]]) -> None:
        """Cells are numbers, strings, booleans or None. A column that is new to the table is added to it."""
        types = self._types
        if columns != tuple(types):
            types |= {name: 0 for name in columns if name not in types}
            if columns != tuple(types):
                rows = [list(map(dict(zip(columns, row, strict=True)).get, types)) for row in rows]
        with writing(self.path):
            if not self._header_width:
                self._header_width = len(types)
                self._file.write(self._header())
            for first in range(0, len(rows) if types else 0, _ROWS_AT_ONCE):
                lines, found = self._formatter.lines(rows[first : first + _ROWS_AT_ONCE], len(types))
                self._file.write(lines)
                for name, own in zip(types, found, strict=True):
                    types[name] |= own
            self._file.flush()
        self.rows += len(rows) if types else 0

    def close(self) -> dict[str, Any]:
        """Returns the table's entry in the summary."""
        with writing(self.path):
            self._file.close()
            if self._header_width < len(self._types):
                self._widen()
        return {"rows": self.rows, "columns": {name: _TYPE_NAMES.get(own, "text") for name, own in self._types.items()}}

    def _header(self) -> bytes:
        return self._formatter.lines([list(self._types)], len(self._types))[0] if self._types else b"\r\n"

    def _widen(self) -> None:
        wider = self.path.with_suffix(".wider")
        with wider.open("w", encoding="utf-8", newline="") as file:
            file.write(self._header().decode())
            csv.writer(file).writerows(row + [""] * (len(self._types) - len(row)) for row in csv_rows(self.path))
        wider.replace(self.path)
