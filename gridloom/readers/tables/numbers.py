"""Parses the numbers in a table, with decimal points or commas and with thousands separators."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.model.units import parse_number
from gridloom.readers.diagnostics import error_at

_AMBIGUOUS_POINT = re.compile(r"[1-9]\d{0,2}\.\d{3}(?![\de])", re.IGNORECASE)
_GROUPED = re.compile(r"([1-9]\d{0,2}([,.' ])\d{3}(?:\2\d{3})*)(?!\d)(.*)")


class NumberParser:
    """1.500 is one and a half or fifteen hundred. It is refused if anything in the table speaks for the latter."""

    def __init__(self, file: Path, separator: str, first_rows: list[str]) -> None:
        self._file = file
        self._separator = separator
        self._first_rows = first_rows
        self._comma_line = 0
        """The first line whose number has a decimal comma, or points that separate thousands."""
        self._ambiguous: tuple[int, str] | None = None
        """The line and the text of the first number like 1.500."""

    def parse(self, cell: str, line: int, what: str) -> float:
        """A cell's value, which must be finite and not negative."""
        try:
            value = float(cell)
        except ValueError:
            return self._parse_localised(cell, line, what)
        if not 0 <= value < math.inf:
            cause = "negative" if value < 0 else "not a finite number"
            raise error_at(self._file, line, f"the {what} {cell!r:.40} is {cause}", "Write a number, 0 or more.")
        if "." in cell and not self._ambiguous and cell[-4:-3] == ".":
            self.normalise(cell, line)
        return value

    def parse_count(self, cell: str, line: int, what: str) -> int:
        """A cell's value, which must be plainly a whole number: 1.000 is not."""
        value = self.parse(cell, line, what)
        if not value.is_integer() or value > 1e15 or _AMBIGUOUS_POINT.match(cell):
            problem = f"the {what} {cell!r:.40} is not allowed, as it is not plainly a whole number"
            remedy = "Write it without marks for thousands, and check the order of the columns."
            raise error_at(self._file, line, problem, remedy)
        return int(value)

    def normalise(self, cell: str, line: int, column: Iterable[str] = (), thousands: str = "") -> str:
        """The cell without thousands separators. `thousands` is the one that its `column` is known to use."""
        text = _without_thousands(cell, thousands)
        if "," in text or text.count(".") < cell.count("."):
            self._comma_line = self._comma_line or line
        elif not self._ambiguous and _AMBIGUOUS_POINT.match(text):
            self._ambiguous = line, cell
            # Spreadsheets separate cells by semicolons where the decimal mark is a comma.
            others = column or re.findall(r"[\d.]+", " ".join(self._first_rows))
            all_alike = all(_AMBIGUOUS_POINT.match(other) for other in others if "." in other)
            if self._separator == ";" and all_alike and not self._comma_line:
                problem = f"the point in '{cell}' could mark thousands, as is usual with ; between cells"
                raise error_at(self._file, line, problem, "Write it without a point, or with a decimal comma.")
        if self._ambiguous and self._comma_line:
            line, cell = self._ambiguous
            problem = f"the point in '{cell}' could mark thousands, going by a number on line {self._comma_line}"
            raise error_at(self._file, line, problem, "Use one decimal mark throughout, and none for thousands.")
        return text

    def _parse_localised(self, cell: str, line: int, what: str) -> float:
        if (text := self.normalise(cell, line)) != cell:
            return self.parse(text, line, what)
        if not re.fullmatch(r"\+?\d*,\d+([eE][-+]?\d+)?", cell):
            problem = f"the {what} {cell!r:.40} is not a number" if cell else f"the {what} is missing"
            remedy = "Write a plain number such as 1500 or 0.5, or begin the line with # if it is a comment."
            raise error_at(self._file, line, problem, remedy)
        try:
            return parse_number(cell)
        except InputError as error:
            raise error_at(self._file, line, error.problem, error.remedy) from None


def thousands_separator(cells: Iterable[str]) -> str:
    """The mark that separates thousands beyond doubt in one of the cells, if there is one."""
    return next((found[2] for c in cells if (found := _GROUPED.match(c)) and _without_thousands(c) != c), "")


def _without_thousands(cell: str, known: str = "") -> str:
    """The single mark in 1,500 or 1.500 could be a decimal mark, so it stays unless it is the `known` separator."""
    found = _GROUPED.fullmatch(cell)
    if found is None:
        return cell
    digits, mark, rest = found.groups()
    if mark in ",." and mark != known and digits.count(mark) == 1 and not re.match(r"[.,]\d", rest):
        return cell
    return digits.replace(mark, "") + rest
