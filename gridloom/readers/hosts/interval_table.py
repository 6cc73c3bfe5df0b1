"""Availability as a plain table: on each row, a host and a span of time in which it is on."""

from __future__ import annotations

import math
import re

from gridloom.model.errors import InputError
from gridloom.model.units import parse_time
from gridloom.readers.hosts.traces import Node, Trace, make_trace
from gridloom.readers.tables.columns import EMPTY, Columns, Form
from gridloom.readers.tables.sheet import Sheet
from gridloom.readers.warnings import remark

_HOSTS = (r"(host|node|machine|computer|pc)([ _-]?name)?", r"(host|node|machine|computer|pc)[ _-]?id", "name", "id")
"""Headings of the column of hosts. Beside an earlier one, `id` only numbers the rows."""
_STATES = {
    **dict.fromkeys(("1", "1.0", "on", "up", "yes", "true", "available", "online"), 1.0),
    **dict.fromkeys(("0", "0.0", "off", "down", "no", "false", "unavailable", "offline"), 0.0),
}


def _state(cell: object) -> float:
    state = _STATES.get(str(cell).lower().replace(",", "."))
    if state is None:
        raise InputError(f"{cell!r:.40} is not known", "Write on or off, or 1 or 0.")
    return state


FORM = Form(
    "A table of intervals",
    {
        "start": (r"(start|begin)s?([ _-]?(time|date))?|from|since", parse_time),
        "end": (r"(end|stop)s?([ _-]?(time|date))?|to|until", parse_time),
        "length": (r"length|duration", parse_time),
        "state": (r"state|status|available|type", _state),
    },
    "|".join([*_HOSTS, r"no\.?|#|"]),
)


def is_interval_table(sheet: Sheet) -> bool:
    return "start" in (names := FORM.names(sheet)) and bool(names & {"end", "length"})


def read_interval_table(sheet: Sheet) -> Trace:
    for heading in filter(re.compile("(?i)date|day|weekday").fullmatch, sheet.header):
        remedy = "Put the date into start and end, as in 2024-03-01 14:30, or count hours from the first day."
        raise sheet.error(sheet.header_line, f"the column '{heading}' cannot stand apart from the times", remedy)
    table = Columns(sheet, FORM, ("start", "end"))
    if not table.lines:
        raise InputError("the table has no intervals", "Give one on each row, below the header.", sheet.file)
    starts = table.required("start")
    states = table.required("state") if "state" in table.cells else [1.0] * len(starts)
    nodes: dict[str, Node] = {}
    rows = zip(table.lines, _hosts(table), starts, _ends(table, starts), states, strict=True)
    for line, name, start, end, on in rows:
        if end < start:
            raise sheet.error(line, "the interval ends before it starts", "Split one that passes midnight in two.")
        if start >= 1e100 or 1e100 <= end < math.inf:
            raise sheet.error(line, "the time is too large", "Write never for an interval without an end.")
        node = nodes.get(name.casefold()) or nodes.setdefault(name.casefold(), Node(name, line))
        node.add(bool(on), start, end)
    return make_trace(list(nodes.values()), sheet.file, table.warnings, "dates" if table.dated else "run")


def _ends(table: Columns, starts: list[float]) -> list[float]:
    """An end counts before a length beside it."""
    name = "end" if "end" in table.cells else "length"
    values = table.values(name, endless=True)
    table.doubt_seconds(name, values)
    if None in values:
        problem = f"an interval with no {name} lasts for ever ({values.count(None):,} in all)"
        line = table.lines[values.index(None)]
        table.warnings.append(remark(table.sheet.file, line, problem, "Write never to say so."))
    if name == "length":
        return [math.inf if value is None else start + value for start, value in zip(starts, values, strict=True)]
    if len(table.dated) == 1 and any(value is not None and value < math.inf for value in values):
        problem = "one of start and end holds dates, and the other does not"
        raise table.sheet.error(table.sheet.header_line, problem, "Write both alike, or call the second 'length'.")
    return [math.inf if value is None else value for value in values]


def _hosts(table: Columns) -> list[str]:
    """Without a column of hosts, all rows are of one."""
    sheet = table.sheet
    places = [k for pattern in _HOSTS for k in table.labels if re.fullmatch(pattern, sheet.header[k], re.IGNORECASE)]
    if not places:
        if len(sheet.header) > len(table.places):
            remedy = "Call their column 'host'. If all hosts are alike, remove the other columns."
            raise sheet.error(sheet.header_line, "no column names the hosts", remedy)
        return [""] * len(table.lines)
    for name, line in zip(table.labels[places[0]], table.lines, strict=True):
        if name.lower() in EMPTY:
            raise sheet.error(line, "the host is missing", "Name it on every row.")
    return table.labels[places[0]]
