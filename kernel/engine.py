"""One node's part of a run: builds it from the plan, moves it through model time, and reports on it."""

from __future__ import annotations

import asyncio
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec

from gridloom.kernel.events.clock import Clock
from gridloom.kernel.hosts.context import AgentSlot, KernelContext
from gridloom.kernel.hosts.placement import AgentTable
from gridloom.kernel.hosts.services import NodeServices
from gridloom.kernel.hosts.store import StoreBackend
from gridloom.kernel.messaging.faults import FaultInjector
from gridloom.kernel.messaging.link_model import LinkModel
from gridloom.kernel.messaging.router import Router
from gridloom.kernel.recording.recorder import Recorder
from gridloom.kernel.recording.tracer import Tracer
from gridloom.kernel.sampler import Sampler
from gridloom.kernel.stalls import StallDetector
from gridloom.kernel.tasks.activity import Incarnation, TaskRunner
from gridloom.kernel.tasks.failures import failure_of
from gridloom.kernel.tasks.jobs import Processor
from gridloom.kernel.tasks.timers import AgentTimer
from gridloom.kernel.warnings import (
    class_state,
    count_blocked,
    shared_state_warnings,
    unanswered_request_warnings,
)
from gridloom.model.faults import Fault
from gridloom.model.hosts.host import Host, matching
from gridloom.protocol.output import Failure, NodeReport, Observation, Output, Progress, Totals
from gridloom.protocol.plan import Options, Plan

if TYPE_CHECKING:
    from gridloom.kernel.checks.stepper import CheckingStepper
    from gridloom.kernel.hosts.injection import Injector

_AGENT_ERRORS = (Exception, BaseExceptionGroup, SystemExit, asyncio.CancelledError)


class Backend(msgspec.Struct, frozen=True):
    """The parts that a runtime gives to the engine."""

    clock: Clock
    runner: TaskRunner
    links: LinkModel
    processor: Callable[[Clock, Host], Processor]
    emit: Callable[[Output], None]
    store_backend: StoreBackend | None = None
    node: int = 0
    node_of_host: Sequence[int] | None = None
    """The node of each host, if there are several."""
    runs_checks: bool = False
    """Whether the engine calls the plan's checks. Those of a live run are called where the nodes' rows meet."""
    charted: bool = False
    """Whether it emits its progress at the times of a chart's steps. A live node does so far more often."""


class Engine:
    def __init__(self, plan: Plan, options: Options, backend: Backend) -> None:
        self.clock = clock = backend.clock
        clock.idle_until = math.inf if plan.endless else 0.0
        self._plan = plan
        self._backend = backend
        self.recorder = Recorder(self._emit)
        self._tracer = Tracer(clock, options, self._emit)
        lossy = plan.network if plan.network.loses_messages() else None
        faults = FaultInjector(plan.message_faults, plan.seed, lossy) if plan.message_faults or lossy else None
        digest = self.recorder.digest
        self.router = Router(clock, plan.network, backend.links, self._tracer, faults, digest, backend.node)
        self.router.encode = options.encode
        self._services = NodeServices(
            plan, backend.runner, self.router, self.recorder, self._tracer, backend.store_backend, self.finish_system
        )
        self.finished: dict[str, float] = {}
        """When each system that has declared its end did so."""
        traced = set(matching(plan.hosts, options.trace))
        self._agents = AgentTable(plan, self._services, backend.processor, backend.node_of_host, traced)
        self._sampler = Sampler(plan, clock, self._agents, backend.charted)
        self._stalls = StallDetector(clock, len(self.router.mailboxes))
        self._classes = [placement.agent for placement in plan.placements]
        self._class_state = class_state(self._classes)
        self.steps = 0
        """The events fired by those calls of `advance` that used up their budget."""
        self.last_ran: object = None
        """The `Incarnation` that ran in the last event of `advance`, if one did."""
        self._agents_ended: dict[int, KernelContext] = {}
        """By their slots' numbers, the agents of finished systems, if checks or a user may look at them."""
        self._injector: Injector | None = None
        self._checks: CheckingStepper | None = None
        if backend.runs_checks and plan.has_checks:
            from gridloom.kernel.checks import stepper

            self._checks = stepper.CheckingStepper(plan, self._services, self._agents, self._agents_ended, self.inject)
            for rule in (trigger.rule for trigger in plan.triggers):
                hosts = range(len(plan.hosts)) if rule.hosts is None else rule.hosts
                self.allow_injection().expect_crashes(hosts if rule.verb == "crash" else ())

    def allow_injection(self) -> Injector:
        """The first call must come before the first event."""
        if self._injector is None:
            from gridloom.kernel.hosts import injection

            nodes, node = self._backend.node_of_host, self._backend.node
            own_hosts = (i for i in range(len(self._plan.hosts)) if nodes is None or nodes[i] == node)
            self._injector = injection.Injector(self._plan, self._services, self._agents, own_hosts)
        return self._injector

    def inject(self, fault: Fault) -> None:
        self.allow_injection().inject(fault)
        if self._checks is not None:
            self._checks.on_fault(fault)

    def shorten(self, k: int, end_s: float) -> None:
        """Like `Injector.shorten`."""
        self.allow_injection().shorten(k, end_s)
        if self._checks is not None:
            self._checks.on_fault_shortened()

    @property
    def idle(self) -> bool:
        """Whether this node's agents have finished, unless a message reaches them."""
        return not self._plan.endless and self.clock.pending == 0

    @property
    def starting(self) -> bool:
        """Whether some hosts have yet to start."""
        return self._agents.ticket >= 0

    def agents(self) -> dict[str, Any]:
        """The running agents by address, and those of the systems that have finished."""
        agents = ((slot.address, self._agent_in(slot)) for slot in self._agents.all_slots())
        return {address: agent for address, agent in agents if agent is not None}

    def agent(self, address: str) -> Any:
        slot = self.router.find(address)
        return self._agent_in(slot) if isinstance(slot, AgentSlot) else None

    def _agent_in(self, slot: AgentSlot) -> Any:
        context = slot.context or self._agents_ended.get(slot.number)
        return None if context is None else context.agent

    def kill_agents(self) -> None:
        for slot in self._agents.all_slots():
            slot.kill()

    def next_time(self) -> float:
        """When `advance` next has something to do; infinite if never, as things stand."""
        time = min(self.clock.next_time(), self._sampler.next_time())
        return math.inf if self._idle_at(time) else time

    def _idle_at(self, time: float) -> bool:
        return self.idle and time >= self.clock.idle_until

    def advance(self, until: float, budget: int, last_sample: bool = True) -> bool:
        """Like `Clock.advance`, with samples. After an error it returns False, and `clock.failure` is set.

        Without `last_sample`, a sample that is due at `until` is left for the next call.
        """
        clock = self.clock
        try:
            sample_at = self._sampler.next_time()
            if not (self._checks or clock).advance(min(until, sample_at), budget):
                self.steps += budget
                self._stalls.check()
            elif not (sample_at <= until if last_sample else sample_at < until) or self._idle_at(sample_at):
                return True
            else:
                clock.now = max(clock.now, sample_at)
                self._sample(sample_at)
        except _AGENT_ERRORS as error:
            clock.fail(failure_of(error, clock.current, clock.now))
        self.last_ran, clock.current = clock.current, None
        return False

    def finish_system(self, system: str, time: float | None = None) -> None:
        """Ends a system's agents on this node at that time, or by default after the event in progress."""
        if system not in self.finished:
            self.finished[system] = self.clock.now if time is None else time
            no_agent = Incarnation(self.clock, self._backend.runner)
            AgentTimer(no_agent, partial(self._stop_system, system)).set(self.finished[system])

    def is_stuck(self) -> bool:
        """Whether agents still wait, although nothing on this node can wake any of them."""
        clock = self.clock
        due = clock.next_time()
        if self.idle or due == clock.now:
            return False
        return due == math.inf or count_blocked(self._agents.all_slots()) == clock.pending

    def fail_as_stuck(self) -> None:
        contexts = filter(None, (slot.context for slot in self._agents.all_slots()))
        waiting = next((own.address for own in contexts if own.newest is not None and not own.serving), "")
        text = "it waits for something that can no longer happen. Give the wait a timeout, or the scenario a duration."
        self.clock.fail(Failure(text, self.clock.now, waiting))

    def replay_outages(self, downtimes: Sequence[tuple[float, float]], until: float, skipped_starts: int = 0) -> None:
        """For a restarted node: replays its hosts' outages, up to a time within the node's last downtime.

        The hosts go on and off as they did, and are crashed in each downtime, but no agent runs. That restores their
        time on and their crash counts, so that incarnation numbers and request ids go on rising.
        """
        self._tracer.from_s = max(self._tracer.from_s, downtimes[-1][0])
        for host_state in self._agents.host_states():
            host_state.interrupt("crash", iter(downtimes))
        self._services.replaying = True
        self.clock.idle_until = max(self.clock.idle_until, math.nextafter(until, math.inf))
        self.clock.advance(until, sys.maxsize)
        self._services.replaying = False
        for slot in self._agents.all_slots():
            slot.starts += skipped_starts
        self._sampler.skip_until(until)

    def flush(self) -> None:
        self.recorder.flush()
        self._tracer.flush()

    def emit_traffic(self) -> None:
        for traffic in self.router.traffic.report():
            self._backend.emit(traffic)

    def progress(self, time: float) -> Progress:
        """Emits all rows first, so that they and the totals describe the same moment."""
        self.flush()
        return self.progress_without_rows(time)

    def progress_without_rows(self, time: float) -> Progress:
        """For a moment that the wall clock picks. The order of batches decides the last digits of a system's sums."""
        traffic = self._traffic()
        return Progress(self._backend.node, time, self.recorder.unreported_totals(), *traffic, self.clock.backlog())

    def finish(self, end_s: float, complete: bool = True) -> NodeReport:
        """Ends the run at `end_s`: calls `on_end` and, if it is complete, the end checks. Then it kills every agent."""
        clock = self.clock
        clock.now = max(clock.now, end_s)
        slots = self._agents.all_slots()
        traffic = self._traffic()
        self.emit_traffic()
        for k in self._sampler.behind(clock.now):
            if clock.failure is None:
                self._guarded(partial(self._observe, k, clock.now))
        self._call_on_end(slots)
        warnings = shared_state_warnings(self._class_state, class_state(self._classes)) + unanswered_request_warnings(
            slots, clock.now
        )
        if self._checks is not None:
            warnings += self._checks.finish(complete)
        use = self._agents.use()
        self.kill_agents()
        self.flush()
        if self._services.forgot_await and clock.failure is None:
            warnings.append(
                f"{self._services.forgot_await} called compute(), sleep() or request() and never awaited it, "
                "so that call did nothing. Put await before it."
            )
        digest = self.recorder.digest.hexdigest()
        totals, histograms = self.recorder.totals(), self.recorder.histograms()
        return NodeReport(clock.now, *traffic, digest, totals, use, warnings, clock.failure, histograms)

    def _emit(self, output: Output) -> None:
        """An agent's row may fill a batch. Whoever takes that is no agent, and sees the real clock and network."""
        running, self.clock.current = self.clock.current, None
        try:
            self._backend.emit(output)
        finally:
            self.clock.current = running

    def _traffic(self) -> tuple[int, float, int]:
        traffic = self.router.traffic
        return traffic.messages, traffic.bytes, traffic.lost

    def _call_on_end(self, slots: Iterable[AgentSlot]) -> None:
        for slot in slots:
            if slot.context is not None and slot.context.agent is not None:
                self.clock.current = slot.context
                self._guarded(slot.context.agent.on_end)

    def _stop_system(self, system: str) -> None:
        slots = [slot for slot in self._agents.all_slots() if slot.group.system == system]
        self._call_on_end(slots)
        if self._checks is not None or self._injector is not None:
            self._agents_ended |= {slot.number: slot.context for slot in slots if slot.context is not None}
        for slot in slots:
            slot.kill()
        for host_state in self._agents.host_states():
            host_state.remove_system(system)

    def _sample(self, time: float) -> None:
        backend = self._backend
        for k in self._sampler.take_due(time, self.finished):
            if k < len(self._plan.observers):
                self._observe(k, time)
            else:
                backend.emit(self.progress(time))
            if k == len(self._plan.observers):
                backend.emit(Totals(backend.node, time, self.recorder.changed_totals()))

    def _observe(self, k: int, time: float) -> None:
        self._backend.emit(Observation(self._backend.node, time, k, self._sampler.observe(k, time)))

    def _guarded(self, action: Callable[[], object]) -> None:
        try:
            action()
        except _AGENT_ERRORS as error:
            self.clock.fail(failure_of(error, self.clock.current, self.clock.now))
        self.clock.current = None
