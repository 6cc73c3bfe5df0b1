"""The client agent with real tasks, and the agent that stands where its server would."""

from __future__ import annotations

from gridloom.agents.boinc.client.agent import Client
from gridloom.agents.boinc.client.holdings import HeldTask
from gridloom.agents.boinc.messages import Download, InputFile, Received, Result, WorkReply, WorkRequest
from gridloom.protocol.agent import Agent, handles

_REVIEW_S = 10.0
_LEAST_LEFT = 0.1
"""A task that outruns its estimate is taken to need this part of it still."""


class RealClient(Client):
    """Fetching work, choosing what runs and dropping late tasks are all its base's.

    Its host's modelled cores make no progress: a task ends when its process does, which `end` is told.
    """

    def __init__(self) -> None:
        super().__init__()
        self.cpu.on_task_end = self._on_task_end
        self.params["session"].born(self)
        self.every(_REVIEW_S, self._review, _REVIEW_S)

    def end(self, task: HeldTask) -> None:
        if task.held:
            self.cpu.correct_remaining(task, 0.0)

    def _on_task_end(self, task: HeldTask, outcome: str) -> None:
        if outcome in ("dropped", "lost"):
            self.params["session"].attachments[self.address].forsake(task.assignment.task)

    def _review(self) -> None:
        self.cpu.account()
        for task in [task for task in self.holdings.tasks if task.running]:
            if task.held:
                self.cpu.correct_remaining(task, max(task.flop - task.cpu_s * self.speed, _LEAST_LEFT * task.flop))


class Relay(Agent):
    """It answers with what the real server does, however long that takes."""

    @handles(WorkRequest, once=True)
    async def ask(self, request: WorkRequest, sender: str) -> WorkReply:
        reply: WorkReply = await self.params["session"].ask(sender, request)
        return reply

    @handles(Download, once=True)
    async def fetch(self, download: Download, sender: str) -> InputFile:
        session = self.params["session"]
        await session.outside(session.attachments[sender].fetch, download.task)
        return InputFile(download.task, 0)

    @handles(Result, once=True)
    async def deliver(self, result: Result, sender: str) -> Received:
        session = self.params["session"]
        await session.outside(session.attachments[sender].deliver, result)
        return Received()
