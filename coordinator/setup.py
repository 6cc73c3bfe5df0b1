"""What JoiN's agents are told before the run, and what they all have in common."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gridloom.coordinator.allocator import Allocator, Rules
from gridloom.coordinator.applications import Application
from gridloom.coordinator.settings import RaapSettings
from gridloom.protocol.agent import Agent

SECTION = "raap"
GATEWAY = "raap:gateway"
CLIENT = "raap:client"
WORKERS = "raap:worker"


@dataclass(frozen=True)
class Setup:
    settings: RaapSettings
    rules: Rules
    allocator: type[Allocator]
    allocator_params: Mapping[str, Any]
    applications: Sequence[Application]
    """The client submits them. A worker looks only at what a task takes to run, and the gateway at their number."""
    funds: Mapping[str, int]
    posted: bool
    """Whether the applications are the jobs of a `[workload]`."""


class JoinAgent(Agent):
    def __init__(self) -> None:
        self.setup: Setup = self.params["setup"]
        self.settings = self.setup.settings
        self.gateway = self.peers(GATEWAY)[0]
        self.workers = self.peers(WORKERS)

    def event(
        self, event: str, group: int | None = None, application: int | None = None, value: float | None = None
    ) -> None:
        self.row("raap_events", event=event, group=group, application=application, value=value)
