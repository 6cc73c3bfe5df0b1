# Compiled with mypyc.
"""The scheduler: answers clients' requests and reports (Donassolo 2011, 3.3), and saves each change before it replies.

`Scheduler._assign` fills a reply: `Backlog.find` offers units in order, and the `Search` takes or refuses each.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Final

from gridloom.agents.boinc.messages import Result, SizedWorkReply, WorkReply, WorkRequest
from gridloom.agents.boinc.project_settings import ProjectSetup
from gridloom.agents.boinc.server.hosts import HostState
from gridloom.agents.boinc.server.records import Records
from gridloom.agents.boinc.server.refusals import MEMORY
from gridloom.agents.boinc.server.results import Results
from gridloom.agents.boinc.server.search import Search
from gridloom.agents.boinc.server.state import StateStore
from gridloom.agents.boinc.server.transitioner import Transitioner
from gridloom.agents.boinc.server.units import LiveTask, Unit
from gridloom.protocol.context import AgentContext

RESERVE_RECONNECTS: Final = 2.0


class Scheduler:
    def __init__(
        self,
        context: AgentContext,
        project: ProjectSetup,
        transitioner: Transitioner,
        records: Records,
        state: StateStore,
    ) -> None:
        streaks = transitioner.validator.consecutive_valid
        self.search = Search(project.server_rules, transitioner.hosts, streaks)
        self.search.repeats, self.search.reserve_s = project.from_workload, RESERVE_RECONNECTS * project.reconnect_s
        self.search.sized = project.fed is not None
        self.results = Results(transitioner, records, project.server_rules, project.from_workload)
        self.runner: Any = None
        """The `PolicyRunner`, if the project has a server policy."""
        self.on_last_batch: Callable[[], None] | None = None
        """Called once, when no batch is open and none will come."""
        self._context = context
        self._transitioner = transitioner
        self._backlog = transitioner.backlog
        self._hosts = transitioner.hosts
        self._records = records
        self._state = state
        self._least_memory_bytes: float = min(app.memory_bytes for app in project.apps)
        self._reconnect_s: float = project.reconnect_s
        self._empty_reply = WorkReply((), project.reconnect_s)
        self._timer = context.timer(self.wake)
        self._timer_at = math.inf

    def give_work(self, request: WorkRequest, client: str) -> WorkReply:
        now, transitioner = self.catch_up(), self._transitioner
        self._records.count(now, "rpcs", 1)
        host = self._hosts.seen(now, client, request) if self._hosts.kept else None
        for result in request.reports:
            if transitioner.is_first_report(result.task):
                self.results.take(now, client, result)
        if self.runner is not None:
            self.runner.requested(host)
        tasks = transitioner.lost_tasks(client, request.newest_task)
        if tasks:
            self._records.count(now, "tasks_resent", len(tasks))
        elif _asks(request):
            causes = self._assign(now, client, request, host, tasks)
            if tasks:
                self._records.sent(now, tasks)
            else:
                self._records.refused(now, client, causes)
        if tasks and self._records.traced:
            self._context.log("send", {"client": client, "tasks": [task.number for task in tasks]})
        reply = self._reply(tasks, host)
        self.commit()
        return reply

    def take_result(self, result: Result, client: str) -> None:
        now = self.catch_up()
        self._records.count(now, "rpcs", 1)
        self.results.take(now, client, result)
        self.commit()

    def catch_up(self) -> float:
        """Takes in new batches and times out overdue tasks. Returns the time now."""
        now = self._context.now
        while (batch := self._backlog.admit(now)) is not None:
            if self.runner is not None:
                self.runner.admitted(batch)
        while (task := self._transitioner.pop_overdue(now)) is not None:
            self.results.time_out(now, task)
        return now

    def commit(self) -> None:
        """Saves what has changed, before any reply leaves, and sets the timer for the next batch or deadline."""
        self._state.save_changes()
        self._records.set_levels(self._context.now, self._backlog.open_units(), len(self._transitioner.live))
        if self.runner is not None:
            self.runner.save()
        on_last_batch = self.on_last_batch
        if on_last_batch is not None and not self._backlog.batches and self._backlog.next_arrival == math.inf:
            self.on_last_batch = None
            on_last_batch()
        self._set_timer()

    def expect_batch(self) -> None:
        """Call it when the workload has gained batches that have yet to arrive."""
        self._backlog.next_arrival = self._backlog.bag(self._backlog.next_batch).arrival_s
        self._set_timer()

    def _set_timer(self) -> None:
        due = min(self._backlog.next_arrival, self._transitioner.next_time_out())
        if due < self._timer_at:
            self._timer.set(due)
            self._timer_at = due

    def wake(self) -> None:
        self._timer_at = math.inf
        self.catch_up()
        self.commit()

    def _assign(
        self, now: float, client: str, request: WorkRequest, host: HostState | None, tasks: list[LiveTask]
    ) -> int:
        """Adds to `tasks` while the search wants more and takes a unit. Returns the causes of its refusals."""
        if self._least_memory_bytes > 0 and self._least_memory_bytes > request.memory_bytes * (1 + 1e-9):
            return MEMORY
        transitioner, backlog, search = self._transitioner, self._backlog, self.search
        transitioner.note_client(client, request.platform)
        if not (backlog.batches if self.runner is not None else backlog.can_send()):  # A policy may add replicas.
            return 0
        search.begin(now, client, request, host, transitioner.tasks_of(client), backlog.apps_with_work())
        while search.advance(backlog.next_unit):
            unit: Unit | None = backlog.find(search) if self.runner is None else self.runner.find()
            if unit is None:
                break
            retry = unit.details.retries > 0
            task = transitioner.create_task(unit, client, search.platform, search.user, now, search.deadline)
            spared = self._records.traced and search.choice is not None and search.choice.offer().untested()
            search.add(task)
            tasks.append(task)
            if self._records.traced:
                self._records.assigned(task, retry, spared)
            if self.runner is not None:
                self.runner.sent(task)
        if backlog.passed_over:
            self._records.count(now, "units_passed_over", backlog.passed_over)
            backlog.passed_over = 0
        return search.causes

    def _reply(self, tasks: list[LiveTask], host: HostState | None) -> WorkReply:
        """A reply may be lost, so each names the cancelled tasks that are still live. One that is not is named once."""
        if host is not None and host.cancels:
            cancels, live = host.cancels, self._transitioner.live
            host.cancels = {number: started for number, started in cancels.items() if number in live}
            unstarted = tuple([number for number, started in cancels.items() if not started])
            others = tuple([number for number, started in cancels.items() if started])
            return self._reply_with(tasks, unstarted, others)
        return self._reply_with(tasks, (), ()) if tasks else self._empty_reply

    def _reply_with(self, tasks: list[LiveTask], unstarted: tuple[int, ...], others: tuple[int, ...]) -> WorkReply:
        if self.search.sized and any(task.unit.spec.threads > 0 or task.unit.spec.memory_bytes > 0 for task in tasks):
            sized = tuple([task.sized_assignment() for task in tasks])
            return SizedWorkReply(sized, self._reconnect_s, unstarted, others)
        return WorkReply(tuple([task.assignment() for task in tasks]), self._reconnect_s, unstarted, others)


def _asks(request: WorkRequest) -> bool:
    return (
        request.wanted_s > 0 or request.idle_cores > 0 or any(gpu.wanted_s > 0 or gpu.idle > 0 for gpu in request.gpus)
    )
