"""Handles what the machines and their nodes send to the launcher."""

from __future__ import annotations

import signal

from gridloom.deploy import control
from gridloom.deploy.launcher import restart
from gridloom.deploy.launcher.cluster import Cluster
from gridloom.deploy.launcher.node_handle import NodeHandle
from gridloom.deploy.machines import messages
from gridloom.deploy.machines.spec import ConnectionLost, MachineError


def handle_next_event(cluster: Cluster, timeout: float) -> None:
    if not (received := cluster.pool.next_event(timeout)):
        return
    connection, event = received
    if isinstance(event, MachineError):
        if not isinstance(event, ConnectionLost) and connection.machine.joins:
            cluster.listener.warn([f"{connection.name} is refused: {event}"])
        for node in cluster.nodes:
            if node.connection is connection:
                restart.on_node_lost(cluster, node, f"its machine dropped out: {event.problem}", crashed=False)
                node.spawn_at = 0.0  # No back-off: the node was not at fault.
    elif isinstance(event, messages.Relay | messages.Exited) and 0 <= event.node < len(cluster.nodes):
        node = cluster.nodes[event.node]
        if (node.connection, node.generation) != (connection, event.generation) or node.state in ("down", "done"):
            return
        if isinstance(event, messages.Exited):
            restart.on_node_lost(cluster, node, _describe_exit(event.status))
            return
        try:
            replies = node.decode(event.data)
        except ValueError as error:
            restart.on_node_lost(cluster, node, f"it sent a malformed reply: {error}")
            return
        for reply in replies:
            _on_reply(cluster, node, reply)


def _on_reply(cluster: Cluster, node: NodeHandle, reply: control.Reply) -> None:
    if isinstance(reply, control.JournalEntry):
        cluster.finished = reply.finished | cluster.finished
        for output in node.totals.add(reply):
            cluster.listener.take(output)
    elif isinstance(reply, control.Status):
        _on_status(cluster, node, reply)
    elif isinstance(reply, control.Listening):
        node.port = reply.port
        restart.check_store(node, reply)
        if cluster.started or all(other.port is not None for other in cluster.nodes):
            cluster.send_peer_list()
    elif isinstance(reply, control.Connected) and node.outage is not None:
        restart.resume(cluster, node, node.outage)
    elif isinstance(reply, control.Connected):
        node.state = "connected"
        if reply.unreachable:
            other = cluster.nodes[reply.unreachable[0]]
            cluster.fail(node, f"cannot reach {other.name}, port {other.port}. Check `ports`")
    elif isinstance(reply, control.StoreChunk):
        cluster.stores.mkdir(exist_ok=True)
        with (cluster.stores / f"node-{node.number}.sqlite").open("ab") as file:
            file.write(reply.data)
    elif isinstance(reply, control.Stopped):
        node.state, node.report, node.totals.usages[-1] = "done", reply.report, reply.usage
    elif cluster.started:
        restart.on_node_lost(cluster, node, reply.text.rstrip("."))
    else:
        node.state = "down"
        cluster.fail(node, f"could not start: {reply.text.rstrip('.')}")


def _on_status(cluster: Cluster, node: NodeHandle, status: control.Status) -> None:
    node.status, node.poll_pending, node.totals.usages[-1] = status, False, status.usage
    cluster.busy_until_s = max(cluster.busy_until_s, status.now_s if status.idle else status.reached_s)
    cluster.delay_s = max(cluster.delay_s, status.delay_s)
    for partition in status.partitions:
        other = cluster.nodes[partition.peer]
        if other.generation == partition.generation and other.state == "up":
            machines = node.machine, other.machine
            cluster.incidents.add_partition(node.number, node.generation, machines, partition)
    if health := node.health(status, cluster.mode.speedup):
        cluster.listener.take(health)


def _describe_exit(status: int) -> str:
    if -status in set(signal.Signals):
        return f"its process was ended by {signal.Signals(-status).name}"
    return f"its process ended with status {status}"
