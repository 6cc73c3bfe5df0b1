"""A deputy's side of its exchange with the server: it renews the lease, fetches tasks and commits results."""

from __future__ import annotations

from itertools import islice

from gridloom.agents.grouping import messages as m
from gridloom.agents.grouping.deputy.members import Members
from gridloom.agents.grouping.deputy.task_pool import TaskPool
from gridloom.agents.grouping.setup import GroupingAgent
from gridloom.protocol.liveness import Lease
from gridloom.protocol.retries import Outbox


class ServerSession:
    def __init__(self, agent: GroupingAgent, appointment: m.Appointment, pool: TaskPool, members: Members) -> None:
        self.out_of_tasks = False
        self.takeover_ends_s = agent.now + agent.settings.dead
        """Until then a new deputy collects heartbeats, and cannot tell which of its predecessor's copies are lost."""
        self.outcomes: list[tuple[int, str]] = []
        """The volunteers' outcomes that the server has not acknowledged. See `Renew.outcomes`."""
        self._agent = agent
        self._appointment = appointment
        self._pool = pool
        self._members = members
        self._lease = Lease(agent.settings.lease)
        self._renewals = 0
        self._awaiting_batch = False
        self._seen_serial = -1
        self._outcomes_acked = 0
        self._idle_elsewhere = 0
        self._returned: list[tuple[int, m.ReturnedTask]] = []
        """The tasks that it is returning, each with the number of the first renewal that lists it."""
        self._commits: Outbox[tuple[m.CopyId, ...]] = Outbox(agent, agent.settings.beat)

    def has_lease(self) -> bool:
        return self._lease.is_valid(self._agent.now)

    def stop(self) -> None:
        self._lease = Lease(0)
        self._commits.clear()

    def fetch(self, wanted: int) -> None:
        """Asks for tasks at once, unless the server has none or an answer is already on its way."""
        if wanted and not (self.out_of_tasks or self._awaiting_batch):
            self.renew(wanted)

    def return_unserved(self) -> None:
        """Returns the tasks for which this team has no volunteer, one for each idle volunteer of another team."""
        for entry in list(islice(self._pool.unserved(), self._idle_elsewhere if self.has_lease() else 0)):
            self._pool.close(entry.task.id)
            migrated = tuple([copy for copy in entry.queued if copy.holders])
            returned = m.ReturnedTask(entry.task.id, self._seen_serial, entry.fresh, migrated)
            self._returned.append((self._renewals + 1, returned))

    def returned_copies(self) -> list[m.Copy]:
        return [copy for _, returned in self._returned for copy in returned.migrated]

    def renew(self, wanted: int) -> None:
        agent = self._agent
        self._renewals += 1
        self._awaiting_batch = True
        renewal = m.Renew(
            appointment=self._appointment,
            number=self._renewals,
            sent_s=agent.now,
            wanted=wanted,
            seen_serial=self._seen_serial,
            members=self._members.numbers(),
            members_complete=agent.now >= self.takeover_ends_s,
            outcomes_acked=self._outcomes_acked,
            outcomes=tuple(self.outcomes),
            returned=tuple([task for _, task in self._returned]),
        )
        agent.send(agent.server, renewal)

    def on_batch(self, batch: m.Batch) -> bool:
        """Returns False if the batch is out of date."""
        if batch.epoch != self._appointment.epoch or batch.serial < self._seen_serial:
            return False
        self._lease.extend(batch.sent_s)
        self._awaiting_batch, self.out_of_tasks, self._idle_elsewhere = False, batch.out_of_tasks, batch.idle_elsewhere
        self._returned = [(number, task) for number, task in self._returned if number > batch.number]
        if batch.outcomes_acked > self._outcomes_acked:
            del self.outcomes[: batch.outcomes_acked - self._outcomes_acked]
            self._outcomes_acked = batch.outcomes_acked
        if batch.serial > self._seen_serial:
            self._seen_serial = batch.serial
            for lent in batch.tasks:
                entry = self._pool.add(lent.task, lent.fresh)
                for copy in lent.migrated:
                    self._pool.migrate(copy)
                if self._agent.now >= self.takeover_ends_s:
                    self._pool.queue_restarts(entry)
        return True

    def commit(self, task_id: int, votes: list[m.Vote]) -> None:
        key = tuple([vote.copy_id for vote in votes])
        if key not in self._commits:
            self._commits.put(key, self._agent.server, m.Commit(self._appointment.team, task_id, tuple(votes)))

    def on_committed(self, answer: m.Committed) -> None:
        self._commits.cancel(answer.copy_ids)
        if answer.closed:
            for copy_id, volunteer in zip(answer.copy_ids, answer.voters, strict=True):
                self._agent.send(self._agent.volunteers[volunteer], m.ResultAck(copy_id))
