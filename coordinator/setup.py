"""What JoiN's agents know before the run, and their base class."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

from gridloom.coordinator.allocation.allocator import Allocator
from gridloom.coordinator.settings.applications import Application, Batching
from gridloom.coordinator.settings.keys import RaapSettings
from gridloom.protocol.agent import Agent

GATEWAY = "raap:gateway"
CLIENT = "raap:client"
WORKERS = "raap:worker"

Sample = tuple[str, str, float]
"""The name, labels and value of one point of a time series."""


@dataclass
class Setup:
    settings: RaapSettings
    make_allocator: Callable[[Random], Allocator]
    applications: Sequence[Application]
    """The client submits them. A worker reads only the sizes of tasks, and the gateway only how many there are."""
    funds: dict[str, int]
    tracks_memory: bool
    """Whether any task may need memory."""
    worker_memories: Sequence[float]
    """The sizes that a workload's workers have, in rising order."""
    batching: Batching | None = None
    """If it is set, `applications` is empty."""
    on_more: Callable[[], None] = lambda: None
    """Called when `gridloom ctl` has added applications. The client sets it, in the process that has that."""


class JoinAgent(Agent):
    """The base of the gateway, the client and the volunteers. A worker's number is its index in `workers`."""

    def __init__(self) -> None:
        self.setup: Setup = self.params["setup"]
        self.settings: RaapSettings = self.setup.settings
        self.gateway: str = self.peers(GATEWAY)[0]
        self.workers: Sequence[str] = self.context().all_peers(WORKERS)

    def record_event(
        self, event: str, group: int | None = None, application: int | None = None, value: float | None = None
    ) -> None:
        self.row("raap_events", event=event, group=group, application=application, value=value)
