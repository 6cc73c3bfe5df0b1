"""The gateways of a `[workload]`. Its jobs are the applications, or else the gateway makes those of the ready tasks."""

from __future__ import annotations

from collections.abc import Container
from itertools import islice

from gridloom.coordinator.gateway.agent import Gateway
from gridloom.coordinator.gateway.directory import Member
from gridloom.coordinator.messages.common import Grant
from gridloom.coordinator.messages.membership import Renew
from gridloom.coordinator.messages.tasks import FetchTask, TaskInput
from gridloom.coordinator.settings.applications import batch_application
from gridloom.protocol.agent import handles
from gridloom.protocol.packing import Shape, shape_of
from gridloom.protocol.scheduling.ready_queue import SchedulerAgent
from gridloom.protocol.scheduling.window import Window
from gridloom.protocol.submission import record_task, record_unchecked_task


class JobGateway(Gateway, SchedulerAgent):
    """Each job is an application, which the client submits."""

    def _record_paid_task(self, grant: Grant) -> None:
        record_unchecked_task(self, grant.application, grant.slot, self.workers[grant.worker])

    def _record_unpaid_tasks(self, application: int, paid: Container[int]) -> None:
        for slot in range(self.setup.applications[application].order.tasks):
            if slot not in paid:
                record_task(self, application, slot, done=False)


class BatchGateway(Gateway, SchedulerAgent):
    """A *batch* is an application of ready tasks of one shape. Its tasks' numbers are in the store while it is open."""

    def __init__(self) -> None:
        super().__init__()
        assert self.setup.batching is not None
        self._batching = self.setup.batching
        self._batches = self.store.get("batches", 0)
        self._submit_timer = self.context().timer(self._submit)
        held = [
            number
            for application, escrow in self._ledger.escrows.items()
            for slot, number in enumerate(self._tasks_of(application))
            if slot not in escrow.paid
        ]
        self._unpaid = len(held)
        self._queue = self.open_queue(self._batching.workload, self._submit, held, self._record_end)
        self._window = Window(self._queue, self._batching.workload.worker_memories, self._batching.fewest_cores, held)
        self._directory.on_change = self._resize
        for member in self._directory.members.values():
            self._resize(member, 1)

    @handles(Renew)
    def on_renew(self, renewal: Renew, sender: str) -> None:
        super().on_renew(renewal, sender)
        if not renewal.overloaded:
            self._submit()

    @handles(FetchTask)
    def on_fetch_task(self, fetch: FetchTask, sender: str) -> TaskInput | None:
        """Once the application has closed, the worker is about to drop the task, and gets no answer."""
        if fetch.application not in self._ledger.escrows:
            return None
        number = self._tasks_of(fetch.application)[fetch.slot]
        task = self._queue.task(number)
        return TaskInput(number, task.flop, task.input_bytes, task.output_bytes)

    def _submit(self) -> None:
        """Like any application, a batch waits while all groups are overloaded. With no task out, that news is stale."""
        while self._window.can_take() and (home := self._membership.next_home(even_if_overloaded=not self._unpaid)):
            places = sum(member.places for member in self._directory.groups[home.group].members.values())
            by_shape: dict[Shape, list[int]] = {}
            for number in islice(self._window.take(), max(1, places)):
                by_shape.setdefault(shape_of(self._queue.task(number)), []).append(number)
            for shape, numbers in by_shape.items():
                number, tasks = self._batches, len(numbers)
                self._batches = self.store["batches"] = number + 1
                self.store[f"batch/{number}"] = tuple(numbers)
                self._unpaid += tasks
                self.row("raap_batches", application=number, threads=shape.threads, tasks=" ".join(map(str, numbers)))
                application = batch_application(self._batching, tasks, shape, self.now)
                self._ledger.open(number, application.name, tasks, application.task_bid)
                self._start_mother(application.terms(number), 0, home)

    def _resize(self, member: Member, sign: int) -> None:
        self._window.add_places(sign * member.places, member.machine.memory_bytes)

    def _tasks_of(self, application: int) -> tuple[int, ...]:
        numbers: tuple[int, ...] = self.store[f"batch/{application}"]
        return numbers

    def _record_paid_task(self, grant: Grant) -> None:
        number = self._tasks_of(grant.application)[grant.slot]
        self._queue.end_unchecked(number, self.workers[grant.worker])
        self._release(number)

    def _record_unpaid_tasks(self, application: int, paid: Container[int]) -> None:
        for slot, number in enumerate(self.store.pop(f"batch/{application}")):
            if slot not in paid:
                self._queue.end(number, done=False)
                self._release(number)

    def _release(self, number: int) -> None:
        """The places that are freed at one instant go to one batch."""
        self._unpaid -= 1
        self._window.release(number)
        self._submit_timer.set(self.now)

    def _record_end(self) -> None:
        self.record_event("workload_ended")

    def _has_all_applications(self) -> bool:
        return self._queue.finished
