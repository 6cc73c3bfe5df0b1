"""Parses dates, as spreadsheets and databases write them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.readers.diagnostics import error_at

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(rf"(?i)\d{{1,4}}([-/.]) ?\d{{1,2}}\1 ?\d{{1,4}}(?![\d.])|(\d{{1,2}}[-. ]+)?{_MONTH}[-., ]+\d")
_CLOCK = re.compile(r"[ ,T]+([01]?\d|2[0-4]):([0-5]\d)(?::([0-5]\d))?\s*([AP]M)?$", re.IGNORECASE)
_ORDERS = (("%Y %m %d",), ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y"))
_IN_WORDS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_REMEDY = "Write dates like 2024-03-01 or 2024-03-01 14:30."


def looks_like_date(cell: str) -> bool:
    return _DATE.match(cell) is not None


def parse_date(value: object) -> float:
    """Seconds since 1970, from a TOML date or one written the same way. Without a zone, it is taken as UTC."""
    try:
        moment = datetime.fromisoformat(value.isoformat() if isinstance(value, date) else str(value).strip())
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except ValueError:
        raise InputError(f"{value!r:.80} is not a date", _REMEDY) from None


def format_date(seconds: float) -> str:
    return f"{datetime(1970, 1, 1) + timedelta(seconds=seconds):%Y-%m-%d %H:%M}"


def read_dates(lines: Mapping[str, int], file: Path) -> dict[str, float]:
    """Parses a file's dates, each given with its line. They must agree on whether the day or the month comes first."""
    readings: dict[tuple[str, ...], dict[str, float]] = {order: {} for order in _ORDERS}
    for cell, line in lines.items():
        if re.match(r"\d\d-\d\d-\d\d(?!\d)", cell):
            raise error_at(file, line, f"in '{cell}', the year could come first or last", _REMEDY)
        try:
            found = dict.fromkeys(readings, parse_date(cell))
        except InputError:
            found = {order: seconds for order in readings if (seconds := _parse_in_order(cell, order)) is not None}
        if not found:
            raise error_at(file, line, f"{cell!r:.40} is not a date, or not one like those above", _REMEDY)
        readings = {order: readings[order] for order in found}
        for order, seconds in found.items():
            readings[order][cell] = seconds
    first, *others = readings.values()
    for cell, line in lines.items():
        # Wherever dates are written with points, the day comes first.
        if others and first[cell] != others[-1][cell] and "." not in cell:
            raise error_at(file, line, f"in '{cell}', the day or the month could come first", _REMEDY)
    return first


def _parse_in_order(cell: str, order: tuple[str, ...]) -> float | None:
    seconds = 0
    if clock := _CLOCK.search(cell):
        if clock[4] and int(clock[1]) > 12:
            return None
        hours = int(clock[1]) % 12 + 12 * (clock[4].upper() == "PM") if clock[4] else int(clock[1])
        seconds = 3600 * hours + 60 * int(clock[2]) + int(clock[3] or 0)
    words = " ".join(re.findall(r"\w+", cell[: clock.start()] if clock else cell))
    for layout in (*order, *_IN_WORDS):
        try:
            return datetime.strptime(words, layout).replace(tzinfo=UTC).timestamp() + seconds
        except ValueError:
            continue
    return None
