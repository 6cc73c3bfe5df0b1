"""Runs a volunteer's copies, or a test task when it has none, and makes its results wrong at its error rate."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from msgspec.structs import replace

from gridloom.agents.grouping.deputy.host import DeputyHost
from gridloom.agents.grouping.parts import CORRECT, Copy, Vote
from gridloom.agents.grouping.settings import VolunteerSettings
from gridloom.protocol.context import Job
from gridloom.protocol.file_transfer import download, upload
from gridloom.protocol.packing import Room
from gridloom.protocol.submission import record_computed, record_start

COLLUDED = 1
"""The wrong digest on which colluding volunteers agree."""


class Executor:
    def __init__(self, agent: DeputyHost, settings: VolunteerSettings, done: Callable[[Vote | None], None]) -> None:
        self.copies: dict[int, Copy] = {}
        """The running copies by task, each with this volunteer as the last of its holders."""
        self._room = agent.setup.hardware.rooms[agent.index]
        self._in_workload = agent.setup.workload is not None
        self.tests = 0, 0
        self._agent = agent
        self._settings = settings
        self._done = done
        self._jobs: dict[int, Job] = {}
        self._coroutines: dict[int, asyncio.Task[None]] = {}
        self._test_job: Job | None = None

    @property
    def testing(self) -> bool:
        return self._test_job is not None

    def room(self) -> Room:
        return self._room.holding([copy.task for copy in self.copies.values()])

    def can_start(self, copy: Copy) -> bool:
        return copy.task.id not in self.copies and self.room().fits_now(copy.task)

    def start(self, copy: Copy) -> None:
        self.stop_test()
        me, event = self._agent.index, "resumed" if copy.holders else "started"
        digest = copy.digest if me in copy.holders else self._draw_digest(copy.digest)
        copy = replace(copy, digest=digest, holders=(*(holder for holder in copy.holders if holder != me), me))
        self._record(event, copy)
        self.copies[copy.task.id] = copy
        self._coroutines[copy.task.id] = asyncio.create_task(self._run(copy))

    def done_flop(self, copy: Copy) -> float:
        """The progress of a running copy, including that of its earlier holders."""
        job = self._jobs.get(copy.task.id)
        return copy.done_flop if job is None else copy.task.flop - job.remaining

    def stop(self, task_id: int, event: str, kept_flop: float = 0.0) -> None:
        """`kept_flop` is the progress that migrates to the next holder."""
        self._record(event, self.copies.pop(task_id), kept_flop)
        self._coroutines.pop(task_id).cancel()
        if (job := self._jobs.pop(task_id, None)) is not None:
            job.cancel()

    def start_test(self) -> None:
        if not self.copies and self._test_job is None:
            self._test_job = job = self._agent.start(self._agent.settings.test or 0.0)
            job.on_done(lambda: self._on_test_done(job))

    def stop_test(self) -> None:
        if self._test_job is not None:
            self._agent.record("test_flop", (self._agent.settings.test or 0.0) - self._test_job.remaining)
            self._test_job.cancel()
            self._test_job = None

    async def _run(self, copy: Copy) -> None:
        agent, task = self._agent, copy.task
        await download(agent, agent.roles.server, task.input_bytes, agent.settings.beat)
        if self._in_workload:
            record_start(agent, task.id, task.input_bytes)
        self._jobs[task.id] = job = agent.start(copy.remaining_flop, cores=self._room.cores_for(task))
        await job
        if self._in_workload:
            record_computed(agent, task.id, task.output_bytes)
        await upload(agent, agent.roles.server, task.output_bytes, agent.settings.beat)
        self._record("finished", copy)
        del self.copies[task.id], self._jobs[task.id], self._coroutines[task.id]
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
