"""Reads measured host speeds: a list with one on each line, or a histogram with a count and a speed on each."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.model.units import parse_number
from gridloom.readers.diagnostics import list_cases, warning_at
from gridloom.readers.kinds import reads
from gridloom.readers.tables.schema import Schema
from gridloom.readers.tables.table import Table
from gridloom.readers.text import MB, read_text

LIMIT_BYTES = 100 * MB
OUTLIER_GAP = 10.0
"""A few values are outliers if this factor separates them from all the others."""

SCHEMA = Schema(
    {
        "speed": (r"(.*\W)?(speeds?|values?|power|[kmgt]?flops?|[kmgt]f|fpops)(\W.*)?", parse_number),
        "count": (r"(.*\W)?(counts?|hosts|machines|number|weights?|frequency)|n|(num|number|count)\W.*", parse_number),
    },
    positional=True,
)


@dataclass(frozen=True)
class SpeedList:
    values: list[float]
    """In the file's own unit."""
    weights: list[float]
    """The number of hosts with each value."""
    warnings: list[str]
    facts: dict[str, object]


@reads("a speed list")
def read_speeds(path: Path) -> SpeedList:
    table = Table(read_text(path, LIMIT_BYTES), path, SCHEMA)
    if not table.sample:
        raise InputError("the file has no speeds", "Write a speed, or a count and a speed, on each line.", path)
    _resolve_commas(table)
    first = list(islice(table.rows(), 2))
    count_at, speed_at, width = _layout(table, [cells for _, cells in first])
    has_total = count_at is not None and len(first) > 1 and len(first[0][1]) == 1
    lines: list[int] = []
    values: list[float] = []
    weights: list[float] = []
    for line, cells in islice(table.rows(width), has_total, None):
        if len(cells) != width:
            expected = {1: "one speed", 2: "a count and a speed"}.get(width, f"{width} values")
            raise table.wrong_width(line, cells, expected)
        weight = 1.0 if count_at is None else float(table.numbers.parse_count(cells[count_at], line, "count"))
        value = table.numbers.parse(cells[speed_at], line, "speed")
        if weight and not 0 < value < 1e100:
            raise table.error(line, f"no host can have the speed {value:g}", "Correct or remove the line.")
        if weight:
            lines.append(line)
            values.append(value)
            weights.append(weight)
    if not values:
        raise InputError("every count is 0", "Give the number of hosts first on each line, then their speed.", path)

    hosts, (line, (total, *_)) = math.fsum(weights), first[0]
    if has_total and table.numbers.parse_count(total, line, "total") != hosts:
        problem = f"the lone {total:.40} should be the total, but the counts below it add up to {hosts:,.0f}"
        raise table.error(line, problem, "Remove the line, or add its speed if it is a count.")
    warnings = table.title_warnings() + _outliers(path, lines, values, weights)
    if len(weights) > 4 and weights == [weights[0] + k for k in range(len(weights))]:
        problem = "the counts rise by one on each line, like row numbers"
        warnings.append(warning_at(path, lines[0], problem, "They are used as weights: remove them if they are not."))
    facts: dict[str, object] = {
        "form": "list" if count_at is None else "histogram",
        "values": len(values),
        "hosts": int(hosts),
        "mean": _mean(values, weights),
        "min": min(values),
        "max": max(values),
    }
    return SpeedList(values, weights, warnings, facts)


def _resolve_commas(table: Table) -> None:
    """A row such as 16,21 is a count and a speed, or one speed with a decimal comma. Only a header can tell."""
    ambiguous = table.separator == "," and all(re.fullmatch(r"\s*\d+(,\d+)?\s*", row) for row in table.sample)
    if ambiguous and not table.has("count", "speed"):
        line, cells = next(row for row in table.rows() if len(row[1]) == 2)
        above = [text.split() for _, text in table.titles + table.comments if "," not in text]
        if not any({SCHEMA.column(word)[0] for word in words} - {""} == {"speed"} for words in above):
            problem = f"'{','.join(cells)}' could be a count and a speed, or one speed with a decimal comma"
            raise table.error(line, problem, "Add a first line that reads 'count,speed' or 'speed'.")
        table.separator = ""


def _layout(table: Table, first_rows: list[list[str]]) -> tuple[int | None, int, int]:
    """The places of the count, if there is one, and of the speed; and the number of columns."""
    width = max(map(len, first_rows), default=1)
    if table.has("count", "speed"):
        return table.places["count"], table.places["speed"], len(table.header)
    if table.has("speed") and len(table.header) == width:
        # Another column of numbers could be counts under a name that is not known.
        others = [cell for k, cell in enumerate(first_rows[-1]) if k != table.places["speed"]]
        if not any(re.fullmatch(r"[\d.,]+", cell) for cell in others):
            return None, table.places["speed"], width
    if width > 1 or table.names == ["count"]:
        table.refuse_header("a count and a speed", "Call the columns 'count' and 'speed', or keep the speeds alone.")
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
        subject = f"each of the speeds {list_cases([(lines[k], f'{values[k]:g}') for k in named])}"
    causes = [f"is far from the others, which run from {min(others):g} to {max(others):g}"] if odd else []
    if values[named[0]] == size - 1:
        causes.append("equals the number of other rows, so it may be their count")
    effect = f"{_mean(values, weights):.4g} as read and {_mean(others, [weights[k] for k in rest]):.4g} without"
    problem = f"{subject} {', and '.join(causes)}; the mean is {effect}"
    return [warning_at(path, lines[named[0]], problem, "It is kept: remove the line if it is not a speed.")]
