# Compiled with mypyc.
"""A deputy's side of its exchange with the server: it renews the lease, fetches tasks and commits results."""

from __future__ import annotations

from collections.abc import Callable

from gridloom.agents.grouping import messages as m
from gridloom.agents.grouping.context import RoleContext
from gridloom.agents.grouping.deputy.members import Members
from gridloom.agents.grouping.deputy.task_pool import TaskPool
from gridloom.agents.grouping.parts import NO_CORES, Appointment, Copy, CopyId, IdleCores, ReturnedTask, Vote
from gridloom.protocol.liveness import Lease
from gridloom.protocol.packing import Room
from gridloom.protocol.retries import Outbox


class ServerSession:
    def __init__(self, context: RoleContext, appointment: Appointment, pool: TaskPool, members: Members) -> None:
        self.out_of_tasks = False
        self.takeover_ends_s = context.now + context.settings.dead
        """Until then a new deputy collects heartbeats, and cannot tell which of its predecessor's copies are lost."""
        self.outcomes: list[tuple[int, str]] = []
        """The volunteers' outcomes that the server has not acknowledged. See `Renew.outcomes`."""
        self._context = context
        self._appointment = appointment
        self._pool = pool
        self._members = members
        self._lease = Lease(context.settings.lease)
        self._renewals = 0
        self._awaiting_batch = False
        self._seen_serial = -1
        self._outcomes_acked = 0
        self._idle_elsewhere = NO_CORES
        self._asked_bytes = 0.0
        """The most memory of the idle volunteers in its latest renewal."""
        self._returned: list[tuple[int, ReturnedTask]] = []
        """The tasks that it is returning, each with the number of the first renewal that lists it."""
        self._stuck_s: dict[int, tuple[float, float]] = {}
        """The first and the latest time at which each task waited for a voter while volunteers were idle."""
        self._commits: Outbox[tuple[CopyId, ...]] = Outbox(context, context.settings.beat)

    def has_lease(self) -> bool:
        return self._lease.is_valid(self._context.now)

    def stop(self) -> None:
        self._lease = Lease(0)
        self._commits.clear()

    def fetch(self, wanted: IdleCores) -> None:
        """Asks for tasks at once, unless the server has none that fit or an answer is already on its way."""
        has_more_memory = bool(wanted.rooms) and wanted.memory_bytes > self._asked_bytes
        if wanted.count and not self._awaiting_batch and (has_more_memory or not self.out_of_tasks):
            self.renew(wanted)

    def return_unserved(self, largest_worker: Callable[[], Room]) -> None:
        """Returns the tasks that wait here while another team could start them, and those that fit no worker."""
        elsewhere = self._idle_elsewhere
        if not (self.has_lease() and (elsewhere.count or self._members.list_rooms)):
            return
        if not (unserved := self._pool.unserved()):
            return
        largest = largest_worker()
        for entry in unserved:
            if elsewhere.can_start(entry.task):
                elsewhere = elsewhere.less(entry.task)
            elif largest.fits_when_idle(entry.task):
                continue
            self._pool.close(entry.task.id)
            migrated = tuple([copy for copy in entry.queued if copy.holders])
            returned = ReturnedTask(entry.task.id, self._seen_serial, entry.fresh, migrated)
            self._returned.append((self._renewals + 1, returned))

    def report_stuck_votes(self, has_idle_worker: bool) -> None:
        """Commits the votes of each task that no idle volunteer could take for `dead`, in case no voter is left.

        Such a task may go to other teams and come back meanwhile.
        """
        now, dead = self._context.now, self._context.settings.dead
        self._stuck_s = {task_id: span for task_id, span in self._stuck_s.items() if now - span[1] < dead}
        for entry in self._pool.unserved() if has_idle_worker else []:
            first_s, _ = self._stuck_s.get(entry.task.id, (now, now))
            self._stuck_s[entry.task.id] = first_s, now
            if entry.votes and now - first_s >= dead:
                self.commit(entry.task.id, entry.votes)

    def returned_copies(self) -> list[Copy]:
        return [copy for _, returned in self._returned for copy in returned.migrated]

    def renew(self, wanted: IdleCores) -> None:
        context = self._context
        self._renewals += 1
        self._awaiting_batch, self._asked_bytes = True, wanted.memory_bytes
        renewal = m.Renew(
            appointment=self._appointment,
            number=self._renewals,
            sent_s=context.now,
            wanted=wanted.compact,
            seen_serial=self._seen_serial,
            members=self._members.numbers(),
            members_complete=context.now >= self.takeover_ends_s,
            outcomes_acked=self._outcomes_acked,
            outcomes=tuple(self.outcomes),
            returned=tuple([task for _, task in self._returned]),
        )
        context.send(context.server, renewal)

    def on_batch(self, batch: m.Batch) -> bool:
        """Returns False if the batch is out of date."""
        if batch.epoch != self._appointment.epoch or batch.serial < self._seen_serial:
            return False
        self._lease.extend(batch.sent_s)
        self._awaiting_batch, self.out_of_tasks = False, batch.out_of_tasks
        self._idle_elsewhere = IdleCores.of(batch.idle_elsewhere)
        self._returned = [(number, task) for number, task in self._returned if number > batch.number]
        if batch.outcomes_acked > self._outcomes_acked:
            del self.outcomes[: batch.outcomes_acked - self._outcomes_acked]
            self._outcomes_acked = batch.outcomes_acked
        if batch.serial > self._seen_serial:
            self._seen_serial = batch.serial
            for lent in batch.tasks:
                self._members.meet(lent.task)
                entry = self._pool.add(lent.task, lent.fresh)
                for copy in lent.migrated:
                    self._pool.migrate(copy)
                if self._context.now >= self.takeover_ends_s:
                    self._pool.queue_restarts(entry)
        return True

    def commit(self, task_id: int, votes: list[Vote]) -> None:
        key = tuple([vote.copy_id for vote in votes])
        if key not in self._commits:
            self._commits.put(key, self._context.server, m.Commit(self._appointment.team, task_id, tuple(votes)))

    def on_committed(self, answer: m.Committed) -> None:
        self._commits.cancel(answer.copy_ids)
        if answer.closed:
            for copy_id, volunteer in zip(answer.copy_ids, answer.voters, strict=True):
                self._context.send(self._context.volunteers[volunteer], m.ResultAck(copy_id))
