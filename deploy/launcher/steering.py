"""Steers a running cluster. Every change takes effect at one model time T, in four steps:

1. `hold`: each node goes on up to just before T, and stands there. If one was already past it, T is raised.
2. The caller writes the scenario that has the change at T.
3. `revise`: each node takes that scenario. A node that starts later is built from it.
4. `release`: once all have it, the clock goes on from T.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any

import msgspec

from gridloom.deploy import control
from gridloom.deploy.launcher.cluster import Cluster
from gridloom.deploy.launcher.node_handle import NodeHandle
from gridloom.model.errors import InputError

_LEAD_S = 0.02
"""Wall seconds for a hold to reach the nodes of a run that is tied to real time. Others are held where they are, since
they may be far behind the wall clock."""
_PATIENCE_S = 90.0
"""Longer than a fleet takes to give up a hung node."""


class Steering:
    def __init__(self, cluster: Cluster, poll: Callable[[], None]) -> None:
        """`poll` polls the nodes once, and raises if the run cannot go on."""
        self.cluster = cluster
        self.paused = False
        self._poll = poll

    def hold(self, later: bool = False) -> float:
        """Returns T. That of a paused run stays as it is, unless `later`. Call `release` afterwards, also on errors."""
        cluster, deadline = self.cluster, time.monotonic() + _PATIENCE_S
        at_s = cluster.hold_s
        if not self.paused:
            ahead_s = cluster.wall_now() + _LEAD_S * cluster.mode.speedup
            at_s = self._round_time_after(
                ahead_s if cluster.mode.real_time else max(cluster.now_s, cluster.busy_until_s)
            )
        elif later:
            at_s = self._round_time_after(at_s)
        while at_s < cluster.plan.horizon_s:
            cluster.set_pace(at_s, cluster.mode.speedup)
            statuses = self._statuses(deadline, math.nextafter(at_s, 0))
            furthest_s = max((max(status.now_s, status.reached_s) for status in statuses), default=0.0)
            if furthest_s >= at_s:
                at_s = cluster.hold_s = self._round_time_after(furthest_s)  # So far the clock has not stood still.
            elif statuses and all(status.settled for status in statuses):
                break
            else:
                cluster.now_s = max(cluster.now_s, math.nextafter(at_s, 0))
                return at_s
        self.paused = False
        raise InputError("the run has reached its end")

    def revise(self) -> None:
        """Gives the nodes the cluster's present scenario, and waits until those that are up have taken it."""
        cluster = self.cluster
        cluster.revision = cluster.serial = cluster.serial + 1
        cluster.placements_hash = control.placements_hash(cluster.plan)
        for node in cluster.nodes:
            if node.state != "down":
                scenario = cluster.scenario_text(node.connection.machine), cluster.placements_hash
                node.send(control.Revise(cluster.serial, cluster.hold_s, *scenario, cluster.node_of_host))
        self._statuses(math.inf)

    def release(self, speedup: float | None = None) -> None:
        cluster = self.cluster
        cluster.set_pace(cluster.hold_s if self.paused else math.inf, speedup or cluster.mode.speedup)

    def follow(self, hosts: list[int]) -> None:
        """From now on, the trace of these hosts collects in the cluster's `followed_lines`."""
        self.cluster.followed = hosts
        self.release()

    def agent_state(self, node: NodeHandle, address: str) -> dict[str, Any] | None:
        """None if the node is down."""
        cluster, deadline, generation = self.cluster, time.monotonic() + _PATIENCE_S, node.generation
        if node.state == "up":
            cluster.serial += 1
            node.send(control.Query(cluster.serial, address))
        while node.state == "up" and node.generation == generation:
            self._poll_before(deadline)
            if node.status and node.status.serial == cluster.serial and node.status.answer:
                return msgspec.json.decode(node.status.answer, type=dict[str, Any])
        return None

    def _statuses(self, deadline: float, reached_s: float = 0.0) -> list[control.Status]:
        """Those of the nodes that are up, once each has taken the last command and come that far."""
        while True:
            statuses = [node.status for node in self.cluster.nodes if node.state == "up"]
            ready = [own for own in statuses if own and own.serial == self.cluster.serial]
            if len(ready) == len(statuses) and all(own.reached_s >= reached_s for own in ready):
                return ready
            self._poll_before(deadline)

    def _poll_before(self, deadline: float) -> None:
        if time.monotonic() > deadline:
            raise InputError(f"a node has not answered for {_PATIENCE_S:g} s, so nothing was done", "Try again.")
        self._poll()

    def _round_time_after(self, time_s: float) -> float:
        """A multiple of a power of ten that passes in 10 ms at most, so that the scenario reads well."""
        digits = max(0, 2 - math.floor(math.log10(self.cluster.mode.speedup)))
        rounded = round(time_s + 0.6 * 10.0**-digits, digits)
        return max(rounded, math.nextafter(time_s, math.inf))
