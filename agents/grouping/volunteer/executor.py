"""Runs a volunteer's one copy, or a test task when it has none, and makes its results wrong at its error rate."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from msgspec.structs import replace

from gridloom.agents.grouping.messages import CORRECT, Copy, Vote
from gridloom.agents.grouping.settings import VolunteerSettings
from gridloom.agents.grouping.setup import GroupingAgent
from gridloom.protocol.context import Job
from gridloom.protocol.file_transfer import download, upload

COLLUDED = 1
"""The wrong digest on which colluding volunteers agree."""


class Executor:
    def __init__(self, agent: GroupingAgent, settings: VolunteerSettings, done: Callable[[Vote | None], None]) -> None:
        self.copy: Copy | None = None
        """The running copy, with this volunteer as the last of its holders."""
        self.tests = 0, 0
        self._agent = agent
        self._settings = settings
        self._done = done
        self._job: Job | None = None
        self._coroutine: asyncio.Task[None] | None = None
        self._test_job: Job | None = None

    @property
    def testing(self) -> bool:
        return self._test_job is not None

    def start(self, copy: Copy) -> None:
        self.stop_test()
        me = self._agent.index
        digest = copy.digest if me in copy.holders else self._draw_digest(copy.digest)
        self.copy = replace(copy, digest=digest, holders=(*(holder for holder in copy.holders if holder != me), me))
        self._record("resumed" if copy.holders else "started", self.copy)
        self._coroutine = asyncio.create_task(self._run(self.copy))

    def done_flop(self, copy: Copy) -> float:
        """The progress of the running copy, including that of its earlier holders."""
        return copy.done_flop if self._job is None else copy.task.flop - self._job.remaining

    def stop(self, event: str, kept_flop: float = 0.0) -> None:
        """`kept_flop` is the progress that migrates to the next holder."""
        if self.copy is not None and self._coroutine is not None:
            self._record(event, self.copy, kept_flop)
            self._coroutine.cancel()
            if self._job is not None:
                self._job.cancel()
            self.copy = self._job = None

    def start_test(self) -> None:
        if self.copy is None and self._test_job is None:
            self._test_job = job = self._agent.start(self._agent.settings.test or 0.0)
            job.on_done(lambda: self._on_test_done(job))

    def stop_test(self) -> None:
        if self._test_job is not None:
            self._agent.record("test_flop", (self._agent.settings.test or 0.0) - self._test_job.remaining)
            self._test_job.cancel()
            self._test_job = None

    async def _run(self, copy: Copy) -> None:
        agent, task = self._agent, copy.task
        await download(agent, agent.server, task.input_bytes, agent.settings.beat)
        self._job = agent.start(copy.remaining_flop)
        await self._job
        await upload(agent, agent.server, task.output_bytes, agent.settings.beat)
        self._record("finished", copy)
        self.copy = self._job = None
        self._done(Vote(copy.id, task.id, copy.digest, copy.holders))

    def _on_test_done(self, job: Job) -> None:
        if job is self._test_job:
            self.stop_test()
            passed = self._draw_digest(CORRECT) == CORRECT
            self.tests = self.tests[0] + passed, self.tests[1] + (not passed)
            self._done(None)

    def _draw_digest(self, so_far: int) -> int:
        if not self._settings.errors or self._agent.stream("errors").random() >= self._settings.errors:
            return so_far
        return COLLUDED if self._settings.collude else self._agent.stream("errors").randrange(2, 1 << 53)

    def _record(self, event: str, copy: Copy, kept_flop: float = 0.0) -> None:
        about = {"task": copy.task.id, "team": copy.id[0], "restart": copy.restart}
        work = {"flop": copy.task.flop, "done_flop": self.done_flop(copy), "kept_flop": kept_flop}
        self._agent.row("grouping_copies", event=event, **about, incarnation=self._agent.incarnation, **work)
