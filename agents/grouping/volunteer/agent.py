"""A volunteer's agent. A `suspend` of its host means that the owner is using it, and a `pause` ends a window."""

from __future__ import annotations

from msgspec.structs import replace

from gridloom.agents.grouping import messages as m
from gridloom.agents.grouping.deputy.host import DeputyHost
from gridloom.agents.grouping.volunteer.availability import AvailabilityTracker
from gridloom.agents.grouping.volunteer.executor import Executor
from gridloom.protocol.agent import handles
from gridloom.protocol.retries import DecisionCache

ASK_AFTER_BEATS = 3
"""A volunteer asks its deputy for an answer only after so many beats, which saves a third of all messages."""
REGISTER_AFTER_BEATS = 6
"""After so many beats with no answer, it asks the server who its deputy is."""


class Volunteer(DeputyHost):
    def __init__(self) -> None:
        super().__init__()
        self._identity = self.index, self.incarnation
        self._executor = Executor(self, self.params["volunteer"], self._on_finished)
        self._tracker = None if self.settings.oracle else AvailabilityTracker(self.store, self.now)
        self._assignment: m.Assign | None = None
        self._registered = False
        self._paused = False
        self._last_offer: m.CopyId | None = None
        self._offers_seen: DecisionCache[m.CopyId, bool] = DecisionCache(size=16)
        self._results: dict[m.CopyId, m.Vote] = {}
        self._state: m.VolunteerState | None = None
        """The state in the latest beat, or None if it has changed since."""
        self._beats = 0
        self._unanswered = 0
        self.every(self.settings.beat, self._tick, self.random.random() * self.settings.beat)
        if self._tracker is not None:
            self.every(self.settings.regroup, self._register, self.random.random() * self.settings.regroup)
        self._register()

    def on_pause(self, kind: str) -> None:
        if self._tracker is not None:
            self._tracker.enter("down" if kind == "suspend" else "gap", self.now)
        self._paused = True
        if kind == "suspend":
            self._report_change()
        else:
            self._depart()

    def on_resume(self) -> None:
        super().on_resume()
        if self._tracker is not None:
            self._tracker.enter("up", self.now)
        self._paused = False
        if not self._registered:
            self._register()
        self._report_change()

    def on_end(self) -> None:
        super().on_end()
        self._executor.stop_test()
        if (copy := self._executor.copy) is not None:
            self.record_unfinished(copy.task.id, self._executor.done_flop(copy), running=True)

    def snapshot(self) -> tuple[str, bool] | None:
        """Its class and whether it has a copy. None while it cannot work."""
        if self._paused or self._assignment is None:
            return None
        return self._assignment.classification.class_, self._executor.copy is not None

    @handles(m.Assign)
    def on_assign(self, message: m.Assign, sender: str) -> None:
        old = self._assignment
        if old is None or message.serial > old.serial:
            self._assignment = message
            self._registered = message.appointment.deputy != m.NOBODY
            if old is None or (old.appointment, old.classification) != (message.appointment, message.classification):
                self._unanswered = 0
                self._report_change()

    @handles(m.Run)
    def on_run(self, message: m.Run, sender: str) -> None:
        own = None if self._assignment is None else self._assignment.appointment
        if own is None or message.appointment.team != own.team or message.appointment.epoch < own.epoch:
            return
        if message.copy.id not in self._offers_seen and self._executor.copy is None and not self._paused:
            self._executor.start(message.copy)
        self._offers_seen.put(message.copy.id, True)
        self._last_offer = message.copy.id
        self._unanswered = 0
        self._report_change()

    @handles(m.Test)
    def on_test(self, message: m.Test, sender: str) -> None:
        self._executor.start_test()
        self._state = None

    @handles(m.BeatOk)
    def on_beat_ok(self, message: m.BeatOk, sender: str) -> None:
        if self._assignment is not None and message.team == self._assignment.appointment.team:
            self._unanswered = 0

    @handles(m.ResultAck)
    def on_result_ack(self, message: m.ResultAck, sender: str) -> None:
        if self._results.pop(message.copy_id, None) is not None:
            self._state = None

    @handles(m.Cancel)
    def on_cancel(self, message: m.Cancel, sender: str) -> None:
        if self._executor.copy is not None and self._executor.copy.task.id == message.task_id:
            self._executor.stop("cancelled")
            self._report_change()

    def _register(self) -> None:
        log = m.AvailabilityLog() if self._tracker is None else self._tracker.log
        site = self.params["volunteer"].site
        self.send(self.server, m.Register(*self._identity, self.speed, site, self.params["declared"], log))

    def _tick(self) -> None:
        if self._tracker is not None:
            self._tracker.mark_alive(self.now)
        self._unanswered += 1
        if not self._registered or self._unanswered > REGISTER_AFTER_BEATS:
            self._register()
        self._send_beat()

    def _on_finished(self, vote: m.Vote | None) -> None:
        """A test task gives no vote."""
        if vote is not None:
            self._results[vote.copy_id] = vote
        self._report_change()

    def _report_change(self) -> None:
        self._state = None
        self._send_beat()

    def _send_beat(self) -> None:
        assignment, executor = self._assignment, self._executor
        if assignment is None or assignment.appointment.deputy == m.NOBODY:
            return
        if self._state is None:
            copy = executor.copy
            running = None if copy is None else m.RunningCopy(copy.id, copy.task.id, copy.holders, self._paused)
            work = running, self._last_offer, tuple(self._results.values()), executor.testing, executor.tests
            self._state = m.VolunteerState(assignment.classification, self._paused, *work)
        self._beats += 1
        appointment, (volunteer, incarnation) = assignment.appointment, self._identity
        wants_answer = self._unanswered >= ASK_AFTER_BEATS
        beat = m.Beat(appointment.team, volunteer, incarnation, self._beats, self._state, wants_answer)
        self.send(self.address_of(appointment.deputy), beat)

    def _depart(self) -> None:
        executor, settings, copy = self._executor, self.settings, self._executor.copy
        executor.stop_test()
        if copy is not None:
            remaining = min(copy.task.flop, copy.task.flop - executor.done_flop(copy) + settings.migration_cost)
            copy = replace(copy, remaining_flop=remaining)
            if settings.migration:
                executor.stop("handed_over", kept_flop=copy.done_flop)
            elif not settings.checkpoints:
                executor.stop("abandoned")
        self._registered = False
        self._state = None
        if self._assignment is not None and self._assignment.appointment.deputy != m.NOBODY:
            self._beats += 1
            team, deputy = self._assignment.appointment.team, self._assignment.appointment.deputy
            depart = m.Depart(team, *self._identity, self._beats, copy, tuple(self._results.values()))
            if deputy == self.index:
                self.deliver_to_deputy(depart, self.address)  # At once, so that its `Resign` includes the copy.
            else:
                self.send(self.address_of(deputy), depart)
            if copy is not None and settings.migration and deputy not in (self.index, m.SERVER):
                self.send(self.server, m.Progress(copy))
        for team in list(self.deputies):
            self.resign(team, leaving=True)
