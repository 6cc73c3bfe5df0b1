"""The client agent: builds the client's compiled parts, and passes the host's pauses and the run's end on to them."""

from __future__ import annotations

import math

from gridloom.agents.boinc.client.cpu_sched import CpuScheduler
from gridloom.agents.boinc.client.holdings import Holdings
from gridloom.agents.boinc.client.leaving import Leaving
from gridloom.agents.boinc.client.setup import ClientSetup
from gridloom.agents.boinc.client.state import ClientState, RandomDraw
from gridloom.agents.boinc.client.state_file import StateFile
from gridloom.agents.boinc.timing import TOLERANCE_S
from gridloom.protocol.agent import Agent

_NO_STATE_FILE = StateFile(None)


class Client(Agent):
    __slots__ = ("cpu", "holdings", "state")

    def __init__(self) -> None:
        context, params = self.context(), self.params
        setup: ClientSetup = params["setup"]
        settings = setup.settings
        host = context.host_model
        gpus = () if setup.is_debt else host.gpus
        machine = float(host.speed), host.cores, gpus, float(params["memory_bytes"])
        times = settings.slice, settings.buffer, settings.extra_buffer
        self.holdings = Holdings(setup.infos, *machine, *times, RandomDraw(context), context.index % len(setup.infos))
        if host.availability is not None and not setup.is_debt:
            self.holdings.on_fraction = max(0.01, host.availability.usual_on_fraction(setup.seed, host.name))
        policy = setup.policy(self.holdings, setup.policy_params)
        state_file = StateFile(self.store) if context.may_crash else _NO_STATE_FILE
        state = self.state = ClientState(context, setup, policy, state_file)
        cpu = self.cpu = CpuScheduler(state, setup, params["platform"])
        state_file.restore(policy, state.meter, cpu.transfers.download, cpu.deliver, cpu.work_fetch.restore_back_off)
        if settings.leave_above is not None:
            cpu.on_task_end = Leaving(state, settings.leave_above, settings.leave_after).on_task_end
        if setup.warmup_s > 0 and not state_file.warmup_ended():
            state.warming_up = True
            self.at(setup.warmup_s, self._end_warmup)
        cpu.resume()

    def on_pause(self, kind: str) -> None:
        self.cpu.pause(kind == "pause")

    def on_resume(self) -> None:
        self.cpu.resume()

    def on_end(self) -> None:
        now = self.cpu.account()
        for task in self.holdings.tasks:
            self.state.record_run(task, "overdue" if task.deadline + TOLERANCE_S < now else "held")
        self._record_meter("end")

    def _end_warmup(self) -> None:
        state = self.state
        self.cpu.account()
        for task in self.holdings.tasks:
            if task.cpu_s or task.gpu_s:
                state.record_progress(task)
                state.file.save_task(task)
        self._record_meter("warmup")
        state.meter.restart_monotony()
        state.warming_up = False
        state.file.save_warmup_ended()
        state.file.save_accounts(state.policy, state.meter)

    def _record_meter(self, event: str) -> None:
        meter = self.state.meter
        debts_s = math.fsum([project.long_debt_s for project in self.holdings.projects])
        self.row(
            "boinc_meters",
            event=event,
            on_s=meter.on_s,
            cpu_s=meter.cpu_s,
            monotony=meter.monotony(),
            debts_s=debts_s if self.state.is_debt else None,
            crashes=self.incarnation,
        )
