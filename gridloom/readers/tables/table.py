"""Tables of numbers as people save or type them: any usual separator, quotes, decimal commas, titles, comments."""

from __future__ import annotations

import csv
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from gridloom.model.errors import InputError
from gridloom.model.units import parse_number
from gridloom.readers.tables.cells import (
    MAX_LINE,
    TOTALS,
    doubt_of_point,
    points_could_part_thousands,
    thousands_mark,
    without_thousands,
)
from gridloom.readers.warnings import remark

MAX_TITLES = 50

_BLOCK = 1 << 20
_SAMPLE = 1000
_BLANK = ' \t\N{NO-BREAK SPACE},;|"'
# A spreadsheet writes #N/A or #VALUE! where a value should be: those are bad cells, not comments.
_COMMENT = re.compile(r'"?(%|#(?!N/A|[A-Z/0]+[!?]))')
_END_COMMENT = re.compile(r"\s#(?!N/A|[A-Z/0]+[!?]).*")
_QUOTED = re.compile(r'"[^"]*"')
_SPACED_CELL = re.compile(r'"([^"]*)"|(\S+)')
_WORD = re.compile(r"\W?[^\W\d_]{2}|[^\W\d_]$")
_VALUE = re.compile(r"[-+]?([\d.]+(e[-+]?\d+)?|inf|infinity)|n/?a|nan|null|none", re.IGNORECASE)
_ONE_COMMA_AT_MOST = re.compile(r"[^,]*(\d,\d[^,]*)?")
_UNITS_ROW = re.compile(r"(?i)([(\[]?(ms|us|min|minutes|h|hours|d|days)[)\]]?(\W+|$)){1,9}")
_UNIT_NOTE = re.compile(r"\s+(?=[(\[])")


class Heading(NamedTuple):
    """A line above the data: a title, the names of the columns, or a comment."""

    line: int
    text: str
    comment: bool


class Table:
    """The rows of a text, each with its line number.

    Lines above the first row are headings. Below it, every line that is neither empty nor a comment is a row, so
    that none is lost. A line that matches `keywords` is a row wherever it stands.
    """

    def __init__(self, text: str, file: Path, first_line: int = 1, keywords: re.Pattern[str] | None = None) -> None:
        self.file = file
        self.headings: list[Heading] = []
        self._text = text
        self._first_line = first_line
        self._marks: dict[str, int] = {}
        self._body = self._read_headings(keywords)
        self.sample = [
            line for _, line in islice(self._data_lines(), _SAMPLE) if not (keywords and keywords.match(line))
        ]
        """The first rows, unsplit."""
        self.separator = _separator([_QUOTED.sub("0", line) for line in self.sample])
        """Empty for white space."""

    def rows(self, width: int = 0) -> Iterator[tuple[int, list[str]]]:
        """Each row's line and cells. Empty cells at its end are dropped, down to `width`."""
        for number, line in self._data_lines():
            cells = _split(line, self.separator, width)
            if cells and cells[0][:1].isalpha() and TOTALS.fullmatch(cells[0]):
                raise self.error(number, f"the row '{cells[0]}' looks like a sum of the others", "Remove it.")
            if any(cells):
                yield number, cells

    def columns(self, names: Mapping[str, str]) -> tuple[dict[str, int], int] | None:
        """The places of some columns, and the number of all, from the last heading that names each of them once.

        `names` maps a column to a pattern for its name in lower case, with `_` between words.
        """
        for heading in reversed(self.headings):
            for separator in dict.fromkeys((self.separator, "\t", ",", ";", "")):
                text = heading.text if separator else _UNIT_NOTE.sub("_", heading.text)
                cells = ["_".join(re.findall(r"[^\W_]+|%", cell.lower())) for cell in _split(text, separator, 0)]
                found = {
                    name: [k for k, cell in enumerate(cells) if re.fullmatch(pattern, cell)]
                    for name, pattern in names.items()
                }
                if all(len(places) == 1 for places in found.values()):
                    return {name: places[0] for name, places in found.items()}, len(cells)
        return None

    def header(self, width: int) -> Heading | None:
        """The last heading, if it is no comment and has as many cells as a row."""
        last = next((heading for heading in reversed(self.headings) if not heading.comment), None)
        return last if last and len(_split(last.text, self.separator, 0)) == width else None

    def skipped(self) -> list[str]:
        """A warning for each title with a number in it, which could be a damaged row."""
        return [
            remark(self.file, line, f"{text!r:.60} is taken as a title and skipped", "Begin it with # if it is one.")
            for line, text, comment in self.headings
            if not comment and re.search(r"(?<!\w)\d", text)
        ]

    def number(self, cell: str, line: int, what: str) -> float:
        """A cell's value, which must be finite and not negative."""
        try:
            value = float(cell)
        except ValueError:
            return self._otherwise_spelt(cell, line, what)
        if not 0 <= value < math.inf:
            cause = "negative" if value < 0 else "not a finite number"
            raise self.error(line, f"the {what} {cell!r:.40} is {cause}", "Write a number, 0 or more.")
        if "." in cell and "." not in self._marks:
            self._note_mark(".", line)
            if self.separator == ";" and points_could_part_thousands(
                [cell, *re.findall(r"[\d.]+", " ".join(self.sample))]
            ):
                raise self.error(line, *doubt_of_point(cell))
        return value

    def count(self, cell: str, line: int, what: str) -> int:
        """A cell's value, which must be plainly a whole number: 1.000 is not."""
        value = self.number(cell, line, what)
        if not value.is_integer() or value > 1e15 or re.fullmatch(r"[1-9]\d{0,2}\.000", cell):
            problem = f"the {what} {cell!r:.40} is not allowed, as it is not plainly a whole number"
            raise self.error(line, problem, "Write it without marks for thousands, and check the order of the columns.")
        return int(value)

    def error(self, line: int, problem: str, remedy: str) -> InputError:
        return InputError(problem, remedy, self.file, f"line {line}")

    def wrong_width(self, line: int, cells: list[str], expected: str) -> InputError:
        between = f"'{self.separator}'" if self.separator else "white space"
        return self.error(
            line,
            f"the row {' '.join(cells)!r:.60} has {len(cells)} value{'s' * (len(cells) != 1)}",
            f"Each row needs {expected}, with {between} between values as in the other rows. Begin a remark with #.",
        )

    def _otherwise_spelt(self, cell: str, line: int, what: str) -> float:
        plain = unicodedata.normalize("NFKC", cell)
        if (mark := thousands_mark([plain])) in (",", "."):
            self._note_mark("." if mark == "," else ",", line)
        if (plain := without_thousands(plain)) != cell:
            return self.number(plain, line, what)
        if not re.fullmatch(r"\+?\d*,\d+([eE][-+]?\d+)?", cell):
            problem = f"the {what} {cell!r:.40} is not a number" if cell else f"the {what} is missing"
            remedy = "Write a plain number such as 1500 or 0.5, or begin the line with # if it is a remark."
            raise self.error(line, problem, remedy)
        try:
            value = parse_number(cell)
        except InputError as error:
            raise self.error(line, error.problem, error.remedy) from None
        self._note_mark(",", line)
        return value

    def _note_mark(self, mark: str, line: int) -> None:
        self._marks.setdefault(mark, line)
        if len(self._marks) > 1:
            raise self.error(
                line,
                f"a number on line {self._marks['.']} has a point and one on line {self._marks[',']} a comma, "
                "so either could mark thousands",
                "Use one decimal mark throughout, and none for thousands.",
            )

    def _read_headings(self, keywords: re.Pattern[str] | None) -> int:
        """Collects the headings, and returns the line of the first row."""
        titles, number = 0, self._first_line
        for number, line in self._lines():
            comment = _COMMENT.match(line.lstrip()) is not None
            if not comment and (not _is_title(line) or (keywords and keywords.match(line))):
                return number
            if not comment and _UNITS_ROW.fullmatch(line.strip(_BLANK)):
                raise self.error(number, "a row of units is not read", "Give seconds and plain factors, and remove it.")
            titles += not comment
            if titles > MAX_TITLES:
                raise self.error(number, f"the first {MAX_TITLES} lines are not rows of numbers", "Check the file.")
            self.headings.append(Heading(number, line.lstrip(" \t#%") if comment else line, comment))
            if len(self.headings) > 2 * MAX_TITLES:
                self.headings.remove(next(heading for heading in self.headings if heading.comment))
        return number + 1

    def _data_lines(self) -> Iterator[tuple[int, str]]:
        for number, line in self._lines():
            if number < self._body:
                continue
            if line.startswith("```"):
                continue
            if "#" not in line and "%" not in line:
                yield number, line
            elif not _COMMENT.match(line.lstrip()):
                yield number, _END_COMMENT.sub("", line)

    def _lines(self) -> Iterator[tuple[int, str]]:
        """The lines that hold something, split off a block at a time so that the text is never copied whole."""
        text, start, number = self._text, 0, self._first_line
        while start < len(text):
            end = text.find("\n", start + _BLOCK)
            end = len(text) if end < 0 else end
            for line in text[start:end].split("\n"):
                if len(line) > MAX_LINE:
                    raise self.error(number, f"the line has over {MAX_LINE:,} characters", "Put one row on each line.")
                if line.strip(_BLANK) and not line.isspace():
                    yield number, line
                number += 1
            start = end + 1


def _is_title(line: str) -> bool:
    """Words, rather than a row with a slip in it."""
    text = _END_COMMENT.sub("", line).strip(_BLANK)
    if re.match(r"[-+.]?\d|#", text):
        return False
    cells = re.split(r'[\s,;|"]+', text)
    values = sum(_VALUE.fullmatch(cell) is not None for cell in cells)
    words = sum(_WORD.match(cell) is not None and not _VALUE.fullmatch(cell) for cell in cells)
    return values < words or not (values or re.search(r"\d", text))


def _separator(lines: list[str]) -> str:
    """The one that most lines use. In a line with more tabs than marks, the marks are text."""
    for mark in ";|,":
        using = [line for line in lines if line.count(mark) >= max(1, line.count("\t"))]
        if mark == ",":
            using = [line for line in using if not _decimal_commas(line.split())]
        if using and 2 * len(using) >= len(lines):
            return mark
    return ""


def _decimal_commas(cells: list[str]) -> bool:
    return len(cells) > 1 and all(map(_ONE_COMMA_AT_MOST.fullmatch, cells))


def _split(line: str, separator: str, width: int) -> list[str]:
    if not separator:
        cells = [a.strip() or b for a, b in _SPACED_CELL.findall(line)] if '"' in line else line.split()
        if not width or len(cells) == width or "\t" not in line:
            return cells
        # A spreadsheet's tabs can enclose an empty cell, or one with a space in it.
        tabbed = _split(line, "\t", width)
        return tabbed if len(tabbed) == width else cells
    parts = (
        next(csv.reader([line.replace("\r", " ")], delimiter=separator, skipinitialspace=True))
        if '"' in line
        else line.split(separator)
    )
    cells = [part.strip() for part in parts]
    while len(cells) > width and not cells[-1]:
        cells.pop()
    return cells
