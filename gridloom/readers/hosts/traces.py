"""An availability trace: when each machine was on, whichever kind of file says so."""

from __future__ import annotations

import math
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gridloom.model.errors import InputError
from gridloom.model.hosts.availability import Intervals, Span
from gridloom.readers.diagnostics import warning_at

Align = Literal["trace", "each"] | float
"""Time 0 is the first event of the trace, the first available moment of each node, or that time of the trace."""
Times = Literal["archive", "dates", "run"]
"""What a trace's times are: an archive's seconds, seconds since 1970, or seconds from the start of the run."""


class Node:
    """One machine's rows in a trace. Starts and ends alternate in arrays, as a trace can have tens of millions."""

    __slots__ = ("available", "empty_rows", "end", "line", "name", "rows", "start", "unavailable")

    def __init__(self, name: str, line: int) -> None:
        self.name = name
        self.line = line
        self.available = array("d")
        self.unavailable = array("d")
        self.start = self.end = 0.0
        self.rows = self.empty_rows = 0

    def add(self, available: bool, start: float, end: float) -> None:
        (self.available if available else self.unavailable).extend((start, end))
        self.rows += 1
        self.empty_rows += start == end

    def merge_periods(self) -> bool:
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
class Trace:
    nodes: list[Node]
    times: Times
    warnings: list[str]
    facts: dict[str, object]

    def availability(self, align: Align) -> list[Intervals]:
        """One for each node, in the file's order. A node is off outside its available rows."""
        return [
            Intervals(tuple((start - zero, end - zero) for start, end in _pairs(node.available)))
            for node, zero in zip(self.nodes, self._zeros(align), strict=True)
        ]

    def span_s(self, align: Align) -> float:
        """The model time at which the last row ends."""
        ends = zip(self.nodes, self._zeros(align), strict=True)
        return max((node.end - zero for node, zero in ends if node.end > zero), default=0.0)

    def _zeros(self, align: Align) -> list[float]:
        """Each node's time 0, on the trace's clock."""
        if align == "each":
            return [node.available[0] if node.available else node.end for node in self.nodes]
        return [min(node.start for node in self.nodes) if align == "trace" else align] * len(self.nodes)


def make_trace(nodes: list[Node], path: Path, warnings: list[str], times: Times) -> Trace:
    contradicted = [node for node in nodes if node.merge_periods()]
    never_on = [node for node in nodes if not node.available]
    if len(never_on) == len(nodes):
        remedy = "A node is off outside its available rows, so the trace needs some that end after they start."
        raise InputError("no row gives an available period", remedy, path)
    for affected, problem, remedy in (
        (contradicted, "has an outage that overlaps an available period", "It counts as available there."),
        (never_on, "has no available period", "A host that replays it is never on."),
    ):
        if affected:
            subject = f"node {affected[0].name}" if affected[0].name else "the host"
            more = f" (like {len(affected) - 1:,} more)" if len(affected) > 1 else ""
            warnings.append(warning_at(path, affected[0].line, f"{subject}{more} {problem}", remedy))
    if (start := max(node.available[-2] for node in nodes if node.available)) > 1e11:
        problem = f"a period starts at {start:.4g} s, which is after more than 3,000 years"
        raise InputError(problem, "Times are seconds: convert them if they are milliseconds.", path)
    return Trace(nodes, times, warnings, _facts(nodes))


def _last_time(nodes: list[Node]) -> float:
    """The latest finite time in the trace. A period need not end."""
    return max(max(t for t in (node.start, node.end, *node.available[-2:]) if t < math.inf) for node in nodes)


def _facts(nodes: list[Node]) -> dict[str, object]:
    start, end = min(node.start for node in nodes), _last_time(nodes)
    available_s = math.fsum(min(b, end) - a for node in nodes for a, b in _pairs(node.available))
    covered_s = math.fsum(min(node.end, end) - node.start for node in nodes)
    return {
        "nodes": len(nodes),
        "rows": sum(node.rows for node in nodes),
        "rows_without_length": sum(node.empty_rows for node in nodes),
        "available_periods": sum(len(node.available) // 2 for node in nodes),
        "available_fraction": available_s / covered_s if covered_s else 1.0,
        "first_event_s": start,
        "span_s": end - start,
        "last_node_appears_s": max(node.start for node in nodes) - start,
    }
