"""Availability from a file: which host replays which node, and from what time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import msgspec

from gridloom.model.errors import InputError, located
from gridloom.model.hosts.availability import Availability
from gridloom.model.units import format_time
from gridloom.scenario.hosts.presence import repeated
from gridloom.scenario.inputs import Inputs

if TYPE_CHECKING:
    from gridloom.readers.hosts.traces import Align, Trace


class Members(msgspec.Struct, frozen=True):
    """What a file of availability needs to know of a group."""

    namings: Sequence[Sequence[str]]
    """Its hosts' names, and then whatever else their table calls them."""
    start: float | None
    """The date on which the run begins."""
    duration_s: float | None


def replay(
    file: str, wish: Literal["trace", "each"] | None, period: float | None, members: Members, inputs: Inputs
) -> tuple[list[Availability], bool]:
    """Each host's availability, and whether that counts from `start`."""
    from gridloom.readers.hosts.availability import read_trace

    with located(place="file"):
        trace = inputs.read(file, read_trace)
    align = _alignment(trace, wish, members.start)
    with located(place="file"):
        places = _places(trace, members.namings)
    nodes, used = trace.availability(align), set(places)
    span_s, end_s = trace.span_s(align), members.duration_s or math.inf
    if period is None and not any(a < end_s and b > 0 for k in used for a, b in nodes[k].spans):
        remedy = 'Time 0 is the start of the run: check the times, or move them with align = "each".'
        inputs.warnings.append(f"no host that replays {file} is ever on during the run. {remedy}")
    elif period is None and span_s < end_s < math.inf:
        inputs.warnings.append(f"{file} ends after {format_time(span_s)}: its hosts are off for the rest of the run.")
    with located(place="period"):
        habits = {k: repeated(nodes[k].spans, period) for k in used}
    return [habits[k] for k in places], trace.times == "dates" and wish is None


def _alignment(trace: Trace, align: Literal["trace", "each"] | None, start: float | None) -> Align:
    if align is not None or trace.times == "archive":
        return align or "trace"
    if trace.times == "run":
        return 0.0
    if start is None:
        remedy = 'Give the group the date on which the run begins, as in start = 2024-03-01, or add align = "trace".'
        raise InputError("the table has dates", remedy, place="file")
    return start


def _places(trace: Trace, namings: Sequence[Sequence[str]]) -> list[int]:
    """Each host's node: by name, if a plain table names any. Otherwise in order, starting over when they run out."""
    by_name = {node.name.casefold(): k for k, node in enumerate(trace.nodes) if node.name}
    for names in namings if trace.times != "archive" else ():
        missing = [name for name in names if name.casefold() not in by_name]
        if not missing:
            return [by_name[name.casefold()] for name in names]
        if len(missing) < len(names):
            more = f" and {len(missing) - 1:,} more" if len(missing) > 1 else ""
            problem = f"the table names some of the group's hosts, but has no row for '{missing[0]}'{more}"
            raise InputError(problem, "Give each a row. One from 0 to 0 is for a host that is never on.")
    return [host % len(trace.nodes) for host in range(len(namings[0]))]
