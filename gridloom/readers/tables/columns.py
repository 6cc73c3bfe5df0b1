"""The columns of a sheet: found by their headings, with units from there, and read into values."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.readers.dates import looks_like_date, read_dates
from gridloom.readers.tables.cells import (
    DOUBTFUL_POINT,
    doubt_of_point,
    points_could_part_thousands,
    thousands_mark,
    without_thousands,
)
from gridloom.readers.tables.sheet import Sheet
from gridloom.readers.warnings import remark

MAX_ROWS = 5_000_000
EMPTY = frozenset(("", "-", "null", "\\n", "na", "n/a", "nan", "none"))
ENDLESS = frozenset(("never", "unlimited", "inf"))

_CLOCK = re.compile(r"(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)")
_NOT_SECONDS = (
    (0, 3600, "days or hours"),
    (36_000, 55_000, "a spreadsheet's day numbers"),
    (19_900_101, 20_991_232, "dates without hyphens"),
    (9e8, 3e9, "Unix times"),
)


@dataclass(frozen=True)
class Form:
    """A kind of table."""

    title: str
    columns: Mapping[str, tuple[str, Callable[[object], float]]]
    """For each, the pattern of its heading and what reads a cell."""
    label: str
    """The pattern of a heading above mere names or numbers of rows."""

    def sheet(self, text: str, path: Path) -> Sheet:
        return Sheet(text, path, lambda heading: self.column(heading) is not None)

    def column(self, heading: str) -> tuple[str, str] | None:
        """The column's name and its unit, from a heading such as "speed", "Run time (min)" or "memory_gb"."""
        for name, (pattern, parse) in self.columns.items():
            if found := re.fullmatch(rf"(?:{pattern})(?![^\W_])(?P<rest>.*)", " ".join(heading.split()), re.IGNORECASE):
                unit = found["rest"].strip(" _-,/:()[]").removeprefix("in ")
                try:
                    if unit:
                        parse(f"1 {unit}")
                except InputError:
                    return (name, unit) if re.fullmatch(r"\s*[(\[].*[)\]]", found["rest"]) else None
                return name, unit
        return None

    def names(self, sheet: Sheet) -> set[str]:
        return {column[0] for column in map(self.column, sheet.header) if column}


class Columns:
    """A sheet's cells by column. Each different cell is read once, and an error names its first line."""

    def __init__(self, sheet: Sheet, form: Form, times: Collection[str] = ()) -> None:
        """The columns of `times` may hold dates."""
        self.sheet = sheet
        self.warnings: list[str] = []
        self.places: dict[str, int] = {}
        self.units: dict[str, str] = {}
        self.labels: dict[int, list[str]] = {}
        """By their places."""
        self._form = form
        self._find()
        self.lines: list[int] = []
        self.cells: dict[str, list[str]] = {name: [] for name in self.places}
        self._fill()
        self.distinct = {name: _first_lines(cells, self.lines) for name, cells in self.cells.items()}
        self.dated = frozenset(name for name in times if any(map(looks_like_date, self.distinct.get(name, ()))))
        self._dates = self._read_dates()
        self._check_marks([cells for name, cells in self.distinct.items() if name not in self.dated])

    def values(self, name: str, endless: bool = False) -> list[float | None]:
        """None for an empty cell. A date is in seconds since 1970."""
        known: dict[str, float | None] = {}
        mark = thousands_mark(self.distinct[name])
        for cell, line in self.distinct[name].items():
            if cell.lower() in EMPTY:
                known[cell] = None
            elif cell.lower() in ENDLESS and endless:
                known[cell] = math.inf
            elif name in self.dated and cell in self._dates:
                known[cell] = self._dates[cell]
            else:
                known[cell] = self._parse(name, without_thousands(cell, mark), line)
        return [known[cell] for cell in self.cells[name]]

    def required(self, name: str) -> list[float]:
        values = self.values(name)
        if None in values:
            line = self.lines[values.index(None)]
            raise self.sheet.error(line, f"the {name} is missing", "Fill in the cell, or remove the row.")
        return [value for value in values if value is not None]

    def doubt_seconds(self, name: str, values: list[float | None]) -> None:
        """Warns of a column of times whose bare numbers look like something else."""
        if name in self.dated or self.units[name]:
            return
        pairs = zip(self.cells[name], values, strict=True)
        bare = [value for cell, value in pairs if value and cell[-1].isdigit() and ":" not in cell]
        for low, high, other in _NOT_SECONDS:
            if bare and low <= min(bare) and max(bare) < high:
                problem = f"the numbers under {name} are read as seconds from the start, but could be {other}"
                remedy = f"Give the unit, as in '{name} (s)' or '{name} (d)', or write dates."
                self.warnings.append(remark(self.sheet.file, self.sheet.header_line, problem, remedy))

    def _parse(self, name: str, text: str, line: int) -> float:
        if clock := _CLOCK.fullmatch(text):  # A spreadsheet shows a length of time as 1:30:00.
            text = f"{3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3])} s"
        if re.fullmatch(r"\d+:[0-5]\d", text):
            problem = f"{name}: '{text}' could be hours and minutes, or minutes and seconds"
            raise self.sheet.error(line, problem, f"Write {text}:00 for the first, or give a unit.")
        try:
            unit = self.units[name]
            return self._form.columns[name][1](f"{text} {unit}" if unit and text[-1] in "0123456789." else text)
        except InputError as error:
            raise self.sheet.error(line, f"{name}: {error.problem}", error.remedy) from None

    def _find(self) -> None:
        sheet, form = self.sheet, self._form
        unknown = []
        for place, heading in enumerate(sheet.header):
            column = form.column(heading)
            if column is None and re.fullmatch(form.label, heading, re.IGNORECASE):
                self.labels[place] = []
            elif column is None:
                unknown.append(heading)
            elif column[0] in self.places:
                raise sheet.error(sheet.header_line, f"two columns give the {column[0]}", "Remove or rename one.")
            else:
                self.places[column[0]], self.units[column[0]] = place, column[1]
        missing = [name for name in form.columns if name not in self.places]
        for heading in unknown:
            word = re.split(r"\s*[(\[]", heading)[0].lower()
            for meant in get_close_matches(word, missing, n=1, cutoff=0.75):
                problem = f"the column {heading!r:.40} is not known"
                raise sheet.error(sheet.header_line, problem, f"Did you mean '{meant}'? If not, remove or rename it.")
        if unknown:
            problem = f"these columns are not read: {', '.join(f'{heading!r:.40}' for heading in unknown[:8])}"
            remedy = f"{form.title} has {', '.join(form.columns)}."
            self.warnings.append(remark(sheet.file, sheet.header_line, problem, remedy))

    def _fill(self) -> None:
        sheet = self.sheet
        kept = [*((self.places[name], cells) for name, cells in self.cells.items()), *self.labels.items()]
        for line, row in sheet.rows():
            if len(self.lines) == MAX_ROWS:
                raise sheet.error(line, f"there are over {MAX_ROWS:,} rows", "Keep only the part that you need.")
            if all(cell.lower() in EMPTY for cell in row):
                continue
            if not any(row[1:]) and len(row) > 1 and all(self.places.values()):
                raise sheet.error(line, f"the row {row[0]!r:.40} has no values", "Begin it with # if it is a remark.")
            self.lines.append(line)
            for place, cells in kept:
                cells.append(row[place])

    def _read_dates(self) -> dict[str, float]:
        cells = (item for name in sorted(self.dated) for item in self.distinct[name].items())
        words = EMPTY | ENDLESS
        return read_dates({cell: line for cell, line in cells if cell.lower() not in words}, self.sheet.file)

    def _check_marks(self, columns: list[dict[str, int]]) -> None:
        sheet = self.sheet
        marked = zip(columns, map(thousands_mark, columns), strict=True)
        cells = [(without_thousands(cell, mark), line) for column, mark in marked for cell, line in column.items()]
        comma = next((line for cell, line in cells if "," in cell), None)
        for column in columns if sheet.has_semicolons and not comma else ():
            if points_could_part_thousands(column) and not thousands_mark(column):
                first = next(cell for cell in column if "." in cell)
                raise sheet.error(column[first], *doubt_of_point(first))
        for cell, line in cells if comma else ():
            if DOUBTFUL_POINT.match(cell):
                problem = f"the point in '{cell}' could mark thousands, since a number on line {comma} has a comma"
                raise sheet.error(line, problem, "Use one decimal mark throughout, and none for thousands.")


def _first_lines(cells: list[str], lines: list[int]) -> dict[str, int]:
    """Each different cell, with the line on which it first stands."""
    first: dict[str, int] = {}
    for cell, line in zip(cells, lines, strict=True):
        first.setdefault(cell, line)
    return first
