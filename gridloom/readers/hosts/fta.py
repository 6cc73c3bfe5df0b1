"""Reads the event table of a Failure Trace Archive (FTA) trace, which says when each node was available."""

from __future__ import annotations

from pathlib import Path

from gridloom.model.units import parse_number, parse_time
from gridloom.readers.diagnostics import warning_at
from gridloom.readers.hosts.traces import Node, Trace, make_trace
from gridloom.readers.tables.schema import Schema
from gridloom.readers.tables.table import Table

SCHEMA = Schema(
    {
        "node": ("node ?id", parse_number),
        "type": ("(event ?)?type", parse_number),
        "start": ("(event ?)?start( ?time)?", parse_time),
        "stop": ("(event ?)?(stop|end)( ?time)?", parse_time),
        "component": ("component ?id", parse_number),
        "platform": ("platform ?id", parse_number),
    },
    positional=True,
)
_REQUIRED = ("node", "type", "start", "stop")
_ARCHIVE_PLACES = {"component": 1, "node": 2, "platform": 3, "type": 5, "start": 6, "stop": 7}
_ARCHIVE_WIDTH = 9
_REMEDY = "Give an archive's event_trace.tab, or a table with the header host,start,end."


def has_event_header(table: Table) -> bool:
    return table.has(*_REQUIRED) and all(table.units[name] in ("", "s", "S") for name in _REQUIRED)


def read_event_table(text: str, path: Path) -> Trace:
    table = Table(text, path, SCHEMA)
    warnings, number = table.title_warnings(), table.numbers.parse
    places, width = _layout(table)
    node_at, type_at, start_at, stop_at = (places[name] for name in _REQUIRED)
    # The node id stands in for an absent column, since it then tells no two rows of a node apart.
    platform_at, component_at = places.get("platform", node_at), places.get("component", node_at)
    nodes: dict[tuple[str, str], Node] = {}
    components: dict[Node, str] = {}
    mixed = False
    for line, cells in table.rows(width):
        if len(cells) != width:
            raise table.wrong_width(line, cells, f"{width} values (NULL for one that is missing)")
        kind = cells[type_at]
        available = kind == "1" or (kind != "0" and number(kind, line, "event type"))
        if available not in (0, 1):
            raise table.error(line, f"the event type {kind:.40} is not known", "Write 1 for available, or else 0.")
        start, stop = number(cells[start_at], line, "start time"), number(cells[stop_at], line, "stop time")
        if not start <= stop < 1e100:
            problem = f"the event starts at {cells[start_at]:.40} and cannot stop at {cells[stop_at]:.40}"
            raise table.error(line, problem, "Correct or remove the row.")
        key = (cells[platform_at], cells[node_at])
        node = nodes.get(key)
        if node is None:
            if key[1].upper() in ("", "NULL"):
                raise table.error(line, "the node id is missing", "Give it on every row.")
            node = nodes[key] = Node(key[1], line)
            components[node] = cells[component_at]
        if components[node] != cells[component_at] and not mixed:
            mixed = True
            remedy = "A node counts as available while any of them is: keep one component's rows to replay it alone."
            warnings.append(warning_at(path, line, f"node {node.name} has rows of several components", remedy))
        node.add(available == 1, start, stop)
    if not nodes:
        raise table.error(0, "the trace has no rows", _REMEDY)
    return make_trace(list(nodes.values()), path, warnings, "archive")


def _layout(table: Table) -> tuple[dict[str, int], int]:
    """The places of the columns and their number: from the header, or else as the archive has them."""
    if has_event_header(table):
        return table.places, len(table.header)
    lacking = "a start and an end, nor each of node_id, event_type, event_start_time and event_stop_time once"
    table.refuse_header(lacking, _REMEDY)
    if (first := next(table.rows(), None)) and len(first[1]) < len(_REQUIRED):
        raise table.error(first[0], "no header says what the columns are", _REMEDY)
    return _ARCHIVE_PLACES, _ARCHIVE_WIDTH
