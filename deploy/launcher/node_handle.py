"""The launcher's record of one node, across its restarts. Times that end in `_at` are `time.monotonic()`."""

from __future__ import annotations

import math
import time
from pathlib import Path
from typing import Literal

from gridloom.deploy import control
from gridloom.deploy.frames import FrameDecoder
from gridloom.deploy.launcher.incidents import Outage
from gridloom.deploy.launcher.node_totals import NodeTotals
from gridloom.deploy.machines import messages
from gridloom.deploy.machines.connection import MachineConnection
from gridloom.protocol.output import NodeHealth, NodeReport
from gridloom.protocol.plan import Plan

_HEALTH_EVERY_S = 1.0


class NodeHandle:
    def __init__(self, number: int, connection: MachineConnection, plan: Plan) -> None:
        self.number = number
        self.connection = connection
        self.machine = connection.name
        """The name of the machine of its last process. Another may have taken that one's place since."""
        self.moves: list[tuple[str, int]] = []
        """Each other machine on which it came back, with the number of hosts that the run had then."""
        self._first_machine = self.machine
        self.totals = NodeTotals(number, plan)
        self.state: Literal["down", "starting", "connected", "up", "done"] = "down"
        self.generation = -1
        self.store_generation = 0
        """The last of its processes to have opened its store."""
        self.booted_at = -math.inf
        """When the machine of that process booted."""
        self.crashes_in_a_row = 0
        self.port: int | None = None
        self.status: control.Status | None = None
        self.report: NodeReport | None = None
        self.outage: Outage | None = None
        self.poll_pending = False
        self.replied_at = self.lost_at = self.spawned_at = time.monotonic()
        self.spawn_at = self.backoff_s = 0.0
        self._last_health = (-math.inf, 0.0)
        self._lag_s = 0.0

    @property
    def name(self) -> str:
        return f"node {self.number} on {self.machine}"

    def machines_of(self, host: int) -> list[str]:
        """Those on which one of its hosts has run, in order. The host may have been added after a move."""
        earlier = [machine for machine, hosts in self.moves if hosts <= host]
        return [(earlier or [self._first_machine])[-1], *(machine for machine, hosts in self.moves if hosts > host)]

    def spawn(self, stores: Path) -> None:
        self.generation += 1
        self.machine = self.connection.name
        self.state = "starting"
        self.replied_at = self.spawned_at = time.monotonic()
        self._decoder = FrameDecoder(control.Reply)
        self.connection.send(
            messages.Spawn(self.number, self.generation, str(stores.absolute()), self.store_generation)
        )

    def kill(self) -> None:
        self.connection.send(messages.Kill(self.number, self.generation))
        self.state, self.port, self.status, self.poll_pending = "down", None, None, False
        self._last_health = (-math.inf, 0.0)
        self.totals.usages.append(control.Usage())

    def send(self, command: control.Command) -> None:
        data = control.frame(command)
        for start in range(0, len(data), messages.CHUNK_BYTES):
            chunk = data[start : start + messages.CHUNK_BYTES]
            self.connection.send(messages.Relay(self.number, self.generation, chunk))

    def decode(self, data: bytes) -> list[control.Reply]:
        self.replied_at = time.monotonic()
        return list(self._decoder.feed(data))

    def as_peer(self) -> control.Peer | None:
        if self.port is None or self.connection.problem:
            return None
        return control.Peer(self.connection.address, self.port, self.generation)

    def to_machine_clock(self, counter: float) -> float:
        """Converts a reading of the launcher's `perf_counter` to that of the node's machine."""
        return counter + self.connection.clock.counter_offset_s

    def health(self, status: control.Status, speedup: float) -> NodeHealth | None:
        """The node's figures for `/metrics`, about once a second. None in between."""
        self._lag_s = max(self._lag_s, status.lag_s)
        now, (then, cpu_s) = time.monotonic(), self._last_health
        if now - then < _HEALTH_EVERY_S:
            return None
        usage, lag_s = status.usage, self._lag_s / speedup
        self._last_health, self._lag_s = (now, usage.cpu_s), 0.0
        figures = (usage.cpu_s - cpu_s) / (now - then), usage.memory_bytes, lag_s, status.unsent_bytes
        peers_cut = sum(partition.until_s is None for partition in status.partitions)
        return NodeHealth(self.number, self.machine, True, *figures, peers_cut)
