"""Parses whole columns of a table whose cells may be empty, or have units or dates."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence

from gridloom.model.errors import InputError, nearest
from gridloom.model.units import counted
from gridloom.readers.dates import looks_like_date, read_dates
from gridloom.readers.diagnostics import warning_at
from gridloom.readers.tables.numbers import thousands_separator
from gridloom.readers.tables.table import Table

MAX_ROWS = 5_000_000
EMPTY = frozenset(("", "-", "null", "\\n", "na", "n/a", "nan", "none"))
INFINITE = frozenset(("never", "unlimited", "inf"))

_CLOCK = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_NOT_SECONDS = (
    (0, 3600, "days or hours"),
    (36_000, 55_000, "a spreadsheet's day numbers"),
    (19_900_101, 20_991_232, "dates without hyphens"),
    (9e8, 3e9, "Unix times"),
)


class Columns:
    """A table's cells by column. Each distinct cell is parsed once, and an error names its first line."""

    def __init__(self, table: Table, times: Collection[str] = ()) -> None:
        """The columns named in `times` may hold dates."""
        self.table = table
        self.lines: list[int] = []
        self.cells: dict[str, list[str]] = {name: [] for name in table.places}
        self.labels: dict[int, list[str]] = {k: [] for k, h in enumerate(table.header) if table.schema.is_label(h)}
        """The columns that name or number the rows, by their places."""
        self.warnings = self._check_header()
        self._read_rows()
        self.dated = frozenset(name for name in times if any(map(looks_like_date, set(self.cells.get(name, ())))))
        dates = (item for name in sorted(self.dated) for item in self._first_lines(name).items())
        words = EMPTY | INFINITE
        self._dates = read_dates({cell: line for cell, line in dates if cell.lower() not in words}, table.file)

    def values(self, name: str, infinite: bool = False) -> list[float | None]:
        """None for an empty cell. A date is in seconds since 1970. `infinite` allows "never" and the like."""
        parsed: dict[str, float | None] = {}
        distinct = self._first_lines(name)
        thousands = "" if name in self.dated else thousands_separator(distinct)
        for cell, line in distinct.items():
            if cell.lower() in EMPTY:
                parsed[cell] = None
            elif cell.lower() in INFINITE and infinite:
                parsed[cell] = math.inf
            elif name in self.dated and cell in self._dates:
                parsed[cell] = self._dates[cell]
            else:
                parsed[cell] = self._parse(name, self.table.numbers.normalise(cell, line, distinct, thousands), line)
        return [parsed[cell] for cell in self.cells[name]]

    def required(self, name: str, default: float = math.nan) -> list[float]:
        """The values of a column that may have no empty cell, or else `default` for each row if it is absent."""
        if name not in self.cells:
            return [default] * len(self.lines)
        values = self.values(name)
        if None in values:
            line = self.lines[values.index(None)]
            raise self.table.error(line, f"the {name} is missing", "Fill in the cell, or remove the row.")
        return [value for value in values if value is not None]

    def texts(self, name: str) -> list[str]:
        """Cells that differ only in letter case are all spelt like the first. An empty one is ""."""
        spellings = dict.fromkeys(EMPTY, "")
        return [spellings.setdefault(cell.casefold(), cell) for cell in self.cells[name]]

    def warn_if_not_seconds(self, name: str, values: Sequence[float | None]) -> None:
        """For a column of times without a unit, whose numbers look like something else."""
        if name in self.dated or self.table.units[name]:
            return
        pairs = zip(self.cells[name], values, strict=True)
        bare = [value for cell, value in pairs if value and cell[-1].isdigit() and ":" not in cell]
        for low, high, other in _NOT_SECONDS:
            if bare and low <= min(bare) and max(bare) < high:
                problem = f"the numbers under {name} are read as seconds from the start, but could be {other}"
                remedy = f"Give the unit, as in '{name} (s)' or '{name} (d)', or write dates."
                self.warnings.append(warning_at(self.table.file, self.table.header_line, problem, remedy))

    def _parse(self, name: str, text: str, line: int) -> float:
        if clock := _CLOCK.fullmatch(text):  # A spreadsheet shows a length of time as 1:30:00.
            if not clock[3]:
                problem = f"{name}: '{text}' could be hours and minutes, or minutes and seconds"
                raise self.table.error(line, problem, f"Write {text}:00 for the first, or give a unit.")
            text = f"{3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3])} s"
        try:
            unit = self.table.units[name]
            return self.table.schema.columns[name][1](f"{text} {unit}" if unit and text[-1] in "0123456789." else text)
        except InputError as error:
            raise self.table.error(line, f"{name}: {error.problem}", error.remedy) from None

    def _check_header(self) -> list[str]:
        """Refuses repeated and misspelt headings. Returns a warning for the other unknown ones."""
        table, known = self.table, self.table.schema.columns
        for name in (name for name in table.names if name and name not in table.places):
            raise table.error(table.header_line, f"two columns give the {name}", "Remove or rename one.")
        unknown = [heading for k, heading in enumerate(table.header) if not table.names[k] and k not in self.labels]
        unknown = [heading for heading in unknown if not table.schema.is_ignored(heading)]
        missing = known.keys() - table.places.keys() - {*table.schema.exact}
        for heading in unknown:
            word = re.split(r"\s*[(\[]", heading)[0].lower()
            if meant := nearest(word, missing, 0.75):
                problem = f"the column {heading!r:.40} is not known"
                raise table.error(table.header_line, problem, f"Did you mean '{meant}'? If not, remove or rename it.")
        problem = f"these columns are not read: {', '.join(f'{heading!r:.40}' for heading in unknown[:8])}"
        remedy = f"The known ones are {', '.join(known)}."
        return [warning_at(table.file, table.header_line, problem, remedy)] if unknown else []

    def _read_rows(self) -> None:
        table, width = self.table, len(self.table.header)
        kept = [*((table.places[name], cells) for name, cells in self.cells.items()), *self.labels.items()]
        for line, row in table.rows(width):
            if len(row) > width:
                remedy = f"Name every column, and put a cell with {table.separator or ' '!r} in quotes."
                raise table.error(line, f"the row has {counted(len(row), 'cell')}, and the header {width}", remedy)
            if len(self.lines) == MAX_ROWS:
                raise table.error(line, f"there are over {MAX_ROWS:,} rows", "Keep only the part that you need.")
            if all(cell.lower() in EMPTY for cell in row):
                continue
            if not any(row[1:]) and not table.names[0]:
                raise table.error(line, f"the row {row[0]!r:.40} has no values", "Begin it with # if it is a comment.")
            self.lines.append(line)
            row += [""] * (width - len(row))
            for place, cells in kept:
                cells.append(row[place])

    def _first_lines(self, name: str) -> dict[str, int]:
        """Each distinct cell of a column, with the first line that has it."""
        first: dict[str, int] = {}
        for cell, line in zip(self.cells[name], self.lines, strict=True):
            first.setdefault(cell, line)
        return first
