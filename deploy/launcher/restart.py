"""Restarts lost nodes. Only a fleet does: in any other live run, the loss of a node fails the run.

1. `on_node_lost`: its process ended, it hung, or its machine dropped out. Its hosts count as crashed from then on.
2. `spawn_due_nodes` starts a new process, after a back-off and once the machine is connected.
3. `check_store`: the process says what it found in its store, from which follows whether any records are missing.
4. `resume`: the process has connected to its peers, and its hosts come back.
"""

from __future__ import annotations

import math
import time

from gridloom.deploy import control
from gridloom.deploy.launcher.cluster import HEAD_START_S, Cluster
from gridloom.deploy.launcher.incidents import Outage
from gridloom.deploy.launcher.node_handle import NodeHandle
from gridloom.deploy.machines.messages import LEASE_S
from gridloom.model.units import format_time
from gridloom.protocol.output import NodeDown, NodeHealth

HUNG_S = 60.0
"""A fleet's node that is silent for so long during the run is lost. Any other has ten times as long, as its loss
fails the run."""
SKIPPED_STARTS = 1000
"""Added to incarnations when a node's last moments are unknown, so that none of them is used twice."""
_STABLE_S = 30.0
"""A process that lasted so long is replaced at once. After a shorter one, the back-off doubles."""
_MAX_BACKOFF_S = 30.0


def on_node_lost(cluster: Cluster, node: NodeHandle, cause: str) -> None:
    if node.state in ("down", "done"):
        return
    if not (cluster.mode.fleet and cluster.started):
        node.state = "down"
        cluster.fail(node, f"ended unexpectedly: {cause}")
        return
    now = time.monotonic()
    stable = node.state == "up" and now - node.spawned_at > _STABLE_S
    node.spawn_at = now + (0.0 if stable else node.backoff_s)
    node.backoff_s = 0.5 if stable else min(2 * node.backoff_s + 0.5, _MAX_BACKOFF_S)
    node.kill()
    if node.outage is None:  # Otherwise a restart has failed, and the same outage goes on.
        node.lost_at, node.outage = now, Outage(node.connection.name, node.number, cause, node.totals.crash_s)
        cluster.incidents.outages.append(node.outage)
        cluster.listener.warn([f"{node.name} is down: {cause}."])
    cluster.incidents.drop_open_partitions(node.number)
    cluster.listener.take(NodeDown(node.number, math.inf))
    cluster.listener.take(NodeHealth(node.number, node.connection.name, up=False))
    if not cluster.stopping:
        cluster.send_peer_list()


def kill_hung_nodes(cluster: Cluster) -> None:
    for node in cluster.nodes:
        limit_s = HUNG_S if node.state == "up" and cluster.mode.fleet else 10 * HUNG_S
        if node.state != "connected" and time.monotonic() - node.replied_at > limit_s:
            on_node_lost(cluster, node, f"it said nothing for {limit_s:g} s")


def spawn_due_nodes(cluster: Cluster) -> None:
    for node in cluster.nodes:
        if node.state == "down" and not node.connection.problem and time.monotonic() >= node.spawn_at:
            cluster.spawn(node)


def check_store(node: NodeHandle, listening: control.Listening) -> None:
    """A machine that lost its power may also have lost its last commits, unnoticed."""
    outage, totals = node.outage, node.totals
    if outage is not None and outage.store in ("unreached", "intact"):
        rebooted = listening.machine_uptime_s < time.monotonic() - node.lost_at + 2 * LEASE_S
        outage.store = "lost" if listening.stored_serial < totals.acked_serial else "doubtful" if rebooted else "intact"
        outage.from_s = totals.crash_s
        totals.skipped_starts += 0 if outage.store == "intact" else SKIPPED_STARTS


def resume(cluster: Cluster, node: NodeHandle, outage: Outage) -> None:
    back_s = math.inf if cluster.is_over() else cluster.wall_now() + HEAD_START_S * cluster.mode.speedup
    node.totals.end_generation(back_s)
    outage.until_s = back_s if back_s <= cluster.plan.horizon_s else None
    node.state, node.outage = "up", None
    past = cluster.delay_s, cluster.finished, node.totals.downtimes, node.totals.skipped_starts
    node.send(control.Start(node.to_machine_clock(cluster.origin), *past))
    cluster.listener.take(NodeDown(node.number, back_s))
    cluster.listener.warn([f"{node.name} is back at {format_time(cluster.wall_now())}."])
