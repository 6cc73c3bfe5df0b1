"""The agent on each volunteer's machine. A suspend is its owner's pause, and a pause the end of its window."""

from __future__ import annotations

from gridloom.agents.grouping import messages as m
from gridloom.agents.grouping.deputy.host import DeputyHost
from gridloom.agents.grouping.measures import Diary
from gridloom.agents.grouping.volunteer.executor import Bench
from gridloom.protocol.agent import handles
from gridloom.protocol.retries import DecisionCache

ASK_BEATS = 3
"""A deputy answers only every so many beats, which saves a third of all messages."""
LOST_BEATS = 6


class Volunteer(DeputyHost):
    def __init__(self) -> None:
        super().__init__()
        self._name = self.index, self.incarnation
        self._bench = Bench(self, self.params["own"], self._done)
        self._diary = None if self.settings.oracle else Diary(self.store, self.now)
        self._assignment: m.Assign | None = None
        self._registered = False
        self._paused = False
        self._answered: m.CopyId | None = None
        self._asked: DecisionCache[m.CopyId, bool] = DecisionCache(keep=16)
        self._results: dict[m.CopyId, m.Vote] = {}
        self._state: m.State | None = None
        """As the latest beat gave it, unless it has changed since."""
        self._beats = 0
        self._unanswered = 0
        self.every(self.settings.beat, self._tick, self.random.random() * self.settings.beat)
        if self._diary is not None:
            self.every(self.settings.regroup, self._register, self.random.random() * self.settings.regroup)
        self._register()

    def on_pause(self, kind: str) -> None:
        if self._diary is not None:
            self._diary.turn("down" if kind == "suspend" else "gap", self.now)
        self._paused = True
        if kind == "suspend":
            self._report()
        else:
            self._depart()

    def on_resume(self) -> None:
        super().on_resume()
        if self._diary is not None:
            self._diary.turn("up", self.now)
        self._paused = False
        if not self._registered:
            self._register()
        self._report()

    def on_end(self) -> None:
        super().on_end()
        self._bench.stop_test()
        if self._bench.copy is not None:
            self.note_unfinished(self._bench.copy.work.task, self._bench.progress(), running=True)

    def snapshot(self) -> tuple[str, bool] | None:
        """Its class and whether it has a copy, while it is there to work."""
        if self._paused or self._assignment is None:
            return None
        return self._assignment.standing.grade, self._bench.copy is not None

    @handles(m.Assign)
    def assign(self, message: m.Assign, sender: str) -> None:
        before = self._assignment
        if before is None or message.serial > before.serial:
            self._assignment = message
            self._registered = message.office.deputy != m.NOBODY
            if before is None or (before.office, before.standing) != (message.office, message.standing):
                self._unanswered = 0
                self._report()

    @handles(m.Run)
    def take_copy(self, message: m.Run, sender: str) -> None:
        copy, office = message.copy, message.office
        own = None if self._assignment is None else self._assignment.office
        if own is None or office.team != own.team or office.epoch < own.epoch:
            return
        if copy.id not in self._asked and self._bench.copy is None and not self._paused:
            self._bench.start(copy)
        self._asked.keep(copy.id, True)
        self._answered = copy.id
        self._unanswered = 0
        self._report()

    @handles(m.Test)
    def take_test(self, message: m.Test, sender: str) -> None:
        self._bench.test(self.settings.test or 0.0)
        self._state = None

    @handles(m.BeatOk)
    def beat_ok(self, message: m.BeatOk, sender: str) -> None:
        if self._assignment is not None and message.team == self._assignment.office.team:
            self._unanswered = 0

    @handles(m.ResultAck)
    def acknowledged(self, message: m.ResultAck, sender: str) -> None:
        if self._results.pop(message.copy, None) is not None:
            self._state = None

    @handles(m.Cancel)
    def cancel(self, message: m.Cancel, sender: str) -> None:
        if self._bench.copy is not None and self._bench.copy.work.task == message.task:
            self._bench.stop("cancelled")
            self._report()

    def _register(self) -> None:
        log = m.Log() if self._diary is None else self._diary.log
        self.send(
            self.server, m.Register(*self._name, self.speed, self.params["own"].site, self.params["declared"], log)
        )

    def _tick(self) -> None:
        if self._diary is not None:
            self._diary.tick(self.now)
        self._unanswered += 1
        if not self._registered or self._unanswered > LOST_BEATS:
            self._register()
        self._beat()

    def _done(self, vote: m.Vote | None) -> None:
        if vote is not None:
            self._results[vote.copy] = vote
        self._report()

    def _report(self) -> None:
        self._state = None
        self._beat()

    def _beat(self) -> None:
        assignment, bench = self._assignment, self._bench
        if assignment is None or assignment.office.deputy == m.NOBODY:
            return
        if self._state is None:
            copy = bench.copy
            running = None if copy is None else m.Running(copy.id, copy.work.task, copy.holders, self._paused)
            work = running, self._answered, tuple(self._results.values())
            self._state = m.State(assignment.standing, self._paused, *work, bench.testing, bench.tests)
        self._beats += 1
        office, (volunteer, incarnation) = assignment.office, self._name
        beat = m.Beat(office.team, volunteer, incarnation, self._beats, self._state, self._unanswered >= ASK_BEATS)
        self.send(self.address_of(office.deputy), beat)

    def _depart(self) -> None:
        bench, settings, copy = self._bench, self.settings, self._bench.copy
        bench.stop_test()
        if copy is not None:
            flop = min(copy.work.flop, copy.work.flop - bench.progress() + settings.migration_cost)
            copy = m.Copy(copy.id, copy.work, flop, copy.digest, copy.holders, copy.restart)
            if settings.migration:
                bench.stop("handed_over", copy)
            elif not settings.checkpoints:
                bench.stop("abandoned")
        self._registered = False
        self._state = None
        if self._assignment is not None and self._assignment.office.deputy != m.NOBODY:
            self._beats += 1
            office, (volunteer, incarnation) = self._assignment.office, self._name
            depart = m.Depart(office.team, volunteer, incarnation, self._beats, copy, tuple(self._results.values()))
            if office.deputy == volunteer:
                self.tell_deputy(depart, self.address)  # It must be in the queue that the resignation hands on.
            else:
                self.send(self.address_of(office.deputy), depart)
            if copy is not None and settings.migration and office.deputy not in (volunteer, m.SERVER):
                self.send(self.server, m.Progress(copy))
        for team in list(self.deputies):
            self.resign(team, leaving=True)
