"""SimGrid profiles: a time and a value on each line, and perhaps a line that makes them repeat."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from gridloom.model.errors import InputError
from gridloom.model.profile import Profile
from gridloom.readers.tables.table import Table
from gridloom.readers.text import MB, read_text
from gridloom.readers.warnings import remark

LIMIT_BYTES = 200 * MB
LARGEST = 1e150
"""So that a time by a value is finite."""

KEYWORDS = re.compile(r'[\s"]*(loop|periodicity|period\W*\d|repeat|stochastic|(det|norm|unif|exp)\W+\d)', re.IGNORECASE)
COLUMNS = {"time": r"(t|time|timestamp|date|seconds)(_\w+)?", "value": r"(value|speed|factor|state|avail\w*)(_.*)?"}

_TO_GAPS = str.maketrans("\t", " ", "0123456789.")
_TO_COMMAS = str.maketrans(" \t\n", ",,,")
_REPEAT = re.compile(r"(loop[ _]?after|periodicity)[\s:=]+(\S+)", re.IGNORECASE)
_STOCHASTIC = re.compile(r"\b(stochastic|det|norm(al)?|gauss(ian)?|unif(orm)?|exp(onential)?)\b", re.IGNORECASE)
_OTHER_UNIT = re.compile(r"(?i)(time|date)[\s_(\[]+(in\s)?(ms|us|milli\w+|min\w*|h|hours?|d|days?)\b|[(\[]%|percent")

_Repeat = tuple[int, str, float]
"""The line that makes a profile repeat, its keyword and its seconds."""


class Pattern(NamedTuple):
    """A checked profile, before the value that holds until its first point is known."""

    times: list[float]
    values: list[float]
    period: float
    warnings: list[str]

    @property
    def facts(self) -> dict[str, object]:
        span = {"first_s": self.times[0], "last_s": self.times[-1], "period_s": self.period or None}
        return {"points": len(self.times), **span, "min": min(self.values), "max": max(self.values)}

    def profile(self, initial: float = 1.0) -> Profile:
        if initial >= LARGEST:
            raise InputError(f"the initial value {initial:g} is too large", "Make it smaller.")
        return Profile.of_columns(self.times, self.values, self.period, initial)


def read_profile(path: Path, old: bool = False) -> Pattern:
    return parse_pattern(read_text(path, LIMIT_BYTES), path, old=old)


def parse_pattern(text: str, file: Path, first_line: int = 1, periodicity: float = 0.0, old: bool = False) -> Pattern:
    """Reads a profile's text.

    `periodicity` is that of an enclosing <trace>. With `old`, a periodicity is the wait after the last point, as
    it was for platforms of version 3.
    """
    repeat = (first_line, "periodicity", periodicity) if periodicity else None
    if plain := _plain_columns(text):
        (times, values), warnings = plain, []
    else:
        table = Table(text, file, first_line, KEYWORDS)
        times, values, repeat = _read_rows(table, repeat)
        warnings = table.skipped()
        if not times:
            raise table.error(first_line, "the profile has no points", "Write a time and a value on each line.")
    period = 0.0 if repeat is None else _period(repeat, times[-1], old, file, warnings)
    if max(times[-1], period, max(values)) >= LARGEST:
        raise InputError("a number of the profile is too large", f"Keep each below {LARGEST:g}.", file)
    return Pattern(times, values, period, warnings)


def _plain_columns(text: str) -> tuple[list[float], list[float]] | None:
    """The quick way for nothing but bare rows in order, as programs write millions: JSON's parser reads the numbers."""
    body = text.strip()
    gaps = body.translate(_TO_GAPS)
    if gaps == " \n" * (len(gaps) // 2) + " ":
        with suppress(msgspec.DecodeError):
            numbers = msgspec.json.decode(f"[{body.translate(_TO_COMMAS)}]", type=list[float])
            times = numbers[::2]
            if times == sorted(times):
                return times, numbers[1::2]
    return None


def _read_rows(table: Table, repeat: _Repeat | None) -> tuple[list[float], list[float], _Repeat | None]:
    time_at, value_at, width = _layout(table)
    times: list[float] = []
    values: list[float] = []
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
        if times and time < times[-1]:
            problem = f"the time goes back from {times[-1]:g} s to {time:g} s"
            raise table.error(line, problem, "Times count from the start of the run: put the lines in order.")
        times.append(time)
        values.append(table.number(cells[value_at], line, "value"))
    return times, values, repeat


def _period(repeat: _Repeat, last: float, old: bool, file: Path, warnings: list[str]) -> float:
    line, keyword, amount = repeat
    if keyword != "periodicity":
        return last + amount
    if amount == 0:
        remedy = "Remove it, or write LOOPAFTER 0 to repeat at once."
        raise InputError("a periodicity of 0 is ambiguous", remedy, file, f"line {line}")
    if old:
        problem = "under a version 3 platform, the periodicity is the wait after the last point"
        warnings.append(remark(file, line, f"{problem}: {last + amount:g} s in all", "LOOPAFTER says so plainly."))
        return last + amount
    if amount < last:
        problem = f"the periodicity of {amount:g} s ends before the last point, at {last:g} s"
        remedy = f"Give the whole period, or write LOOPAFTER {amount:g} if it is the wait after the last point."
        raise InputError(problem, remedy, file, f"line {line}")
    return amount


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


def _repeat_line(table: Table, line: int, cells: list[str]) -> _Repeat:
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
