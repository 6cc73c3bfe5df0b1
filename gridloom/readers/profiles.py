"""SimGrid profiles: a time and a value on each line, and perhaps a line that makes them repeat."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gridloom.model.errors import InputError, located
from gridloom.model.profile import Profile
from gridloom.readers.table import Table
from gridloom.readers.text import MB, read_text, remark

LIMIT_BYTES = 200 * MB

KEYWORDS = re.compile(r'[\s"]*(loop|periodicity|period\W*\d|repeat|stochastic|(det|norm|unif|exp)\W+\d)', re.IGNORECASE)
COLUMNS = {"time": r"(t|time|timestamp|date|seconds)(_\w+)?", "value": r"(value|speed|factor|state|avail\w*)(_.*)?"}

_REPEAT = re.compile(r"(loop[ _]?after|periodicity)[\s:=]+(\S+)", re.IGNORECASE)
_STOCHASTIC = re.compile(r"\b(stochastic|det|norm(al)?|gauss(ian)?|unif(orm)?|exp(onential)?)\b", re.IGNORECASE)
_OTHER_UNIT = re.compile(r"(?i)(time|date)[\s_(\[]+(in\s)?(ms|us|milli\w+|min\w*|h|hours?|d|days?)\b|[(\[]%|percent")


class Pattern(NamedTuple):
    """A checked profile, before the value that holds until its first point is known."""

    points: list[tuple[float, float]]
    period: float
    warnings: list[str]


def read_profile(path: Path, initial: float = 1.0) -> Profile:
    pattern = parse_pattern(read_text(path, LIMIT_BYTES), path)
    with located(path):
        return checked_profile(pattern.points, pattern.period, initial)


def checked_profile(points: Sequence[tuple[float, float]], period: float = 0.0, initial: float = 1.0) -> Profile:
    """A profile from (time, value) pairs that have not been checked yet."""
    if not points:
        raise InputError("the profile has no points", "Give at least one time and value.")
    for what, number in (("period", period), ("initial value", initial)):
        if not _usable(number):
            raise InputError(f"the {what} {number!r:.40} is negative or not a finite number", "Make it 0 or more.")
    last = 0.0
    for k, (time, value) in enumerate(points, start=1):
        if not (_usable(time) and _usable(value)):
            raise InputError(f"point {k} is negative or not a finite number", "Make its time and value 0 or more.")
        if time < last:
            raise InputError(f"point {k} goes back in time, from {last:g} s to {time:g} s", "Put the points in order.")
        last = time
    if period and points[0][0] + period < last and not math.isclose(points[0][0] + period, last, rel_tol=1e-14):
        raise InputError(
            f"the period of {period:g} s is shorter than the {last - points[0][0]:g} s that the points span",
            "Lengthen the period, or leave it out.",
        )
    return Profile([(float(time), float(value)) for time, value in points], float(period), float(initial))


def _usable(number: object) -> bool:
    return isinstance(number, int | float) and 0 <= number < 1e150


def parse_pattern(text: str, file: Path, first_line: int = 1, periodicity: float = 0.0, old: bool = False) -> Pattern:
    """Reads a profile's text.

    `periodicity` is that of an enclosing <trace>. With `old`, a periodicity is the wait after the last point, as
    it was for platforms of version 3.
    """
    table = Table(text, file, first_line, KEYWORDS)
    time_at, value_at, width = _layout(table)
    points: list[tuple[float, float]] = []
    repeat = (first_line, "periodicity", periodicity) if periodicity else None
    for line, cells in table.rows(width):
        if len(cells) != width or KEYWORDS.match(cells[0]) or cells[time_at][:1].isalpha():
            found = _repeat_line(table, line, cells)
            if repeat is not None:
                raise table.error(
                    line, f"line {repeat[0]} already says how the profile repeats", "Keep one of the two."
                )
            repeat = found
            continue
        time = table.number(cells[time_at], line, "time")
        if points and time < points[-1][0]:
            raise table.error(
                line,
                f"the time goes back from {points[-1][0]:g} s to {time:g} s",
                "Times count from the start of the run: put the lines in order.",
            )
        points.append((time, table.number(cells[value_at], line, "value")))
    if not points:
        raise table.error(first_line, "the profile has no points", "Write a time and a value on each line.")
    if repeat is None:
        return Pattern(points, 0.0, table.skipped())
    line, keyword, amount = repeat
    last = points[-1][0]
    if keyword != "periodicity":
        return Pattern(points, last + amount, table.skipped())
    if amount == 0:
        raise table.error(line, "a periodicity of 0 is ambiguous", "Remove it, or write LOOPAFTER 0 to repeat at once.")
    if old:
        problem = (
            f"under a version 3 platform, the periodicity is the wait after the last point: {last + amount:g} s in all"
        )
        return Pattern(
            points, last + amount, [*table.skipped(), remark(file, line, problem, "LOOPAFTER says so plainly.")]
        )
    if amount < last:
        raise table.error(
            line,
            f"the periodicity of {amount:g} s ends before the last point, at {last:g} s",
            f"Give the whole period, or write LOOPAFTER {amount:g} if it is the wait after the last point.",
        )
    return Pattern(points, amount, table.skipped())


def _layout(table: Table) -> tuple[int, int, int]:
    """The places of the time and the value, and the number of columns."""
    header = table.header(2) or table.header(3)
    if header and _OTHER_UNIT.search(header.text):
        raise table.error(
            header.line, f"the header {header.text!r:.60} names another unit", "Give seconds and plain factors."
        )
    named = table.columns(COLUMNS)
    # A remark can mention time and speed too, but it has not one word for each value of a row.
    first = next((cells for _, cells in table.rows() if not KEYWORDS.match(cells[0])), [])
    if named and (named[1] == len(first) or (table.separator and table.header(named[1]))):
        return named[0]["time"], named[0]["value"], named[1]
    return 0, 1, 2


def _repeat_line(table: Table, line: int, cells: list[str]) -> tuple[int, str, float]:
    text = " ".join(cells).strip()
    if found := _REPEAT.fullmatch(text):
        return line, found[1].lower(), table.number(found[2], line, found[1])
    if _STOCHASTIC.search(text):
        raise table.error(line, "STOCHASTIC profiles are not modelled", "List fixed times and values instead.")
    if cells[0][:1].isalpha():
        raise table.error(
            line,
            f"{text!r:.60} is not a time and a value",
            "The only other lines are 'LOOPAFTER seconds', 'PERIODICITY seconds' and remarks that begin with #.",
        )
    raise table.wrong_width(line, cells, "a time and a value, or one value for each column of a header")
