"""The runtime's side of an agent: the seat that it is placed in, and the port behind each of its methods."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from random import Random
from typing import Any

from mypy_extensions import i32

from gridloom.kernel.hosts.store import Store
from gridloom.kernel.messaging.envelope import Envelope
from gridloom.kernel.messaging.mailbox import Mailbox, Role
from gridloom.kernel.messaging.rpc import Desk, Request
from gridloom.kernel.recording.recorder import Series
from gridloom.kernel.services import Services
from gridloom.kernel.tasks.activity import Owner
from gridloom.kernel.tasks.awaitables import Sleep, Wait, needs_a_task
from gridloom.kernel.tasks.failures import settle_orphans
from gridloom.kernel.tasks.jobs import Job, Processor
from gridloom.kernel.tasks.timers import Ticker, Timer, call_at, call_soon
from gridloom.model.errors import suggest
from gridloom.model.hosts.host import Host
from gridloom.model.random_streams import stream
from gridloom.model.units import to_seconds
from gridloom.protocol.agent import Agent


class Seat(Mailbox):
    """The mailbox of an agent that runs on this node."""

    def __init__(self, number: i32, role: Role, host_index: i32, crowd: i32, processor: Processor) -> None:
        super().__init__(number, role, host_index, role.services.post.node, crowd)
        self.crashes = False
        """Whether the scenario can crash its host."""
        self.skewed = False
        """Whether its host's clock is ever wrong."""
        self.starts: i32 = 0
        self.processor = processor
        self.port: Port | None = None
        """None until the host is first on, and after a crash."""
        self._host: Host | None = None

    @property
    def services(self) -> Services:
        return self.role.services

    def host(self) -> Host:
        """A plan may make its hosts on demand, so one is kept only if its agent asks for it."""
        if self._host is None:
            self._host = self.services.hosts[self.host_index]
        return self._host

    def start(self) -> None:
        port = self.port = Port(self)
        self.starts += 1
        if not self.services.rehearsing:
            port.build()

    def kill(self) -> None:
        port = self.port
        if port is not None:
            self.port = None
            if port.unawaited > 0 and not self.services.forgot_await:
                self.services.forgot_await = self.address
            if port.kept is not None and port.kept.orphans is not None:
                settle_orphans(port.kept.orphans)
            port.kill()

    def deliver(self, envelope: Envelope) -> None:
        port = self.port
        if port is not None:  # Otherwise its system has finished.
            port.clock.current = port
            port.desk().receive(port.agent, envelope)


class Port(Owner):
    def __init__(self, seat: Seat) -> None:
        super().__init__(seat.services.clock, seat.services.driver)
        self.incarnation = seat.starts
        self.seat = seat
        self.agent: Any = None
        self._desk: Desk | None = None

    @property
    def address(self) -> str:
        return self.seat.address

    def index(self) -> int:
        return self.seat.number - self.seat.role.first

    def params(self) -> Mapping[str, Any]:
        params: Mapping[str, Any] = self.seat.role.params(self.index())
        return params

    def build(self) -> None:
        self.clock.current = self
        cls = self.seat.role.agent_class
        agent = cls.__new__(cls)
        agent._gridloom_port = self
        agent.__init__()
        self.agent = agent
        if cls.run is not Agent.run:
            result = agent.run()
            if needs_a_task(result):
                self.driver.spawn(self, result, None)
        self.clock.current = None

    def hook(self, name: str, arguments: Any) -> None:
        if self.agent is not None:
            call_soon(self, getattr(self.agent, name), arguments, None)

    def now(self) -> float:
        return self.clock.now + self.skew() if self.seat.skewed else self.clock.now

    def may_crash(self) -> bool:
        """With `--encode` it is true as well, so that all that agents would store is checked."""
        return self.can_miss_on_end() or self.seat.services.post.encode

    def can_miss_on_end(self) -> bool:
        """Whether a crash can take what the agent has not yet recorded."""
        return self.seat.crashes or self.seat.services.disk is not None

    def skew(self) -> float:
        offset = 0.0
        if self.seat.skewed:
            for start, end, by in self.seat.services.skews[self.seat.host_index]:
                if start <= self.clock.now < end:
                    offset += by
        return offset

    def true_time(self, time: float) -> float:
        skew = self.skew()
        due = time - skew
        while due + skew < time:  # Rounding must not make a timer early.
            due += math.ulp(max(abs(time), abs(due)))
        return due

    def finish(self) -> None:
        finish = self.seat.services.finish
        if finish is not None and not self.dead:
            finish(self.seat.role.system)

    def desk(self) -> Desk:
        desk = self._desk
        if desk is None:
            desk = self._desk = Desk(self, self.seat, self.seat.services.post, self.incarnation)
        return desk

    def store(self) -> Store:
        own = self.belongings()
        store: Store | None = own.store
        if store is None:
            services = self.seat.services
            disk = services.disk
            values = services.stored.setdefault(self.seat.number, {}) if disk is None else disk.load(self.address)
            store = own.store = Store(self, values, disk)
        return store

    def stream(self, purpose: object) -> Random:
        name = str(purpose)
        streams = self.belongings().streams
        random = streams.get(name)
        if random is None:
            # With the incarnation in it, an agent does not repeat its draws after a crash.
            random = stream(self.seat.services.seed, "agent", self.address, self.incarnation, name)
            streams[name] = random
        return random

    def peers(self, name: str) -> tuple[str, ...]:
        services = self.seat.services
        role = services.roles.get(name)
        if role is None:
            raise ValueError(f"no agents are placed under the name {name!r}. {suggest(name, services.roles)}")
        if role.addresses is None:
            mailboxes = services.post.mailboxes[role.first : role.first + role.count]
            role.addresses = tuple([mailbox.address for mailbox in mailboxes])
        return role.addresses

    def send(self, address: object, message: object) -> None:
        desk = self.desk()
        desk.send(desk.post.find(address), desk.post.censor.checked(message), desk.new_exchange(), 0)

    def request(self, address: object, message: object, timeout: Any, resend: Any) -> Wait:
        limit = math.inf if timeout is None else _seconds(timeout)
        period = math.inf if resend is None else _seconds(resend)
        if not (limit >= 0 and period > 0):
            raise ValueError(f"request(timeout={timeout}, resend={resend}): each must be positive seconds, or None")
        desk = self.desk()
        return Request(desk, desk.post.find(address), desk.post.censor.checked(message), limit, period)

    def job(self, flop: float, cores: float, weight: float) -> Job:
        if not (0 <= flop < math.inf and 0 < cores < math.inf and 0 < weight < math.inf):
            raise ValueError(
                f"a job of {flop:g} flop, cores={cores:g}, weight={weight:g}: "
                "all must be finite, flop at least 0 and the others above 0"
            )
        return self.seat.processor.job(self, flop, cores, weight)

    def sleep(self, seconds: float) -> Wait:
        if math.isnan(seconds):
            raise ValueError("sleep(nan): the time is not a number")
        return Sleep(self, seconds)

    def at(self, time: float, action: Callable[[], object]) -> Timer:
        return call_at(self, self.true_time(time), action, None, None)

    def every(self, period: float, action: Callable[[], object], phase: float) -> Timer:
        if not (0 < period < math.inf and 0 <= phase < math.inf):
            raise ValueError(f"every({period:g}, phase={phase:g}): the period must be above 0, the phase at least 0")
        first = self.clock.now + phase
        ticker = Ticker(self, action, first, period)
        self.clock.schedule(ticker, first)
        return ticker

    def record(self, name: object, value: float, labels: dict[str, object]) -> None:
        if not self.dead:
            self.add_to(self.series(name if type(name) is str else str(name), labels), value)

    def series(self, name: str, labels: dict[str, object]) -> Series:
        """From now on it is part of the run's records, so ask for it only when there is something to add."""
        role = self.seat.role
        return role.services.recorder.series(role.system, name, labels)

    def add_to(self, series: Series, value: float) -> None:
        self.seat.services.recorder.record(self.clock.now, self.seat.number, series, value)

    def row(self, table: str, columns: tuple[str, ...], cells: list[object]) -> None:
        if not self.dead:
            seat = self.seat
            seat.services.recorder.row(self.clock.now, seat.address, seat.role.system, table, columns, cells)

    def log(self, text: object, fields: dict[str, object]) -> None:
        seat = self.seat
        if seat.traced and not self.dead:
            seat.services.tracer.write("log", seat.host_name(), {"agent": self.address, "text": text, "fields": fields})


def _seconds(time: Any) -> float:
    return to_seconds(time) if isinstance(time, str) else float(time)
