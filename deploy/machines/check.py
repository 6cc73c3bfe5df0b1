"""The check of a fleet's machines before a run, which is all that `--check` does."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from gridloom.deploy.addresses import authority
from gridloom.deploy.machines import messages
from gridloom.deploy.machines.connection import Event, MachineConnection
from gridloom.deploy.machines.pool import MachinePool
from gridloom.deploy.machines.spec import MAX_NODES, ConnectionLost, Fleet, Machine, MachineError
from gridloom.deploy.tls import MAX_UNAUTHENTICATED
from gridloom.model.units import format_time

CHECK_S = 1800.0
"""How long a machine has to be set up and to answer, beyond the wait for joins and for Slurm."""
_SPARE_FILES = 64


def check_machines(pool: MachinePool, on_ready: Callable[[MachineConnection], None]) -> None:
    """Sets each connection's `info` and `problem`, and moves the vacant places to `pool.spares`.

    Raises `MachineError` for what concerns no single machine.
    """
    pool.connect()
    _gather(pool, on_ready)
    _set_aside_vacant_places(pool)
    ready = {c: c.info for c in pool.connections if c.info and not c.problem}
    nodes = sum(info.nodes for info in ready.values())
    if nodes > MAX_NODES:
        raise MachineError(f"the machines would run {nodes} nodes, and the limit is {MAX_NODES}", "Lower `nodes`.")
    for connection, info in ready.items():
        connection.problem = _problem(connection.machine, info, nodes)
    if len(ready) > 1:
        _probe_all_pairs(pool, {c: (c.address, info.ports[0]) for c, info in ready.items() if not c.problem})


def findings(connection: MachineConnection) -> dict[str, Any]:
    """What the check found on a machine, as the summary has it."""
    info = connection.info
    if info is None or connection.session is None:
        return {"problem": connection.problem}
    return {
        "address": connection.address,
        "python": info.python,
        "compiled": info.compiled,
        "nodes": info.nodes,
        "free_ports": info.ports,
        "open_files": info.open_files,
        "clock_offset_s": round(connection.clock.unix_offset_s, 6),
        "round_trip_s": round(connection.clock.round_trip_s, 6),
        "shipped_bytes": connection.session.shipped_bytes,
    } | ({"problem": connection.problem} if connection.problem else {})


def _gather(pool: MachinePool, on_ready: Callable[[MachineConnection], None]) -> None:
    """Waits until each machine is ready or has failed. Once one has failed, it waits for no more to join."""
    limit_s = CHECK_S + sum(spec.wait_s for spec in (pool.fleet.join, pool.fleet.slurm) if spec)
    deadline = time.monotonic() + limit_s
    while unanswered := [c for c in pool.connections if not (c.info or c.problem)]:
        if pool.failure:
            raise MachineError(pool.failure.removesuffix("."))
        setting_up = [connection for connection in unanswered if not pool.is_vacant(connection)]
        waiting = setting_up or (pool.waits_for_joins() and not any(c.problem for c in pool.connections))
        if time.monotonic() > deadline:
            for connection in setting_up:
                connection.problem = _not_ready(limit_s)
            return
        if received := pool.next_event(0.1):
            connection, event = received
            if isinstance(event, messages.MachineInfo):
                on_ready(connection)
            elif isinstance(event, ConnectionLost) and connection.machine.joins:
                connection.info, connection.problem = None, ""
        elif not waiting:
            return


def _set_aside_vacant_places(pool: MachinePool) -> None:
    """Those that a table needs for its least size fail the check, unless it has failed anyway."""
    failed = any(connection.problem for connection in pool.connections)
    sizes = Counter(connection.machine.table for connection in pool.connections if connection.info)
    for connection in pool.connections:
        machine = connection.machine
        connection.reconnects = machine.joins  # From now on, an unfit machine only leaves its place to the next.
        if connection.info or connection.problem:
            continue
        if sizes[machine.table] < machine.least and not failed:
            sizes[machine.table] += 1
            connection.problem = _not_taken(machine, pool.fleet)
        else:
            pool.spares.append(connection)
    pool.connections = [connection for connection in pool.connections if connection not in pool.spares]


def _not_taken(machine: Machine, fleet: Fleet) -> str:
    if machine.access == "slurm" or fleet.join is None:
        remedy = "Set `slurm.listen` to an address and a port of this machine that the compute nodes can reach."
        return f"Slurm started a task for this place, but it did not join. {remedy}"
    command = f"gridloom node --join {authority(fleet.join.address, fleet.join.port)}"
    remedy = f"Run `{command}` there with the same secret, and let that port through the firewalls."
    return f"no machine took this place within {fleet.join.wait_s:g} s. {remedy}"


def _not_ready(limit_s: float) -> str:
    return f"it was not ready in {format_time(limit_s)}. Check its load, disk and network."


def _first_events(pool: MachinePool, asked: Sequence[MachineConnection]) -> Iterator[tuple[MachineConnection, Event]]:
    """The next event of each of these machines. Any machine may be lost meanwhile, even after it has answered."""
    waiting = set(asked)
    deadline = time.monotonic() + CHECK_S
    while waiting and time.monotonic() <= deadline:
        if received := pool.next_event(0.1):
            connection = received[0]
            if connection in waiting:
                waiting.remove(connection)
                yield received
    for connection in waiting:
        connection.problem = _not_ready(CHECK_S)


def _problem(machine: Machine, info: messages.MachineInfo, nodes: int) -> str:
    needed = nodes + MAX_UNAUTHENTICATED + _SPARE_FILES
    if machine.access != "local" and info.open_files < needed:
        remedy = "Raise the hard limit `nofile` in /etc/security/limits.conf, or LimitNOFILE in the service."
        return f"it allows {info.open_files} open files, and a node may need {needed}. {remedy}"
    return ""


def _probe_all_pairs(pool: MachinePool, addresses: Mapping[MachineConnection, tuple[str, int]]) -> None:
    """Nodes connect to the nodes of later machines. The problem goes to the machine that cannot be reached."""
    connections = list(addresses)
    later = {connection: connections[k + 1 :] for k, connection in enumerate(connections)}
    for connection in connections:
        connection.send(messages.Probe([addresses[target] for target in later[connection]]))
    for connection, event in _first_events(pool, connections):
        errors = event.errors if isinstance(event, messages.ProbeResult) else []
        for target, error in zip(later[connection], errors, strict=False):
            if error and not target.problem:
                target.problem = (
                    f"{connection.name} cannot reach it at {authority(*addresses[target])} ({error}). "
                    "Set `ports` to a range that the firewalls let through, or `listen` to its address on the LAN."
                )
