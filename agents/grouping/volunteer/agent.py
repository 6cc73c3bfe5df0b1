"""A volunteer's agent. A `suspend` of its host means that the owner is using it, and a `pause` ends a window."""

from __future__ import annotations

from msgspec.structs import replace

from gridloom.agents.grouping import messages as m
from gridloom.agents.grouping.deputy.host import DeputyHost
from gridloom.agents.grouping.parts import SERVER, Copy, CopyId, Vote
from gridloom.agents.grouping.volunteer.availability import AvailabilityTracker
from gridloom.agents.grouping.volunteer.executor import Executor
from gridloom.agents.grouping.volunteer.reporter import Reporter
from gridloom.protocol.agent import handles
from gridloom.protocol.retries import DecisionCache


class Volunteer(DeputyHost):
    def __init__(self) -> None:
        super().__init__()
        self._executor = Executor(self, self.params["volunteer"], self._on_finished)
        self._tracker = None if self.settings.oracle else AvailabilityTracker(self.store, self.now)
        self._offers_seen: DecisionCache[CopyId, bool] = DecisionCache(size=16 * self.cores)
        self._reporter = Reporter(self.roles, self._executor, self._tracker)

    def on_pause(self, kind: str) -> None:
        if self._tracker is not None:
            self._tracker.enter("down" if kind == "suspend" else "gap", self.now)
        self._reporter.paused = True
        if kind == "suspend":
            self._reporter.report_change()
        else:
            self._depart()

    def on_resume(self) -> None:
        super().on_resume()
        if self._tracker is not None:
            self._tracker.enter("up", self.now)
        self._reporter.resume()

    def on_end(self) -> None:
        super().on_end()
        self._executor.stop_test()
        for copy in self._executor.copies.values():
            self.record_unfinished(copy.task.id, self._executor.done_flop(copy), running=True)

    def snapshot(self) -> tuple[str, bool] | None:
        """Its class and whether it has a copy. None while it cannot work."""
        assignment = self._reporter.assignment
        if self._reporter.paused or assignment is None:
            return None
        return assignment.classification.class_, bool(self._executor.copies)

    @handles(m.Assign)
    def on_assign(self, message: m.Assign, sender: str) -> None:
        self._reporter.on_assign(message)

    @handles(m.Run)
    def on_run(self, message: m.Run, sender: str) -> None:
        reporter, copy = self._reporter, message.copy
        own = None if reporter.assignment is None else reporter.assignment.appointment
        if own is None or message.appointment.team != own.team or message.appointment.epoch < own.epoch:
            return
        if copy.id not in self._offers_seen and not reporter.paused and self._executor.can_start(copy):
            self._executor.start(copy)
        self._offers_seen.put(copy.id, True)
        reporter.on_offer(copy.id)

    @handles(m.Test)
    def on_test(self, message: m.Test, sender: str) -> None:
        self._executor.start_test()
        self._reporter.note_change()

    @handles(m.BeatOk)
    def on_beat_ok(self, message: m.BeatOk, sender: str) -> None:
        self._reporter.on_beat_ok(message.team)

    @handles(m.ResultAck)
    def on_result_ack(self, message: m.ResultAck, sender: str) -> None:
        self._reporter.drop_result(message.copy_id)

    @handles(m.Cancel)
    def on_cancel(self, message: m.Cancel, sender: str) -> None:
        if message.task_id in self._executor.copies:
            self._executor.stop(message.task_id, "cancelled")
            self._reporter.report_change()

    def _on_finished(self, vote: Vote | None) -> None:
        """A test task gives no vote."""
        if vote is not None:
            self._reporter.add_result(vote)
        self._reporter.report_change()

    def _depart(self) -> None:
        self._executor.stop_test()
        copies = [self._give_up(copy) for copy in list(self._executor.copies.values())]
        roles, assignment = self.roles, self._reporter.assignment
        depart = self._reporter.depart(copies[-1] if copies else None)
        if assignment is not None and depart is not None:
            deputy = assignment.appointment.deputy
            for message in (*(m.Handover(depart.team, copy) for copy in copies[:-1]), depart):
                if deputy == self.index:
                    self.deliver_to_deputy(message, self.address)  # At once, so that its `Resign` includes the copy.
                else:
                    roles.send(roles.address_of(deputy), message)
            if self.settings.migration and deputy not in (self.index, SERVER):
                for copy in copies:
                    roles.send(roles.server, m.Progress(copy))
        for team in list(self.deputies):
            self.resign(team, leaving=True)

    def _give_up(self, copy: Copy) -> Copy:
        """Returns the copy as the next holder would get it. With checkpoints and no migration, it also stays here."""
        executor, settings, flop = self._executor, self.settings, copy.task.flop
        copy = replace(copy, remaining_flop=min(flop, flop - executor.done_flop(copy) + settings.migration_cost))
        if settings.migration:
            executor.stop(copy.task.id, "handed_over", kept_flop=copy.done_flop)
        elif not settings.checkpoints:
            executor.stop(copy.task.id, "abandoned")
        return copy
