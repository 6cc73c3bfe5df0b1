"""What a runtime gives back. It is all plain data, so that a node in another process can send it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any, Protocol

import msgspec


class Rows(msgspec.Struct, tag=True):
    table: str
    system: str
    columns: tuple[str, ...]
    rows: list[list[Any]]

    def pick(self, *names: str) -> Iterator[tuple[Any, ...]]:
        """Two or more cells of each row, by the names of their columns."""
        return map(itemgetter(*map(self.columns.index, names)), self.rows)


class TraceLines(msgspec.Struct, tag=True):
    text: bytes
    """Whole lines of JSON."""


class Total(msgspec.Struct, array_like=True):
    """All that has been recorded so far under one name and set of labels."""

    system: str
    name: str
    labels: tuple[tuple[str, str], ...]
    count: int
    sum: float
    min: float
    max: float


class Totals(msgspec.Struct, tag=True):
    """The totals of one node that changed since its last sample."""

    node: int
    time_s: float
    changed: list[Total]


class Observation(msgspec.Struct, tag=True):
    node: int
    time_s: float
    observer: int
    part: Any


Output = Rows | TraceLines | Totals | Observation


class Failure(msgspec.Struct):
    text: str
    time_s: float
    agent: str = ""
    """The address of the agent at fault, if one is."""


class HostUse(msgspec.Struct, array_like=True):
    host: int
    on_s: float
    busy_core_s: float
    capacity_flop: float
    """What one core could have computed while the host was on."""
    crashes: int


class Report(msgspec.Struct, tag=True):
    """One node's last word. A virtual run has one node."""

    end_s: float
    messages: int
    bytes: float
    lost: int
    digest: str
    totals: list[Total]
    hosts: list[HostUse]
    warnings: list[str]
    failure: Failure | None


class Ending(msgspec.Struct):
    """How a run ended."""

    reports: list[Report]
    interrupted: bool = False
    failure: Failure | None = None
    """One that no node could report, such as the death of a node."""
    warnings: list[str] = []
    timing: dict[str, float] = {}
    """Figures to add to the summary's `timing`. `cpu_s` and `peak_mb` are those of other processes."""


class Watcher(Protocol):
    """The runtime's view of whoever started it."""

    def take(self, output: Output) -> None:
        """Receives rows, trace lines and samples as they come."""

    def warn(self, warnings: Iterable[str]) -> None:
        """Tells the user at once. What the summary should keep goes in the `Ending`."""

    def carry_on(self, now: float) -> bool:
        """Called several times a wall second with the model time. False asks the run to stop."""
