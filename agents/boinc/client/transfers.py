"""Downloads tasks' input files, and uploads their results."""

from __future__ import annotations

import asyncio
from typing import Any, Final

from gridloom.agents.boinc.client.holdings import HeldTask, Project
from gridloom.agents.boinc.client.state import ClientState, CpuSchedulerBase
from gridloom.agents.boinc.messages import Download, Result
from gridloom.protocol.context import Callback

DOWNLOADS_AT_ONCE: Final = 2
"""For each project. With all at once, a slow host that goes off would finish none."""


class UploadQueue(Callback):
    """Sends a project's results one at a time, so that a server's outage costs one repeated message for each client."""

    def __init__(self, transfers: Transfers, project: Project) -> None:
        self.project = project
        self.results: list[Result] = []
        self._transfers = transfers
        self._started = False

    def __call__(self) -> object:
        """Runs once to start, and then each time that the server has acknowledged the first result."""
        state = self._transfers.state
        if self._started:
            self.project._undelivered -= 1
            state.file.delete_result(self.project, self.results.pop(0))
        if self.results:
            self._started = True
            state.request(self.project, self.results[0], None).on_done(self)
        else:
            self._transfers.uploads.remove(self)
        return None


class Transfers:
    def __init__(self, state: ClientState, cpu: CpuSchedulerBase) -> None:
        self.state = state
        self.uploads: list[UploadQueue] = []
        self._cpu = cpu
        self._downloads: dict[HeldTask, asyncio.Task[None]] = {}
        self._download_slots: dict[Project, asyncio.Semaphore] = {}

    def download(self, task: HeldTask) -> None:
        """Fetches the task's input file, unless the task is ready."""
        if not task.ready:
            self._downloads[task] = asyncio.create_task(self._download(task))

    def cancel_download(self, task: HeldTask) -> None:
        if not task.ready:
            self._downloads.pop(task).cancel()

    def upload(self, project: Project, result: Result) -> None:
        project._undelivered += 1
        queue = next((queue for queue in self.uploads if queue.project is project), None)
        if queue is None:
            queue = UploadQueue(self, project)
            self.state.context.soon(queue)
            self.uploads.append(queue)
        queue.results.append(result)

    async def _download(self, task: HeldTask) -> None:
        async with self._download_slots.setdefault(task.project, asyncio.Semaphore(DOWNLOADS_AT_ONCE)):
            wanted = Download(task.assignment.task, task.assignment.input_bytes)
            request: Any = self.state.request(task.project, wanted, None)
            await request
        del self._downloads[task]
        task.ready = True
        self.state.file.save_task(task)
        self._cpu.task_became_ready()
