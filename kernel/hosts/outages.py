# Compiled with mypyc.
"""A host's outages, from its availability or from faults: they suspend, pause or crash its agents."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterator
from functools import partial
from typing import Any, Final

from gridloom.kernel.events.clock import LAST
from gridloom.kernel.events.event import Event
from gridloom.kernel.hosts.context import AgentSlot
from gridloom.kernel.hosts.services import NodeServices
from gridloom.kernel.tasks.jobs import Processor

STATES: Final = ("on", "suspend", "pause", "crash")
_NOT_STARTED: Final = -1
_ON: Final = 0
_SUSPEND: Final = 1
_PAUSE: Final = 2
_CRASH: Final = 3
_SPANS_AT_ONCE: Final = 64
_NO_SLOTS: Final[list[AgentSlot]] = []
_NO_OUTAGES: Final[list[Outage]] = []


class HostState(Event):
    """Whether one host is on, suspended, paused or crashed. Of overlapping outages, the most severe counts.

    An outage starts after all else that happens at its instant, and ends before all else. So work that fits
    an available period exactly gets done. Where one ends as another starts, the host is not on in between.
    """

    def __init__(self, services: NodeServices, processor: Processor, traced_as: str | None) -> None:
        super().__init__()
        self.services = services
        self.processor = processor
        self.slots: list[AgentSlot] = _NO_SLOTS
        self._outages: list[Outage] = _NO_OUTAGES
        """To save memory, all hosts share one empty list for each of these two until they need their own."""
        self.upcoming: dict[float, list[Outage]] | None = None
        """If the host has several `Outage`s, those that have yet to begin, by their start."""
        self.traced_as = traced_as
        self._off_until = 0.0
        """The latest end of any pause or crash so far."""
        self._suspended_until = 0.0
        self.crash_count = 0
        self._state = _NOT_STARTED
        self._suspends = 0
        self._pauses = 0
        self._crashes = 0
        """The outages of each kind that are in force."""
        self._start_pending = True
        """Whether its agents are yet to be built within the run. That counts as one in `Clock.pending`."""
        services.clock.pending += 1

    def interrupt(self, kind: str, spans: Iterator[tuple[float, float]]) -> None:
        """Adds a source of interruptions, whose spans are sorted and disjoint. Call it once the agents are placed."""
        self.expect(kind)
        if self._outages and self.upcoming is None:
            only = self._outages[0]
            self.upcoming = {only.time: [only]} if only.is_upcoming() else {}
        self._outages.append(Outage(self, STATES.index(kind), spans))
        self._outages[-1].schedule_next()

    def shorten(self, kind: str, start_s: float, end_s: float, new_end_s: float) -> None:
        """Gives a fault's outage an earlier end that is still to come. If that is its start, it never begins."""
        outage = next((own for own in self._outages if own.is_only(STATES.index(kind), start_s, end_s)), None)
        if outage is None:
            return
        if outage.is_upcoming():
            outage.withdraw()
            if new_end_s > start_s:
                self.interrupt(kind, iter([(start_s, new_end_s)]))
        else:
            outage.end_at(new_end_s)
            self._off_until = max([own.in_force_until(False) for own in self._outages])
            self._suspended_until = max([own.in_force_until(True) for own in self._outages])
            if self._state != _NOT_STARTED:
                self.update_state()

    def end_run_at(self, end_s: float) -> None:
        """No outage begins as a run ends."""
        for outage in self._outages:
            if outage.is_upcoming() and outage.time >= end_s:
                outage.withdraw()

    def state(self) -> str:
        return STATES[max(self._state, _ON)]

    def expect(self, kind: str) -> None:
        """Prepares the host for interruptions of a kind, which may be added later."""
        if self._outages is _NO_OUTAGES:
            self._outages = []
        for slot in self.slots:
            slot.can_crash |= kind == "crash"
            slot.may_go_off |= kind != "suspend"

    def is_interrupted(self) -> bool:
        return self._outages is not _NO_OUTAGES

    def has_outage_at(self, start_s: float) -> bool:
        return any(outage.is_upcoming() and outage.time == start_s for outage in self._outages)

    def remove_system(self, system: str) -> None:
        """Never starts the agents of a system again."""
        self.slots = [slot for slot in self.slots if slot.group.system != system]
        if not self.slots:
            self.services.clock.pending -= int(self._start_pending)
            self._start_pending = False
            for outage in self._outages:
                outage.cancel_restart()

    def count_outage(self, state: int, change: int, until: float) -> None:
        """Notes that an outage begins (+1) or ends (-1). `update_state` then acts on it."""
        if state == _SUSPEND:
            self._suspended_until = max(self._suspended_until, until)
            self._suspends += change
        else:
            self._off_until = max(self._off_until, until)
            if state == _PAUSE:
                self._pauses += change
            else:
                self._crashes += change

    def fire(self) -> None:
        """The second half of a pause, once `on_pause` has run. The pause may have ended at this same instant."""
        for slot in self.slots:
            if slot.context is not None and self._state == _PAUSE:
                slot.context.pause()

    def update_state(self) -> None:
        services = self.services
        before = self._state
        state = _CRASH if self._crashes else _PAUSE if self._pauses else _SUSPEND if self._suspends else _ON
        resumes = state != _ON and max(self._off_until, self._suspended_until) <= services.horizon_s
        for slot in self.slots:
            slot.expect_resume(resumes)
        if state != before:
            self._state = state
            if self.traced_as is not None:
                services.tracer.write("state", self.traced_as, {"state": STATES[state]})
            self.processor.switch(state == _ON)
            for slot in self.slots:
                self._apply_to(slot, before, state, resumes)
            if state == _PAUSE:
                services.clock.schedule_first(self, services.clock.now)
            elif state == _CRASH and before != _NOT_STARTED:
                self.crash_count += 1
        start_pending = bool(self.slots) and self.slots[0].context is None and self._off_until <= services.horizon_s
        services.clock.pending += int(start_pending) - int(self._start_pending)
        self._start_pending = start_pending

    def _apply_to(self, slot: AgentSlot, before: int, state: int, resumes: bool) -> None:
        context = slot.context
        if state >= _PAUSE:
            if before < _PAUSE:
                self.services.router.sender_off(slot)
            slot.reachable_since = math.inf
            if state == _CRASH:
                slot.kill()
        else:
            slot.reachable_since = min(slot.reachable_since, self.services.clock.now)
            if context is None:
                slot.start()
                slot.expect_resume(resumes)
            elif before != _ON:
                if context.agent is not None:
                    context.soon(context.agent.on_resume)
                context.resume()
        context = slot.context
        if context is not None and context.agent is not None and state != _ON:
            context.soon(partial(context.agent.on_pause, STATES[state]))


class Outage(Event):
    """One source of a host's outages. It fires at the start and at the end of each of its spans in turn."""

    def __init__(self, host: HostState, state: int, spans: Iterator[tuple[float, float]]) -> None:
        super().__init__()
        self._host = host
        self._state = state
        self._spans: Iterator[tuple[float, float]] | None = spans
        self._drawn: Any = None
        """The next starts and ends, in reverse order."""
        self._end = 0.0
        self._begun = False
        self._restarts = 0
        """1 if the next span is a crash that counts in `Clock.pending`, and otherwise 0."""

    def schedule_next(self) -> None:
        host = self._host
        if not self._drawn:
            self._draw()
            if not self._drawn:
                return
        start: float = self._drawn.pop()
        self._end = self._drawn.pop()
        # A crash that ends within the run starts the agents again, so they have not finished before it.
        self._restarts = int(self._state == _CRASH and self._end <= host.services.horizon_s and bool(host.slots))
        host.services.clock.pending += self._restarts
        if start > 0:
            if host.upcoming is not None:
                host.upcoming.setdefault(start, []).append(self)
            host.services.clock.schedule_last(self, start)
        else:
            self._begin()

    def fire(self) -> None:
        host = self._host
        if not self._begun and host.processor.end_job_if_due():
            host.services.router.enter_cycle(0)
            host.services.clock.schedule_last(self, self.time)
            return
        host.services.router.departures.outage_s = self.time
        ending = self._begun
        if not ending:
            # So a message from `on_pause` arrives only after every host that goes off at this instant is off.
            host.services.router.enter_cycle(LAST)
        if host.upcoming is not None:
            for outage in host.upcoming.pop(self.time, []):
                outage._begin()
        elif not ending:
            self._begin()
        if ending:
            self._begun = False
            host.count_outage(self._state, -1, self._end)
            self.schedule_next()
        host.update_state()

    def is_upcoming(self) -> bool:
        return self.ticket >= 0 and not self._begun

    def is_only(self, state: int, start_s: float, end_s: float) -> bool:
        """Whether all that is left of it is this span. Two that have begun and end together are interchangeable."""
        if (self._state, self._end) != (state, end_s) or self._drawn or self._spans is not None:
            return False
        if self._begun:
            return start_s <= self._host.services.clock.now
        return self.ticket >= 0 and self.time == start_s

    def in_force_until(self, as_suspend: bool) -> float:
        return self._end if self._begun and (self._state == _SUSPEND) == as_suspend else 0.0

    def end_at(self, end_s: float) -> None:
        self._end = end_s
        self._host.services.clock.schedule_first(self, end_s)

    def withdraw(self) -> None:
        """Call it only while it is upcoming."""
        upcoming = self._host.upcoming
        if upcoming is not None:
            upcoming[self.time].remove(self)
        self._host.services.clock.cancel(self)
        self.cancel_restart()

    def working_set(self) -> object:
        context = self._host.slots[0].context if self._host.slots else None
        return None if context is None else context.working_set

    def cancel_restart(self) -> None:
        self._host.services.clock.pending -= self._restarts
        self._restarts = 0

    def _draw(self) -> None:
        """Draws spans in batches, so that most runs can free their source at once: a random stream takes 2.5 kB."""
        times: list[float] = []
        while self._spans is not None and len(times) < 2 * _SPANS_AT_ONCE:
            span = next(self._spans, None)
            if span is None or span[0] >= self._host.services.horizon_s:
                self._spans = None
            else:
                times.append(span[0])
                times.append(span[1])
        times.reverse()
        self._drawn = array("d", times)

    def _begin(self) -> None:
        host = self._host
        self._begun = True
        self.cancel_restart()
        host.services.clock.cancel(self)
        if self._end <= host.services.horizon_s:
            host.services.clock.schedule_first(self, self._end)
        host.count_outage(self._state, 1, self._end)
