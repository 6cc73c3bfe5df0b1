"""What all the agents of a node use."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from gridloom.kernel.hosts.store import Disk
from gridloom.kernel.messaging.mailbox import Role
from gridloom.kernel.messaging.router import Post
from gridloom.kernel.recording.recorder import Recorder
from gridloom.kernel.recording.tracer import Tracer
from gridloom.kernel.tasks.activity import Driver
from gridloom.model.hosts.host import Host
from gridloom.protocol.plan import Plan


class Services:
    def __init__(
        self, plan: Plan, driver: Driver, post: Post, recorder: Recorder, tracer: Tracer, disk: Disk | None
    ) -> None:
        self.seed: int = plan.seed
        self.horizon_s: float = plan.horizon_s
        self.hosts: Sequence[Host] = plan.hosts
        self.clock = post.clock
        self.driver = driver
        self.post = post
        self.recorder = recorder
        self.tracer = tracer
        self.disk = disk
        self.roles: dict[str, Role] = {}
        self.stored: dict[int, dict[str, Any]] = {}
        """By the seat's number, the stores that are on no disk."""
        self.skews: dict[int, list[tuple[float, float, float]]] = {}
        """By host, the start, end and offset of each span in which its clock is wrong."""
        self.forgot_await = ""
        """The address of an agent that made a wait and never awaited it."""
        self.finish: Callable[[str], None] | None = None
        """Ends the agents of a system."""
        self.rehearsing = False
        """While a restarted node goes through its hosts' past, their starts are counted but build no agent."""
        self._host_names: list[str] = []

    def host_names(self) -> list[str]:
        """All at once, since a plan that makes its hosts on demand is far quicker to go through than to look into."""
        if not self._host_names:
            self._host_names = [host.name for host in self.hosts]
        return self._host_names
