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

HISTORY_POINTS = 1000
"""About how many points in time the folder's history has, however long the run."""
_PUBLISH_S = 0.5
_CPU_WINDOW_S = 0.05
"""The shortest time over which CPU use can be measured."""
_LONGEST_GAP_S = 120.0
"""Prometheus shows a gap between samples that are five minutes apart."""


class Monitor:
    """Feeds the registry of series. To publish is to renew `/metrics`, and to save is to append to the history."""

    def __init__(self, scenario: Scenario, speedup: float | None, address: tuple[str, int] | None) -> None:
        """`speedup` is None on the virtual clock."""
        self.address: str | None = None
        self._scenario = scenario
        self._speedup = speedup
        self._metrics = {system.section: system.metrics for system in scenario.systems}
        self._metrics[runtime.SECTION] = runtime.METRICS
        self._registry = Registry(self._metrics, lambda name: name in self._host_names)
        self._history: HistoryWriter | None = None
        self._serving: tuple[MetricFamilies, Exporter] | None = None
        self._progress: dict[int, Progress] = {}
        self._health: dict[int, NodeHealth] = {}
        self._published_nodes: dict[int, object] = {}
        self._now_s = 0.0
        self._started = time.monotonic()
        self._published = self._next_saved = 0.0
        self._cpu = self._started, time.process_time()
        if address is not None:
            self._serve(*address)

    def begin(self, folder: Path, mode: str) -> None:
        header = RunHeader(run_label(folder), mode, [system.section for system in self._scenario.systems], self.address)
        self._history = HistoryWriter(folder, header)
        if self._serving is not None:
            self._serving[0].run = header.run

    def take(self, output: Progress | NodeHealth) -> None:
        if isinstance(output, Progress):
            self._progress[output.node] = output
            self._add_totals(output.node, output.changed, output.time_s)
            self._publish_when_due()
            return
        earlier, self._health[output.node] = self._health.get(output.node), output
        if earlier is not None and earlier.up != output.up:
            self._publish(save=True)

    def observe(self, observer: int, system: str, figures: Sequence[tuple[str, str, float]]) -> None:
        self._registry.set_figures(observer, system, ((name, parse_labels(text), x) for name, text, x in figures))

    def end(self, reports: Sequence[NodeReport]) -> None:
        for node, report in enumerate(reports):
            self._add_totals(node, report.totals, report.end_s)
            backlog = self._progress[node].backlog if node in self._progress else 0
            self._progress[node] = Progress(node, report.end_s, [], report.messages, report.bytes, report.lost, backlog)
        self._publish(save=True)

    def close(self) -> None:
        if self._history is not None:
            self._history.close()
        if self._serving is not None:
            self._serving[1].close()

    @cached_property
    def _host_names(self) -> set[str]:
        return {host.name for host in self._scenario.plan.hosts}

    def _add_totals(self, node: int, totals: Sequence[Total], time_s: float) -> None:
        self._now_s = max(self._now_s, time_s)
        self._registry.add_totals(node, totals)
        for system in self._scenario.own_systems:
            system.on_totals(node, totals, self._now_s, self._scenario.has_one_system)

    def _serve(self, host: str, port: int) -> None:
        from gridloom.deploy.metrics.exporter import Exporter, MetricFamilies

        families = MetricFamilies(self._metrics)
        try:
            self._serving = families, Exporter(host, port, families)
        except OSError as error:
            problem = f"nothing can listen at {authority(host, port)} ({cause_of(error)})"
            raise InputError(problem, "Give an address of this machine and a free port.", place="--metrics") from None
        self.address = authority(connectable_host(host), self._serving[1].port)

    def _publish_when_due(self) -> None:
        wall, duration_s = time.monotonic(), self._scenario.plan.duration_s
        if self._speedup is None:
            position, span, least, most = self._now_s, duration_s or self._now_s, 0.0, self._scenario.plan.horizon_s
        else:
            position, least, most = wall - self._started, 1.0, _LONGEST_GAP_S
            span = position
        save = position >= self._next_saved
        if save:
            self._next_saved = position + min(max(least, span / HISTORY_POINTS), most)
        if save or (self._serving is not None and wall > self._published + _PUBLISH_S):
            self._publish(save)

    def _publish(self, save: bool) -> None:
        self._published = time.monotonic()
        for system in self._scenario.systems:
            gauges = ((name, parse_labels(text), value) for name, text, value in system.gauges())
            self._registry.set_figures(system.section, system.section, gauges)
        if self._speedup is None and (not self._health or self._published > self._cpu[0] + _CPU_WINDOW_S):
            self._health[0] = self._own_health()
        for node, health in self._health.items():
            labels = ("machine", health.machine), ("node", str(node))
            figures = _node_figures(health, self._progress.get(node))
            if self._published_nodes.get(node) != (labels, figures):
                self._published_nodes[node] = labels, figures
                self._registry.set_figures((node,), runtime.SECTION, ((name, labels, x) for name, x in figures.items()))
        values = self._registry.values() | {(PREFIX + MODEL_TIME, ()): self._now_s}
        if self._serving is not None:
            self._serving[0].values = values
        if save and self._history is not None:
            self._history.add(values)

    def _own_health(self) -> NodeHealth:
        (then, cpu_s), self._cpu = self._cpu, (time.monotonic(), time.process_time())
        cores = (self._cpu[1] - cpu_s) / max(self._cpu[0] - then, 1e-3)
        return NodeHealth(0, "local", True, round(cores, 3), memory_bytes())


def _node_figures(health: NodeHealth, progress: Progress | None) -> dict[str, float]:
    figures: dict[str, float] = {
        "up": health.up,
        "cpu_cores": health.cpu_cores,
        "memory_bytes": health.memory_bytes,
        "lag_seconds": health.lag_wall_s,
        "unsent_bytes": health.unsent_bytes,
        "peers_cut": health.peers_cut,
    }
    if progress is not None:
        figures["queue_events"] = progress.backlog if health.up else 0
        figures |= {
            "messages_total": progress.messages,
            "sent_bytes_total": progress.bytes,
            "messages_lost_total": progress.lost,
        }
    return figures
