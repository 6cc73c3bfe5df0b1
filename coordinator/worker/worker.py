# Compiled with mypyc.
"""A volunteer's role as worker: it joins a group, runs the tasks that it is granted, and sends heartbeats."""

from __future__ import annotations

import zlib
from typing import Final

from gridloom.coordinator.ended_applications import EndedApplications
from gridloom.coordinator.keepalive import Keepalive
from gridloom.coordinator.messages.common import NO_COORDINATOR, NOBODY, CoordinatorId, Grant, GrantId, Machine
from gridloom.coordinator.messages.membership import Join, Where
from gridloom.coordinator.messages.tasks import Beat, BeatOk, Leave, Refused, Result, Start, Started
from gridloom.coordinator.setup import JoinAgent
from gridloom.coordinator.worker.executor import Executor

MAX_UNANSWERED_BEATS: Final = 4
"""After more than this many beats without a `BeatOk`, the worker asks the gateway who its coordinator is."""


class Worker:
    def __init__(self, agent: JoinAgent, machine: Machine, slowdown: float, cap: float) -> None:
        self._agent = agent
        self._context = context = agent.context()
        self._index = context.index
        self._incarnation = context.incarnation
        self._machine = machine.as_sent()
        self._executor = Executor(agent, machine, slowdown, cap, self._on_task_done)
        self._coordinator = NO_COORDINATOR
        self._group = NOBODY
        self._epoch = 0
        self._address: str | None = None
        """Its coordinator's, if the group has one."""
        self._finished: dict[GrantId, Result] = {}
        self._accepted: dict[int, dict[GrantId, bool]] = {}
        """By application, whether each grant was started or refused, so that a repeated `Start` runs nothing twice."""
        self._ended = EndedApplications()
        self._beats = 0
        self._unanswered = 0
        self._keepalive = Keepalive(agent.settings)
        self._most_unanswered = max(MAX_UNANSWERED_BEATS, self._keepalive.period_beats + 1)
        self._beat_scheduled = False

    def join(self, paused: bool) -> None:
        beat_s = self._agent.settings.beat
        self._executor.set_paused(paused)
        self._context.every(beat_s, self._tick, self._agent.random.random() * beat_s)
        self._ask_gateway()

    def pause(self) -> None:
        if not self._executor.paused:
            self._leave()
            self._executor.set_paused(True)

    def resume(self) -> None:
        """With tasks waiting it returns to its group. With none it joins afresh."""
        self._executor.set_paused(False)
        if not self._executor.running:
            self._set_coordinator(NO_COORDINATOR)
        self._ask_gateway()
        self._beat()

    def record_usage(self) -> None:
        self._executor.record_usage()

    def load(self) -> float | None:
        """Its tasks on each core divided by its initial price, or None while it is paused."""
        executor = self._executor
        return None if executor.paused else executor.taken / executor.cores / executor.price

    def report_to(self, coordinator: CoordinatorId) -> None:
        """Follows an assignment from the gateway."""
        if coordinator.group == NOBODY:
            self._ask_gateway()
        elif coordinator != self._coordinator:
            if coordinator.group != self._group:
                self._leave()
            self._set_coordinator(coordinator)
            self._unanswered = 0
            self._beat()

    def on_beat_ok(self, answer: BeatOk) -> None:
        if answer.group == self._group and answer.epoch == self._epoch:
            self._unanswered = 0
            self._keepalive.note_answer()
        below = answer.ended_below
        if self._ended.advance_to(below):
            self._keepalive.note_news()
            for application in [application for application in self._accepted if application < below]:
                self.drop(application)

    def on_start(self, start: Start, sender: str) -> None:
        grant = start.grant
        grant_id, application = grant.id, grant.application
        group = grant_id[0]
        if group == self._group and grant_id[1] < self._epoch:
            return
        runs = False
        if application not in self._ended and start.incarnation == self._incarnation:
            accepted = self._accepted.setdefault(application, {})
            if grant_id in accepted:
                runs = accepted[grant_id]
            else:
                runs = accepted[grant_id] = group == self._group and self._executor.start(grant)
                if not runs:
                    self._context.record("refusals", 1.0, {})
                self._keepalive.note_news()
        self._context.send(sender, Started(group, grant_id) if runs else Refused(group, grant))

    def forget_result(self, grant: GrantId) -> None:
        if grant in self._finished:
            del self._finished[grant]

    def on_wrong_view(self, group: int) -> None:
        if group == self._group:
            self._ask_gateway()

    def drop(self, application: int) -> None:
        self._ended.add(application)
        stopped = False
        for grant in self._accepted.pop(application, {}):
            self.forget_result(grant)
            if grant in self._executor.running:
                self._executor.drop(grant)
                stopped = True
        if stopped:
            self._beat_soon()

    def _set_coordinator(self, coordinator: CoordinatorId) -> None:
        self._coordinator, self._group, self._epoch = coordinator, coordinator.group, coordinator.epoch
        self._address = None if coordinator.worker == NOBODY else self._agent.workers[coordinator.worker]

    def _ask_gateway(self) -> None:
        """Asks for a group or, if it has one, for that group's current coordinator."""
        if not self._executor.paused:
            identity = self._index, self._incarnation, self._machine
            question = Join(*identity) if self._group == NOBODY else Where(*identity, self._group)
            self._context.send(self._agent.gateway, question)

    def _tick(self) -> None:
        self._executor.record_usage()
        self._unanswered += 1
        if self._unanswered > self._most_unanswered or self._address is None:
            self._ask_gateway()
        if self._keepalive.tick() or self._finished:
            self._beat()

    def _on_task_done(self, grant: Grant) -> None:
        digest = zlib.crc32(f"{grant.application} {grant.slot}".encode())
        self._finished[grant.id] = Result(grant, digest, grant.is_on_time(self._context.now))
        self._beat_soon()

    def _beat_soon(self) -> None:
        """Tasks that end at one instant share a beat."""
        if not self._beat_scheduled:
            self._beat_scheduled = True
            self._context.timer(self._beat).set(self._context.now)

    def _beat(self) -> None:
        self._beat_scheduled = False
        if self._address is not None and not self._executor.paused:
            self._beats += 1
            self._keepalive.note_sent()
            beat = Beat(
                self._group,
                self._index,
                self._incarnation,
                self._beats,
                self._machine,
                self._executor.grants(),
                tuple(self._finished.values()) if self._finished else (),
                self._ended.below,
            )
            self._context.send(self._address, beat)

    def _leave(self) -> None:
        if self._address is not None:
            self._beats += 1
            self._context.send(self._address, Leave(self._group, self._index, self._incarnation, self._beats))
