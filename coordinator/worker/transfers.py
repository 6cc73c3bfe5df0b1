"""The transfers of a task's files. They are uncompiled, because a task must run a coroutine of Python's own."""

from __future__ import annotations

from collections.abc import Callable

from gridloom.coordinator.messages.common import Grant
from gridloom.coordinator.messages.tasks import FetchTask
from gridloom.coordinator.setup import JoinAgent
from gridloom.model.workload import Task
from gridloom.protocol.file_transfer import download, upload


async def fetch_input(worker: JoinAgent, task: Task, then: Callable[[], None]) -> None:
    await download(worker, worker.gateway, task.input_bytes, worker.settings.resend)
    then()


async def fetch_task(worker: JoinAgent, grant: Grant, then: Callable[[int, Task], None]) -> None:
    """Fetches a task of a batch with its input. `then` gets its number in the workload too."""
    got = await worker.request(worker.gateway, FetchTask(grant.application, grant.slot), resend=worker.settings.resend)
    then(got.number, Task(got.flop, got.input_bytes, got.output_bytes))


async def deliver_output(worker: JoinAgent, task: Task, then: Callable[[], None]) -> None:
    await upload(worker, worker.gateway, task.output_bytes, worker.settings.resend)
    then()
