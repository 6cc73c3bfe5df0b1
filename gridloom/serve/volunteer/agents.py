"""The volunteer's two agents: the client, and a proxy that takes the place of the server agent."""

from __future__ import annotations

from gridloom.agents.boinc.client.agent import Client
from gridloom.agents.boinc.client.holdings import HeldTask
from gridloom.agents.boinc.messages import SUCCESS, Download, InputFile, Received, Result, WorkReply, WorkRequest
from gridloom.protocol.agent import Agent, handles

_ESTIMATE_PERIOD_S = 10.0
_MIN_FRACTION_LEFT = 0.1
"""A task that overruns its estimate, and reports no progress, is assumed to need this fraction of it still."""


class RealClient(Client):
    """Its host's modelled cores make no progress: a task ends when its process does, and `finish_task` is called.

    The base class still fetches work, chooses the tasks that run and fit into memory, and drops late ones.
    """

    def __init__(self) -> None:
        super().__init__()
        self.cpu.report_within_s = 0.0
        self.cpu.on_task_end = self._on_task_end
        self.params["runner"].clients.append(self)
        self.suspended = False
        self.every(_ESTIMATE_PERIOD_S, self.update_estimates, _ESTIMATE_PERIOD_S)
        self.suspend(self.params["runner"].busy_reason is not None)

    def suspend(self, suspended: bool) -> None:
        """While it is suspended it starts no task and asks for none, as a simulated client whose host is in use."""
        if suspended != self.suspended:
            self.suspended = suspended
            self.on_pause("suspend") if suspended else self.on_resume()

    def finish_task(self, task: HeldTask) -> None:
        if task.held:
            self.cpu.correct_remaining(task, 0.0)

    def waits_to_report(self, reports: int) -> bool:
        """A `rec` client reports only in its next request, so the one under way, with `reports`, must end."""
        return not self.state.is_debt and self.holdings.projects[0]._undelivered > reports

    def _on_task_end(self, task: HeldTask, outcome: str) -> None:
        if outcome in ("dropped", "lost"):
            self.params["runner"].attachments[self.address].abandon(task.number)

    def update_estimates(self) -> None:
        """Gives the client the running tasks' memory and remaining time, by which it chooses again."""
        if self.suspended:
            return
        slots = self.params["runner"].attachments[self.address].slots
        running = [(task, slots[task.number]) for task in self.holdings.tasks if task.running]
        for task, slot in running:
            task.memory_bytes = min(slot.memory_bytes, self.holdings.memory_bytes)
        for task, slot in running:
            if task.held:
                guess = max(task.flop - slot.run_s * self.speed, _MIN_FRACTION_LEFT * task.flop)
                self.cpu.correct_remaining(task, guess if slot.left_s is None else max(1.0, slot.left_s) * self.speed)


class ServerProxy(Agent):
    """Passes the clients' messages to the real server, and waits for its replies however long they take."""

    @handles(WorkRequest, once=True)
    async def give_work(self, request: WorkRequest, sender: str) -> WorkReply:
        for result in request.reports:
            await self.take_result(result, sender)
        if request.wanted_s == request.idle_cores == 0:
            return WorkReply((), 0.0)
        reply: WorkReply = await self.params["runner"].request_work(sender, request)
        return reply

    @handles(Download, once=True)
    async def give_file(self, download: Download, sender: str) -> InputFile:
        runner = self.params["runner"]
        await runner.run_io(runner.attachments[sender].download_files, download.task)
        return InputFile(download.task, 0)

    @handles(Result, once=True)
    async def take_result(self, result: Result, sender: str) -> Received:
        runner = self.params["runner"]
        if result.status == SUCCESS:  # `RealClient` has abandoned any other.
            await runner.run_io(runner.attachments[sender].upload_and_report, result)
        return Received()
