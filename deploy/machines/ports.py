"""A machine's ports in the check: those that its nodes will take, and those of other machines."""

from __future__ import annotations

import asyncio
import errno
import socket
from collections.abc import Sequence

from gridloom.deploy.addresses import cause_of, family_of
from gridloom.deploy.machines.spec import MAX_NODES, MachineError

_REACH_S = 4.0


class HeldPorts:
    """They listen until the first node starts, so that other machines can try them."""

    def __init__(self) -> None:
        self._held: list[socket.socket] = []

    def hold(self, address: str, ports: Sequence[int], nodes: int) -> list[int]:
        family = family_of(address)
        for port in [0] * nodes if list(ports) == [0] else ports:
            try:
                if len(self._held) < nodes:
                    self._held.append(socket.create_server((address, port), family=family, backlog=MAX_NODES))
            except OSError as error:
                if error.errno not in (errno.EADDRINUSE, errno.EACCES):
                    problem = f"its nodes cannot listen at {address} ({cause_of(error)})"
                    raise MachineError(problem, "Set `listen` to its address on the LAN.") from None
        if len(self._held) < nodes:
            problem = f"{len(self._held)} of its ports {ports[0]}-{ports[-1]} are free for {nodes} nodes"
            raise MachineError(problem, "Widen `ports`, lower `nodes`, or end what holds them.")
        return [held.getsockname()[1] for held in self._held]

    def release(self) -> None:
        while self._held:
            self._held.pop().close()


async def unreachable(targets: Sequence[tuple[str, int]]) -> list[tuple[int, str]]:
    """The place of each that does not answer, and why."""

    async def attempt(address: str, port: int) -> str:
        try:
            async with asyncio.timeout(_REACH_S):
                (await asyncio.open_connection(address, port))[1].close()
        except OSError as error:
            return cause_of(error)
        return ""

    causes = await asyncio.gather(*(attempt(*target) for target in targets))
    return [(place, cause) for place, cause in enumerate(causes) if cause]
