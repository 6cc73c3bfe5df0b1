"""A volunteer's part as a worker: it joins a group, runs what it is given, and reports by heartbeat."""

from __future__ import annotations

import zlib

from gridloom.coordinator.agent import JoinAgent
from gridloom.coordinator.ended_applications import EndedApplications
from gridloom.coordinator.messages.common import NO_COORDINATOR, NOBODY, CoordinatorId, Grant, GrantId
from gridloom.coordinator.messages.membership import Join, Where
from gridloom.coordinator.messages.tasks import Beat, BeatOk, Leave, Refused, Result, Start, Started
from gridloom.coordinator.worker.executor import Execution

UNANSWERED_BEATS = 4


class Worker:
    def __init__(self, agent: JoinAgent, price: float, slowdown: float) -> None:
        self.price = price
        self.coordinator = NO_COORDINATOR
        self.away = False
        self.execution = Execution(agent, price, slowdown, self._done)
        self._agent = agent
        self._name = agent.index, agent.incarnation
        self._finished: dict[GrantId, Result] = {}
        self._answers: dict[int, dict[GrantId, bool]] = {}
        """By application, whether each grant was started, so that none runs twice."""
        self._ended = EndedApplications()
        self._beats = 0
        self._unanswered = 0
        self._beat_due = False
        agent.every(agent.settings.beat, self._tick, agent.random.random() * agent.settings.beat)

    def ask(self) -> None:
        """Asks the gateway for its group."""
        if not self.away:
            group, who = self.coordinator.group, (*self._name, self.price)
            self._agent.send(self._agent.gateway, Join(*who) if group == NOBODY else Where(*who, group))

    def assign(self, coordinator: CoordinatorId) -> None:
        if coordinator.group == NOBODY:
            self.ask()
        elif coordinator != self.coordinator:
            if coordinator.group != self.coordinator.group:
                self._leave()
            self.coordinator = coordinator
            self._unanswered = 0
            self._beat()

    def step_out(self) -> None:
        """Its tasks wait. With any, it will return to the same group; with none, it will join afresh."""
        if not self.away:
            self._leave()
        self.away = True
        self.execution.pause(True)

    def step_in(self) -> None:
        self.away = False
        self.execution.pause(False)
        if not self.execution.running:
            self.coordinator = NO_COORDINATOR
        self.ask()
        self._beat()

    def beat_ok(self, answer: BeatOk) -> None:
        if answer.group == self.coordinator.group and answer.epoch == self.coordinator.epoch:
            self._unanswered = 0
        if self._ended.advance_to(answer.ended_below):
            for application in [application for application in self._answers if application < answer.ended_below]:
                self.drop(application)

    def start(self, start: Start, sender: str) -> None:
        grant = start.grant
        group, epoch, _ = grant.id
        if group == self.coordinator.group and epoch < self.coordinator.epoch:
            return
        started = False
        if grant.application not in self._ended and start.incarnation == self._name[1]:
            answers = self._answers.setdefault(grant.application, {})
            if grant.id not in answers:
                answers[grant.id] = group == self.coordinator.group and self.execution.start(grant)
                if not answers[grant.id]:
                    self._agent.record("refusals", 1)
            started = answers[grant.id]
        self._agent.send(sender, Started(group, grant.id) if started else Refused(group, grant))

    def acknowledge(self, grant: GrantId) -> None:
        self._finished.pop(grant, None)

    def drop(self, application: int) -> None:
        self._ended.add(application)
        grants = self._answers.pop(application, {})
        for grant in grants:
            self._finished.pop(grant, None)
        running = self.execution.running
        if runs := [running[grant] for grant in grants if grant in running]:
            self.execution.drop(runs)
            self._beat_soon()

    def _tick(self) -> None:
        self.execution.account()
        self._unanswered += 1
        if self._unanswered > UNANSWERED_BEATS or self.coordinator.worker == NOBODY:
            self.ask()
        self._beat()

    def _done(self, grant: Grant) -> None:
        digest = zlib.crc32(b"%d %d" % (grant.application, grant.slot))
        self._finished[grant.id] = Result(grant, digest, self._agent.now <= grant.due_s)
        self._beat_soon()

    def _beat_soon(self) -> None:
        """Tasks that end at one instant share a beat."""
        if not self._beat_due:
            self._beat_due = True
            self._agent.at(self._agent.now, self._beat)

    def _beat(self) -> None:
        self._beat_due = False
        coordinator = self.coordinator
        if coordinator.worker != NOBODY and not self.away:
            self._beats += 1
            running = tuple([run.grant for run in self.execution.running.values()])
            finished = tuple(self._finished.values())
            worker, incarnation = self._name
            beat = Beat(
                coordinator.group, worker, incarnation, self._beats, self.price, running, finished, self._ended.below
            )
            self._agent.send(self._agent.workers[coordinator.worker], beat)

    def _leave(self) -> None:
        coordinator = self.coordinator
        if coordinator.worker != NOBODY:
            self._beats += 1
            self._agent.send(
                self._agent.workers[coordinator.worker], Leave(coordinator.group, *self._name, self._beats)
            )
