"""The event table of a Failure Trace Archive trace: when each node was available."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.readers.hosts.traces import Node, Trace, make_trace
from gridloom.readers.tables.table import Table
from gridloom.readers.warnings import remark

COLUMNS = {
    "node": r"node_?id",
    "type": r"(event_?)?type",
    "start": r"(event_?)?start(_?time)?(_s)?",
    "stop": r"(event_?)?(stop|end)(_?time)?(_s)?",
}
_OPTIONAL_COLUMNS = {"component": r"component_?id", "platform": r"platform_?id"}
_ARCHIVE_ORDER = {"component": 1, "node": 2, "platform": 3, "type": 5, "start": 6, "stop": 7}
_ARCHIVE_WIDTH = 9
_EITHER = "Give an archive's event_trace.tab, or a table with the header host,start,end."
_TYPES = {"0": False, "1": True}


def has_event_header(text: str, path: Path) -> bool:
    with suppress(InputError):
        return Table(text, path).columns(COLUMNS) is not None
    return False


def read_event_table(text: str, path: Path) -> Trace:
    table = Table(text, path)
    warnings = table.skipped()
    return make_trace(_read_nodes(table, warnings), path, warnings, "archive")


def _layout(table: Table) -> tuple[dict[str, int], int]:
    """The places of the columns and their number: from the header, or else as the archive has them."""
    names = COLUMNS
    if named := table.columns(names):
        for name, pattern in _OPTIONAL_COLUMNS.items():
            if wider := table.columns(names | {name: pattern}):
                names, named = names | {name: pattern}, wider
        return named
    first = next(table.rows(), None)
    if first and (header := table.header(len(first[1]))):
        raise table.error(
            header.line,
            "the header does not name a start and an end, nor each of node_id, event_type, event_start_time and "
            "event_stop_time once",
            _EITHER,
        )
    if first and len(first[1]) < len(COLUMNS):
        raise table.error(first[0], "no header says what the columns are", _EITHER)
    return _ARCHIVE_ORDER, _ARCHIVE_WIDTH


def _read_nodes(table: Table, warnings: list[str]) -> list[Node]:
    places, width = _layout(table)
    node_at, type_at, start_at, stop_at = (places[name] for name in COLUMNS)
    # A column that is absent is stood in for by one that adds nothing to a node's identity.
    platform_at, component_at = places.get("platform", node_at), places.get("component", node_at)
    nodes: dict[tuple[str, str], Node] = {}
    components: dict[Node, str] = {}
    mixed = False
    for line, cells in table.rows(width):
        if len(cells) != width:
            raise table.wrong_width(line, cells, f"{width} values (NULL for one that is missing)")
        available = _TYPES.get(cells[type_at])
        if available is None:
            available = _other_type(table, cells[type_at], line)
        start, stop = table.number(cells[start_at], line, "start time"), table.number(cells[stop_at], line, "stop time")
        if not start <= stop < 1e100:
            problem = f"the event starts at {cells[start_at]:.40} and cannot stop at {cells[stop_at]:.40}"
            raise table.error(line, problem, "Mend or remove the row.")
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
            warnings.append(remark(table.file, line, f"node {node.name} has rows of several components", remedy))
        node.add(available, start, stop)
    if not nodes:
        raise InputError("the trace has no rows", _EITHER, table.file)
    return list(nodes.values())


def _other_type(table: Table, cell: str, line: int) -> bool:
    number = table.number(cell, line, "event type")
    if number not in (0, 1):
        raise table.error(line, f"the event type {cell:.40} is not known", "Write 1 for available, 0 for unavailable.")
    return number == 1
