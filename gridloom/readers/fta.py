"""The event table of a Failure Trace Archive trace: when each node was available."""

from __future__ import annotations

import math
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gridloom.model.availability import Intervals, Span
from gridloom.model.errors import InputError, suggest
from gridloom.readers.table import Table
from gridloom.readers.text import MB, read_text, remark

LIMIT_BYTES = 2000 * MB

Align = Literal["trace", "each"]

COLUMNS = {
    "node": r"node_?id",
    "type": r"(event_?)?type",
    "start": r"(event_?)?start(_?time)?(_s)?",
    "stop": r"(event_?)?(stop|end)(_?time)?(_s)?",
}
_OPTIONAL_COLUMNS = {"component": r"component_?id", "platform": r"platform_?id"}
_ARCHIVE_ORDER = {"component": 1, "node": 2, "platform": 3, "type": 5, "start": 6, "stop": 7}
_ARCHIVE_WIDTH = 9
_TYPES = {"0": False, "1": True}


class _Node:
    """A node's rows. Starts and ends alternate in arrays, as a trace can have tens of millions."""

    __slots__ = ("available", "component", "end", "line", "name", "start", "unavailable")

    def __init__(self, name: str, line: int, component: str) -> None:
        self.name = name
        self.line = line
        self.component = component
        self.available = array("d")
        self.unavailable = array("d")
        self.start = self.end = 0.0

    def settle(self) -> bool:
        """Sorts and merges the available periods. Returns whether an outage overlaps one of them."""
        self.start, self.end = min(self.available + self.unavailable), max(self.available + self.unavailable)
        merged = array("d")
        for start, end in sorted(_pairs(self.available)):
            if merged and start <= merged[-1]:
                merged[-1] = max(merged[-1], end)
            elif end > start:
                merged.extend((start, end))
        outages, self.available, self.unavailable = self.unavailable, merged, array("d")
        for start, end in _pairs(outages):
            k = bisect_right(merged, start)
            if end > start and (k % 2 == 1 or (k < len(merged) and merged[k] < end)):
                return True
        return False


def _pairs(times: array[float]) -> Iterator[Span]:
    return zip(times[::2], times[1::2], strict=True)


@dataclass(frozen=True)
class FailureTrace:
    _nodes: list[_Node]
    warnings: list[str]
    facts: dict[str, object]

    def availability(self, align: Align) -> list[Intervals]:
        """One for each node, in the file's order. A node is off outside its available rows."""
        return [
            Intervals(tuple((start - zero, end - zero) for start, end in _pairs(node.available)))
            for node, zero in zip(self._nodes, self._zeros(align), strict=True)
        ]

    def span_s(self, align: Align) -> float:
        """The model time at which the last row ends."""
        return max(node.end - zero for node, zero in zip(self._nodes, self._zeros(align), strict=True))

    def _zeros(self, align: Align) -> list[float]:
        """Each node's time 0, on the trace's clock."""
        if align == "trace":
            return [min(node.start for node in self._nodes)] * len(self._nodes)
        if align == "each":
            return [node.available[0] if node.available else node.end for node in self._nodes]
        raise InputError(f"{align!r} is not an alignment", suggest(str(align), ("trace", "each")))


def read_failure_trace(path: Path) -> FailureTrace:
    table = Table(read_text(path, LIMIT_BYTES), path)
    warnings = table.skipped()
    nodes, rows, empty_rows = _read_nodes(table, warnings)
    contradicted = [node for node in nodes if node.settle()]
    never_on = [node for node in nodes if not node.available]
    if len(never_on) == len(nodes):
        raise InputError(
            "no row gives an available period",
            "A node is off outside its rows of type 1, so the trace needs some that end after they start.",
            path,
        )
    for affected, problem, remedy in (
        (contradicted, "has an outage that overlaps an available period", "It counts as available there."),
        (never_on, "has no available period", "A host that replays it is never on."),
    ):
        if affected:
            more = f" (like {len(affected) - 1:,} more)" if len(affected) > 1 else ""
            warnings.append(remark(path, affected[0].line, f"node {affected[0].name}{more} {problem}", remedy))
    start, end = min(node.start for node in nodes), max(node.end for node in nodes)
    if end > 1e11:
        problem = f"the times reach {end:.4g}, which is over 3,000 years in seconds"
        warnings.append(remark(path, 0, problem, "They are read as seconds: convert them if they are milliseconds."))
    available_s = math.fsum(b - a for node in nodes for a, b in _pairs(node.available))
    facts: dict[str, object] = {
        "nodes": len(nodes),
        "rows": rows,
        "rows_without_length": empty_rows,
        "available_periods": sum(len(node.available) // 2 for node in nodes),
        "available_fraction": available_s / math.fsum(node.end - node.start for node in nodes),
        "first_event_s": start,
        "span_s": end - start,
        "last_node_appears_s": max(node.start for node in nodes) - start,
    }
    return FailureTrace(nodes, warnings, facts)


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
            "the header does not name each of node_id, event_type, event_start_time and event_stop_time once",
            "Use those names. Of an archive's tables, give event_trace.tab.",
        )
    return _ARCHIVE_ORDER, _ARCHIVE_WIDTH


def _read_nodes(table: Table, warnings: list[str]) -> tuple[list[_Node], int, int]:
    """The nodes, the number of rows, and the number of those that have no length."""
    places, width = _layout(table)
    node_at, type_at, start_at, stop_at = (places[name] for name in COLUMNS)
    # A column that is absent is stood in for by one that adds nothing to a node's identity.
    platform_at, component_at = places.get("platform", node_at), places.get("component", node_at)
    nodes: dict[tuple[str, str], _Node] = {}
    rows = empty_rows = 0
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
            node = nodes[key] = _Node(key[1], line, cells[component_at])
        if node.component != cells[component_at] and not mixed:
            mixed = True
            remedy = "A node counts as available while any of them is: keep one component's rows to replay it alone."
            warnings.append(remark(table.file, line, f"node {node.name} has rows of several components", remedy))
        (node.available if available else node.unavailable).extend((start, stop))
        rows += 1
        empty_rows += start == stop
    if not rows:
        raise InputError("the trace has no rows", "Give an archive's event_trace.tab.", table.file)
    return list(nodes.values()), rows, empty_rows


def _other_type(table: Table, cell: str, line: int) -> bool:
    number = table.number(cell, line, "event type")
    if number not in (0, 1):
        raise table.error(line, f"the event type {cell:.40} is not known", "Write 1 for available, 0 for unavailable.")
    return number == 1
