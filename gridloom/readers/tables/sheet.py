"""Tables with named columns as a spreadsheet or a database client saves them: cells may be words, or empty."""

from __future__ import annotations

import csv
import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from gridloom.model.errors import InputError
from gridloom.model.units import counted
from gridloom.readers.tables.cells import MAX_LINE, RULE, TOTALS

MAX_TITLES = 200

_SEPARATORS = ("\t", ";", ",", "|", " ")
_LINE = re.compile(r".*\n|.+")


class Sheet:
    """The header is the line near the top that has the most names which `knows` accepts.

    `Table` cannot serve here: it tells rows from titles by their numbers, and a row of a sheet may be all words.
    """

    def __init__(self, text: str, file: Path, knows: Callable[[str], bool]) -> None:
        self.file = file
        self.header: list[str] = []
        """Empty if no line has a known name."""
        self.header_line = 0
        self._text = text
        self._separator = ""
        best, remark = 0, False
        for number, line in enumerate(text[: MAX_TITLES * MAX_LINE].split("\n", MAX_TITLES)[:MAX_TITLES], start=1):
            for separator in _SEPARATORS if len(line) <= MAX_LINE else ():
                cells = _cells(next(_reader([line.removeprefix("#")], separator), []))
                known = sum(map(knows, cells))
                if separator == " " and known < max(2, len(cells) - 1):
                    continue  # Any sentence splits at its spaces.
                if line.startswith("#") and best and not remark:
                    continue
                if known > best or (known == best > 0 and number > self.header_line and cells != self.header):
                    remark = line.startswith("#")
                    best, self.header, self.header_line, self._separator = known, cells, number, separator

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's line, and as many cells as the header has."""
        width = len(self.header)
        reader = _reader(
            islice((found[0] for found in _LINE.finditer(self._text)), self.header_line, None), self._separator
        )
        line = self.header_line + 1
        try:
            for parts in reader:
                cells = _cells(parts)
                if cells and cells != self.header and not _is_remark(cells):
                    self._check(line, cells)
                    yield line, cells + [""] * (width - len(cells))
                line = self.header_line + reader.line_num + 1
        except csv.Error as error:
            raise self.error(line, f"the row cannot be read ({error})", "Check its quotation marks.") from None

    @property
    def has_semicolons(self) -> bool:
        """Spreadsheets save so where the decimal mark is a comma."""
        return self._separator == ";"

    def error(self, line: int, problem: str, remedy: str) -> InputError:
        return InputError(problem, remedy, self.file, f"line {line}")

    def _check(self, line: int, cells: list[str]) -> None:
        if len(cells) > len(self.header):
            problem = f"the row has {counted(len(cells), 'cell')}, and the header {len(self.header)}"
            raise self.error(line, problem, f"Name every column, and put a cell with {self._separator!r} in quotes.")
        for total in filter(TOTALS.fullmatch, cells):
            raise self.error(line, f"the row '{total}' looks like a sum of the others", "Remove it.")
        if any(cell.count("\n") and self._separator in cell.partition("\n")[2] for cell in cells):
            raise self.error(line, "a quoted cell takes in the rows below it", "Close its quotation mark.")


def _reader(lines: Iterator[str] | list[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _cells(parts: list[str]) -> list[str]:
    cells = [unicodedata.normalize("NFKC", part).strip() for part in parts]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_remark(cells: list[str]) -> bool:
    """A comment, or a rule or a count that a database client prints. A spreadsheet's #N/A is a bad cell."""
    first = cells[0] or cells[-1]
    if first.startswith("#"):
        return cells[0] == first and not re.match(r"#(N/A|[A-Z/0]+[!?]|\d|#+$)", first)
    return RULE.fullmatch(first) is not None and all(RULE.fullmatch(cell) for cell in cells if cell)
