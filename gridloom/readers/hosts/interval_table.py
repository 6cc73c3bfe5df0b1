"""Reads a table of intervals: each row gives a host and a span of time in which it is on."""

from __future__ import annotations

import math
import re
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.model.units import parse_time
from gridloom.readers.diagnostics import warning_at
from gridloom.readers.hosts.traces import Node, Trace, make_trace
from gridloom.readers.tables.columns import EMPTY, Columns
from gridloom.readers.tables.schema import Schema, spaced
from gridloom.readers.tables.table import Table

_HOSTS = ("(host|node|machine|computer|pc)( ?name)?", "(host|node|machine|computer|pc) ?id", "name", "id")
"""Headings of the column of hosts, the best first. Beside a better one, `id` only numbers the rows."""
_STATES = {
    **dict.fromkeys(("1", "1.0", "on", "up", "yes", "true", "available", "online"), 1.0),
    **dict.fromkeys(("0", "0.0", "off", "down", "no", "false", "unavailable", "offline"), 0.0),
}


def _parse_state(cell: object) -> float:
    state = _STATES.get(str(cell).lower().replace(",", "."))
    if state is None:
        raise InputError(f"{cell!r:.40} is not known", "Write on or off, or 1 or 0.")
    return state


SCHEMA = Schema(
    {
        "start": ("(start|begin)s?( ?(time|date))?|from|since", parse_time),
        "end": ("(end|stop)s?( ?(time|date))?|to|until", parse_time),
        "length": ("length|duration", parse_time),
        "state": ("state|status|available|type", _parse_state),
    },
    labels="|".join([*_HOSTS, r"no\.?|#|"]),
)


def read_interval_table(text: str, path: Path) -> Trace:
    table = Table(text, path, SCHEMA)
    for heading in filter(re.compile("(?i)date|day|weekday").fullmatch, table.header):
        remedy = "Put the date into start and end, as in 2024-03-01 14:30, or count hours from the first day."
        raise table.error(table.header_line, f"the column '{heading}' cannot stand apart from the times", remedy)
    columns = Columns(table, ("start", "end"))
    if not columns.lines:
        raise InputError("the table has no intervals", "Give one on each row, below the header.", path)
    starts, states = columns.required("start"), columns.required("state", default=1.0)
    nodes: dict[str, Node] = {}
    rows = zip(columns.lines, _hosts(table, columns), starts, _ends(table, columns, starts), states, strict=True)
    for line, name, start, end, on in rows:
        if end < start:
            raise table.error(line, "the interval ends before it starts", "Split one that passes midnight in two.")
        if start >= 1e100 or 1e100 <= end < math.inf:
            raise table.error(line, "the time is too large", "Write never for an interval without an end.")
        node = nodes.get(name.casefold()) or nodes.setdefault(name.casefold(), Node(name, line))
        node.add(bool(on), start, end)
    return make_trace(list(nodes.values()), path, columns.warnings, "dates" if columns.dated else "run")


def _ends(table: Table, columns: Columns, starts: list[float]) -> list[float]:
    """If the table has both an end and a length, the end counts."""
    name = "end" if table.has("end") else "length"
    values = columns.values(name, infinite=True)
    columns.warn_if_not_seconds(name, values)
    if None in values:
        problem = f"an interval with no {name} lasts for ever ({values.count(None):,} in all)"
        line = columns.lines[values.index(None)]
        columns.warnings.append(warning_at(table.file, line, problem, "Write never to say so."))
    if name == "length":
        return [math.inf if value is None else start + value for start, value in zip(starts, values, strict=True)]
    if len(columns.dated) == 1 and any(value is not None and value < math.inf for value in values):
        problem = "one of start and end holds dates, and the other does not"
        raise table.error(table.header_line, problem, "Write both alike, or call the second 'length'.")
    return [math.inf if value is None else value for value in values]


def _hosts(table: Table, columns: Columns) -> list[str]:
    """Each row's host. Without such a column, all rows belong to one."""
    places = [k for host in _HOSTS for k in columns.labels if re.fullmatch(host, spaced(table.header[k]).lower())]
    if not places:
        if not all(table.names):
            remedy = "Call their column 'host'. If all hosts are alike, remove the other columns."
            raise table.error(table.header_line, "no column names the hosts", remedy)
        return [""] * len(columns.lines)
    for name, line in zip(columns.labels[places[0]], columns.lines, strict=True):
        if name.lower() in EMPTY:
            raise table.error(line, "the host is missing", "Name it on every row.")
    return columns.labels[places[0]]
