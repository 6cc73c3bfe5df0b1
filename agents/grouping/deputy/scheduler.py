# Compiled with mypyc.
"""The deputy's main loop: it receives its volunteers' heartbeats, and sends copies to those that are idle."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from gridloom.agents.grouping import messages as m
from gridloom.agents.grouping.context import RoleContext
from gridloom.agents.grouping.deputy.copy_monitor import CopyMonitor
from gridloom.agents.grouping.deputy.dispatch import Dispatcher, Match
from gridloom.agents.grouping.deputy.lending import Lending
from gridloom.agents.grouping.deputy.members import Member, Members
from gridloom.agents.grouping.deputy.server_session import ServerSession
from gridloom.agents.grouping.deputy.task_pool import MIGRATED, TaskPool
from gridloom.agents.grouping.parts import NO_CORES, Appointment, Copy, CopyId
from gridloom.protocol.retries import DecisionCache, Outbox


class Deputy:
    """The scheduler of one team for one epoch. It sends orders only while it holds a lease from the server."""

    def __init__(self, context: RoleContext, appointment: Appointment) -> None:
        self.appointment = appointment
        self._context = context
        self._settings = settings = context.settings
        self._pool = pool = TaskPool(appointment, settings.max_votes)
        self._members = members = Members(appointment.team)
        self._dispatcher = Dispatcher(settings, pool, members)
        self._server = ServerSession(context, appointment, pool, members)
        self._lending = Lending(context, pool, members)
        self._monitor = monitor = CopyMonitor(context, pool, self._server, self._lending, self._dispatch_soon)
        self._offers: Outbox[tuple[int, CopyId]] = Outbox(context, settings.beat, self._server.has_lease)
        self._borrowed: DecisionCache[CopyId, bool] = DecisionCache()
        self._dispatch_timer = context.agent.timer(self._dispatch_now)
        self._dispatch_pending = False
        self._stopped = False
        self._gives_tests = bool(settings.test) and not settings.eager
        self._beat_ok = m.BeatOk(appointment.team, appointment.epoch)
        self._handlers: dict[type, Callable[[Any], object]] = {
            m.Beat: self._on_beat,
            m.MultiCoreBeat: self._on_beat,
            m.Depart: self._on_depart,
            m.Handover: lambda message: monitor.on_handover(message.copy),
            m.Result: lambda message: monitor.on_result(message.vote, forwarded=True),
            m.Batch: self._on_batch,
            m.WorkReady: lambda _: self._server.renew(self._dispatcher.tasks_wanted()),
            m.Committed: monitor.on_committed,
            m.Notice: self._on_notice,
            m.Lend: self._on_lend,
            m.Declined: self._on_declined,
        }
        self._timer = context.every(settings.beat, self._tick, 0.0)

    def receive(self, message: m.ToDeputy) -> None:
        self._handlers[type(message)](message)

    def copies_with_progress(self) -> list[Copy]:
        """The migrated copies that are queued, offered to a volunteer, or being returned to the server."""
        copies = self._pool.queued(MIGRATED) + self._pool.offered() + self._server.returned_copies()
        return [copy for copy in copies if copy.holders]

    def stop(self) -> tuple[Copy, ...]:
        """Returns the queue of migrated copies."""
        self._stopped = True
        self._timer.cancel()
        self._offers.clear()
        self._lending.requests.clear()
        self._server.stop()
        return tuple(self._pool.queued(MIGRATED))

    def reset_timeouts(self) -> None:
        for member in self._members.present.values():
            member.heard_s = self._context.now
        self._monitor.timeouts.reset_all(self._context.now)

    def _tick(self) -> None:
        for volunteer in self._members.silent(self._context.now, self._settings.dead):
            self._remove(volunteer)
        self._monitor.tick()
        self._dispatch()
        if self._settings.voting:
            self._server.report_stuck_votes(self._dispatcher.idle_workers().count > 0)
        self._server.return_unserved(self._dispatcher.largest_worker)
        self._server.renew(self._dispatcher.tasks_wanted())
        self._notify_partners(force=True)

    def _dispatch_soon(self) -> None:
        """Dispatches once, after the other events of this instant, so that it sees all of their effects."""
        if not self._dispatch_pending:
            self._dispatch_pending = True
            self._dispatch_timer.set(self._context.now)

    def _dispatch_now(self) -> None:
        self._dispatch_pending = False
        if not self._stopped:
            self._dispatch()
            self._server.fetch(self._dispatcher.tasks_wanted())
            self._notify_partners(force=False)

    def _dispatch(self) -> None:
        """Serves its own class B, the partners' class B, its own workers, and last the partners' workers."""
        if self._server.has_lease() and self._dispatcher.has_work(self._server.out_of_tasks):
            if not self._lending.class_b_is_reserved():
                self._offer(self._dispatcher.match_class_b())
            self._lending.lend_to_class_b(self._monitor.watch)
            self._offer(self._dispatcher.match_workers(self._server.out_of_tasks))
            self._lending.lend_to_workers(self._monitor.watch)

    def _has_no_fresh_task(self) -> bool:
        return self._server.out_of_tasks or self._dispatcher.is_full()

    def _notify_partners(self, force: bool) -> None:
        self._lending.notify(self._dispatcher.idle_workers() if self._has_no_fresh_task() else NO_CORES, force)

    def _offer(self, matches: Iterable[Match]) -> None:
        for member, copy in matches:
            member.offered[copy.id] = copy
            self._members.update(member)
            self._monitor.watch(copy)
            address = self._context.volunteers[member.volunteer]
            self._offers.put((member.volunteer, copy.id), address, m.Run(self.appointment, copy))

    def _on_beat(self, beat: m.Beat) -> None:
        context, members, volunteer, number = self._context, self._members, beat.volunteer, beat.number
        member = members.present.get(volunteer)
        if member is None or member.incarnation != beat.incarnation:
            if not members.accept(volunteer, beat.incarnation, number):
                return
            self._remove(volunteer)
            member = members.add(volunteer, beat.incarnation, beat.state, context.setup.hardware.rooms[volunteer])
            self._on_new_state(member, beat)
        elif number <= member.number:
            return
        elif member.differs_from(beat):
            self._on_new_state(member, beat)
        now = context.now
        member.number, member.heard_s = number, now
        for running in member.running:
            self._monitor.on_running(running, now)
        if member.can_test and self._gives_tests and now >= member.next_test_s and self._server.has_lease():
            member.next_test_s = now + self._settings.test_gap
            context.send(context.volunteers[volunteer], m.Test())
        for vote in member.state.results:
            self._monitor.on_result(vote)
        if beat.wants_answer and self._server.has_lease():
            context.send(context.volunteers[volunteer], self._beat_ok)

    def _on_new_state(self, member: Member, beat: m.Beat) -> None:
        state = beat.state
        (passed, failed), (passed_before, failed_before) = state.tests, member.state.tests
        for _ in range(passed - passed_before):
            self._server.outcomes.append((member.volunteer, "correct"))
        for _ in range(failed - failed_before):
            self._server.outcomes.append((member.volunteer, "wrong"))
        member.read(beat)
        if state.last_offer is not None and (offered := member.offered.pop(state.last_offer, None)) is not None:
            self._offers.cancel((member.volunteer, offered.id))
            started = any(running.copy_id == offered.id for running in member.reported)
            if not (started or member.has_result(offered.task.id)):
                self._on_refused(offered)
        self._members.update(member)
        self._dispatch_soon()

    def _on_refused(self, copy: Copy) -> None:
        if copy.id[0] == self.appointment.team:
            self._pool.requeue(copy.id)
        else:
            self._borrowed.put(copy.id, False)
            self._lending.decline(copy.id[0], copy.id)

    def _remove(self, volunteer: int) -> None:
        if (member := self._members.present.get(volunteer)) is not None:
            for copy_id in member.offered:
                self._offers.cancel((volunteer, copy_id))
        self._members.remove(volunteer)

    def _on_depart(self, depart: m.Depart) -> None:
        if self._members.accept(depart.volunteer, depart.incarnation, depart.number):
            member = self._members.present.get(depart.volunteer)
            self._remove(depart.volunteer)
            for vote in depart.results:
                self._monitor.on_result(vote)
            if depart.copy is not None:
                self._monitor.on_handover(depart.copy)
            if member is not None and not depart.results:
                for copy in member.offered.values():
                    if depart.copy is None or copy.id != depart.copy.id:
                        self._on_refused(copy)
            self._dispatch_soon()

    def _on_batch(self, batch: m.Batch) -> None:
        if self._server.on_batch(batch):
            self._dispatcher.worker_classes = "ACBD" if batch.all_classes_work else "AC"
            self._lending.set_partners(batch.partners, batch.first_group)
            self._dispatch_soon()

    def _on_notice(self, notice: m.Notice) -> None:
        if self._lending.on_notice(notice):
            for running in notice.borrowed:
                self._lending.requests.cancel(running.copy_id)
                self._monitor.on_running(running, self._context.now)
            self._dispatch_soon()

    def _on_lend(self, lend: m.Lend) -> None:
        copy = lend.copy
        self._members.meet(copy.task)
        if copy.id not in self._borrowed:
            has_lease = self._server.has_lease()
            member = self._dispatcher.find_borrower(lend, self._has_no_fresh_task()) if has_lease else None
            self._borrowed.put(copy.id, member is not None)
            if member is not None:
                self._offer([(member, copy)])
        if self._borrowed.get(copy.id):
            self._notify_partners(force=True)
        else:
            self._lending.decline(lend.from_team, copy.id)

    def _on_declined(self, answer: m.Declined) -> None:
        self._lending.on_declined(answer)
        self._dispatch_soon()
