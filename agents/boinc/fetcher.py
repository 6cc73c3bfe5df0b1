"""The part of a client that asks servers for work: one request at a time, each knowing what the last brought."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from mypy_extensions import i64, mypyc_attr

from gridloom.agents.boinc.holdings import Project
from gridloom.agents.boinc.messages import WorkRequest
from gridloom.protocol.context import Callback, Request

if TYPE_CHECKING:
    from gridloom.agents.boinc.runner import Runner
    from gridloom.agents.boinc.volunteers import ClientSetup


@mypyc_attr(free_list_len=1)
class Ask(Callback):
    """One request, from the decision to make it until its answer."""

    def __init__(self, runner: Runner, project: Project, request: WorkRequest) -> None:
        self.aside = False
        """Whether other requests go on meanwhile, as they do if its server was silent."""
        self.project = project
        self.request = request
        self.pauses: i64 = 0
        self.wait: Request | None = None
        self._fetcher = runner.fetcher

    def __call__(self) -> object:
        if self.wait is None:
            self._fetcher.begin(self)
        else:
            self._fetcher.end(self, self.wait.reply)
        return None


@mypyc_attr(free_list_len=1)
class Retry(Callback):
    def __init__(self, runner: Runner, project: Project) -> None:
        self._fetcher = runner.fetcher
        self._project = project

    def __call__(self) -> object:
        self._fetcher.reconnect(self._project)
        return None


class Fetcher:
    def __init__(self, runner: Runner, setup: ClientSetup) -> None:
        self.pauses: i64 = 0
        self._busy = False
        self._runner = runner
        self._known: tuple[Any, ...] = setup.projects
        self._timeout: Any = setup.settings.timeout
        self._resend: Any = setup.settings.resend

    def fetch(self, now: float) -> None:
        if not self._busy:
            ask = self._next(now)
            if ask is not None:
                self._runner.context.soon(ask)

    def stay_away(self, project: Project, until: float) -> None:
        project._retry_at = until
        self._runner.context.timer(Retry(self._runner, project)).set(until)

    def reconnect(self, project: Project) -> None:
        if self._runner.on and not self._busy:
            now = self._runner.account()
            if self._runner.planner.would_ask(now, project):
                self.fetch(now)

    def request(self, project: Project, message: object, timeout: object) -> Request:
        return self._runner.context.request(self._known[project.index].server, message, timeout, self._resend)

    def begin(self, first: Ask) -> None:
        ask: Ask | None = first
        while ask is not None and ask.project._silent and not ask.aside:
            ask.project._retry_at = math.inf
            ask.aside = True
            self._runner.context.soon(ask)
            ask = self._next(self._runner.context.now())
        if ask is not None:
            request = ask.request
            if self._runner.traced:
                wants = {"wanted_s": request.wanted_s, "saturation_s": request.saturation_s}
                self._runner.client.log("ask", project=ask.project.name, **wants)
            ask.pauses = self.pauses
            ask.wait = self.request(ask.project, request, self._timeout)
            ask.wait.on_done(ask)

    def end(self, ask: Ask, reply: Any) -> None:
        """The reply is None after a time-out."""
        runner = self._runner
        project = ask.project
        now = project._retry_at = runner.account()
        if reply is not None or ask.pauses == self.pauses:  # A host that was off cannot blame the server.
            project._silent = reply is None
            if reply is not None and reply.tasks:
                runner.custody.accept(project, reply.tasks)
            else:
                wish_s: float = (self._known[project.index] if reply is None else reply).reconnect_s
                until = now + runner.planner.policy.back_off(project, wish_s)
                runner.keeper.retry(project, until)
                self.stay_away(project, until)
        if ask.aside:
            self.fetch(now)
        else:
            following = self._next(now)
            if following is not None:
                self.begin(following)

    def _next(self, now: float) -> Ask | None:
        asking = self._runner.planner.next_request(now) if self._runner.on else None
        self._busy = asking is not None
        return None if asking is None else Ask(self._runner, asking[0], asking[1])
