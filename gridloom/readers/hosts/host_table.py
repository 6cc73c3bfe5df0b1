"""An operator's own hosts: a table with one host a row."""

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
from gridloom.readers.tables.columns import Columns, Form
from gridloom.readers.tables.sheet import Sheet
from gridloom.readers.text import MB, read_text

LIMIT_BYTES = 500 * MB
TIMES = ("joins", "leaves")

FORM = Form(
    "A host table",
    {
        "speed": ("speed", positive(parse_speed)),
        "cores": ("cores", parse_cores),
        "memory": ("memory", parse_memory),
        "bandwidth": ("bandwidth", positive(parse_bandwidth)),
        "on_fraction": ("on[ _-]?fraction", parse_fraction),
        "joins": ("joins", parse_time),
        "leaves": ("leaves", parse_time),
    },
    r"(host[ _-]?)?(id|name|host|no\.?|#|)",
)
_TOO_SMALL = {"speed": (1e6, "flop/s", "GFLOPS"), "memory": (1e6, "bytes", "GB"), "bandwidth": (2e3, "bytes/s", "Mbps")}
"""Where the median of a column is below this, its unit has been left out."""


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
    return bool(FORM.names(FORM.sheet(text, path)) - {"speed"})


def read_host_table(path: Path) -> HostTable:
    sheet = FORM.sheet(read_text(path, LIMIT_BYTES), path)
    if not sheet.header:
        remedy = f"Begin with a header that names any of {', '.join(FORM.columns)}, and give one host a row."
        raise InputError("no line names a column of a host table", remedy, path)
    table = Columns(sheet, FORM, TIMES)
    count, dated = len(table.lines), table.dated
    if not count:
        raise InputError("the table has no hosts", "Give one host a row, below the header.", path)
    columns = {name: table.values(name, endless=name in ("memory", "bandwidth", "leaves")) for name in table.cells}
    _check_units(sheet, columns)
    if table.units.get("on_fraction") == "%" and 0 < max(filter(None, columns["on_fraction"]), default=0) <= 0.01:
        raise sheet.error(sheet.header_line, "no on_fraction is above 1 %", "For fractions, take % out of the header.")
    for name in (name for name in TIMES if name in columns):
        table.doubt_seconds(name, columns[name])
    if len(dated) != 1:
        _check_order(sheet, columns, table.lines)
    labels = [cells for place, cells in table.labels.items() if sheet.header[place]]
    return HostTable(count, columns, dated, labels, table.warnings, _facts(count, columns, dated))


def _check_units(sheet: Sheet, columns: dict[str, list[float | None]]) -> None:
    for name, column in columns.items():
        given = [value for value in column if value and value < math.inf]
        if given and name in _TOO_SMALL and statistics.median(given) < _TOO_SMALL[name][0]:
            _, bare, usual = _TOO_SMALL[name]
            problem = f"the median {name} is only {statistics.median(given):g} {bare}"
            raise sheet.error(sheet.header_line, problem, f"Give the unit in the header, as in '{name} ({usual})'.")


def _check_order(sheet: Sheet, columns: dict[str, list[float | None]], lines: list[int]) -> None:
    for joins, leaves, line in zip(columns.get("joins", ()), columns.get("leaves", ()), lines, strict=False):
        if joins is not None and leaves is not None and leaves < joins:
            raise sheet.error(line, "the host leaves before it joins", "Leave the cell empty for a host that stays.")


def _facts(count: int, columns: dict[str, list[float | None]], dated: frozenset[str]) -> dict[str, object]:
    units = {"memory": "_bytes", "bandwidth": "_Bps", "joins": "_s", "leaves": "_s"}
    facts: dict[str, object] = {"hosts": count}
    for name in (name for name in FORM.columns if name in columns):
        given = [value for value in columns[name] if value is not None and value < math.inf]
        own: dict[str, object] = {"given": len(given)}
        if given and name in dated:
            own |= {"first": format_date(min(given)), "last": format_date(max(given))}
        elif given:
            figures = {"min": min(given), "mean": math.fsum(given) / len(given), "max": max(given)}
            own |= {key + units.get(name, ""): value for key, value in figures.items()}
        facts[name] = own
    return facts
