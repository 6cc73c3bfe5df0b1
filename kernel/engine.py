"""One node's part of a run: builds it from the plan, moves it through model time, and reports on it."""

from __future__ import annotations

import asyncio
import itertools
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec

from gridloom.kernel.context import Seat
from gridloom.kernel.events.clock import Clock
from gridloom.kernel.hosts.store import Disk
from gridloom.kernel.messaging.faults import Weather
from gridloom.kernel.messaging.link_model import Carrier
from gridloom.kernel.messaging.router import Post
from gridloom.kernel.placement import Seating
from gridloom.kernel.recording.recorder import Recorder
from gridloom.kernel.recording.tracer import Tracer
from gridloom.kernel.recording.traffic import take_traffic
from gridloom.kernel.recording.warnings import class_state, dormant, shared_state, unanswered
from gridloom.kernel.services import Services
from gridloom.kernel.tasks.activity import Driver, Owner
from gridloom.kernel.tasks.failures import failure_of
from gridloom.kernel.tasks.jobs import Processor
from gridloom.kernel.tasks.timers import call_at
from gridloom.model.hosts.host import Host, matching
from gridloom.protocol.output import Failure, NodeReport, Observation, Output, Progress, Totals
from gridloom.protocol.plan import Options, Plan

STALL_STEPS = 1_000_000
_AGENT_ERRORS = (Exception, BaseExceptionGroup, SystemExit, asyncio.CancelledError)


class Machinery(msgspec.Struct, frozen=True):
    """What a runtime brings."""

    clock: Clock
    driver: Driver
    carrier: Carrier
    processor: Callable[[Clock, Host], Processor]
    emit: Callable[[Output], None]
    disk: Disk | None = None
    node: int = 0
    homes: Sequence[int] | None = None
    """The node of each host, if there are several."""


class Engine:
    def __init__(self, plan: Plan, options: Options, machinery: Machinery) -> None:
        self.clock = clock = machinery.clock
        clock.idle_until = math.inf if plan.endless else 0.0
        self._plan = plan
        self._machinery = machinery
        self._recorder = Recorder(machinery.emit)
        self._tracer = Tracer(clock, options, machinery.emit)
        weather = Weather(plan.message_faults, plan.seed) if plan.message_faults else None
        digest = self._recorder.digest
        self.post = Post(clock, plan.network, machinery.carrier, self._tracer, weather, digest, machinery.node)
        self.post.encode = options.encode
        self._services = Services(plan, machinery.driver, self.post, self._recorder, self._tracer, machinery.disk)
        self._services.finish = lambda system: self.finish_system(system, clock.now)
        self.finished: dict[str, float] = {}
        """When each system that has declared its end did so."""
        traced = set(matching(plan.hosts, options.trace))
        self._seating = Seating(plan, self._services, machinery.processor, machinery.homes, traced)
        # The last sampler is that of the records; the others are the observers'.
        self._sample_times = [_sample_times(o.period_s or plan.sample_s, plan.horizon_s) for o in plan.observers]
        self._sample_times.append(_sample_times(plan.sample_s, plan.horizon_s))
        self._samples_due = [next(times) for times in self._sample_times]
        self._observed_s = [-1.0] * len(plan.observers)
        self._stall_limit = 0
        self._classes = [placement.agent for placement in plan.placements]
        self._class_state = class_state(self._classes)

    @property
    def idle(self) -> bool:
        """Whether this node's agents have finished, unless a message reaches them."""
        return not self._plan.endless and self.clock.pending == 0

    def next_time(self) -> float:
        """When `advance` next has something to do; infinite if never, as things stand."""
        time = min(self.clock.next_time(), *self._samples_due)
        return math.inf if self.idle and time >= self.clock.idle_until else time

    def advance(self, until: float, budget: int) -> bool:
        """Like `Clock.advance`, with samples. After an error it returns False, and `clock.failure` is set."""
        clock = self.clock
        try:
            sample_at = min(self._samples_due)
            if not clock.advance(min(until, sample_at), budget):
                self._check_stall()
            elif sample_at > until or (self.idle and sample_at >= clock.idle_until):
                return True
            else:
                clock.now = max(clock.now, sample_at)
                self._sample(sample_at)
        except _AGENT_ERRORS as error:
            clock.fail(failure_of(error, clock.current, clock.now))
        clock.current = None
        return False

    def finish_system(self, system: str, time: float) -> None:
        """Ends a system's agents on this node at that time, or after the event in progress."""
        if system not in self.finished:
            self.finished[system] = time
            call_at(Owner(self.clock, self._machinery.driver), time, self._dismiss, (system,), None)

    def is_stuck(self) -> bool:
        """Whether agents still wait, although nothing on this node can wake any of them."""
        clock = self.clock
        due = clock.next_time()
        if self.idle or due == clock.now:
            return False
        return due == math.inf or dormant(self._seating.all_seats()) == clock.pending

    def fail_as_stuck(self) -> None:
        ports = (seat.port for seat in self._seating.all_seats())
        waiting = next((port.address for port in ports if port is not None and port.newest is not None), "")
        text = "it waits for something that can no longer happen. Give the wait a timeout, or the scenario a duration."
        self.clock.fail(Failure(text, self.clock.now, waiting))

    def rehearse(self, absences: Sequence[tuple[float, float]], until: float, skipped_starts: int = 0) -> None:
        """Takes a new engine through a past that an earlier process lived, up to a time within the last absence.

        The hosts come and go as they did, and are crashed in each absence, but no agent runs. That gives their time
        on and their crashes, and lets incarnations, and so the ids of requests, go on rising.
        """
        self._tracer.from_s = max(self._tracer.from_s, absences[-1][0])
        for site in self._seating.sites():
            site.interrupt("crash", iter(absences))
        self._services.rehearsing = True
        self.clock.idle_until = max(self.clock.idle_until, math.nextafter(until, math.inf))
        self.clock.advance(until, sys.maxsize)
        self._services.rehearsing = False
        for seat in self._seating.all_seats():
            seat.starts += skipped_starts
        for k, times in enumerate(self._sample_times):
            while self._samples_due[k] <= until:
                self._samples_due[k] = next(times)

    def flush(self) -> None:
        self._recorder.flush()
        self._tracer.flush()

    def pass_on_traffic(self) -> None:
        for traffic in take_traffic(self.post, self._seating.tallies):
            self._machinery.emit(traffic)

    def pulse(self, time: float) -> Progress:
        """Passes on all rows first, so that the two tell of the same moment."""
        self.flush()
        post = self.post
        traffic = post.messages, post.bytes, post.lost
        return Progress(self._machinery.node, time, self._recorder.fresh_totals(), *traffic, self.clock.backlog())

    def finish(self, end_s: float) -> NodeReport:
        """Ends the run at `end_s`: calls `on_end`, then takes every agent down."""
        clock = self.clock
        clock.now = max(clock.now, end_s)
        seats = self._seating.all_seats()
        traffic = self.post.messages, self.post.bytes, self.post.lost
        self.pass_on_traffic()
        for k, observed_s in enumerate(self._observed_s):
            if observed_s < clock.now and clock.failure is None:
                self._guarded(partial(self._observe, k, clock.now))
        self._say_end(seats)
        warnings = shared_state(self._class_state, class_state(self._classes)) + unanswered(seats, clock.now)
        use = self._seating.use()
        for seat in seats:
            seat.kill()
        self.flush()
        if self._services.forgot_await and clock.failure is None:
            warnings.append(
                f"{self._services.forgot_await} called compute(), sleep() or request() and never awaited it, "
                "so that call did nothing. Put await before it."
            )
        digest = self._recorder.digest.hexdigest()
        return NodeReport(clock.now, *traffic, digest, self._recorder.totals(), use, warnings, clock.failure)

    def _say_end(self, seats: Iterable[Seat]) -> None:
        for seat in seats:
            if seat.port is not None and seat.port.agent is not None:
                self.clock.current = seat.port
                self._guarded(seat.port.agent.on_end)

    def _dismiss(self, system: str) -> None:
        seats = [seat for seat in self._seating.all_seats() if seat.role.system == system]
        self._say_end(seats)
        for seat in seats:
            seat.kill()
        for site in self._seating.sites():
            site.dismiss(system)

    def _sample(self, time: float) -> None:
        observers, machinery = self._plan.observers, self._machinery
        for k, due in enumerate(self._samples_due):
            if due != time:
                continue
            self._samples_due[k] = next(self._sample_times[k])
            if k < len(observers):
                self._observe(k, time)
                if self.finished.get(observers[k].system, math.inf) <= time:
                    self._samples_due[k] = math.inf
                continue
            machinery.emit(self.pulse(time))
            machinery.emit(Totals(machinery.node, time, self._recorder.changed_totals()))

    def _observe(self, k: int, time: float) -> None:
        observer = self._plan.observers[k]
        self._observed_s[k] = time
        part = observer.reduce(time, self._snapshots(observer.agents))
        self._machinery.emit(Observation(self._machinery.node, time, k, part))

    def _guarded(self, action: Callable[[], object]) -> None:
        try:
            action()
        except _AGENT_ERRORS as error:
            self.clock.fail(failure_of(error, self.clock.current, self.clock.now))
        self.clock.current = None

    def _snapshots(self, names: Sequence[str]) -> list[tuple[str, Any]]:
        snapshots = []
        for name in names:
            for seat in self._seating.seats(name):
                if seat.port is not None:
                    self.clock.current = seat.port
                    snapshots.append((seat.address, seat.port.agent.snapshot()))
        self.clock.current = None
        return snapshots

    def _check_stall(self) -> None:
        """The limit is far above the honest work of one instant, which grows with the agents and their backlog."""
        clock = self.clock
        if clock.steps_at_instant < STALL_STEPS:
            self._stall_limit = 0
            return
        self._stall_limit = self._stall_limit or STALL_STEPS + 100 * len(self.post.mailboxes) + 10 * clock.backlog()
        if clock.steps_at_instant > self._stall_limit:
            text = (
                f"the clock has not moved in {clock.steps_at_instant:,} steps: something waits for no time, or "
                "answers a message that takes none, again and again. Let it wait longer, or give the links latency."
            )
            clock.fail(Failure(text, clock.now, self._busiest()))

    def _busiest(self) -> str:
        steps: dict[str, int] = {}
        for _ in range(1000):
            self.clock.advance(self.clock.now, 1)
            if isinstance(self.clock.current, Owner):
                steps[self.clock.current.address] = steps.get(self.clock.current.address, 0) + 1
        return max(steps, key=steps.__getitem__, default="")


def _sample_times(period: float | None, horizon: float) -> Iterator[float]:
    """The end of the run is sampled anyway, so a time within rounding of it is left out."""
    time = 0.0
    for k in itertools.count(1):
        yield time if time < horizon * (1 - 1e-12) else math.inf
        time = time + max(1.0, time // 20) if period is None else k * period
