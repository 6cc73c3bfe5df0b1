# Compiled with mypyc.
"""Formats rows as CSV. msgspec's JSON encoder does the work: it gives `repr`'s digits in a tenth of the time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Final, cast

from msgspec import Raw, json

TEXT: Final = 1
FLOAT: Final = 2
INT: Final = 4
BOOL: Final = 8
_NOT_FINITE: Final = 16
"""Bits for the types of a column's cells."""

_ESCAPED: Final = ("=", "+", "-", "@", "\t", "\r", "\n", "'")
"""A spreadsheet would take text that starts with one of these for a formula, so it gets an apostrophe before it."""
_EMPTY: Final = Raw(b"")
_TRUE: Final = Raw(b"True")
_FALSE: Final = Raw(b"False")
_ROW_END: Final = Raw(b"\xff")
"""No UTF-8 text has this byte."""
_MOST_CACHED: Final = 8192
_LONGEST_CACHED: Final = 100


class CsvFormatter:
    def __init__(self) -> None:
        self._texts: dict[str, object] = {}

    def lines(self, rows: Sequence[Sequence[Any]], width: int) -> tuple[bytes, list[int]]:
        """The rows' lines in UTF-8, and the types in each column. Cells are numbers, strings, booleans or None."""
        cells: list[object] = []
        for row in rows:
            cells.extend(row)
            cells.append(_ROW_END)
        if len(cells) != len(rows) * (width + 1):
            raise ValueError(f"a table has {width} columns, and a row has not")
        types = [self._prepare_column(cells, column, width + 1) for column in range(width)]
        cells.append(_EMPTY)  # So that a comma follows the last row's end too.
        return json.encode(cells).replace(b",\xff,", b"\r\n")[1:-1], types

    def _prepare_column(self, cells: list[object], column: int, step: int) -> int:
        """Replaces each cell that JSON would write in another way by its bytes. Returns the types that it found."""
        types = 0
        empty = Raw(b'""') if step == 2 else _EMPTY  # Readers skip a blank line.
        place, end = column, len(cells)
        while place < end:
            cell = cells[place]
            if isinstance(cell, str):
                types |= TEXT
                cells[place] = self._text(cell) if cell else empty
            elif isinstance(cell, bool):
                types |= BOOL
                cells[place] = _TRUE if cell else _FALSE
            elif cell is None:
                cells[place] = empty
            elif isinstance(cell, int):
                types |= INT
            else:
                types |= FLOAT if -math.inf < cast(float, cell) < math.inf else _NOT_FINITE
            place += step
        # JSON has no infinity. Beside one, or beside text, an exponent is also written as `repr` does, like 1e-07.
        if types & _NOT_FINITE or (types & FLOAT and types & (TEXT | BOOL)):
            cells[column::step] = [Raw(repr(own)) if isinstance(own, float) else own for own in cells[column::step]]
        return (types & ~_NOT_FINITE) | FLOAT if types & _NOT_FINITE else types

    def _text(self, text: str) -> object:
        raw = self._texts.get(text)
        if raw is None:
            field = "'" + text if text.startswith(_ESCAPED) else text
            if "," in field or '"' in field or "\r" in field or "\n" in field:
                field = '"' + field.replace('"', '""') + '"'
            raw = Raw(field.encode("utf-8", "replace"))
            if len(self._texts) == _MOST_CACHED:
                self._texts.clear()
            if len(text) <= _LONGEST_CACHED:
                self._texts[text] = raw
        return raw
