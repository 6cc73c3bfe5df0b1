"""Finds a table's header and separator, and splits its rows into cells.

`csv` reads the quoting. `csv.Sniffer` cannot find the rest: it knows neither titles nor decimal commas.
"""

from __future__ import annotations

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.model.units import counted
from gridloom.readers.diagnostics import error_at, warning_at
from gridloom.readers.tables.numbers import NumberParser
from gridloom.readers.tables.schema import Schema

MAX_HEADER_LINE = 200
MAX_TITLES = 50
MAX_LINE = 10_000

_BLOCK = 1 << 16
_BLANK = ' \t\N{NO-BREAK SPACE},;|"'
# The rules, fences and row counts that database clients and Markdown put around a table.
_DECORATION = re.compile(r'\s+|[-=+|:,;"\s]{2,}|```\w*|\(\d+ rows?\)|\d+ rows? in set.*')
# A spreadsheet writes #N/A or #VALUE! where a value should be: those are bad cells, not comments.
_COMMENT = re.compile(r'^\s*"?(%|#(?!N/A|[A-Z/0]+[!?])).*|\s#(?!N/A|[A-Z/0]+[!?]).*')
# Where cells hold names, #1 and PC #2 are among them, and ### is a column that was too narrow.
_COMMENT_AMONG_NAMES = re.compile(r'^\s*"?#(?!N/A|[A-Z/0]+[!?]|\d|#*"?([,;|\t]|$)).*')
_TOTAL = re.compile(r"(grand |sub ?)?totals?(:|\s*\(.*\))?|sum:?|average:?|mean:?", re.IGNORECASE)
_UNITS_ROW = re.compile(r"(?i)([(\[]?(ms|us|min|minutes|h|hours|d|days)[)\]]?(\W+|$)){1,9}")
_PROSE = re.compile(r"(?i):|\b(and|of|per|the|at|in|for|by)\s")
_WORD = re.compile(r"\W?[^\W\d_]{2}|[^\W\d_]$")
_VALUE = re.compile(r"[-+]?([\d.]+(e[-+]?\d+)?|inf|infinity)|n/?a|nan|null|none", re.IGNORECASE)
_ONE_COMMA_AT_MOST = re.compile(r"[^,]*(\d,\d[^,]*)?")

_Line = tuple[int, str]
"""A line's number and its text."""


class Table:
    """A text as titles, a header and rows. Every line below the header is a row or a comment, so none is lost.

    The header is the line near the top that names most of the schema's columns, and it shows the separator. A
    positional format may have none, so its first row is the first line of numbers, and the rows show the separator.
    """

    def __init__(self, text: str, file: Path, schema: Schema, first_line: int = 1) -> None:
        self.file = file
        self.schema = schema
        self.header: list[str] = []
        self.header_line = 0
        self.header_is_comment = False
        self.separator = ""
        """Empty for white space."""
        self.titles: list[_Line] = []
        """In a positional format, the lines above the first row that are not comments."""
        self.comments: list[_Line] = []
        """In a positional format, the last comments above the first row."""
        self.sample: list[str] = []
        """In a positional format, the first rows, unsplit."""
        self._text = text
        self._first_line = self._body_line = first_line
        self._comment = _COMMENT if schema.positional else _COMMENT_AMONG_NAMES
        if schema.positional:
            self._read_titles()
            data = (line for _, line in self._lines() if not self._is_directive(line))
            self.sample = list(islice(data, 1000))
            self.separator = _guess_separator(self.sample)
            self._find_header(sorted(self.titles + self.comments))
        else:
            top = [line for line in islice(self._lines(body=False), MAX_HEADER_LINE) if len(line[1]) <= MAX_LINE]
            self.separator = self._find_header(top)
            self._body_line = self.header_line + 1
        columns = list(map(schema.column, self.header))
        self.names = [name for name, _ in columns]
        """For each heading, its column in the schema, or ""."""
        self.places = {name: k for k, name in enumerate(self.names) if name and self.names.count(name) == 1}
        self.units = dict(columns)
        self.numbers = NumberParser(file, self.separator, self.sample)

    def has(self, *names: str) -> bool:
        """Whether the header names each of these columns once."""
        return self.places.keys() >= set(names)

    def rows(self, width: int = 0) -> Iterator[tuple[int, list[str]]]:
        """Each row's line and cells. Empty cells at its end are dropped, down to `width`."""
        lines, positional = self._lines(), self.schema.positional
        following = (line + "\n" for _, line in lines)
        for number, line in lines:
            try:
                cells = _split(line, self.separator, width, following)
            except csv.Error as error:
                raise self.error(number, str(error), "Check the row's quotation marks.") from None
            if not (positional and cells and cells[0][:1].isdigit()):
                if not any(cells) or cells == self.header:
                    continue
                for total in filter(_TOTAL.fullmatch, cells[:1] if positional else cells):
                    raise self.error(number, f"the row '{total}' looks like a sum of the others", "Remove it.")
            yield number, cells

    def title_warnings(self) -> list[str]:
        """A warning for each title with a number in it, which could be a damaged row."""
        remedy = "Begin it with # if it is one."
        with_numbers = [(line, text) for line, text in self.titles if re.search(r"(?<!\w)\d", text)]
        return [warning_at(self.file, n, f"{t!r:.60} is taken as a title and skipped", remedy) for n, t in with_numbers]

    def refuse_header(self, lacking: str, remedy: str) -> None:
        """Raises if there is a header, before a format falls back on its own order. A comment may say anything."""
        if self.header and not self.header_is_comment:
            problem = f"the header {','.join(self.header)!r:.60} does not name {lacking}"
            raise self.error(self.header_line, problem, f"{remedy} Begin a title with #.")

    def error(self, line: int, problem: str, remedy: str) -> InputError:
        return error_at(self.file, line, problem, remedy)

    def wrong_width(self, line: int, cells: list[str], expected: str) -> InputError:
        between = repr(self.separator) if self.separator else "white space"
        remedy = f"Each row needs {expected}, with {between} between values as in the other rows."
        problem = f"the row {' '.join(cells)!r:.60} has {counted(len(cells), 'value')}"
        return self.error(line, problem, f"{remedy} Begin a comment with #.")

    def _read_titles(self) -> None:
        """Collects the titles and comments of a positional format, up to its first row."""
        for number, line in self._lines(body=False):
            if self._comment.match(line):
                self.comments = [*self.comments[-MAX_TITLES:], (number, line)]
            elif not _is_title(line) or self._is_directive(line):
                break
            elif _UNITS_ROW.fullmatch(line.strip(_BLANK)):
                raise self.error(number, "a row of units is not read", "Give seconds and plain factors, and remove it.")
            elif len(self.titles) == MAX_TITLES:
                raise self.error(number, f"the first {MAX_TITLES} lines are not rows of numbers", "Check the file.")
            else:
                self.titles.append((number, line))
            self._body_line = number + 1

    def _find_header(self, top: list[_Line]) -> str:
        """Sets the header, and returns its separator. Of equally good lines the last wins, unless it is a repeat."""
        width = max((len(_split(row, self.separator)) for row in self.sample[:2]), default=0)
        best, best_separator = (False, 0, False), ""
        for number, line in top:
            comment = self._comment.match(line) is not None
            if comment and self.header and not (self.header_is_comment or self.schema.positional):
                continue
            text = line.lstrip(" ").lstrip("#%")
            for separator in ("\t", ";", ",", "|", ""):
                cells = _split(text if separator else re.sub(r"\s+(?=[(\[])", "_", text), separator)
                known = len({self.schema.column(cell)[0] for cell in cells} - {""})
                score = (known > 1 or not comment, known, not comment)
                better = score > best or (score == best and number > self.header_line and cells != self.header)
                if better and self._could_be_header((number, text), comment, separator, cells, known, width):
                    best, best_separator = score, separator
                    self.header, self.header_line, self.header_is_comment = cells, number, comment
        return best_separator

    def _could_be_header(
        self, line: _Line, comment: bool, separator: str, cells: list[str], known: int, width: int
    ) -> bool:
        """A title can mention a column's name too, and any sentence splits at its spaces."""
        if not self.schema.positional:
            return known >= (1 if separator else max(2, len(cells) - 1))
        if not known:
            return [line] == self.titles[-1:] and separator == self.separator and len(cells) == width
        if len(cells) == width:
            return bool(separator) or not _PROSE.search(line[1])
        return len(cells) > 1 and (known == len(cells) or (not comment and separator == (self.separator or "\t")))

    def _is_directive(self, line: str) -> bool:
        return self.schema.directive is not None and self.schema.directive.match(line) is not None

    def _lines(self, body: bool = True) -> Iterator[_Line]:
        """The lines that hold something: those of the body without comments, or else all.

        They are split off a block at a time, so that the text is never copied whole.
        """
        text, start, number = self._text, 0, self._first_line - 1
        while start < len(text):
            end = text.find("\n", start + _BLOCK)
            end = len(text) if end < 0 else end
            for line in text[start:end].split("\n"):
                number += 1
                if len(line) > MAX_LINE and self.schema.positional:
                    raise self.error(number, f"the line has over {MAX_LINE:,} characters", "Put one row on each line.")
                if body and number < self._body_line:
                    continue
                if body and ("#" in line or "%" in line):
                    line = self._comment.sub("", line)
                bare = line.strip(_BLANK)
                if bare and ((bare[0].isdigit() and "row" not in bare) or not _DECORATION.fullmatch(bare)):
                    yield number, line
            start = end + 1


def _is_title(line: str) -> bool:
    """Whether the line is words, rather than a row of numbers with a typo in it."""
    text = _COMMENT.sub("", line).strip(_BLANK)
    if re.match(r"[-+.]?\d|#", text):
        return False
    cells = re.split(r'[\s,;|"]+', text)
    values = sum(_VALUE.fullmatch(cell) is not None for cell in cells)
    words = sum(_WORD.match(cell) is not None and not _VALUE.fullmatch(cell) for cell in cells)
    return values < words or not (values or re.search(r"\d", text))


def _guess_separator(rows: list[str]) -> str:
    """The one that most rows use. In a row with more tabs than marks, the marks are text."""
    lines = [re.sub(r'"[^"]*"', "0", row) if '"' in row else row for row in rows]
    for mark in ";|,":
        using = [line for line in lines if mark in line and line.count(mark) >= line.count("\t")]
        if mark == ",":
            using = [line for line in using if not _has_decimal_commas(line.split())]
        if using and 2 * len(using) >= len(lines):
            return mark
    return ""


def _has_decimal_commas(cells: list[str]) -> bool:
    return len(cells) > 1 and all(map(_ONE_COMMA_AT_MOST.fullmatch, cells))


def _split(line: str, separator: str, width: int = 0, following: Iterable[str] = ()) -> list[str]:
    """A line's cells. A quoted cell with a line break in it goes on in the `following` lines."""
    if '"' not in line:
        cells = [cell.strip() for cell in line.split(separator)] if separator else line.split()
    else:
        lines = chain([line.replace("\r", " ") + "\n"], following) if separator else [" ".join(line.split())]
        cells = [cell.strip() for cell in next(csv.reader(lines, delimiter=separator or " ", skipinitialspace=True))]
        if any(separator in cell.partition("\n")[2] for cell in cells if "\n" in cell):
            raise csv.Error("a quoted cell takes in the rows below it")
    if not line.isascii():
        cells = [unicodedata.normalize("NFKC", cell) for cell in cells]
    if len(cells) != width:
        while len(cells) > width and not cells[-1]:
            cells.pop()
        # A spreadsheet's tabs can enclose an empty cell, or one with a space in it.
        if width and not separator and "\t" in line and len(tabbed := _split(line, "\t", width)) == width:
            return tabbed
    return cells
