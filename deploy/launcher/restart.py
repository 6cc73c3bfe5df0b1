"""Restarts lost nodes. Only a fleet does: in any other live run, the loss of a node fails the run.

1. `on_node_lost`: its process ended, it hung, or its machine dropped out. Its hosts count as crashed from then on.
2. `spawn_due_nodes` starts a new process, after a back-off and once its machine is connected. That may be another
   machine in the same place, or in an elastic fleet one in another place.
3. `check_store`: the process says what it found in its store, from which follows whether any records are missing.
4. `resume`: the process has connected to its peers, and its hosts come back.
"""

from __future__ import annotations

import math
import time
from collections import Counter

from gridloom.deploy import control
from gridloom.deploy.launcher.cluster import HEAD_START_S, Cluster
from gridloom.deploy.launcher.incidents import Outage
from gridloom.deploy.launcher.node_handle import NodeHandle
from gridloom.deploy.machines.connection import MachineConnection
from gridloom.deploy.machines.messages import LEASE_S
from gridloom.model.units import format_time
from gridloom.protocol.output import Failure, NodeDown, NodeHealth

HUNG_S = 60.0
"""A fleet's node that is silent for so long during the run is lost. Any other has ten times as long, as its loss
fails the run."""
SKIPPED_STARTS = 1000
"""Added to incarnations when a node's last moments are unknown, so that none of them is used twice."""
MAX_CRASHES_IN_A_ROW = 5
"""So many processes of one node that each crash soon after their start fail the run."""
MAX_KILLS_IN_A_ROW = 20
"""The same if they get SIGKILL, which may be a test of the agents and not a want of memory."""
LONGEST_OUTAGE = 10
"""Times `patience`, in a run without a duration. Its other agents might wait for the node's for ever."""
_STABLE_S = 30.0
"""A process that lasted so long is replaced at once. After a shorter one, the back-off doubles."""
_MAX_BACKOFF_S = 30.0


def on_node_lost(cluster: Cluster, node: NodeHandle, cause: str, crashed: bool = True) -> None:
    """`crashed` is False if the node was lost with its machine."""
    if node.state in ("down", "done"):
        return
    if not (cluster.mode.fleet and cluster.started):
        node.state = "down"
        cluster.fail(node, f"ended unexpectedly: {cause}")
        return
    now = time.monotonic()
    stable = node.state == "up" and node.replied_at - node.spawned_at > _STABLE_S
    node.crashes_in_a_row = 0 if stable else node.crashes_in_a_row + crashed
    _end_a_crash_loop(cluster, node, cause)
    node.spawn_at = now + (0.0 if stable else node.backoff_s)
    node.backoff_s = 0.5 if stable else min(2 * node.backoff_s + 0.5, _MAX_BACKOFF_S)
    node.kill()
    if node.outage is None:  # Otherwise a restart has failed, and the same outage goes on.
        node.lost_at, node.outage = now, Outage(node.machine, node.number, cause, node.totals.crash_s)
        cluster.incidents.outages.append(node.outage)
        cluster.listener.warn([f"{node.name} is down: {cause}."])
    cluster.incidents.drop_open_partitions(node.number)
    cluster.listener.take(NodeDown(node.number, math.inf))
    cluster.listener.take(NodeHealth(node.number, node.machine, up=False))
    if not cluster.stopping:
        cluster.send_peer_list()


def _end_a_crash_loop(cluster: Cluster, node: NodeHandle, cause: str) -> None:
    """A node whose hosts never come back only stays down, if the run has a duration to end it."""
    limit = MAX_KILLS_IN_A_ROW if cause.endswith("SIGKILL") else MAX_CRASHES_IN_A_ROW
    if node.crashes_in_a_row >= limit and (node.state == "up" or cluster.plan.duration_s is None):
        text = f"crashed {node.crashes_in_a_row} times in a row, each within {_STABLE_S:g} s of its start"
        remedy = "Look for an agent that ends or blocks its process, and check the machine's memory and disk"
        cluster.fail(node, f"{text}. The last time, {cause}. {remedy}")


def kill_hung_nodes(cluster: Cluster) -> None:
    for node in cluster.nodes:
        limit_s = HUNG_S if node.state == "up" and cluster.mode.fleet else 10 * HUNG_S
        if node.state != "connected" and time.monotonic() - node.replied_at > limit_s:
            on_node_lost(cluster, node, f"it said nothing for {limit_s:g} s")


def spawn_due_nodes(cluster: Cluster) -> None:
    if cluster.pool.failure:
        cluster.failure = cluster.failure or Failure(cluster.pool.failure, cluster.now_s)
        return
    longest_s = math.inf if cluster.plan.duration_s else LONGEST_OUTAGE * max(cluster.pool.fleet.patience_s, _STABLE_S)
    for node in cluster.nodes:
        if node.outage is not None and time.monotonic() - node.lost_at > longest_s:
            text = f"has been down for {format_time(longest_s)} ({node.outage.cause}), and the run has no duration"
            cluster.fail(node, f"{text}. Replace its machine sooner, or raise `patience`")
        elif node.state == "down" and time.monotonic() >= node.spawn_at:
            node.connection = node.connection if node.connection.ready else _next_machine(cluster, node)
            if node.connection.ready:
                cluster.spawn(node)


def _next_machine(cluster: Cluster, node: NodeHandle) -> MachineConnection:
    """Where a node goes whose machine is not ready. It stays for a while, as its machine may return with its store.

    If its place is then vacant, it moves to the machine of its table with the fewest nodes. One that has some takes it
    only if the table still has its least size.
    """
    pool, own = cluster.pool, node.connection.machine
    if not pool.is_vacant(node.connection) or time.monotonic() < node.lost_at + pool.fleet.patience_s / 4:
        return node.connection
    ready = [c for c in (*pool.connections, *pool.spares) if c.ready and c.machine.table == own.table]
    nodes_on = Counter(other.connection for other in cluster.nodes)
    able = [connection for connection in ready if len(ready) >= own.least or not nodes_on[connection]]
    with_a_port = [c for c in able if list(own.ports) == [0] or nodes_on[c] < len(own.ports)]
    return min(with_a_port, key=nodes_on.__getitem__, default=node.connection)


def check_store(node: NodeHandle, listening: control.Listening) -> None:
    """A machine that lost its power may also have lost its last commits, unnoticed."""
    outage, totals = node.outage, node.totals
    earlier, node.booted_at = node.booted_at, time.monotonic() - listening.machine_uptime_s
    node.store_generation = node.generation
    if outage is None or outage.store == "lost":
        return
    least_serial = max(totals.acked_serial, node.machine != outage.machine)  # Another machine must show an entry.
    if listening.stored_serial < least_serial:
        outage.store = "lost"
    elif outage.store != "doubtful":
        outage.store = "doubtful" if abs(node.booted_at - earlier) > 2 * LEASE_S else "intact"
    outage.from_s = totals.crash_s
    totals.skipped_starts += 0 if outage.store == "intact" else SKIPPED_STARTS


def resume(cluster: Cluster, node: NodeHandle, outage: Outage) -> None:
    back_s = math.inf if cluster.is_over() else cluster.wall_now() + HEAD_START_S * cluster.mode.speedup
    node.totals.end_generation(back_s)
    outage.until_s = back_s if back_s <= cluster.plan.horizon_s else None
    if node.machine != outage.machine:
        outage.replaced_by = node.machine
        if outage.until_s is not None:
            node.moves.append((node.machine, len(cluster.node_of_host)))
    node.state, node.outage = "up", None
    past = cluster.delay_s, cluster.finished, node.totals.downtimes, node.totals.skipped_starts
    node.send(control.Start(node.to_machine_clock(cluster.origin), *past))
    cluster.listener.take(NodeDown(node.number, back_s))
    cluster.listener.warn([f"{node.name} is back at {format_time(cluster.wall_now())}."])
