"""Keeps a run's Prometheus series up to date, serves them, and writes them to its folder."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gridloom.deploy.addresses import authority, cause_of, connectable_host
from gridloom.deploy.metrics import runtime
from gridloom.deploy.metrics.history import HistoryWriter, RunHeader, run_label
from gridloom.deploy.metrics.registry import Registry, Values, parse_labels
from gridloom.deploy.usage import memory_bytes
from gridloom.model.errors import InputError
from gridloom.protocol.figures.prometheus import CLOCK_HELD, MODEL_TIME, PREFIX, next_chart_time
from gridloom.protocol.output import NodeHealth, NodeReport, Progress, Total
from gridloom.runs.collection.gauge_means import GaugeMeans
from gridloom.runs.collection.marks import Marks
from gridloom.scenario.build import Scenario

if TYPE_CHECKING:
    from gridloom.deploy.metrics.exporter import Exporter, MetricFamilies

_SAVE_GAPS_S = 1.0, 120.0
"""The least and most wall time between the samples that are saved for the sake of a run that is being watched.
Prometheus shows a gap between samples that are five minutes apart."""
_SAVE_GAP_SHARE = 0.002
"""Between those, the gap as a part of the wall time so far."""
_PUBLISH_S = 0.5
_CPU_WINDOW_S = 0.05
"""The shortest time over which CPU use can be measured."""


class Monitor:
    """Feeds the registry of series. To publish is to renew `/metrics`, and to save is to append to the history."""

    def __init__(self, scenario: Scenario, speedup: float | None, address: tuple[str, int] | None) -> None:
        """`speedup` is None on the virtual clock."""
        self.address: str | None = None
        self._scenario = scenario
        self._speedup = speedup
        self._metrics = {system.section: system.metrics for system in scenario.systems}
        self._metrics[runtime.SECTION] = runtime.METRICS
        self._registry = Registry(self._metrics, self._is_host)
        self._host_names: set[str] = set()
        self._history: HistoryWriter | None = None
        self._serving: tuple[MetricFamilies, Exporter] | None = None
        self._progress: dict[int, Progress] = {}
        self._health: dict[int, NodeHealth] = {}
        self._published_nodes: dict[int, tuple[object, Values]] = {}
        self._means: defaultdict[object, GaugeMeans] = defaultdict(GaugeMeans)
        self._marks = Marks(scenario)
        self._held = False
        self._now_s = self._saved_s = self._next_saved_s = 0.0
        self._started = time.monotonic()
        self._published = self._saved = self._flushed = 0.0
        self._cpu = self._started, time.process_time()
        if address is not None:
            self._serve(*address)

    def begin(self, folder: Path, mode: str) -> None:
        """Without this call it takes no samples, and asks the systems for their gauges only at the end."""
        header = RunHeader(run_label(folder), mode, [system.section for system in self._scenario.systems], self.address)
        self._history = HistoryWriter(folder, header)
        if self._serving is not None:
            self._serving[0].run = header.run

    def take(self, output: Progress | NodeHealth) -> None:
        if self._history is None:
            return
        if isinstance(output, Progress):
            self._progress[output.node] = output
            self._add_totals(output.node, output.changed, output.time_s)
            self._publish_when_due()
            return
        earlier = self._health.get(output.node)
        if earlier is None or earlier.up == output.up:
            self._health[output.node] = output
            return
        self._marks.set_node(f"node {output.node} on {output.machine}", output.up, self._now_s)
        if output.up:
            self._publish(save=True)  # A sample stands for the time before it, in which the node was down.
        self._health[output.node] = output
        self._publish(save=not output.up)

    def observe(self, time_s: float, observer: int, system: str, figures: Sequence[tuple[str, str, float]]) -> None:
        if self._history is None:
            return
        own = ((name, parse_labels(text), value) for name, text, value in figures)
        self._means[observer].add(time_s, self._registry.set_figures(observer, system, own))

    def add_action(self, time_s: float, action: str, text: str) -> None:
        self._marks.add_action(time_s, action, text)
        self._publish(save=True)

    def hold_clock(self, held: bool) -> None:
        self._held = held
        if self._serving is not None:
            self._publish(save=False)

    def end(self, reports: Sequence[NodeReport]) -> None:
        for node, report in enumerate(reports):
            self._add_totals(node, report.totals, report.end_s)
            backlog = self._progress[node].backlog if node in self._progress else 0
            self._progress[node] = Progress(node, report.end_s, [], report.messages, report.bytes, report.lost, backlog)
        self._publish(save=True)
        if self._history is not None:
            self._history.flush()

    def close(self) -> None:
        if self._history is not None:
            self._history.close()
        if self._serving is not None:
            self._serving[1].close()

    def _is_host(self, name: str) -> bool:
        hosts = self._scenario.plan.hosts
        if len(self._host_names) != len(hosts):  # `ctl` may add some.
            self._host_names = {host.name for host in hosts}
        return name in self._host_names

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
        wall, plan = time.monotonic(), self._scenario.plan
        gap_s = min(max(_SAVE_GAPS_S[0], _SAVE_GAP_SHARE * (wall - self._started)), _SAVE_GAPS_S[1])
        save = self._now_s >= self._next_saved_s or wall > self._saved + gap_s
        if save:
            self._next_saved_s = next_chart_time(self._now_s, plan.duration_s, plan.endless)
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
            own = self._node_values(node, health)
            if self._serving is not None:  # Otherwise all that is published is saved.
                self._means[node,].add(self._now_s, own)
        self._marks.advance(self._now_s)
        values = self._registry.values() | self._marks.values()
        values |= {(PREFIX + MODEL_TIME, ()): self._now_s, (PREFIX + CLOCK_HELD, ()): float(self._held)}
        if self._serving is not None:
            self._serving[0].values = values
        if save and self._history is not None:
            means = (own.take(self._saved_s, self._now_s, values) for own in self._means.values())
            self._history.add(values, list(filter(None, means)), self._marks.take_unsaved())
            self._saved, self._saved_s = self._published, self._now_s
        if self._history is not None and (self._serving is not None or self._published > self._flushed + _PUBLISH_S):
            self._history.flush()
            self._flushed = self._published

    def _node_values(self, node: int, health: NodeHealth) -> Values:
        labels = ("machine", health.machine), ("node", str(node))
        figures = _node_figures(health, self._progress.get(node))
        if node not in self._published_nodes or self._published_nodes[node][0] != (labels, figures):
            own = ((name, labels, value) for name, value in figures.items())
            self._published_nodes[node] = (labels, figures), self._registry.set_figures((node,), runtime.SECTION, own)
        return self._published_nodes[node][1]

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
