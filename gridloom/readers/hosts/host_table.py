"""Reads a host table, which has one host on each row, under our column names or BOINC's."""

from __future__ import annotations

import math
import re
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

from gridloom.model.errors import InputError, located
from gridloom.model.hosts.host import Gpus, parse_cores, parse_disk, parse_gpu_kind, parse_gpus, parse_memory
from gridloom.model.settings import positive
from gridloom.model.units import parse_bandwidth, parse_fraction, parse_number, parse_speed, parse_time
from gridloom.readers.boinc import host_export
from gridloom.readers.boinc.host_columns import TARGETS
from gridloom.readers.boinc.markup import root_tag
from gridloom.readers.diagnostics import warning_at
from gridloom.readers.hosts import boinc_hosts
from gridloom.readers.hosts.host_list import HostTable
from gridloom.readers.kinds import HOSTS, SACCT, misplaced, reads, recognise
from gridloom.readers.tables.columns import Columns
from gridloom.readers.tables.schema import Schema
from gridloom.readers.tables.table import Table
from gridloom.readers.text import MB, read_text

LIMIT_BYTES = 500 * MB
TIMES = ("joins", "leaves")

_NUMBERS = {
    "speed": ("speed", positive(parse_speed)),
    "cores": ("cores", parse_cores),
    "memory": ("memory", parse_memory),
    "disk": ("disk( space)?", parse_disk),
    "bandwidth": ("bandwidth|download( bandwidth)?", positive(parse_bandwidth)),
    "upload": ("upload( bandwidth)?", positive(parse_bandwidth)),
    "on_fraction": ("on ?fraction", parse_fraction),
    "joins": ("joins", parse_time),
    "leaves": ("leaves", parse_time),
}
_OTHERS = {
    "gpus": ("gpus|gpu count", parse_gpus),
    "gpu_speed": ("gpu ?speed", parse_speed),
    "gpu_kind": ("gpu ?kind", parse_number),
    "user": ("(user|owner)( ?(id|name))?", parse_number),
}
SCHEMA = Schema(
    {**_NUMBERS, **_OTHERS, **boinc_hosts.COLUMNS},
    labels=r"(host ?)?(id|name|host|no\.?|#|)",
    ignored=boinc_hosts.OTHER_COLUMNS,
    exact=("disk", "upload", "gpus", "gpu_speed", "gpu_kind", "user", "p_ncpus", "p_ngpus", *boinc_hosts.DATES),
)
_UNLIMITED = ("memory", "disk", "bandwidth", "upload", "leaves")
_TOO_SMALL = {
    "speed": (1e6, "flop/s", "GFLOPS"),
    "gpu_speed": (1e6, "flop/s", "GFLOPS"),
    "memory": (1e6, "bytes", "GB"),
    "disk": (1e6, "bytes", "GB"),
    "bandwidth": (2e3, "bytes/s", "Mbps"),
    "upload": (2e3, "bytes/s", "Mbps"),
}
"""A median below this means that the unit was left out. With it, the default unit and the one to suggest."""


def is_host_table(text: str, path: Path) -> bool:
    """Whether it names a column that no list of speeds or table of intervals has."""
    return bool({*Table(text, path, SCHEMA).names} - {"speed", "user", *boinc_hosts.DATES, ""})


@reads(HOSTS)
def read_hosts(path: Path) -> HostTable:
    """A host table or a BOINC project's export, whichever the file is."""
    root = root_tag(path)
    if root in host_export.ROOTS:
        return boinc_hosts.read_host_export(path)
    if recognise(path) == SACCT:  # It has a column NCPUS too.
        raise misplaced(path, SACCT, HOSTS)
    if root:
        remedy = "Give a host table, or a BOINC project's stats/host.gz."
        raise InputError(f"this XML file holds <{root:.40}>, not <hosts>", remedy, path)
    return read_host_table(path)


def read_host_table(path: Path) -> HostTable:
    table = Table(read_text(path, LIMIT_BYTES), path, SCHEMA)
    if not table.header:
        remedy = f"Begin with a header that names any of {', '.join(SCHEMA.columns)}, and give one host a row."
        raise InputError("no line names a column of a host table", remedy, path)
    columns = Columns(table, (*TIMES, *boinc_hosts.DATES))
    count, dated = len(columns.lines), columns.dated & {*TIMES}
    if not count:
        raise InputError("the table has no hosts", "Give one host a row, below the header.", path)
    values: dict[str, Sequence[float | None]] = {
        name: columns.values(name, infinite=name in _UNLIMITED) for name in filter(table.has, _NUMBERS)
    }
    _check_units(table, values)
    for name in filter(table.has, TIMES):
        columns.warn_if_not_seconds(name, values[name])
    for joins, leaves, line in zip(values.get("joins", ()), values.get("leaves", ()), columns.lines, strict=False):
        if len(dated) != 1 and joins is not None and leaves is not None and leaves < joins:
            raise table.error(line, "the host leaves before it joins", "Leave the cell empty for a host that stays.")
    labels: list[Sequence[str]] = [cells for place, cells in columns.labels.items() if table.header[place]]
    users = list(map(_user, columns.texts("user"))) if table.has("user") else None
    from_boinc = _boinc_columns(columns)
    hosts = HostTable(count, values, dated, labels, _gpus(columns), users, columns.warnings)
    return boinc_hosts.with_boinc_columns(hosts, columns, from_boinc) if from_boinc else hosts


def _user(cell: str) -> str:
    """A spreadsheet may write an id as 7.0. BOINC's id 0 is nobody."""
    user = whole[1] if (whole := re.fullmatch(r"(\d+)[.,]0", cell)) else cell
    return "" if user == "0" else user


def _boinc_columns(columns: Columns) -> list[str]:
    """Those of BOINC's columns that say what no other column does."""
    table, names = columns.table, []
    for name in filter(table.has, boinc_hosts.COLUMNS):
        if table.has(own := TARGETS.get(name, "gpus")):
            problem = f"the column {name} is not read, since the table has {own}"
            columns.warnings.append(warning_at(table.file, table.header_line, problem, "Remove one."))
        else:
            names.append(name)
    if "p_gpu_fpops" in names and not {"p_ngpus", "coprocs"} & {*names}:
        raise table.error(table.header_line, "p_gpu_fpops is the speed of all of a host's GPUs", "Add p_ngpus.")
    return names


def _gpus(columns: Columns) -> list[tuple[Gpus, ...] | None] | None:
    table, empty = columns.table, [None] * len(columns.lines)
    if not table.has("gpus"):
        for name in filter(table.has, ("gpu_speed", "gpu_kind")):
            raise table.error(table.header_line, f"there is a column {name}, but none for their number", "Add gpus.")
        return None
    speeds = columns.values("gpu_speed") if table.has("gpu_speed") else empty
    kinds = columns.texts("gpu_kind") if table.has("gpu_kind") else empty
    _check_units(table, {"gpu_speed": speeds})
    hosts: list[tuple[Gpus, ...] | None] = []
    for count, speed, kind, line in zip(columns.values("gpus"), speeds, kinds, columns.lines, strict=True):
        if count is None and (speed or kind):
            raise table.error(line, "the row describes GPUs, but gives no number of them", "Fill in gpus.")
        if count and speed == 0:
            raise table.error(line, "the GPUs have a speed of 0", "Give their peak speed, or leave the cell empty.")
        if count:
            with located(table.file, f"line {line}"):
                hosts.append((Gpus(parse_gpu_kind(kind) if kind else "", int(count), speed or 0.0),))
        else:
            hosts.append(None if count is None else ())
    return hosts


def _check_units(table: Table, columns: Mapping[str, Sequence[float | None]]) -> None:
    for name, (least, bare, usual) in _TOO_SMALL.items():
        given = [value for value in columns.get(name, ()) if value and value < math.inf]
        if given and statistics.median(given) < least:
            problem = f"the median {name} is only {statistics.median(given):g} {bare}"
            raise table.error(table.header_line, problem, f"Give the unit in the header, as in '{name} ({usual})'.")
    if (
        table.units.get("on_fraction") == "%"
        and 0 < max(filter(None, columns.get("on_fraction", ())), default=0) <= 0.01
    ):
        raise table.error(table.header_line, "no on_fraction is above 1 %", "For fractions, take % out of the header.")
