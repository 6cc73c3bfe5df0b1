"""The base class of server policies. docs/boinc-policies.md shows how to write one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from gridloom.agents.boinc.send_policy import Availability
from gridloom.agents.boinc.server.policy.server_view import ServerView
from gridloom.agents.boinc.server.policy.views import BatchProgress, Candidate, HostRecord, SentTask, WorkUnit


class ServerPolicy(Availability):
    """As it is, it does what `send = "availability"` does. Override only what you want to change."""

    def __init__(self, server: ServerView, params: Mapping[str, Any]) -> None:
        super().__init__(params)
        self.server = server

    def deadline(self, candidate: Candidate) -> float:
        """The time at which the task would be due. `accepts` then tests it."""
        return candidate.deadline

    def pick(self, host: HostRecord, candidates: Iterator[Candidate]) -> Candidate | None:
        """The next task of the reply, or None to end it. There is at least one candidate, and all passed `accepts`."""
        return next(candidates)

    def on_batch(self, batch: BatchProgress) -> None:
        """A batch has arrived."""

    def on_request(self, host: HostRecord) -> None:
        """A host has called. Its reports have been taken, and its reply is still empty."""

    def on_sent(self, task: SentTask) -> None:
        """A task has been added to a reply."""

    def on_result(self, task: SentTask) -> None:
        """A task has been reported, with or without an answer."""

    def on_time_out(self, task: SentTask) -> None:
        """A task has passed its deadline unreported."""

    def on_unit_ended(self, unit: WorkUnit) -> None:
        """A unit is done, or has failed."""

    def on_wake(self) -> None:
        """The time given to `server.wake_at` has come."""

    def save(self) -> Any:
        """What survives a crash: by default, all the attributes that you have set."""
        return {name: value for name, value in vars(self).items() if name not in ("server", "params")}

    def restore(self, saved: Any) -> None:
        """Runs after `__init__`, if the server has crashed."""
        vars(self).update(saved)
