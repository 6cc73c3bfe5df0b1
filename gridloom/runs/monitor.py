"""Keeps a run's Prometheus series up to date, serves them, and writes them to its folder."""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gridloom.deploy.addresses import authority, cause_of, connectable_host
from gridloom.deploy.metrics import runtime
from gridloom.deploy.metrics.history import HistoryWriter, RunHeader, run_label
from gridloom.deploy.metrics.registry import Registry, parse_labels
from gridloom.deploy.usage import memory_bytes
from gridloom.model.errors import InputError
from gridloom.protocol.figures.prometheus import MODEL_TIME, PREFIX
from gridloom.protocol.output import NodeHealth, NodeReport, Progress, Total
from gridloom.scenario.build import Scenario

if TYPE_CHECKING:
    from gridloom.deploy.metrics.exporter import Exporter, MetricFamilies

MOMENTS = 1000
"""About how many the folder keeps, however long the run."""
_PUBLISH_S = 0.5
_VITALS_S = 0.05
"""A share of the CPU cannot be measured over less."""
_LONGEST_GAP_S = 120.0
"""Prometheus shows a gap between samples that are five minutes apart."""


class Monitor:
    def __init__(self, scenario: Scenario, speedup: float | None, address: tuple[str, int] | None) -> None:
        """`speedup` is None on the virtual clock."""
        self.address: str | None = None
        self._scenario = scenario
        self._own_systems = scenario.own_systems
        self._speedup = speedup
        self._metrics = {system.section: system.metrics for system in scenario.systems}
        self._metrics[runtime.SECTION] = runtime.METRICS
        self._board = Registry(self._metrics, lambda name: name in self._host_names)
        self._history: HistoryWriter | None = None
        self._served: tuple[MetricFamilies, Exporter] | None = None
        self._pulses: dict[int, Progress] = {}
        self._vitals: dict[int, NodeHealth] = {}
        self._nodes_shown: dict[int, object] = {}
        self._now_s = 0.0
        self._began = time.monotonic()
        self._published = self._next_kept = 0.0
        self._cpu = self._began, time.process_time()
        if address is not None:
            self._serve(*address)

    def begin(self, folder: Path, mode: str) -> None:
        heading = RunHeader(
            run_label(folder), mode, [system.section for system in self._scenario.systems], self.address
        )
        self._history = HistoryWriter(folder, heading)
        if self._served is not None:
            self._served[0].run = heading.run

    def take(self, output: Progress | NodeHealth) -> None:
        if isinstance(output, Progress):
            self._pulses[output.node] = output
            self._add_totals(output.node, output.changed, output.time_s)
            self._publish_when_due()
            return
        earlier, self._vitals[output.node] = self._vitals.get(output.node), output
        if earlier is not None and earlier.up != output.up:
            self._publish(keep=True)

    def observe(self, observer: int, system: str, figures: Sequence[tuple[str, str, float]]) -> None:
        self._board.set_figures(observer, system, ((name, parse_labels(text), x) for name, text, x in figures))

    def end(self, reports: Sequence[NodeReport]) -> None:
        for node, report in enumerate(reports):
            self._add_totals(node, report.totals, report.end_s)
            backlog = self._pulses[node].backlog if node in self._pulses else 0
            self._pulses[node] = Progress(node, report.end_s, [], report.messages, report.bytes, report.lost, backlog)
        self._publish(keep=True)

    def close(self) -> None:
        if self._history is not None:
            self._history.close()
        if self._served is not None:
            self._served[1].close()

    @cached_property
    def _host_names(self) -> set[str]:
        return {host.name for host in self._scenario.plan.hosts}

    def _add_totals(self, node: int, totals: Sequence[Total], time_s: float) -> None:
        self._now_s = max(self._now_s, time_s)
        self._board.add_totals(node, totals)
        for system in self._own_systems:
            system.on_totals(node, totals, self._now_s, self._scenario.has_one_system)

    def _serve(self, host: str, port: int) -> None:
        from gridloom.deploy.metrics.exporter import Exporter, MetricFamilies

        families = MetricFamilies(self._metrics)
        try:
            self._served = families, Exporter(host, port, families)
        except OSError as error:
            problem = f"nothing can listen at {authority(host, port)} ({cause_of(error)})"
            raise InputError(problem, "Give an address of this machine and a free port.", place="--metrics") from None
        self.address = authority(connectable_host(host), self._served[1].port)

    def _publish_when_due(self) -> None:
        wall, duration_s = time.monotonic(), self._scenario.plan.duration_s
        if self._speedup is None:
            position, span, least, most = self._now_s, duration_s or self._now_s, 0.0, self._scenario.plan.horizon_s
        else:
            position, least, most = wall - self._began, 1.0, _LONGEST_GAP_S
            span = max(position, (duration_s or 0.0) / self._speedup)
        keep = position >= self._next_kept
        if keep:
            self._next_kept = position + min(max(least, span / MOMENTS), most)
        if keep or (self._served is not None and wall > self._published + _PUBLISH_S):
            self._publish(keep)

    def _publish(self, keep: bool) -> None:
        self._published = time.monotonic()
        for system in self._scenario.systems:
            gauges = ((name, parse_labels(text), value) for name, text, value in system.gauges())
            self._board.set_figures(system.section, system.section, gauges)
        if self._speedup is None and (not self._vitals or self._published > self._cpu[0] + _VITALS_S):
            self._vitals[0] = self._own_vitals()
        for node, vitals in self._vitals.items():
            labels = ("machine", vitals.machine), ("node", str(node))
            figures = _node_figures(vitals, self._pulses.get(node))
            if self._nodes_shown.get(node) != (labels, figures):
                self._nodes_shown[node] = labels, figures
                self._board.set_figures((node,), runtime.SECTION, ((name, labels, x) for name, x in figures.items()))
        values = self._board.values() | {(PREFIX + MODEL_TIME, ()): self._now_s}
        if self._served is not None:
            self._served[0].values = values
        if keep and self._history is not None:
            self._history.add(values)

    def _own_vitals(self) -> NodeHealth:
        (then, cpu_s), self._cpu = self._cpu, (time.monotonic(), time.process_time())
        cores = (self._cpu[1] - cpu_s) / max(self._cpu[0] - then, 1e-3)
        return NodeHealth(0, "local", True, round(cores, 3), memory_bytes())


def _node_figures(vitals: NodeHealth, pulse: Progress | None) -> dict[str, float]:
    figures: dict[str, float] = {
        "up": vitals.up,
        "cpu_cores": vitals.cpu_cores,
        "memory_bytes": vitals.memory_bytes,
        "lag_seconds": vitals.lag_wall_s,
        "unsent_bytes": vitals.unsent_bytes,
        "peers_cut": vitals.peers_cut,
    }
    if pulse is not None:
        figures["queue_events"] = pulse.backlog if vitals.up else 0
        figures |= {
            "messages_total": pulse.messages,
            "sent_bytes_total": pulse.bytes,
            "messages_lost_total": pulse.lost,
        }
    return figures
