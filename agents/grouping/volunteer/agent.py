"""A volunteer's agent. A `suspend` of its host means that the owner is using it, and a `pause` ends a window."""

from __future__ import annotations

from msgspec.structs import replace

from gridloom.agents.grouping import messages as m
from gridloom.agents.grouping.deputy.host import DeputyHost
from gridloom.agents.grouping.parts import (
    NOBODY,
    SERVER,
    AvailabilityLog,
    Copy,
    CopyId,
    RunningCopy,
    VolunteerState,
    Vote,
)
from gridloom.agents.grouping.volunteer.availability import AvailabilityTracker
from gridloom.agents.grouping.volunteer.executor import Executor
from gridloom.protocol.agent import handles
from gridloom.protocol.packing import Room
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
        self._last_offer: CopyId | None = None
        self._offers_seen: DecisionCache[CopyId, bool] = DecisionCache(size=16 * self.cores)
        self._results: dict[CopyId, Vote] = {}
        self._state: VolunteerState | None = None
        """The state in the latest beat, or None if it has changed since."""
        self._load: tuple[tuple[RunningCopy, ...], Room] | None = None
        """What a `MultiCoreBeat` adds to that state."""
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
        for copy in self._executor.copies.values():
            self.record_unfinished(copy.task.id, self._executor.done_flop(copy), running=True)

    def snapshot(self) -> tuple[str, bool] | None:
        """Its class and whether it has a copy. None while it cannot work."""
        if self._paused or self._assignment is None:
            return None
        return self._assignment.classification.class_, bool(self._executor.copies)

    @handles(m.Assign)
    def on_assign(self, message: m.Assign, sender: str) -> None:
        old = self._assignment
        if old is None or message.serial > old.serial:
            self._assignment = message
            self._registered = message.appointment.deputy != NOBODY
            if old is None or (old.appointment, old.classification) != (message.appointment, message.classification):
                self._unanswered = 0
                self._report_change()

    @handles(m.Run)
    def on_run(self, message: m.Run, sender: str) -> None:
        own = None if self._assignment is None else self._assignment.appointment
        if own is None or message.appointment.team != own.team or message.appointment.epoch < own.epoch:
            return
        if message.copy.id not in self._offers_seen and not self._paused and self._executor.can_start(message.copy):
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
        if message.task_id in self._executor.copies:
            self._executor.stop(message.task_id, "cancelled")
            self._report_change()

    def _register(self) -> None:
        log = AvailabilityLog() if self._tracker is None else self._tracker.log
        site = self.params["volunteer"].site
        self.send(self.server, m.Register(*self._identity, self.speed, site, self.params["declared"], log))

    def _tick(self) -> None:
        if self._tracker is not None:
            self._tracker.mark_alive(self.now)
        self._unanswered += 1
        if not self._registered or self._unanswered > REGISTER_AFTER_BEATS:
            self._register()
        self._send_beat()

    def _on_finished(self, vote: Vote | None) -> None:
        """A test task gives no vote."""
        if vote is not None:
            self._results[vote.copy_id] = vote
        self._report_change()

    def _report_change(self) -> None:
        self._state = None
        self._send_beat()

    def _send_beat(self) -> None:
        assignment, executor = self._assignment, self._executor
        if assignment is None or assignment.appointment.deputy == NOBODY:
            return
        if self._state is None:
            copies = [RunningCopy(c.id, c.task.id, c.holders, self._paused) for c in executor.copies.values()]
            self._load = (tuple(copies), executor.room()) if self.cores > 1 else None
            running = copies[0] if copies and self._load is None else None
            work = running, self._last_offer, tuple(self._results.values()), executor.testing, executor.tests
            self._state = VolunteerState(assignment.classification, self._paused, *work)
        self._beats += 1
        appointment, (volunteer, incarnation) = assignment.appointment, self._identity
        fields = appointment.team, volunteer, incarnation, self._beats, self._state, self._unanswered >= ASK_AFTER_BEATS
        beat = m.Beat(*fields) if self._load is None else m.MultiCoreBeat(*fields, *self._load)
        self.send(self.address_of(appointment.deputy), beat)

    def _depart(self) -> None:
        self._executor.stop_test()
        copies = [self._give_up(copy) for copy in list(self._executor.copies.values())]
        self._registered = False
        self._state = None
        if self._assignment is not None and self._assignment.appointment.deputy != NOBODY:
            self._beats += 1
            team, deputy = self._assignment.appointment.team, self._assignment.appointment.deputy
            last = copies[-1] if copies else None
            depart = m.Depart(team, *self._identity, self._beats, last, tuple(self._results.values()))
            for message in (*(m.Handover(team, copy) for copy in copies[:-1]), depart):
                if deputy == self.index:
                    self.deliver_to_deputy(message, self.address)  # At once, so that its `Resign` includes the copy.
                else:
                    self.send(self.address_of(deputy), message)
            if self.settings.migration and deputy not in (self.index, SERVER):
                for copy in copies:
                    self.send(self.server, m.Progress(copy))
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
