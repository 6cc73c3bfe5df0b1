# Compiled with mypyc.
"""A volunteer's reports: it registers with the server, and sends heartbeats to its deputy."""

from __future__ import annotations

from typing import Final

from gridloom.agents.grouping.context import RoleContext
from gridloom.agents.grouping.messages import Assign, Beat, Depart, MultiCoreBeat, Register
from gridloom.agents.grouping.parts import NOBODY, AvailabilityLog, Copy, CopyId, RunningCopy, VolunteerState, Vote
from gridloom.agents.grouping.volunteer.availability import AvailabilityTracker
from gridloom.agents.grouping.volunteer.executor import Executor
from gridloom.protocol.packing import Room

ASK_AFTER_BEATS: Final = 3
"""A volunteer asks its deputy for an answer only after so many beats, which saves a third of all messages."""
REGISTER_AFTER_BEATS: Final = 6
"""After so many beats with no answer, it asks the server who its deputy is."""
_ROUNDING: Final = 1e-9


class Reporter:
    def __init__(self, context: RoleContext, executor: Executor, tracker: AvailabilityTracker | None) -> None:
        agent, settings = context.agent, context.settings
        self.assignment: Assign | None = None
        self.paused = False
        self._context = context
        self._executor = executor
        self._tracker = tracker
        self._volunteer, self._incarnation = agent.index, agent.incarnation
        self._team = NOBODY
        self._deputy = ""
        """The address of its deputy, if it has one."""
        self._registered = False
        self._last_offer: CopyId | None = None
        self._results: dict[CopyId, Vote] = {}
        self._state: VolunteerState | None = None
        """The state in the latest beat, or None if it has changed since."""
        self._copies: tuple[RunningCopy, ...] = ()
        self._room: Room | None = None
        """What a `MultiCoreBeat` adds to that state. A volunteer of one core reports no room."""
        self._is_idle = False
        """Whether that state has neither a copy nor a result."""
        self._beats = 0
        self._unanswered = 0
        self._most_skipped = int(settings.dead / settings.beat / 2 + _ROUNDING) - 1
        """An idle volunteer is silent for up to half of `dead`, which leaves the other half to repeat a lost beat."""
        self._answered = False
        self._skipped = 0
        """Since its latest beat: whether its deputy has answered, and how many beats it has skipped."""
        random = agent.stream("")
        agent.every(settings.beat, self._tick, random.random() * settings.beat)
        if tracker is not None:
            agent.every(settings.regroup, self._register, random.random() * settings.regroup)
        self._register()

    def on_assign(self, assignment: Assign) -> None:
        old, appointment = self.assignment, assignment.appointment
        if old is None or assignment.serial > old.serial:
            self.assignment, self._team = assignment, appointment.team
            self._registered = appointment.deputy != NOBODY
            self._deputy = self._context.address_of(appointment.deputy) if self._registered else ""
            if old is None or old.appointment != appointment or old.classification != assignment.classification:
                self._unanswered = 0
                self.report_change()

    def on_offer(self, copy_id: CopyId) -> None:
        self._last_offer = copy_id
        self._unanswered = 0
        self.report_change()

    def on_beat_ok(self, team: int) -> None:
        if team == self._team:
            self._unanswered = 0
            self._answered = True

    def add_result(self, vote: Vote) -> None:
        self._results[vote.copy_id] = vote

    def drop_result(self, copy_id: CopyId) -> None:
        if self._results.pop(copy_id, None) is not None:
            self.note_change()

    def note_change(self) -> None:
        """The next regular beat shows the new state."""
        self._state = None

    def report_change(self) -> None:
        self.note_change()
        self._send_beat()

    def resume(self) -> None:
        self.paused = False
        if not self._registered:
            self._register()
        self.report_change()

    def depart(self, copy: Copy | None) -> Depart | None:
        """Its window ends. Returns the message for its deputy, if it has one."""
        self._registered = False
        self.note_change()
        if not self._deputy:
            return None
        self._beats += 1
        return Depart(self._team, self._volunteer, self._incarnation, self._beats, copy, tuple(self._results.values()))

    def _register(self) -> None:
        context = self._context
        params, speed = context.agent.params, context.agent.host_model.speed
        log = AvailabilityLog() if self._tracker is None else self._tracker.log
        site, declared = params["volunteer"].site, params["declared"]
        context.send(context.server, Register(self._volunteer, self._incarnation, speed, site, declared, log))

    def _tick(self) -> None:
        if self._tracker is not None:
            self._tracker.mark_alive(self._context.now)
        self._unanswered += 1
        if self._answered and self._is_idle and self._state is not None and self._skipped < self._most_skipped:
            self._skipped += 1
            self._unanswered = min(self._unanswered, ASK_AFTER_BEATS)
            return
        if not self._registered or self._unanswered > REGISTER_AFTER_BEATS:
            self._register()
        self._send_beat()

    def _send_beat(self) -> None:
        if self.assignment is None or not self._deputy:
            return
        if self._state is None:
            self._state = self._read_state(self.assignment)
            self._is_idle = not (self._copies or self._results)
        self._beats += 1
        self._answered, self._skipped = False, 0
        team, volunteer, incarnation, state = self._team, self._volunteer, self._incarnation, self._state
        asks = self._unanswered >= ASK_AFTER_BEATS
        if self._room is None:
            beat = Beat(team, volunteer, incarnation, self._beats, state, asks)
        else:
            beat = MultiCoreBeat(team, volunteer, incarnation, self._beats, state, asks, self._copies, self._room)
        self._context.send(self._deputy, beat)

    def _read_state(self, assignment: Assign) -> VolunteerState:
        executor, paused = self._executor, self.paused
        self._copies = tuple([RunningCopy(c.id, c.task.id, c.holders, paused) for c in executor.copies.values()])
        self._room = executor.room() if self._context.agent.host_model.cores > 1 else None
        running = self._copies[0] if self._copies and self._room is None else None
        results, classification = tuple(self._results.values()), assignment.classification
        return VolunteerState(
            classification, paused, running, self._last_offer, results, executor.testing, executor.tests
        )
