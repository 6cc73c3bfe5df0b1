"""Reads SimGrid profiles: a time and a value on each line, and perhaps a line that makes them repeat."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from gridloom.model.errors import InputError
from gridloom.model.profile import Profile
from gridloom.model.units import parse_number
from gridloom.readers.diagnostics import error_at, warning_at
from gridloom.readers.kinds import reads
from gridloom.readers.tables.schema import Schema
from gridloom.readers.tables.table import Table
from gridloom.readers.text import MB, read_text

LIMIT_BYTES = 200 * MB
LARGEST = 1e150
"""Keeps the product of a time and a value finite."""

DIRECTIVE = re.compile(r'(?i)[\s"]*(loop|periodicity|period\W*\d|repeat|stochastic|(det|norm|unif|exp)\W+\d)')
SCHEMA = Schema(
    {
        "time": (r"(t|time|timestamp|date|seconds)(\W.*)?", parse_number),
        "value": (r"(value|speed|factor|state|avail\w*)(\W.*)?", parse_number),
    },
    positional=True,
    directive=DIRECTIVE,
)

_TO_SPACES = bytes.maketrans(b"\t", b" ")
_TO_COMMAS = bytes.maketrans(b" \t\n", b",,,")
_REPEAT = re.compile(r"(loop[ _]?after|periodicity)[\s:=]+(\S+)", re.IGNORECASE)
_STOCHASTIC = re.compile(r"\b(stochastic|det|norm(al)?|gauss(ian)?|unif(orm)?|exp(onential)?)\b", re.IGNORECASE)
_OTHER_UNIT = re.compile(r"(?i)(time|date)[\s_(\[]+(in\s)?(ms|us|milli\w+|min\w*|h|hours?|d|days?)\b|[(\[]%|percent")

_Repeat = tuple[int, str, float]
"""The line that makes a profile repeat, its keyword and its seconds."""


class ParsedProfile(NamedTuple):
    """A profile's checked points. It lacks the value before the first point, which the host or link gives."""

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


@reads("a profile")
def read_profile(path: Path, version3: bool = False) -> ParsedProfile:
    return parse_profile(read_text(path, LIMIT_BYTES), path, version3=version3)


def parse_profile(
    text: str, file: Path, first_line: int = 1, periodicity: float = 0.0, version3: bool = False
) -> ParsedProfile:
    """Reads a profile's text.

    `periodicity` is that of an enclosing <trace>. Under a platform of version 3, a periodicity is the wait after
    the last point.
    """
    repeat = (first_line, "periodicity", periodicity) if periodicity else None
    if plain := _plain_columns(text):
        (times, values), warnings = plain, []
    else:
        table = Table(text, file, SCHEMA, first_line)
        times, values, repeat = _read_rows(table, repeat)
        warnings = table.title_warnings()
        if not times:
            raise table.error(first_line, "the profile has no points", "Write a time and a value on each line.")
    period = 0.0 if repeat is None else _period(repeat, times[-1], version3, file, warnings)
    if max(times[-1], period, max(values)) >= LARGEST:
        raise InputError("a number of the profile is too large", f"Keep each below {LARGEST:g}.", file)
    return ParsedProfile(times, values, period, warnings)


def _plain_columns(text: str) -> tuple[list[float], list[float]] | None:
    """Fast path for the millions of sorted, bare rows that programs write: a JSON parser reads the numbers."""
    body = text.strip().encode()
    gaps = body.translate(_TO_SPACES, b"0123456789.")
    if gaps == b" \n" * (len(gaps) // 2) + b" ":
        with suppress(msgspec.DecodeError):
            numbers = msgspec.json.decode(b"[%b]" % body.translate(_TO_COMMAS), type=list[float])
            times = numbers[::2]
            if times == sorted(times):
                return times, numbers[1::2]
    return None


def _read_rows(table: Table, repeat: _Repeat | None) -> tuple[list[float], list[float], _Repeat | None]:
    for line, title in table.titles:
        if (line == table.header_line or len(title.split()) <= 3) and _OTHER_UNIT.search(title):
            raise table.error(line, f"the header {title!r:.60} names another unit", "Give seconds and plain factors.")
    time_at, value_at, width = 0, 1, 2
    swapped = table.places.get("time", 0) != 0 or table.places.get("value", 1) != 1
    if table.has("time", "value"):
        time_at, value_at, width = table.places["time"], table.places["value"], len(table.header)
    elif swapped and (table.separator or not table.header_is_comment):  # A comment such as "# CPU time" is no header.
        problem = f"the header {','.join(table.header)!r:.60} does not have the time first and the value second"
        raise table.error(table.header_line, problem, "Call the columns time and value.")
    times: list[float] = []
    values: list[float] = []
    for line, cells in table.rows(width):
        if len(cells) != width or DIRECTIVE.match(cells[0]) or cells[time_at][:1].isalpha():
            found = _repeat_line(table, line, cells)
            if repeat is not None:
                raise table.error(line, f"line {repeat[0]} already says how the profile repeats", "Keep one of them.")
            repeat = found
            continue
        time = table.numbers.parse(cells[time_at], line, "time")
        if times and time < times[-1]:
            problem = f"the time goes back from {times[-1]:g} s to {time:g} s"
            raise table.error(line, problem, "Times count from the start of the run: put the lines in order.")
        times.append(time)
        values.append(table.numbers.parse(cells[value_at], line, "value"))
    return times, values, repeat


def _period(repeat: _Repeat, last: float, version3: bool, file: Path, warnings: list[str]) -> float:
    line, keyword, amount = repeat
    if keyword != "periodicity":
        return last + amount
    if amount == 0:
        remedy = "Remove it, or write LOOPAFTER 0 to repeat at once."
        raise error_at(file, line, "a periodicity of 0 is ambiguous", remedy)
    if version3:
        problem = "under a version 3 platform, the periodicity is the wait after the last point"
        warnings.append(warning_at(file, line, f"{problem}: {last + amount:g} s in all", "LOOPAFTER says so plainly."))
        return last + amount
    if amount < last:
        problem = f"the periodicity of {amount:g} s ends before the last point, at {last:g} s"
        remedy = f"Give the whole period, or write LOOPAFTER {amount:g} if it is the wait after the last point."
        raise error_at(file, line, problem, remedy)
    return amount


def _repeat_line(table: Table, line: int, cells: list[str]) -> _Repeat:
    text = " ".join(cells).strip()
    if found := _REPEAT.fullmatch(text):
        return line, found[1].lower(), table.numbers.parse(found[2], line, found[1])
    if _STOCHASTIC.search(text):
        raise table.error(line, "STOCHASTIC profiles are not modelled", "List fixed times and values instead.")
    if cells[0][:1].isalpha():
        remedy = "The only other lines are 'LOOPAFTER seconds', 'PERIODICITY seconds' and comments that begin with #."
        raise table.error(line, f"{text!r:.60} is not a time and a value", remedy)
    raise table.wrong_width(line, cells, "a time and a value, or one value for each column of a header")
