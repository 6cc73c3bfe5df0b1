"""Measured host speeds: a list with one on each line, or a histogram with a count and a speed on each."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.readers.tables.table import Table
from gridloom.readers.text import MB, read_text
from gridloom.readers.warnings import remark

LIMIT_BYTES = 100 * MB
OUTLIER_GAP = 10.0
"""A few values are outliers if this factor parts them from all the others."""

_SPEED = r"(\w+_)?(speeds?|values?|power|[kmgt]?flops?|[kmgt]f|fpops)(_\w+)?"
_COUNT = r"(\w+_)?(counts?|hosts|machines|number|weights?|frequency)|n|(num|number|count)_\w+"
COLUMNS = {"count": _COUNT, "speed": _SPEED}


@dataclass(frozen=True)
class SpeedList:
    values: list[float]
    """In the file's own unit."""
    weights: list[float]
    """The number of hosts with each value."""
    warnings: list[str]
    facts: dict[str, object]


def read_speeds(path: Path) -> SpeedList:
    table = Table(read_text(path, LIMIT_BYTES), path)
    _settle_commas(table)
    first = list(islice(table.rows(), 2))
    if not first:
        raise InputError("the file has no speeds", "Write a speed, or a count and a speed, on each line.", path)
    count_at, speed_at, width = _layout(table, [cells for _, cells in first])
    lone = count_at is not None and len(first[0][1]) == 1 and len(first) > 1
    total_row = next(table.rows()) if lone else None
    lines: list[int] = []
    values: list[float] = []
    weights: list[float] = []
    for line, cells in islice(table.rows(width), lone, None):
        if len(cells) != width:
            raise table.wrong_width(
                line, cells, ("one speed", "a count and a speed", f"{width} values")[min(width, 3) - 1]
            )
        weight = 1.0 if count_at is None else float(table.count(cells[count_at], line, "count"))
        value = table.number(cells[speed_at], line, "speed")
        if weight and not 0 < value < 1e100:
            raise table.error(line, f"no host can have the speed {value:g}", "Mend or remove the line.")
        if weight:
            lines.append(line)
            values.append(value)
            weights.append(weight)
    if not values:
        raise InputError("every count is 0", "Give the number of hosts first on each line, then their speed.", path)

    hosts = math.fsum(weights)
    if total_row and table.count(total_row[1][0], total_row[0], "total") != hosts:
        raise table.error(
            total_row[0],
            f"the lone {total_row[1][0]:.40} should be the total, but the counts below it add up to {hosts:,.0f}",
            "Remove the line, or add its speed if it is a count.",
        )
    warnings = table.skipped() + _outliers(path, lines, values, weights)
    if len(weights) > 4 and weights == [weights[0] + k for k in range(len(weights))]:
        problem = "the counts rise by one on each line, like row numbers"
        warnings.append(remark(path, lines[0], problem, "They are used as weights: remove them if they are not."))
    facts: dict[str, object] = {
        "form": "list" if count_at is None else "histogram",
        "values": len(values),
        "hosts": int(hosts),
        "mean": _mean(values, weights),
        "min": min(values),
        "max": max(values),
    }
    return SpeedList(values, weights, warnings, facts)


def _settle_commas(table: Table) -> None:
    """A row such as 16,21 is a count and a speed, or one speed with a decimal comma. Only a header can tell."""
    if table.separator != "," or not all(re.fullmatch(r"\s*\d+(,\d+)?\s*", row) for row in table.sample):
        return
    if table.columns(COLUMNS):
        return
    named = table.columns({"speed": _SPEED})
    if named is None or named[1] != 1:
        line, cells = next(row for row in table.rows() if len(row[1]) == 2)
        raise table.error(
            line,
            f"'{','.join(cells)}' could be a count and a speed, or one speed with a decimal comma",
            "Add a first line that reads 'count,speed' or 'speed'.",
        )
    table.separator = ""


def _layout(table: Table, first_rows: list[list[str]]) -> tuple[int | None, int, int]:
    """The places of the count, if there is one, and of the speed; and the number of columns."""
    width = max(map(len, first_rows))
    named = table.columns(COLUMNS)
    if named and named[0]["count"] != named[0]["speed"]:
        places, size = named
        # A title can mention hosts and speeds too. One that is laid out as a header counts even above short rows.
        if size == width or (table.header(size) and (table.separator or size == 2)):
            return places["count"], places["speed"], size
    named = table.columns({"speed": _SPEED})
    if named and named[1] == width:
        # Another column of numbers could be counts under a name that is not known.
        others = [cell for k, cell in enumerate(first_rows[-1]) if k != named[0]["speed"]]
        if not any(re.fullmatch(r"[\d.,]+", cell) for cell in others):
            return None, named[0]["speed"], width
    header = table.header(width)
    if header and (width > 1 or table.columns({"count": _COUNT})):
        raise table.error(
            header.line,
            f"the header {header.text.strip()!r:.60} does not name a count and a speed",
            "Call the columns 'count' and 'speed', or keep the speeds alone. Begin a title with #.",
        )
    return (0, 1, 2) if width > 1 else (None, 0, 1)


def _mean(values: list[float], weights: list[float]) -> float:
    return math.fsum(value * weight for value, weight in zip(values, weights, strict=True)) / math.fsum(weights)


def _outliers(path: Path, lines: list[int], values: list[float], weights: list[float]) -> list[str]:
    size = len(values)
    order = sorted(range(size), key=values.__getitem__)
    odd: list[int] = []
    for few in range(1, max(2, size // 100) + 1):
        if size >= 2 * few + 2:
            if values[order[-few]] >= OUTLIER_GAP * values[order[-few - 1]]:
                odd += order[-few:]
            if values[order[few]] >= OUTLIER_GAP * values[order[few - 1]]:
                odd += order[:few]
    # A count of the other lines at the top of a list need not be far from the speeds.
    counts_rest = size > 2 and max(weights) == 1 and values[0] == size - 1
    suspects = set(odd) | ({0} if counts_rest else set())
    if not suspects:
        return []
    rest = [k for k in range(size) if k not in suspects]
    others = [values[k] for k in rest]
    named = sorted(suspects)
    subject = f"the speed {values[named[0]]:g}"
    if len(named) > 1:
        more = ", ".join(f"{values[k]:g} on line {lines[k]}" for k in named[1:5])
        subject += f" (like {more}{f' and {len(named) - 5:,} more' if len(named) > 5 else ''})"
    causes = [f"is far from the others, which run from {min(others):g} to {max(others):g}"] if odd else []
    if values[named[0]] == size - 1:
        causes.append("equals the number of other rows, so it may be their count")
    effect = f"{_mean(values, weights):.4g} as read and {_mean(others, [weights[k] for k in rest]):.4g} without"
    problem = f"{subject} {', and '.join(causes)}; the mean is {effect}"
    return [remark(path, lines[named[0]], problem, "It is kept: remove the line if it is not a speed.")]
