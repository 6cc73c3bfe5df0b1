"""The launcher's state: the nodes of a run, and the clock that they share."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from gridloom.deploy import control
from gridloom.deploy.certificates import make_credentials
from gridloom.deploy.launcher.incidents import Incidents
from gridloom.deploy.launcher.node_handle import NodeHandle
from gridloom.deploy.machines.pool import MachinePool
from gridloom.deploy.machines.spec import Machine
from gridloom.protocol.output import Failure, RunListener
from gridloom.protocol.plan import Options, Plan

HEAD_START_S = 0.05
"""Wall seconds for a `Start` to reach a node before its clock runs."""


@dataclass
class Cluster:
    pool: MachinePool
    plan: Plan
    options: Options
    mode: control.RunMode
    node_of_host: list[int]
    machine_of_node: Sequence[int]
    scenario_text: Callable[[Machine], str]
    stores: Path
    listener: RunListener

    def __post_init__(self) -> None:
        connections = [self.pool.connections[machine] for machine in self.machine_of_node]
        self.nodes = [NodeHandle(k, connection, self.plan) for k, connection in enumerate(connections)]
        self.incidents = Incidents()
        self.failure: Failure | None = None
        self.origin = math.inf
        """What the launcher's `perf_counter` reads at model time 0, once the run has started."""
        self.now_s = self.busy_until_s = self.delay_s = 0.0
        self.finished: dict[str, float] = {}
        self.stopping = False
        self.hold_s = math.inf
        """The clock stands still just before this time."""
        self.held_wall_s = 0.0
        self.top_speedup = self.mode.speedup
        self.serial = self.revision = 0
        """That of the last `Steer`, `Revise` or `Query`, and that of the last `Revise`."""
        self.followed: list[int] = []
        self.followed_lines: list[tuple[bytes, int]] = []
        self.placements_hash = control.placements_hash(self.plan)
        self._credentials = make_credentials()

    @property
    def started(self) -> bool:
        return self.origin < math.inf

    def is_over(self) -> bool:
        systems = {placement.system for placement in self.plan.placements}
        return systems <= self.finished.keys() or self.wall_now() >= self.plan.horizon_s

    def wall_now(self) -> float:
        """The wall clock as model time."""
        now_s = max(0.0, time.perf_counter() - self.origin - self.delay_s) * self.mode.speedup
        return min(now_s, self.plan.horizon_s, math.nextafter(self.hold_s, 0))

    def set_pace(self, hold_s: float, speedup: float) -> None:
        """The clock goes on from where it is, so the time for which it has stood still is no lag."""
        wall_s = time.perf_counter() - self.origin - self.delay_s
        ran_s = min(wall_s, self.hold_s / self.mode.speedup)
        self.held_wall_s += wall_s - ran_s
        self.origin += wall_s - ran_s * self.mode.speedup / speedup
        self.hold_s, self.mode = hold_s, msgspec.structs.replace(self.mode, speedup=speedup)
        self.top_speedup = max(self.top_speedup, speedup)
        self.serial += 1
        for node in self.nodes:
            if node.state != "down":
                self._steer(node)

    def spawn(self, node: NodeHandle) -> None:
        """Starts a process for the node, and sends it the scenario."""
        node.spawn(self.stores)
        machine, acked = node.connection.machine, node.totals.acked_serial
        place = node.number, node.generation, len(self.nodes), self.node_of_host
        scenario = self.scenario_text(machine), self.placements_hash, self.options
        server = self._credentials, node.connection.address, machine.ports
        node.send(control.Prepare(*place, self.mode, *scenario, acked, *server, self.revision))
        if self.serial:
            self._steer(node)

    def send_peer_list(self) -> None:
        peers = [node.as_peer() for node in self.nodes]
        for node in self.nodes:
            if node.port is not None:
                node.send(control.PeerList(peers))

    def _steer(self, node: NodeHandle) -> None:
        pace = node.to_machine_clock(self.origin), self.mode.speedup, self.hold_s
        node.send(control.Steer(self.serial, *pace, self.followed))

    def fail(self, node: NodeHandle, text: str) -> None:
        name = node.name if self.mode.fleet else f"node {node.number}"
        self.failure = self.failure or Failure(f"{name} {text}.", self.now_s)
