"""A volunteer's processor: one copy at a time, and a test task when it has none."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from gridloom.agents.grouping.messages import RIGHT, Copy, Vote
from gridloom.agents.grouping.settings import VolunteerSettings
from gridloom.agents.grouping.setup import GroupingAgent
from gridloom.protocol.file_transfer import deliver, fetch

if TYPE_CHECKING:
    from gridloom.protocol.context import Job

WRONG = 1
"""The digest on which colluding volunteers agree."""


class Bench:
    def __init__(self, agent: GroupingAgent, own: VolunteerSettings, done: Callable[[Vote | None], None]) -> None:
        self.copy: Copy | None = None
        """With this volunteer among its holders."""
        self.tests = 0, 0
        self._agent = agent
        self._own = own
        self._done = done
        self._job: Job | None = None
        self._task: asyncio.Task[None] | None = None
        self._test: Job | None = None

    @property
    def testing(self) -> bool:
        return self._test is not None

    def start(self, copy: Copy) -> None:
        self.stop_test()
        me = self._agent.index
        digest = copy.digest if me in copy.holders else self._digest(copy.digest)
        holders = (*(holder for holder in copy.holders if holder != me), me)
        self.copy = Copy(copy.id, copy.work, copy.flop, digest, holders, copy.restart)
        self._note("resumed" if copy.holders else "started", self.copy)
        self._task = asyncio.create_task(self._work(self.copy))

    def progress(self) -> float:
        """The flop of the present copy that are done, here or by its earlier holders."""
        if self.copy is None:
            return 0.0
        return self.copy.work.flop - (self.copy.flop if self._job is None else self._job.remaining)

    def stop(self, event: str, passed_on: Copy | None = None) -> None:
        if self.copy is not None and self._task is not None:
            self._note(event, self.copy, 0.0 if passed_on is None else passed_on.work.flop - passed_on.flop)
            self._task.cancel()
            if self._job is not None:
                self._job.cancel()
            self.copy = self._job = None

    def test(self, flop: float) -> None:
        if self.copy is None and self._test is None:
            self._test = job = self._agent.start(flop)
            job.on_done(lambda: self._tested(job))

    def stop_test(self) -> None:
        if self._test is not None:
            self._agent.record("test_flop", (self._agent.settings.test or 0.0) - self._test.remaining)
            self._test.cancel()
            self._test = None

    async def _work(self, copy: Copy) -> None:
        agent, work = self._agent, copy.work
        await fetch(agent, agent.server, work.input_bytes, agent.settings.beat)
        self._job = agent.start(copy.flop)
        await self._job
        await deliver(agent, agent.server, work.output_bytes, agent.settings.beat)
        self._note("finished", copy)
        self.copy = self._job = None
        self._done(Vote(copy.id, work.task, copy.digest, copy.holders))

    def _tested(self, job: Job) -> None:
        if job is self._test:
            self.stop_test()
            passed = self._digest(RIGHT) == RIGHT
            self.tests = self.tests[0] + passed, self.tests[1] + (not passed)
            self._done(None)

    def _digest(self, so_far: int) -> int:
        if not self._own.errors or self._agent.stream("errors").random() >= self._own.errors:
            return so_far
        return WRONG if self._own.collude else self._agent.stream("errors").randrange(2, 1 << 53)

    def _note(self, event: str, copy: Copy, kept_flop: float = 0.0) -> None:
        agent = self._agent
        about = {"task": copy.work.task, "team": copy.id[0], "restart": copy.restart}
        work = {"flop": copy.work.flop, "done_flop": self.progress(), "kept_flop": kept_flop}
        agent.row("grouping_copies", event=event, **about, incarnation=agent.incarnation, **work)
