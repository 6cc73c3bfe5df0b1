"""The part of a client that asks servers for work: one request at a time, each knowing what the last brought."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any

from gridloom.agents.boinc.holdings import Project
from gridloom.agents.boinc.messages import WorkRequest
from gridloom.agents.boinc.planner import Planner
from gridloom.protocol.hosting.port import Port
from gridloom.protocol.hosting.timers import Sequel
from gridloom.protocol.hosting.waits import Wait

if TYPE_CHECKING:
    from gridloom.agents.boinc.client import Client
    from gridloom.agents.boinc.runner import Runner


class Ask:
    """One request, from the decision to make it until its answer."""

    def __init__(self, fetcher: Fetcher, project: Project, request: WorkRequest) -> None:
        self.project = project
        self.request = request
        self.aside = False
        """Whether other requests go on meanwhile, as they do if its server was silent."""
        self.pauses = 0
        self._fetcher = fetcher

    def begin(self) -> None:
        self._fetcher.begin(self)

    def end(self, wait: Wait) -> None:
        self._fetcher.end(self, wait.value())


class Fetcher:
    def __init__(self, client: Client, port: Port, runner: Runner, planner: Planner) -> None:
        self.pauses = 0
        self._busy = False
        self._on_retry: Any = self._reconnect
        self._client = client
        self._port = port
        self._runner = runner
        self._planner = planner
        self._known: tuple[Any, ...] = client.setup.projects
        self._timeout: Any = client.setup.settings.timeout
        self._resend: Any = client.setup.settings.resend

    def fetch(self, now: float) -> None:
        if not self._busy:
            ask = self._next(now)
            if ask is not None:
                self._port.soon(ask.begin)

    def stay_away(self, project: Project, until: float) -> None:
        project.retry_at = until
        self._port.at(until, partial(self._on_retry, project))

    def begin(self, first: Ask) -> None:
        ask: Ask | None = first
        while ask is not None and ask.project.silent and not ask.aside:
            ask.project.retry_at = math.inf
            ask.aside = True
            self._port.soon(ask.begin)
            ask = self._next(self._port.now())
        if ask is not None:
            request = ask.request
            if self._runner.traced:
                wants = {"wanted_s": request.wanted_s, "saturation_s": request.saturation_s}
                self._client.log("ask", project=ask.project.name, **wants)
            ask.pauses = self.pauses
            wait = self._port.request(self._known[ask.project.index].server, request, self._timeout, self._resend)
            wait.open()
            Sequel(wait, ask.end, (wait,))

    def end(self, ask: Ask, reply: Any) -> None:
        """The reply is None after a time-out."""
        project = ask.project
        now = project.retry_at = self._runner.account()
        if reply is not None or ask.pauses == self.pauses:  # A host that was off cannot blame the server.
            project.silent = reply is None
            if reply is not None and reply.tasks:
                self._client.accept(project, reply.tasks)
            else:
                wish_s: float = (self._known[project.index] if reply is None else reply).reconnect_s
                until = now + self._planner.policy.back_off(project, wish_s)
                if self._runner.saves:
                    self._client.store[f"retry/{project.index}"] = until
                self.stay_away(project, until)
        if ask.aside:
            self.fetch(now)
        else:
            following = self._next(now)
            if following is not None:
                self.begin(following)

    def _next(self, now: float) -> Ask | None:
        asking = self._planner.next_request(now) if self._runner.on else None
        self._busy = asking is not None
        return None if asking is None else Ask(self, asking[0], asking[1])

    def _reconnect(self, project: Project) -> None:
        if self._runner.on and not self._busy:
            now = self._runner.account()
            if self._planner.would_ask(now, project):
                self.fetch(now)
