"""What a node has recorded and the launcher has yet to hear.

In a fleet, each entry goes into the transaction that holds the agents' stores, and that is committed before any message
leaves. So whenever a node dies, its stores, rows, totals and CPU times all stop at one instant between two events, and
no other node has seen anything later. Its next process sends what the launcher missed.
"""

from __future__ import annotations

from collections.abc import Mapping

import msgspec

from gridloom.deploy.node.store import SqliteDisk
from gridloom.protocol.message import encode
from gridloom.protocol.output import Observation, Output, Progress, Rows, Total, Totals, TraceLines, Traffic
from gridloom.simclock.cpu.processor import MonitoredCpu

Told = Rows | TraceLines | Totals | Observation | Traffic
Load = tuple[float, float, float, float, float]
"""As `MonitoredCpu.load` gives it."""

_ROWS_AT_ONCE = 2048


class News(msgspec.Struct, tag=True):
    serial: int
    outputs: list[Told]
    pulse: Progress
    loads: dict[int, Load]
    """Of the hosts whose load has changed."""
    finished: dict[str, float]


class Bundle:
    """Many entries as one."""

    def __init__(self) -> None:
        self.rows = 0
        self._last: News | None = None
        self._outputs: list[Told] = []
        self._open: dict[str, Rows] = {}
        self._totals: dict[object, Total] = {}
        self._loads: dict[int, Load] = {}

    def add(self, news: News) -> None:
        self._last = news
        self._loads |= news.loads
        for total in news.pulse.changed:
            self._totals[total.system, total.name, total.labels] = total
        for output in news.outputs:
            if isinstance(output, Rows):
                self.rows += len(output.rows)
                earlier = self._open.get(output.table)
                if earlier is not None and (earlier.system, earlier.columns) == (output.system, output.columns):
                    earlier.rows += output.rows
                    continue
                self._open[output.table] = output
            elif isinstance(output, TraceLines):
                self.rows += output.text.count(b"\n")
            self._outputs.append(output)

    def news(self) -> News | None:
        if self._last is None:
            return None
        pulse = msgspec.structs.replace(self._last.pulse, changed=list(self._totals.values()))
        return News(self._last.serial, self._outputs, pulse, self._loads, self._last.finished)


class Journal:
    def __init__(self, disk: SqliteDisk | None, heard: int) -> None:
        """Without a disk, nothing outlives the process."""
        self.found = 0 if disk is None else disk.last_entry()
        self.touched: set[MonitoredCpu] = set()
        self._serial = max(heard, self.found)
        self._disk = disk
        self._outputs: list[Told] = []
        self._totals: list[Total] = []
        self._bundle = Bundle()
        for entry in () if disk is None else disk.entries(heard):
            self._bundle.add(msgspec.msgpack.decode(entry, type=News))

    @property
    def full(self) -> bool:
        """Whether there is so much to tell that it should not wait for the next poll."""
        return bool(self._outputs) or self._bundle.rows >= _ROWS_AT_ONCE

    def take(self, output: Output) -> None:
        if isinstance(output, Progress):
            self._totals += output.changed
        elif isinstance(output, Told):
            self._outputs.append(output)

    def write(self, pulse: Progress, hosts: Mapping[MonitoredCpu, int], finished: dict[str, float]) -> None:
        self._serial += 1
        pulse.changed[:0] = self._totals
        news = News(self._serial, self._outputs, pulse, {hosts[cpu]: cpu.load() for cpu in self.touched}, finished)
        self._outputs, self._totals = [], []
        self.touched.clear()
        if self._disk is not None:
            self._disk.add_entry(self._serial, encode(news))
        self._bundle.add(news)

    def news(self) -> News | None:
        """All that was written since the last call."""
        bundle, self._bundle = self._bundle, Bundle()
        return bundle.news()

    def forget(self, heard: int) -> None:
        if self._disk is not None:
            self._disk.drop_entries(heard)
