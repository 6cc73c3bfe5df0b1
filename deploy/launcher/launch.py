"""Runs a cluster: starts its nodes at one instant, polls them until the run is over, and collects their reports."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

from gridloom.deploy import control
from gridloom.deploy.launcher import lag, restart
from gridloom.deploy.launcher.cluster import HEAD_START_S, Cluster
from gridloom.deploy.launcher.events import handle_next_event
from gridloom.deploy.launcher.steering import Steering
from gridloom.model.units import format_time
from gridloom.protocol.output import Failure, RunEnd

_POLL_S = 0.05
_POLLS_A_SECOND = 1000
_POLL_TIMEOUT_S = 0.5
_SLOW_S = 2.0
"""A node that is silent for so long is busy, hung or out of reach. The run waits until it answers or is lost."""
_GRACE_S = 10.0
STANDSTILL_S = 900.0
"""The wall seconds for which the clock of a run may stand still. A hung node is found sooner."""


class _Abort(Exception):
    """The run cannot go on: the user interrupted it, or a node failed."""


class Launcher:
    def __init__(self, cluster: Cluster, steer: Callable[[Steering], None] = lambda steering: None) -> None:
        """`steer` is called between two polls."""
        self._cluster = cluster
        self._steer = steer
        self._steering = Steering(cluster, self._poll_once)
        self._began = self._listened_at = math.inf
        self._nodes = cluster.nodes
        self._interrupted = False
        self._wall_s: float | None = None
        """From model time 0 until the run was found to be over, without the time for which its clock was held."""

    def run(self) -> RunEnd:
        try:
            try:
                self._start()
                end_s = self._poll_until_over()
                self._wall_s = self._running_s()
                self._steer(self._steering)  # For the last lines of followed hosts.
                self._stop(end_s)
            except _Abort:
                self._stop(None)
        except KeyboardInterrupt:
            self._interrupted = True
        return self._result()

    def _start(self) -> None:
        cluster = self._cluster
        for node in self._nodes:
            cluster.spawn(node)
        while any(node.state != "connected" for node in self._nodes):
            self._handle_event(_POLL_S)
            restart.kill_hung_nodes(cluster)
        slowest_s = max(node.connection.clock.round_trip_s for node in self._nodes)
        cluster.origin = time.perf_counter() + HEAD_START_S + slowest_s + len(self._nodes) / _POLLS_A_SECOND
        self._began = cluster.origin
        for node in self._nodes:
            node.connection.reconnects = cluster.mode.fleet
            node.state, node.replied_at = "up", time.monotonic()
            node.send(control.Start(node.to_machine_clock(cluster.origin)))

    def _poll_until_over(self) -> float:
        """The run is over when two polls in a row find every node settled, and none has had a message in between."""
        cluster = self._cluster
        previous = None
        moved_at = time.monotonic()
        warned = not cluster.mode.real_time
        while True:
            self._steer(self._steering)
            began = time.monotonic()
            statuses = self._poll()
            up = [node for node in self._nodes if node.state == "up"]
            now_s = min((node.status.reached_s for node in up if node.status), default=cluster.wall_now())
            if now_s > cluster.now_s or self._steering.paused:  # A restarted node reports 0 until it has caught up.
                cluster.now_s, moved_at = max(now_s, cluster.now_s), began
            elif began - moved_at > STANDSTILL_S:
                cluster.failure = Failure(f"its clock has stood still for {format_time(STANDSTILL_S)}.", now_s)
                raise _Abort
            counts = [(node.generation, node.status and node.status.received) for node in self._nodes]
            quiet = len(statuses) == len(up) and all(s.settled for s in statuses) and not self._expects_a_restart()
            if quiet and counts == previous:
                if not up and not cluster.is_over():
                    cluster.failure = Failure("every node is down, and none has returned.", cluster.now_s)
                    raise _Abort
                ran_out = cluster.plan.duration_s is not None and not all(status.idle for status in statuses)
                return cluster.plan.horizon_s if ran_out else max((s.now_s for s in statuses), default=cluster.now_s)
            previous = counts if quiet else None
            if not warned and any(status.lag_s > lag.LAG_LIMIT_WALL_S[0] * cluster.mode.speedup for status in statuses):
                warned = True
                cluster.listener.warn([f"a node is behind the clock at model time {format_time(cluster.now_s)}."])
            restart.kill_hung_nodes(cluster)
            restart.spawn_due_nodes(cluster)
            pause_s = 0.0 if quiet else max(_POLL_S, len(up) / _POLLS_A_SECOND)
            while (left := began + pause_s - time.monotonic()) > 0:
                self._handle_event(left)

    def _poll_once(self) -> None:
        """For `Steering`, which waits for the nodes."""
        self._handle_event(0.002)
        self._poll()
        restart.kill_hung_nodes(self._cluster)
        restart.spawn_due_nodes(self._cluster)

    def _running_s(self) -> float:
        return time.perf_counter() - self._began - self._cluster.held_wall_s

    def _poll(self) -> list[control.Status]:
        """Returns the answers to this poll. A node that is slow to answer holds up no other that has work."""
        cluster = self._cluster
        up = [node for node in self._nodes if node.state == "up"]
        asked = [node for node in up if not node.poll_pending]
        slow = [node.number for node in up if time.monotonic() - node.replied_at > _SLOW_S]
        for node in asked:
            node.poll_pending = True
            if node.status and any(node.status.followed):
                cluster.followed_lines.append(node.status.followed)
            times = node.to_machine_clock(cluster.origin), cluster.delay_s, cluster.busy_until_s
            node.send(control.Poll(*times, cluster.finished, node.totals.acked_serial, slow))
        settled = all(node.status and node.status.settled for node in asked)
        deadline = time.monotonic() + (_GRACE_S if settled else _POLL_TIMEOUT_S)
        while any(node.poll_pending for node in asked) and time.monotonic() < deadline:
            self._handle_event(_POLL_S)
        return [node.status for node in asked if node.status and not node.poll_pending]

    def _expects_a_restart(self) -> bool:
        since = time.monotonic() - self._cluster.pool.fleet.patience_s
        return any(node.state != "up" and node.lost_at > since for node in self._nodes)

    def _handle_event(self, timeout: float) -> None:
        if (busy_s := time.monotonic() - self._listened_at) > _SLOW_S:  # As with an action: no node was silent then.
            for node in self._nodes:
                node.replied_at = min(node.replied_at + busy_s, time.monotonic())
        handle_next_event(self._cluster, timeout)
        self._listened_at = time.monotonic()
        self._interrupted = not self._cluster.listener.should_continue(self._cluster.now_s)
        if self._interrupted or self._cluster.failure or any(node.report for node in self._nodes):
            raise _Abort

    def _stop(self, end_s: float | None) -> None:
        """Without `end_s` the run is cut short, and its nodes have only so long to report."""
        cluster = self._cluster
        cluster.stopping = True
        for node in self._nodes:
            if node.state == "up" or node.outage is None:
                node.send(control.Stop(end_s, node.connection.machine.access != "local"))
            else:
                node.state = "down"
        deadline = time.monotonic() + _GRACE_S
        while any(node.state not in ("down", "done") for node in self._nodes):
            if end_s is None and time.monotonic() > deadline:
                break
            handle_next_event(cluster, _POLL_S)
            if end_s is not None:
                restart.kill_hung_nodes(cluster)
                if not cluster.listener.should_continue(cluster.now_s):
                    self._interrupted, end_s = True, None

    def _result(self) -> RunEnd:
        cluster, nodes, incidents = self._cluster, self._nodes, self._cluster.incidents
        result = RunEnd([], failure=cluster.failure, interrupted=self._interrupted)
        end_s = max((node.report.end_s for node in nodes if node.report), default=cluster.now_s)
        for node in nodes:
            if node.report is not None:
                result.reports.append(node.totals.final_report(node.report))
            elif node.outage is not None:
                result.reports.append(node.totals.report_while_down(cluster.node_of_host, end_s))
        usage = lag.combine([usage for node in nodes for usage in node.totals.usages])
        peak_mb = sum(max(usage.peak_mb for usage in node.totals.usages) for node in nodes)
        result.timing = {"max_lag_s": usage.max_lag_s, "late_s": usage.late_s, "cpu_s": usage.cpu_s, "peak_mb": peak_mb}
        wall_s, result.top_speedup = self._wall_s or self._running_s(), cluster.top_speedup
        if end_s > 0 and wall_s > 0:
            result.speedup = min(cluster.top_speedup, end_s / wall_s)
        result.warnings += incidents.warnings() + lag.wire_warnings(usage)
        if result.failure is None and (text := self._why_invalid(usage, end_s)):
            result.failure = Failure(text, end_s)
        if cluster.mode.fleet:
            result.fleet, result.doubt = incidents.summary() | {"refused": usage.refused}, incidents.missing_records
        return result

    def _why_invalid(self, usage: control.Usage, end_s: float) -> str:
        """Why the figures are not those of the scenario. Empty if they are."""
        cluster = self._cluster
        if not self._interrupted and (text := cluster.incidents.down_at_the_end()):
            return text
        if cluster.mode.real_time and (text := lag.lag_problem(usage, cluster.mode.speedup, end_s)):
            return text
        agents = sum(len(placement.hosts) for placement in cluster.plan.placements)
        return "" if cluster.incidents.happened else lag.lateness_problem(usage, agents * end_s)
