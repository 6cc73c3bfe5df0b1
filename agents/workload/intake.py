"""The agent that takes in the jobs of an open workload, and keeps their outcomes for the agents that submitted them."""

from __future__ import annotations

import asyncio
import hashlib
from contextlib import suppress

from gridloom.agents.workload.jobs import check_memory
from gridloom.agents.workload.settings import MAX_JOBS, MAX_TASKS
from gridloom.model.errors import InputError
from gridloom.model.workload import FiniteWorkload
from gridloom.protocol.agent import Agent, handles
from gridloom.protocol.message import encode
from gridloom.protocol.scheduling.messages import AwaitJob, CloseWorkload, JobEnded, Receipt, SubmitJob

RESEND_BEATS = 50
"""The scheduler is on the same host and crashes with this agent, so a message to it is hardly ever lost."""


class Intake(Agent):
    """It outlives the scheduler, whose agents stop with the last task, and so can repeat an answer that was lost.

    Its store has `digest/KEY` for each job, `open/KEY` until that ends, `ended/KEY` from then on, `size` and `closed`.
    """

    def __init__(self) -> None:
        self._resend_s: float = RESEND_BEATS * self.params["beat_s"]
        self._running: dict[str, asyncio.Event] = {}
        for key in sorted(key for key in self.store if key.startswith("open/")):
            self._begin(self.store[key])
        self._close_if_idle()

    @handles(SubmitJob)
    def take(self, job: SubmitJob, sender: str) -> Receipt:
        digest = hashlib.sha256(encode(job)).digest()
        if f"digest/{job.key}" not in self.store:
            try:
                self._admit(job)
            except InputError as error:
                return Receipt(str(error))
            self.store[f"digest/{job.key}"], self.store[f"open/{job.key}"] = digest, job
            self._begin(job)
        if self.store[f"digest/{job.key}"] != digest:
            return Receipt("this agent has submitted other tasks under that name. Give each job a name of its own.")
        return Receipt("", self.params["beat_s"])

    @handles(AwaitJob, once=True)
    async def await_job(self, awaited: AwaitJob, sender: str) -> JobEnded:
        if awaited.key in self._running:
            await self._running[awaited.key].wait()
        ended: JobEnded = self.store[f"ended/{awaited.key}"]
        return ended

    @handles(CloseWorkload)
    def close(self, closing: CloseWorkload, sender: str) -> Receipt:
        if "closed" not in self.store:
            self.store["closed"] = True
            self._close_if_idle()
        return Receipt()

    def _admit(self, job: SubmitJob) -> None:
        if "closed" in self.store:
            raise InputError("the workload is closed", "Call close_workload only after the last submit of any agent.")
        check_memory(FiniteWorkload([job.bag(0.0)]), self.params["most_memory_bytes"])
        jobs, tasks = self.store.get("size", (0, 0))
        if jobs >= MAX_JOBS or tasks + len(job.tasks) > MAX_TASKS:
            raise InputError(f"a run takes up to {MAX_JOBS:,} jobs and {MAX_TASKS:,} tasks", "Submit fewer.")
        self.store["size"] = jobs + 1, tasks + len(job.tasks)

    def _begin(self, job: SubmitJob) -> None:
        self._running[job.key] = asyncio.Event()
        self.at(self.now, lambda: self._run(job))

    async def _run(self, job: SubmitJob) -> None:
        self.store[f"ended/{job.key}"] = await self.request(self.params["scheduler"], job, resend=self._resend_s)
        del self.store[f"open/{job.key}"]
        self._running.pop(job.key).set()
        self._close_if_idle()

    def _close_if_idle(self) -> None:
        if "closed" in self.store and not self._running:
            self.at(self.now, self._tell_scheduler)

    async def _tell_scheduler(self) -> None:
        with suppress(TimeoutError):  # It has finished, and its answer was lost in a crash.
            await self.request(self.params["scheduler"], CloseWorkload(), 3 * self._resend_s, self._resend_s)
