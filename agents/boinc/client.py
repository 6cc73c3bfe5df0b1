"""The client agent. It only waits, sends and records: its runner keeps the cores busy, and its policy decides."""

from __future__ import annotations

import asyncio
import math

from gridloom.agents.boinc.debt_policy import DebtPolicy
from gridloom.agents.boinc.holdings import TOLERANCE_S, HeldTask, Holdings, Project
from gridloom.agents.boinc.keeper import Keeper, StoreKeeper
from gridloom.agents.boinc.messages import Download
from gridloom.agents.boinc.meter import Meter
from gridloom.agents.boinc.planner import Planner
from gridloom.agents.boinc.runner import Runner
from gridloom.agents.boinc.volunteers import ClientSetup
from gridloom.protocol.agent import Agent

DOWNLOADS_AT_ONCE = 2
"""For each project. With all at once, a slow host that goes off would finish none."""

_NO_KEEPER = Keeper()


class Client(Agent):
    __slots__ = ("_downloads", "_lines", "holdings", "runner", "setup")

    def __init__(self) -> None:
        setup: ClientSetup = self.params["setup"]
        self.setup = setup
        settings = setup.settings
        projects = [
            Project(k, p.name, p.share, p.threads, p.memory_bytes, p.max_running, p.checkpoint_s)
            for k, p in enumerate(setup.projects)
        ]
        machine = float(self.speed), self.cores, float(self.params["memory_bytes"])
        self.holdings = Holdings(projects, *machine, settings.slice, settings.buffer, settings.extra_buffer, self._draw)
        policy, meter = setup.policy(self.holdings, setup.policy_params), Meter(self.holdings, self.now)
        planner = Planner(policy, meter, self.index, settings.drop, self.params["platform"])
        keeper = StoreKeeper(self.store) if self.may_crash else _NO_KEEPER
        self.runner = Runner(self, self.context(), planner, keeper)
        self._downloads: dict[HeldTask, asyncio.Task[None]] = {}
        self._lines: dict[Project, asyncio.Semaphore] = {}
        keeper.restore(self.runner)
        if setup.warmup_s > 0 and not keeper.is_warm():
            self.runner.custody.warming = True
            self.at(setup.warmup_s, self._end_warmup)
        self.runner.come_on_soon()

    def on_pause(self, kind: str) -> None:
        self.runner.go_off(kind == "pause")

    def on_resume(self) -> None:
        self.runner.come_on_soon()

    def on_end(self) -> None:
        now = self.runner.account()
        for task in self.holdings.tasks:
            self.runner.custody.note_run(task, "overdue" if task.deadline + TOLERANCE_S < now else "held")
        self._note_meter("end")

    def download(self, task: HeldTask) -> None:
        self._downloads[task] = asyncio.create_task(self._download(task))

    def end_task(self, task: HeldTask, outcome: str) -> None:
        self.runner.custody.end(task, outcome)
        if task in self._downloads:
            self._downloads.pop(task).cancel()

    async def _download(self, task: HeldTask) -> None:
        wanted = Download(task.assignment.task, task.assignment.input_bytes)
        server = self.setup.projects[task.project.index].server
        async with self._lines.setdefault(task.project, asyncio.Semaphore(DOWNLOADS_AT_ONCE)):
            await self.request(server, wanted, resend=self.setup.settings.resend)
        del self._downloads[task]
        task.ready = True
        self.runner.keeper.task(task)
        self.runner.task_became_ready()

    def _end_warmup(self) -> None:
        runner = self.runner
        runner.account()
        for task in self.holdings.tasks:
            if task.cpu_s:
                runner.custody.note_run(task, "held")
                runner.keeper.task(task)
        self._note_meter("warmup")
        runner.planner.meter.restart_monotony()
        runner.custody.warming = False
        runner.keeper.warm()
        runner.keeper.plans(runner.planner)

    def _draw(self) -> float:
        return self.random.random()

    def _note_meter(self, event: str) -> None:
        meter = self.runner.planner.meter
        debts = math.fsum([project.long_debt_s for project in self.holdings.projects])
        reading = {"on_s": meter.on_s, "cpu_s": meter.cpu_s, "monotony": meter.monotony()}
        self.row(
            "boinc_meters",
            event=event,
            **reading,
            debts_s=debts if isinstance(self.runner.planner.policy, DebtPolicy) else None,
            crashes=self.incarnation,
        )
