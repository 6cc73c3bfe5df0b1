"""The server agent of one project. It only waits, sends and records: its dispatcher decides."""

from __future__ import annotations

from gridloom.agents.boinc.backlog import Backlog
from gridloom.agents.boinc.clerk import Clerk
from gridloom.agents.boinc.dispatcher import Dispatcher, Terms
from gridloom.agents.boinc.messages import Download, InputFile, Received, Result, WorkReply, WorkRequest
from gridloom.agents.boinc.projects import ProjectSetup
from gridloom.agents.boinc.saved import restore
from gridloom.agents.boinc.validator import Validator
from gridloom.protocol.agent import Agent, handles

_RECEIVED = Received()


class Server(Agent):
    def __init__(self) -> None:
        project: ProjectSetup = self.params["setup"]
        self.project = project
        self.backlog = Backlog(project.workload, project.quorum, project.extra_replicas)
        validator = Validator(project.quorum, project.homogeneous, project.adaptive, self.random.random)
        policy = project.policy(project.policy_params)
        terms = Terms(project.deadline_s, project.deadline_s_per_flop, project.threads, project.memory_bytes)
        self.dispatcher = Dispatcher(self.backlog, validator, policy, terms)
        restore(self.dispatcher, self.store)
        self.clerk = Clerk(self, self.context(), self.dispatcher)
        self.clerk.ring()

    @handles(WorkRequest, once=True)
    def give_work(self, request: WorkRequest, sender: str) -> WorkReply:
        return self.clerk.give_work(request, sender)

    @handles(Download)
    def give_file(self, download: Download, sender: str) -> InputFile:
        return InputFile(download.task, download.size)

    @handles(Result, once=True)
    def take_result(self, result: Result, sender: str) -> Received:
        self.clerk.take_result(result, sender)
        return _RECEIVED

    def snapshot(self) -> dict[str, int]:
        return {"units_open": self.backlog.open_units(), "tasks_live": len(self.dispatcher.live)}

    def on_end(self) -> None:
        self.clerk.catch_up()
        for task in self.dispatcher.live.values():
            self.clerk.books.task(task, "live", None, not task.unit.done)
        stranded = self.dispatcher.stranded()
        self.record("units_stranded", len(stranded), project=self.project.name)
        if stranded:
            self.record("answers_stranded", sum(len(unit.answers) for unit in stranded), project=self.project.name)
