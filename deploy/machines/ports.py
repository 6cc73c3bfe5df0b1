"""The check of ports, on a machine: it reserves those of its own nodes, and tries those of other machines."""

from __future__ import annotations

import asyncio
import errno
import socket
from collections.abc import Sequence
from contextlib import ExitStack

from gridloom.deploy.addresses import cause_of, family_of
from gridloom.deploy.machines.spec import MAX_NODES, MachineError

_PROBE_S = 4.0


def reserve_ports(sockets: ExitStack, address: str, ports: Sequence[int], nodes: int) -> list[int]:
    """Listens on a free port for each node until `sockets` is closed, so that other machines can try them."""
    reserved = []
    for port in [0] * nodes if list(ports) == [0] else ports:
        try:
            server = socket.create_server((address, port), family=family_of(address), backlog=MAX_NODES)
            reserved.append(sockets.enter_context(server).getsockname()[1])
        except OSError as error:
            if error.errno not in (errno.EADDRINUSE, errno.EACCES):
                problem = f"its nodes cannot listen at {address} ({cause_of(error)})"
                raise MachineError(problem, "Set `listen` to its address on the LAN.") from None
        if len(reserved) == nodes:
            return reserved
    problem = f"{len(reserved)} of its ports {ports[0]}-{ports[-1]} are free for {nodes} nodes"
    raise MachineError(problem, "Widen `ports`, lower `nodes`, or end what holds them.")


async def probe(address: str, port: int) -> str:
    """Returns why the port cannot be reached. Empty if it can."""
    try:
        async with asyncio.timeout(_PROBE_S):
            (await asyncio.open_connection(address, port))[1].close()
    except OSError as error:
        return cause_of(error)
    return ""
