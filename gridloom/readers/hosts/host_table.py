"""Reads a host table, which has one host on each row."""

from __future__ import annotations

import math
import statistics
from dataclasses import dataclass
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.model.hosts.host import parse_cores, parse_memory
from gridloom.model.settings import positive
from gridloom.model.units import parse_bandwidth, parse_fraction, parse_speed, parse_time
from gridloom.readers.dates import format_date
from gridloom.readers.tables.columns import Columns
from gridloom.readers.tables.schema import Schema
from gridloom.readers.tables.table import Table
from gridloom.readers.text import MB, read_text

LIMIT_BYTES = 500 * MB
TIMES = ("joins", "leaves")

SCHEMA = Schema(
    {
        "speed": ("speed", positive(parse_speed)),
        "cores": ("cores", parse_cores),
        "memory": ("memory", parse_memory),
        "bandwidth": ("bandwidth", positive(parse_bandwidth)),
        "on_fraction": ("on ?fraction", parse_fraction),
        "joins": ("joins", parse_time),
        "leaves": ("leaves", parse_time),
    },
    labels=r"(host ?)?(id|name|host|no\.?|#|)",
)
_TOO_SMALL = {"speed": (1e6, "flop/s", "GFLOPS"), "memory": (1e6, "bytes", "GB"), "bandwidth": (2e3, "bytes/s", "Mbps")}
"""A median below this means that the unit was left out. With it, the default unit and the one to suggest."""


@dataclass(frozen=True)
class HostTable:
    count: int
    columns: dict[str, list[float | None]]
    """None stands for an empty cell."""
    dated: frozenset[str]
    """The columns of dates, which hold seconds since 1970."""
    labels: list[list[str]]
    """The columns of names or ids."""
    warnings: list[str]
    facts: dict[str, object]


def is_host_table(text: str, path: Path) -> bool:
    """Whether it names a column that no list of speeds has."""
    return bool({*Table(text, path, SCHEMA).names} - {"speed", ""})


def read_host_table(path: Path) -> HostTable:
    table = Table(read_text(path, LIMIT_BYTES), path, SCHEMA)
    if not table.header:
        remedy = f"Begin with a header that names any of {', '.join(SCHEMA.columns)}, and give one host a row."
        raise InputError("no line names a column of a host table", remedy, path)
    columns = Columns(table, TIMES)
    count, dated = len(columns.lines), columns.dated
    if not count:
        raise InputError("the table has no hosts", "Give one host a row, below the header.", path)
    values = {name: columns.values(name, infinite=name in ("memory", "bandwidth", "leaves")) for name in table.places}
    _check_units(table, values)
    for name in filter(table.has, TIMES):
        columns.warn_if_not_seconds(name, values[name])
    for joins, leaves, line in zip(values.get("joins", ()), values.get("leaves", ()), columns.lines, strict=False):
        if len(dated) != 1 and joins is not None and leaves is not None and leaves < joins:
            raise table.error(line, "the host leaves before it joins", "Leave the cell empty for a host that stays.")
    labels = [cells for place, cells in columns.labels.items() if table.header[place]]
    return HostTable(count, values, dated, labels, columns.warnings, _facts(count, values, dated))


def _check_units(table: Table, columns: dict[str, list[float | None]]) -> None:
    for name, (least, bare, usual) in _TOO_SMALL.items():
        given = [value for value in columns.get(name, ()) if value and value < math.inf]
        if given and statistics.median(given) < least:
            problem = f"the median {name} is only {statistics.median(given):g} {bare}"
            raise table.error(table.header_line, problem, f"Give the unit in the header, as in '{name} ({usual})'.")
    if table.units.get("on_fraction") == "%" and 0 < max(filter(None, columns["on_fraction"]), default=0) <= 0.01:
        raise table.error(table.header_line, "no on_fraction is above 1 %", "For fractions, take % out of the header.")


def _facts(count: int, columns: dict[str, list[float | None]], dated: frozenset[str]) -> dict[str, object]:
    units = {"memory": "_bytes", "bandwidth": "_Bps", "joins": "_s", "leaves": "_s"}
    facts: dict[str, object] = {"hosts": count}
    for name in (name for name in SCHEMA.columns if name in columns):
        given = [value for value in columns[name] if value is not None and value < math.inf]
        own: dict[str, object] = {"given": len(given)}
        if given and name in dated:
            own |= {"first": format_date(min(given)), "last": format_date(max(given))}
        elif given:
            figures = {"min": min(given), "mean": math.fsum(given) / len(given), "max": max(given)}
            own |= {key + units.get(name, ""): value for key, value in figures.items()}
        facts[name] = own
    return facts
