# Compiled with mypyc.
"""Lends copies to the deputies of the other scheduling group, since only its own deputy gives a volunteer work."""

from __future__ import annotations

import math
from collections.abc import Callable

from gridloom.agents.grouping.context import RoleContext
from gridloom.agents.grouping.deputy.members import Members
from gridloom.agents.grouping.deputy.task_pool import MIGRATED, WAITING, TaskPool
from gridloom.agents.grouping.messages import Declined, Lend, Notice, ToDeputy
from gridloom.agents.grouping.parts import NO_CORES, NOBODY, Appointment, Copy, CopyId, IdleCores
from gridloom.protocol.retries import Outbox


class Partner:
    """A deputy of the other group, and its latest `Notice`, less the cores that have been used since."""

    def __init__(self, appointment: Appointment) -> None:
        self.appointment = appointment
        self.notice_s = -math.inf
        self.number = 0
        self.idle_b = NO_CORES
        self.idle_workers = NO_CORES
        self.has_migrated = False


class Lending:
    def __init__(self, context: RoleContext, pool: TaskPool, members: Members) -> None:
        self.requests: Outbox[CopyId] = Outbox(context, context.settings.beat)
        self._context = context
        self._pool = pool
        self._members = members
        self._first_group = True
        self._partners: dict[int, Partner] = {}
        self._last_status: tuple[int | IdleCores, int | IdleCores, bool] | None = None
        self._notices = 0

    def set_partners(self, appointments: tuple[Appointment, ...], first_group: bool) -> None:
        self._first_group = first_group
        known = {partner.appointment: partner for partner in self._partners.values()}
        if any(appointment not in known for appointment in appointments):
            self._last_status = None
        self._partners = {a.team: known.get(a) or Partner(a) for a in appointments if a.deputy != NOBODY}

    def send(self, message: ToDeputy) -> bool:
        """Sends the message to the deputy of its `team`. Returns False if that is no partner."""
        if (partner := self._partners.get(message.team)) is not None:
            self._context.send(self._context.address_of(partner.appointment.deputy), message)
        return partner is not None

    def on_notice(self, notice: Notice) -> bool:
        """Returns False if the notice is out of date."""
        partner = self._partners.get(notice.from_team)
        if partner is None or partner.appointment.epoch != notice.epoch or notice.number <= partner.number:
            return False
        partner.notice_s, partner.number, partner.has_migrated = self._context.now, notice.number, notice.has_migrated
        partner.idle_b, partner.idle_workers = IdleCores.of(notice.idle_b), IdleCores.of(notice.idle_workers)
        return True

    def on_declined(self, answer: Declined) -> None:
        """Requeues the copy, and lends that partner no more until its next notice."""
        self.requests.cancel(answer.copy_id)
        self._pool.requeue(answer.copy_id)
        if (partner := self._partners.get(answer.from_team)) is not None:
            partner.idle_b = partner.idle_workers = NO_CORES

    def decline(self, team: int, copy_id: CopyId) -> None:
        self.send(Declined(team, self._pool.team, self._pool.epoch, copy_id))

    def class_b_is_reserved(self) -> bool:
        """The second group keeps its class B free while the first group has migrated copies."""
        return not self._first_group and any(partner.has_migrated for partner in self._alive())

    def lend_to_class_b(self, watch: Callable[[Copy], None]) -> None:
        for partner in self._alive():
            partner.idle_b = self._lend(partner, partner.idle_b, (MIGRATED,), watch)

    def lend_to_workers(self, watch: Callable[[Copy], None]) -> None:
        for partner in self._alive():
            partner.idle_workers = self._lend(partner, partner.idle_workers, (WAITING, MIGRATED), watch)

    def notify(self, idle_workers: IdleCores, force: bool) -> None:
        """Sends each partner a `Notice`. Without `force`, it does so only if the status has changed."""
        status = self._members.idle_cores("B").compact, idle_workers.compact, self._pool.has_queued(MIGRATED)
        if not self._partners or (status == self._last_status and not force):
            return
        self._last_status = status
        self._notices += 1
        for team in self._partners:
            borrowed = self._members.borrowed_from(team)
            self.send(Notice(team, self._pool.team, self._pool.epoch, self._notices, *status, borrowed))

    def _alive(self) -> list[Partner]:
        since_s = self._context.now - self._context.settings.dead
        return [partner for partner in self._partners.values() if partner.notice_s > since_s]

    def _lend(
        self, partner: Partner, idle: IdleCores, queues: tuple[int, ...], watch: Callable[[Copy], None]
    ) -> IdleCores:
        """Lends the copies that these idle cores can start, and returns the cores that are left."""

        def can_start(copy: Copy) -> bool:
            return idle.can_start(copy.task)

        for queue in queues:
            while idle.count and (copy := self._pool.take((queue,), can_start, None)):
                excluded = tuple(sorted(self._pool.excluded(copy).difference(copy.holders)))
                lend = Lend(partner.appointment.team, self._pool.team, self._pool.epoch, copy, excluded)
                self.requests.put(copy.id, self._context.address_of(partner.appointment.deputy), lend)
                watch(copy)
                idle = idle.less(copy.task)
        return idle
