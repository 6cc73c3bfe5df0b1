"""Dates in a table, as spreadsheets and databases spell them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from gridloom.model.errors import InputError

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_LOOKS = re.compile(rf"(?i)\d{{1,4}}([-/.]) ?\d{{1,2}}\1 ?\d{{1,4}}(?![\d.])|(\d{{1,2}}[-. ]+)?{_MONTH}[-., ]+\d")
_CLOCK = re.compile(r"[ ,T]+([01]?\d|2[0-4]):([0-5]\d)(?::([0-5]\d))?\s*([AP]M)?$", re.IGNORECASE)
_ORDERS = (
    ("%Y %m %d",),
    ("%d %m %Y", "%d %m %y"),
    ("%m %d %Y", "%m %d %y"),
)
_IN_WORDS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_REMEDY = "Write dates like 2024-03-01 or 2024-03-01 14:30."


def looks_like_date(cell: str) -> bool:
    return _LOOKS.match(cell) is not None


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
    """Each of a file's dates, given with its line. They must agree on whether the day or the month comes first."""
    orders: list[tuple[tuple[str, ...], dict[str, float]]] = [(order, {}) for order in _ORDERS]
    for cell, line in lines.items():
        if re.match(r"\d\d-\d\d-\d\d(?!\d)", cell):
            raise InputError(f"in '{cell}', the year could come first or last", _REMEDY, file, f"line {line}")
        reading = _reading(cell)
        found = [(order, known, seconds) for order, known in orders if (seconds := reading(order)) is not None]
        if not found:
            raise InputError(f"{cell!r:.40} is not a date, or not one like those above", _REMEDY, file, f"line {line}")
        for _, known, seconds in found:
            known[cell] = seconds
        orders = [(order, known) for order, known, _ in found]
    for cell, line in lines.items() if len(orders) > 1 else ():
        # Points part day, month and year in that order wherever they are used.
        if orders[0][1][cell] != orders[-1][1][cell] and "." not in cell:
            raise InputError(f"in '{cell}', the day or the month could come first", _REMEDY, file, f"line {line}")
    return orders[0][1]


def _reading(cell: str) -> Callable[[tuple[str, ...]], float | None]:
    try:
        certain = parse_date(cell)
    except InputError:
        return lambda order: _spelt(cell, order)
    return lambda order: certain


def _spelt(cell: str, order: tuple[str, ...]) -> float | None:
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
