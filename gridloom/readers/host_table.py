"""An operator's own hosts: a table with one host a row."""

from __future__ import annotations

import math
import re
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.model.hosts import MAX_HOSTS, parse_cores, parse_memory
from gridloom.model.settings import positive
from gridloom.model.units import parse_bandwidth, parse_fraction, parse_speed, parse_time
from gridloom.readers.dates import format_date, looks_like_date, read_dates
from gridloom.readers.sheet import Sheet, thousands_mark, without_thousands
from gridloom.readers.sheet_columns import check_marks, find_columns
from gridloom.readers.text import MB, read_text, remark

LIMIT_BYTES = 500 * MB
TIMES = ("joins", "leaves")

_PARSERS: dict[str, Callable[[object], float]] = {
    "speed": positive(parse_speed),
    "cores": parse_cores,
    "memory": parse_memory,
    "bandwidth": positive(parse_bandwidth),
    "on_fraction": parse_fraction,
    "joins": parse_time,
    "leaves": parse_time,
}
_NAME = re.compile(r"(speed|cores|memory|bandwidth|on[ _-]?fraction|joins|leaves)(?![^\W_])(.*)", re.IGNORECASE)
_LABEL = re.compile(r"(host[ _-]?)?(id|name|host|no\.?|#|)", re.IGNORECASE)
_EMPTY = frozenset(("", "-", "null", "\\n", "na", "n/a", "nan", "none"))
_ENDLESS = frozenset(("never", "unlimited", "inf"))
_TOO_SMALL = {"speed": (1e6, "flop/s", "GFLOPS"), "memory": (1e6, "bytes", "GB"), "bandwidth": (2e3, "bytes/s", "Mbps")}
"""Where the median of a column is below this, its unit has been left out."""
_NOT_SECONDS = (
    (0, 3600, "days or hours"),
    (36_000, 55_000, "a spreadsheet's day numbers"),
    (19_900_101, 20_991_232, "dates without hyphens"),
    (9e8, 3e9, "Unix times"),
)


@dataclass(frozen=True)
class HostTable:
    count: int
    columns: dict[str, list[float | None]]
    """None stands for an empty cell."""
    dated: frozenset[str]
    """The columns of dates, which hold seconds since 1970."""
    warnings: list[str]
    facts: dict[str, object]


def is_host_table(text: str, path: Path) -> bool:
    """Whether it names a column that no list of speeds has."""
    return any(name != "speed" for name, _ in filter(None, map(_column, Sheet(text, path, _knows).header)))


def read_host_table(path: Path) -> HostTable:
    sheet = Sheet(read_text(path, LIMIT_BYTES), path, _knows)
    if not sheet.header:
        remedy = f"Begin with a header that names any of {', '.join(_PARSERS)}, and give one host a row."
        raise InputError("no line names a column of a host table", remedy, path)
    places, warnings = find_columns(sheet, _PARSERS, _column, _LABEL, "A host table")
    lines: list[int] = []
    cells: dict[str, list[str]] = {name: [] for name in places}
    for line, row in sheet.rows():
        if len(lines) == MAX_HOSTS:
            raise sheet.error(line, f"there are over {MAX_HOSTS:,} hosts", "Keep a sample of them.")
        if all(cell.lower() in _EMPTY for cell in row):
            continue
        if not any(row[1:]) and len(row) > 1 and all(place for place, _ in places.values()):
            raise sheet.error(line, f"the row {row[0]!r:.40} has no values", "Begin it with # if it is a remark.")
        lines.append(line)
        for name, (place, _) in places.items():
            cells[name].append(row[place])
    if not lines:
        raise InputError("the table has no hosts", "Give one host a row, below the header.", path)
    distinct = {name: _first_lines(column, lines) for name, column in cells.items()}
    dated = frozenset(name for name in TIMES if any(map(looks_like_date, distinct.get(name, ()))))
    check_marks(sheet, [distinct[name] for name in distinct if name not in dated])
    known = {name: _values(sheet, name, places[name][1], distinct[name], name in dated) for name in places}
    dates = read_dates(
        {c: k for name in sorted(dated) for c, k in distinct[name].items() if c not in known[name]}, path
    )
    columns = {
        name: list(map((known[name] | dates if name in dated else known[name]).get, cells[name])) for name in cells
    }
    _check_units(sheet, columns)
    if (
        places.get("on_fraction", (0, ""))[1] == "%"
        and 0 < max(filter(None, columns["on_fraction"]), default=0) <= 0.01
    ):
        raise sheet.error(sheet.header_line, "no on_fraction is above 1 %", "For fractions, take % out of the header.")
    for name in TIMES:
        if name in places and name not in dated and not places[name][1]:
            warnings += _doubtful_times(sheet, name, known[name])
    if len(dated) != 1:
        _check_order(sheet, columns, lines)
    return HostTable(len(lines), columns, dated, warnings, _facts(len(lines), columns, dated))


def _column(heading: str) -> tuple[str, str] | None:
    """The column's name and its unit, from a heading such as "speed", "Speed (GFLOPS)" or "memory_gb"."""
    found = _NAME.fullmatch(heading)
    if found is None:
        return None
    name = "on_fraction" if found[1].lower().startswith("on") else found[1].lower()
    unit = found[2].strip(" _-,/:()[]").removeprefix("in ")
    try:
        _PARSERS[name](f"1 {unit}".strip())
    except InputError:
        return (name, unit) if re.fullmatch(r"\s*[(\[].*[)\]]", found[2]) else None
    return name, unit


def _knows(heading: str) -> bool:
    return _column(heading) is not None


def _first_lines(cells: list[str], lines: list[int]) -> dict[str, int]:
    """Each different cell, with the line on which it first stands."""
    first: dict[str, int] = {}
    for cell, line in zip(cells, lines, strict=True):
        first.setdefault(cell, line)
    return first


def _values(sheet: Sheet, name: str, unit: str, cells: dict[str, int], dated: bool) -> dict[str, float | None]:
    """The value of each cell that is not a date."""
    values: dict[str, float | None] = {}
    mark = thousands_mark(cells)
    for cell, line in cells.items():
        if cell.lower() in _EMPTY:
            values[cell] = None
        elif cell.lower() in _ENDLESS and name in ("memory", "bandwidth", "leaves"):
            values[cell] = math.inf
        elif not dated:
            text = without_thousands(cell, mark)
            try:
                values[cell] = _PARSERS[name](f"{text} {unit}" if unit and text[-1] in "0123456789." else text)
            except InputError as error:
                raise sheet.error(line, f"{name}: {error.problem}", error.remedy) from None
    return values


def _check_units(sheet: Sheet, columns: dict[str, list[float | None]]) -> None:
    for name, column in columns.items():
        given = [value for value in column if value and value < math.inf]
        if given and name in _TOO_SMALL and statistics.median(given) < _TOO_SMALL[name][0]:
            _, bare, usual = _TOO_SMALL[name]
            problem = f"the median {name} is only {statistics.median(given):g} {bare}"
            raise sheet.error(sheet.header_line, problem, f"Give the unit in the header, as in '{name} ({usual})'.")


def _doubtful_times(sheet: Sheet, name: str, values: dict[str, float | None]) -> list[str]:
    bare = [value for cell, value in values.items() if value and cell[-1].isdigit()]
    for low, high, other in _NOT_SECONDS:
        if bare and low <= min(bare) and max(bare) < high:
            problem = f"the numbers under {name} are read as seconds from the start, but could be {other}"
            remedy = f"Give the unit, as in '{name} (s)' or '{name} (d)', or write dates."
            return [remark(sheet.file, sheet.header_line, problem, remedy)]
    return []


def _check_order(sheet: Sheet, columns: dict[str, list[float | None]], lines: list[int]) -> None:
    for joins, leaves, line in zip(columns.get("joins", ()), columns.get("leaves", ()), lines, strict=False):
        if joins is not None and leaves is not None and leaves < joins:
            raise sheet.error(line, "the host leaves before it joins", "Leave the cell empty for a host that stays.")


def _facts(count: int, columns: dict[str, list[float | None]], dated: frozenset[str]) -> dict[str, object]:
    units = {"memory": "_bytes", "bandwidth": "_Bps", "joins": "_s", "leaves": "_s"}
    facts: dict[str, object] = {"hosts": count}
    for name in (name for name in _PARSERS if name in columns):
        given = [value for value in columns[name] if value is not None and value < math.inf]
        own: dict[str, object] = {"given": len(given)}
        if given and name in dated:
            own |= {"first": format_date(min(given)), "last": format_date(max(given))}
        elif given:
            figures = {"min": min(given), "mean": math.fsum(given) / len(given), "max": max(given)}
            own |= {key + units.get(name, ""): value for key, value in figures.items()}
        facts[name] = own
    return facts
