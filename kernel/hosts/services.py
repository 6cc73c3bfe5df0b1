# Compiled with mypyc.
"""The objects that all the agents of a node share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from gridloom.kernel.hosts.skew import Skew
from gridloom.kernel.hosts.store import StoreBackend
from gridloom.kernel.messaging.mailbox import AgentGroup
from gridloom.kernel.messaging.router import Router
from gridloom.kernel.recording.recorder import Recorder
from gridloom.kernel.recording.tracer import Tracer
from gridloom.kernel.tasks.activity import TaskRunner
from gridloom.model.hosts.host import Host
from gridloom.protocol.plan import Plan


class NodeServices:
    def __init__(
        self,
        plan: Plan,
        runner: TaskRunner,
        router: Router,
        recorder: Recorder,
        tracer: Tracer,
        store_backend: StoreBackend | None,
        finish_system: Callable[[str], None],
    ) -> None:
        self.seed: int = plan.seed
        self.horizon_s: float = plan.horizon_s
        self.hosts: Sequence[Host] = plan.hosts
        self.clock = router.clock
        self.runner = runner
        self.router = router
        self.recorder = recorder
        self.tracer = tracer
        self.store_backend = store_backend
        self.finish_system = finish_system
        self.groups: dict[str, AgentGroup] = {}
        self.stored: dict[int, dict[str, Any]] = {}
        """By the slot's number, the stores that are kept in memory."""
        self.skews: defaultdict[int, Skew] = defaultdict(Skew)
        """By host, for those whose clocks are ever wrong."""
        self.forgot_await = ""
        """The address of an agent that called `compute`, `sleep` or `request` and never awaited it."""
        self.may_crash_read = False
        """Whether an agent has asked if it may crash."""
        self.replaying = False
        """While a restarted node replays its hosts' outages, their starts are counted but build no agent."""
        self._host_names: list[str] = []

    def set_hosts(self, hosts: Sequence[Host]) -> None:
        self.hosts, self._host_names = hosts, []

    def host_names(self) -> list[str]:
        """Read all at once: where a plan makes its hosts on demand, iterating is far faster than indexing."""
        if not self._host_names:
            self._host_names = [host.name for host in self.hosts]
        return self._host_names
