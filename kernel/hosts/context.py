# Compiled with mypyc.
"""Implements `AgentContext`, and builds and kills the incarnations of an agent.

Compiled code converts an argument to `float` by its annotation. The calls of `float()` here make uncompiled code do the
same: a numpy.float32 that reached the clock would round all later times.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, MutableMapping
from random import Random
from typing import Any

from mypy_extensions import i32

from gridloom.kernel.hosts.services import NodeServices
from gridloom.kernel.hosts.store import Store
from gridloom.kernel.messaging.envelope import PACKET
from gridloom.kernel.messaging.mailbox import AgentGroup, Mailbox
from gridloom.kernel.messaging.rpc import BackingOffRequest, PendingRequest, RpcEndpoint
from gridloom.kernel.recording.recorder import Series
from gridloom.kernel.tasks.activity import Incarnation
from gridloom.kernel.tasks.awaitables import Sleep
from gridloom.kernel.tasks.failures import report_unretrieved
from gridloom.kernel.tasks.jobs import CpuJob, Processor
from gridloom.kernel.tasks.timers import AgentTimer, PeriodicTimer
from gridloom.model.errors import suggest
from gridloom.model.hosts.host import Host
from gridloom.model.random_streams import stream
from gridloom.protocol.agent import Agent
from gridloom.protocol.agent_core import seconds_of
from gridloom.protocol.context import AgentContext, Job, Operation, RecordHandle, Request, Timer
from gridloom.protocol.message import Message


class AgentSlot(Mailbox):
    """The mailbox of an agent that runs on this node. It holds the current incarnation, and outlives crashes."""

    def __init__(
        self, services: NodeServices, number: i32, group: AgentGroup, host: i32, group_size: i32, processor: Processor
    ) -> None:
        super().__init__(number, group, host, services.router.node, group_size)
        self.can_crash = False
        """Whether the scenario can crash its host."""
        self.skewed = False
        """Whether its host's clock is ever wrong."""
        self.will_resume = False
        """Whether its host is off, and the agent has an `on_resume` that will run before the run's end."""
        self._resume_pending = False
        self.starts: i32 = 0
        self.services = services
        self.processor = processor
        self.context: KernelContext | None = None
        """None until the host is first on, and after a crash."""
        self.host: Host | None = None
        """None until the agent asks for it, since a plan may make its hosts on demand."""

    def start(self) -> None:
        context = self.context = KernelContext(self)
        self.starts += 1
        if not self.services.replaying:
            context.build_agent()

    def expect_resume(self, expected: bool) -> None:
        """An agent may put its work aside until `on_resume`. That call counts in `Clock.pending` if the agent had
        something to do when its host went off, or has had a message since. An idle agent's would never let a run end.
        """
        context = self.context
        self.will_resume = expected and context is not None and self.group.has_on_resume
        if not self.will_resume or (context is not None and context.newest is not None and not context.serving):
            self._count_resume()

    def _count_resume(self) -> None:
        if self._resume_pending != self.will_resume:
            self._resume_pending = self.will_resume
            self.services.clock.pending += 1 if self.will_resume else -1

    def kill(self) -> None:
        context = self.context
        if context is not None:
            self.expect_resume(False)
            self.context = None
            if context.unawaited > 0 and not self.services.forgot_await:
                self.services.forgot_await = self.address
            state = context.optional_state
            if state is not None and state.unretrieved is not None:
                report_unretrieved(state.unretrieved)
            if state is not None and state.sockets is not None:
                context.dead = True
                state.sockets.kill(self.reachable_since == math.inf)
            context.kill()

    def deliver(self, source: Mailbox, message: Message, request_id: int, flags: i32) -> None:
        context = self.context
        if self.will_resume:
            self._count_resume()
        if flags & PACKET:
            self.services.runner.stdlib.network(self).receive(self, source, message, request_id)
        elif context is not None:  # Otherwise its system has finished.
            context.clock.current = context
            context.endpoint().receive(context.agent, source, message, request_id, flags)


class KernelContext(Incarnation, AgentContext):
    """An incarnation, with the agent's object and the methods that the agent calls."""

    def __init__(self, slot: AgentSlot) -> None:
        super().__init__(slot.services.clock, slot.services.runner)
        self.number = slot.starts
        self.slot = slot
        self.agent: Any = None
        self._endpoint: RpcEndpoint | None = None

    def build_agent(self) -> None:
        self.clock.current = self
        cls = self.slot.group.agent_class
        agent = cls.__new__(cls)
        agent._gridloom_context = self
        agent.__init__()
        self.agent = agent
        if cls.run is not Agent.run:
            self.call(agent.run)
        self.clock.current = None

    def endpoint(self) -> RpcEndpoint:
        endpoint = self._endpoint
        if endpoint is None:
            endpoint = self._endpoint = RpcEndpoint(self, self.slot, self.slot.services.router, self.number)
        return endpoint

    def true_time(self, time: float) -> float:
        skew = self._skew()
        due = time - skew
        while due + skew < time:  # Rounding must not make a timer early.
            due += math.ulp(max(abs(time), abs(due)))
        return due

    def _skew(self) -> float:
        return self.slot.services.skews[self.slot.host_index].at(self.clock.now) if self.slot.skewed else 0.0

    def _job(self, flop: float, cores: float, weight: float) -> CpuJob:
        if not (0 <= flop < math.inf and 0 < cores < math.inf and 0 < weight < math.inf):
            raise ValueError(
                f"a job of {flop:g} flop, cores={cores:g}, weight={weight:g}: "
                "all must be finite, flop at least 0 and the others above 0"
            )
        return self.slot.processor.job(self, float(flop), float(cores), float(weight))

    # The rest is the interface of AgentContext.

    @property
    def address(self) -> str:
        return self.slot.address

    @property
    def host_model(self) -> Host:
        if self.slot.host is None:
            self.slot.host = self.slot.services.hosts[self.slot.host_index]
        return self.slot.host

    @property
    def index(self) -> int:
        return self.slot.group.index_of(self.slot.number)

    @property
    def incarnation(self) -> int:
        return self.number

    @property
    def params(self) -> Mapping[str, Any]:
        params: Mapping[str, Any] = self.slot.group.params(self.index)
        return params

    def peers(self, name: str) -> tuple[str, ...]:
        return self._group(name).joined_addresses(self.slot.services.router.mailboxes, self.clock.now)

    def all_peers(self, name: str) -> list[str]:
        return self._group(name).all_addresses(self.slot.services.router.mailboxes)

    def _group(self, name: str) -> AgentGroup:
        groups = self.slot.services.groups
        group = groups.get(name)
        if group is None:
            raise ValueError(f"no agents are placed under the name {name!r}. {suggest(name, groups)}")
        return group

    def stream(self, purpose: object) -> Random:
        name = str(purpose)
        streams = self.state().streams
        random = streams.get(name)
        if random is None:
            # With the incarnation in the seed, an agent does not repeat its draws after a crash.
            random = streams[name] = stream(self.slot.services.seed, "agent", self.address, self.number, name)
        return random

    @property
    def store(self) -> MutableMapping[str, Any]:
        state = self.state()
        store: Store | None = state.store
        if store is None:
            services = self.slot.services
            backend = services.store_backend
            values = services.stored.setdefault(self.slot.number, {}) if backend is None else backend.load(self.address)
            store = state.store = Store(self, values, backend)
        return store

    @property
    def may_crash(self) -> bool:
        """With `--encode` it is true as well, so that everything that agents would store is checked."""
        return self.may_miss_on_end or self.slot.services.router.encode

    @property
    def may_miss_on_end(self) -> bool:
        self.slot.services.may_crash_read = True
        return self.slot.can_crash or self.slot.services.store_backend is not None

    @property
    def now(self) -> float:
        return self.clock.now + self._skew() if self.slot.skewed else self.clock.now

    def sleep(self, seconds: float) -> Operation:
        if math.isnan(seconds):
            raise ValueError("sleep(nan): the time is not a number")
        return Sleep(self, float(seconds))

    def soon(self, action: Callable[[], object]) -> None:
        timer = AgentTimer(self, action)
        timer.activate()
        self.clock.soon(timer)

    def timer(self, action: Callable[[], object]) -> Timer:
        return AgentTimer(self, action)

    def every(self, period: float, action: Callable[[], object], phase: float) -> Timer:
        if not (0 < period < math.inf and 0 <= phase < math.inf):
            raise ValueError(f"every({period:g}, phase={phase:g}): the period must be above 0, the phase at least 0")
        timer = PeriodicTimer(self, action, float(period))
        timer.schedule(self.clock.now + float(phase))
        return timer

    def compute(self, flop: float) -> Operation:
        return self._job(flop, 1.0, 1.0)

    def start(self, flop: float, cores: float, weight: float) -> Job:
        job = self._job(flop, cores, weight)
        job.ensure_started()
        return job

    def start_on_gpu(self, kind: str, flop: float, gpus: float) -> Job:
        of = next((own for own in self.host_model.gpus if own.kind == kind), None)
        if of is None:
            raise ValueError(f"{self.host_model.name} has no GPU of the kind {kind!r:.100}")
        if not (0 <= flop < math.inf and 0 < gpus < math.inf):
            raise ValueError(f"a job of {flop:g} flop on {gpus:g} GPUs: both must be finite, and the GPUs above 0")
        job = self.slot.processor.gpu_job(self, of, float(flop), float(gpus))
        job.ensure_started()
        return job

    def send(self, address: object, message: object) -> None:
        endpoint = self.endpoint()
        router = endpoint.router
        endpoint.send(router.find(address), router.validator.checked(message), endpoint.new_request_id(), 0)

    def request(self, address: object, message: object, timeout: Any, resend: Any) -> Request:
        backs_off = resend is not None and type(resend) is not float and callable(resend)
        limit, period = _seconds(timeout), 1.0 if backs_off else _seconds(resend)
        if not (limit >= 0 and period > 0):
            raise ValueError(f"request(timeout={timeout}, resend={resend}): each must be positive seconds, or None")
        endpoint = self.endpoint()
        router = endpoint.router
        target, checked = router.find(address), router.validator.checked(message)
        if backs_off:
            return BackingOffRequest(endpoint, target, checked, limit, resend)
        return PendingRequest(endpoint, target, checked, limit, period)

    def record(self, name: str, value: float, labels: dict[str, object]) -> None:
        if not self.dead:
            slot = self.slot
            recorder = slot.services.recorder
            recorder.record(self.clock.now, slot.number, recorder.series(slot.group.system, name, labels), float(value))

    def record_handle(self, name: str, labels: dict[str, object]) -> RecordHandle:
        return _RecordHandle(self, name, labels)

    def row(self, table: str, columns: tuple[str, ...], cells: list[object]) -> None:
        if not self.dead:
            slot = self.slot
            slot.services.recorder.row(self.clock.now, slot.address, slot.group.system, table, columns, cells)

    @property
    def traced(self) -> bool:
        return self.slot.traced

    def log(self, text: object, fields: dict[str, object]) -> None:
        slot = self.slot
        if slot.traced and not self.dead:
            slot.services.tracer.write("log", slot.host_name(), {"agent": slot.address, "text": text, "fields": fields})

    def stopwatch(self) -> float:
        return self.runner.stopwatch(self)

    def benchmark(self, work: Callable[[], object], flop: float) -> float:
        return self.runner.benchmark(work, float(flop) / self.host_model.speed)

    def finish(self) -> None:
        if not self.dead:
            self.slot.services.finish_system(self.slot.group.system)


class _RecordHandle(RecordHandle):
    """Its series is created with the first value, so that a handle that is never used leaves nothing in the run."""

    def __init__(self, context: KernelContext, name: str, labels: dict[str, object]) -> None:
        self._context = context
        self._name = name
        self._labels = dict(labels)
        self._series: Series | None = None

    def add(self, value: float) -> None:
        context = self._context
        if not context.dead:
            recorder = context.slot.services.recorder
            if self._series is None:
                self._series = recorder.series(context.slot.group.system, self._name, self._labels)
            recorder.record(context.clock.now, context.slot.number, self._series, float(value))


def _seconds(time: Any) -> float:
    return math.inf if time is None else seconds_of(time)
