"""Replays an availability file: decides which host follows which of its nodes, and where time 0 is."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import msgspec

from gridloom.model.errors import InputError, located
from gridloom.model.hosts.availability import Availability
from gridloom.model.units import format_time
from gridloom.scenario.hosts.schedules import from_timetable
from gridloom.scenario.inputs import Inputs

if TYPE_CHECKING:
    from gridloom.readers.hosts.traces import Align, Trace


class ReplayGroup(msgspec.Struct, frozen=True):
    """What is needed to match a group's hosts to an availability file."""

    name_columns: Sequence[Sequence[str]]
    """The hosts' names, and then each column of names or ids in their host table."""
    start: float | None
    """The date on which the run begins."""
    duration_s: float | None


def replay(
    file: str, align_key: Literal["trace", "each"] | None, period: float | None, group: ReplayGroup, inputs: Inputs
) -> tuple[list[Availability], bool]:
    """Each host's availability, and whether the file's dates are counted from the group's `start`."""
    from gridloom.readers.hosts.availability import read_trace

    with located(place="file"):
        trace = inputs.read(file, read_trace)
    align = _alignment(trace, align_key, group.start)
    with located(place="file"):
        indexes = _node_indexes(trace, group.name_columns)
    nodes, used = trace.availability(align), set(indexes)
    span_s, end_s = trace.span_s(align), group.duration_s or math.inf
    if period is None and not any(a < end_s and b > 0 for k in used for a, b in nodes[k].spans):
        remedy = 'Time 0 is the start of the run: check the times, or move them with align = "each".'
        inputs.warnings.append(f"no host that replays {file} is ever on during the run. {remedy}")
    elif period is None and span_s < end_s < math.inf:
        inputs.warnings.append(f"{file} ends after {format_time(span_s)}: its hosts are off for the rest of the run.")
    with located(place="period"):
        availabilities = {k: from_timetable(nodes[k].spans, period) for k in used}
    return [availabilities[k] for k in indexes], trace.times == "dates" and align_key is None


def _alignment(trace: Trace, align: Literal["trace", "each"] | None, start: float | None) -> Align:
    if align is not None or trace.times == "archive":
        return align or "trace"
    if trace.times == "run":
        return 0.0
    if start is None:
        remedy = 'Give the group the date on which the run begins, as in start = 2024-03-01, or add align = "trace".'
        raise InputError("the table has dates", remedy, place="file")
    return start


def _node_indexes(trace: Trace, name_columns: Sequence[Sequence[str]]) -> list[int]:
    """Each host's node: by name, if a plain table names any. Otherwise in order, starting over when they run out."""
    by_name = {node.name.casefold(): k for k, node in enumerate(trace.nodes) if node.name}
    for names in name_columns if trace.times != "archive" else ():
        missing = [name for name in names if name.casefold() not in by_name]
        if not missing:
            return [by_name[name.casefold()] for name in names]
        if len(missing) < len(names):
            more = f" and {len(missing) - 1:,} more" if len(missing) > 1 else ""
            problem = f"the table names some of the group's hosts, but has no row for '{missing[0]}'{more}"
            raise InputError(problem, "Give each a row. One from 0 to 0 is for a host that is never on.")
    return [host % len(trace.nodes) for host in range(len(name_columns[0]))]
