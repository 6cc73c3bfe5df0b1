"""Turns the output of a run's nodes into the tables and figures of its folder."""

from __future__ import annotations

import functools
import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Any

from gridloom.model.hosts.host import Gpus, fields_in_use
from gridloom.protocol.figures.summary import Findings, Outcome, Unknown, percentiles
from gridloom.protocol.output import (
    MAX_LABEL_SETS,
    Histogram,
    HostUse,
    NodeHealth,
    NodeReport,
    Output,
    Progress,
    Rows,
    Total,
    Totals,
    TraceLines,
    Traffic,
)
from gridloom.runs.collection.last_rows import LastRows
from gridloom.runs.collection.monitor import Monitor
from gridloom.runs.collection.samples import SampleMerger
from gridloom.runs.collection.table_files import TableFiles
from gridloom.runs.collection.traffic import TYPE_COLUMNS, TrafficTotals
from gridloom.scenario.build import Scenario

_SERIES_COLUMNS = ("time_s", "system", "name", "labels", "value")
_RECORD_COLUMNS = ("system", "name", "labels", "count", "sum", "mean", "min", "max", "p50", "p90", "p99")
_HOST_USE_COLUMNS = ("on_s", "busy_core_s", "crashes", "messages", "bytes", "received_messages", "received_bytes")
_HOSTS_AT_ONCE = 2000

_Key = tuple[str, str, tuple[tuple[str, str], ...]]


class _Record:
    """The latest totals of one record name and set of labels."""

    def __init__(self, total: Total) -> None:
        self.by_node: dict[int, Total] = {}
        self._system, self._labels = total.system, total.label_text
        self._count_name, self._sum_name = f"{total.name}.count", f"{total.name}.sum"

    def total(self) -> Total:
        return functools.reduce(Total.plus, self.by_node.values())

    def series_rows(self, time_s: float) -> tuple[tuple[Any, ...], ...]:
        total, system, labels = self.total(), self._system, self._labels
        return (
            (time_s, system, self._count_name, labels, total.count),
            (time_s, system, self._sum_name, labels, total.sum),
        )


class Collector:
    """Writes rows and samples as they come, passes them to the systems and the monitor, and summarizes at the end."""

    def __init__(
        self,
        scenario: Scenario,
        folder: Path,
        nodes: int | None,
        traced: bool,
        monitor: Monitor,
        only: Collection[str] | None,
    ) -> None:
        """`nodes` is None on the virtual clock. `only` is as for `TableFiles`."""
        self.files = TableFiles(scenario, folder, only)
        self.tables: dict[str, Any] = {}
        """The summary's entry for each table. `close` fills it in."""
        self._scenario = scenario
        self._plan = scenario.plan
        self._nodes = nodes or 1
        self._last_rows = LastRows(scenario, folder, nodes is None)
        self.monitor = monitor
        self._trace = (folder / "trace.jsonl").open("xb") if traced else None
        self._samples = SampleMerger(self._nodes)
        self._traffic = TrafficTotals()
        self._latest: dict[_Key, _Record] = {}
        self.files.write("series", _SERIES_COLUMNS, [])

    def take(self, output: Output) -> None:
        if isinstance(output, Rows):
            self._last_rows.give_or_hold(output)
            self.files.write_events(output)
        elif isinstance(output, TraceLines):
            assert self._trace is not None
            self._trace.write(output.text)
        elif isinstance(output, Progress | NodeHealth):
            self.monitor.take(output)
        elif isinstance(output, Traffic):
            self._traffic.add(output)
        else:
            for parts in self._samples.completed_by(output):
                self._sample(parts)

    def summarize(self, reports: Sequence[NodeReport], complete: bool, machines: Sequence[str] = ()) -> Findings:
        """The summary's figures, from the nodes' final reports. If a report is missing, there are no figures."""
        self._last_rows.give_held()
        end_s = max((report.end_s for report in reports), default=self._samples.latest_s)
        findings = Findings({"end_s": end_s, "hosts": len(self._plan.hosts), "records": {}})
        if len(reports) < self._nodes:
            findings.warnings.append(
                "a node gave no report, so the summary has no figures. The tables keep their rows."
            )
            return findings
        digests = [report.digest for report in reports]
        findings.summary |= {
            "messages": sum(report.messages for report in reports),
            "messages_lost": sum(report.lost for report in reports),
            "bytes": round(sum(report.bytes for report in reports)),
            "digest": hashlib.sha256("".join(digests).encode()).hexdigest()[:32],
        }
        self._sample_totals(end_s, [Totals(node, end_s, report.totals) for node, report in enumerate(reports)])
        totals = [self._latest[key].total() for key in sorted(self._latest)]
        histograms = [histogram for report in reports for histogram in report.histograms]
        self.files.write("records", _RECORD_COLUMNS, list(_record_rows(totals, histograms)))
        use = {host.host: host for report in reports for host in report.hosts}
        self._traffic.fill_in(use)
        if self.files.wants("hosts"):
            self._write_hosts(use, machines)
        self.files.write("messages", TYPE_COLUMNS, self._traffic.by_type())
        self.monitor.end(reports)
        warned = len(self._scenario.inputs.warnings)
        outcome = Outcome(end_s, complete, totals, use, self._scenario.has_one_system, histograms)
        for system in self._scenario.systems:
            found = system.summarize(outcome.of_system(system.section))
            findings.summary |= found.summary
            findings.warnings += found.warnings
            findings.violations += found.violations
            findings.null_reasons |= found.null_reasons
            for table in found.tables:
                self.files.write(table.table, table.columns, table.rows)
        findings.warnings += self._scenario.inputs.warnings[warned:]
        findings.warnings += self.files.warnings() if complete else ()
        if self._scenario.own_systems:
            self.monitor.end(reports)  # Now with their final figures.
        return findings

    def system_error(self) -> str:
        """What a user's system has done wrong during the run, if anything."""
        return next((system.error for system in self._scenario.own_systems if system.error), "")

    def close(self) -> None:
        self._last_rows.close()
        if self._trace is not None:
            self._trace.close()
        self.tables = self.files.close()

    def _sample(self, parts: list[Any]) -> None:
        first = parts[0]
        if isinstance(first, Totals):
            if self.files.wants("series"):
                self._sample_totals(first.time_s, parts)
            return
        observer = self._plan.observers[first.observer]
        figures = observer.combine([observation.part for observation in parts])
        self.files.write("series", _SERIES_COLUMNS, [(first.time_s, observer.system, *own) for own in figures])
        self.monitor.observe(first.time_s, first.observer, observer.system, figures)

    def _sample_totals(self, time_s: float, parts: Sequence[Totals]) -> None:
        changed: dict[_Record, None] = {}
        for part in parts:
            for total in part.changed:
                key = total.system, total.name, total.labels
                record = self._latest.get(key) or self._latest.setdefault(key, _Record(total))
                if record.by_node.get(part.node) != total:
                    record.by_node[part.node] = total
                    changed[record] = None
        self.files.write("series", _SERIES_COLUMNS, [row for record in changed for row in record.series_rows(time_s)])

    def _write_hosts(self, use: dict[int, HostUse], machines: Sequence[str]) -> None:
        groups = [""] * len(self._plan.hosts)
        for name, members in self._plan.groups.items():
            for i in members:
                groups[i] = f"{groups[i]};{name}" if groups[i] else name
        every_host, given = iter(self._plan.hosts), fields_in_use(self._plan.hosts, ("gpus", "disk", "user"))
        for first in range(0, len(groups), _HOSTS_AT_ONCE):
            part = slice(first, first + _HOSTS_AT_ONCE)
            hosts, uses = list(islice(every_host, _HOSTS_AT_ONCE)), list(map(use.__getitem__, range(len(groups))[part]))
            columns = {"host": _each(hosts, "name"), "groups": groups[part]}
            columns |= {name: _each(hosts, name) for name in ("speed", "cores")}
            columns |= {name: _each(uses, name) for name in _HOST_USE_COLUMNS}
            if "gpus" in given:
                columns |= _gpu_columns(_each(hosts, "gpus"))
                columns |= {name: _each(uses, name) for name in ("busy_gpu_s", "gpu_flop")}
            if "disk" in given:
                columns["disk"] = [None if host.disk == math.inf else host.disk for host in hosts]
            if "user" in given:
                columns["user"] = [host.user or None for host in hosts]
            if machines:
                columns["machine"] = list(machines[part])
            self.files.write("hosts", tuple(columns), list(zip(*columns.values(), strict=True)))


def _gpu_columns(hosts: Sequence[Sequence[Gpus]]) -> dict[str, list[Any]]:
    """A host with several kinds gets their total number and their mean speed."""
    counts = [sum(gpus.count for gpus in own) for own in hosts]
    peaks = [math.fsum(gpus.count * gpus.speed for gpus in own) for own in hosts]
    return {
        "gpus": counts,
        "gpu_kind": [";".join(gpus.kind for gpus in own) or None for own in hosts],
        "gpu_speed": [peak / count if count else None for peak, count in zip(peaks, counts, strict=True)],
    }


def _each(things: Iterable[object], attribute: str) -> list[Any]:
    return list(map(attrgetter(attribute), things))


def _record_rows(totals: Sequence[Total], histograms: Iterable[Histogram]) -> Iterator[tuple[Any, ...]]:
    label_sets = Counter((total.system, total.name) for total in totals)
    parts: defaultdict[_Key, list[Histogram]] = defaultdict(list)
    for histogram in histograms:
        if label_sets[histogram.system, histogram.name] <= MAX_LABEL_SETS:
            parts[histogram.system, histogram.name, histogram.labels].append(histogram)
    for t in totals:
        found = percentiles(parts.get((t.system, t.name, t.labels), ()), t.count).values()
        known = (None if isinstance(value, Unknown) else value for value in found)
        yield t.system, t.name, t.label_text, t.count, t.sum, t.sum / t.count, t.min, t.max, *known
