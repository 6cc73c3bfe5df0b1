"""A live node: one process that hosts many agents, under the orders of a launcher."""

from __future__ import annotations

import asyncio
import gc
import math
import os
import sqlite3
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Any

import msgspec
import psutil

from gridloom.deploy import control, pipes
from gridloom.deploy.node.cpu_load import Burners
from gridloom.deploy.node.journal import Journal
from gridloom.deploy.node.loop import LiveLoop, LiveTaskRunner
from gridloom.deploy.node.pacer import Pacer
from gridloom.deploy.node.store import SqliteDisk
from gridloom.deploy.node.sync import NEVER, Synchroniser, lookahead
from gridloom.deploy.node.transport import MAX_QUEUED_BYTES, Batch, Transport
from gridloom.deploy.node.unshaped import UnshapedNetwork
from gridloom.deploy.usage import Sweeper, memory_bytes, peak_mb
from gridloom.kernel.engine import Backend, Engine
from gridloom.kernel.events.clock import Clock
from gridloom.kernel.memory import infrequent_gc
from gridloom.model.errors import OUT_OF_MEMORY, InputError
from gridloom.model.hosts.host import Host
from gridloom.protocol.output import Failure
from gridloom.protocol.plan import Plan
from gridloom.simclock.cpu.processor import MonitoredCpu
from gridloom.simclock.links.sharing import LinkSharing

MAX_BACKLOG = 2_000_000
"""Events in a node's queue, beyond those of its agents. In a run that is tied to real time, more fails it."""

_CONNECT_S = 20.0
_RECONNECT_S = 2.0
_MEASURE_S = 0.5
_NULL_S = 0.25
"""A null message is repeated so often, for peers that have returned."""


def serve(plan_of: Callable[[str], AbstractContextManager[Plan]]) -> None:
    """Runs this process as a node. `plan_of` builds the plan from the launcher's text."""
    pipe, notices = pipes.detach_stdio()
    orders = control.read_records(pipe, control.Order)
    berth, setup = next(orders, None), next(orders, None)
    if berth is None or setup is None:
        return
    loop = LiveLoop(Clock())
    inbox: asyncio.Queue[Any] = asyncio.Queue()
    listener = pipes.read_in_thread(orders, lambda order: loop.call_soon_threadsafe(inbox.put_nowait, order))
    try:
        with plan_of(setup.scenario) as plan, infrequent_gc():
            loop.run_until_complete(Node(loop, plan, berth, setup, inbox, notices).run())
    except (InputError, OSError, sqlite3.Error) as error:
        _write(notices, control.Refused(str(error)))
    except MemoryError:
        _write(notices, control.Refused(OUT_OF_MEMORY))
    listener.join()


def _write(notices: IO[bytes], notice: control.Notice) -> None:
    try:
        notices.write(control.framed(notice))
        notices.flush()
    except BrokenPipeError:
        os._exit(0)


class Node:
    def __init__(
        self,
        loop: LiveLoop,
        plan: Plan,
        berth: control.Berth,
        setup: control.Prepare,
        inbox: asyncio.Queue[Any],
        notices: IO[bytes],
    ) -> None:
        clock = self._clock = loop.clock
        conditions = setup.conditions
        self._plan = plan if conditions.shaping else msgspec.structs.replace(plan, network=UnshapedNetwork())
        self._berth, self._setup, self._inbox, self._notices = berth, setup, inbox, notices
        self._disk = SqliteDisk(Path(berth.stores, f"node-{setup.node}.sqlite"), conditions.fleet)
        self._journal = Journal(self._disk if conditions.fleet else None, setup.heard)
        self._hosts: dict[MonitoredCpu, int] = {}
        self._places = (i for i, home in enumerate(setup.homes) if home == setup.node)
        parts = clock, LiveTaskRunner(loop), LinkSharing(clock), self._cpu, self._journal.take, self._disk
        self._engine = Engine(self._plan, setup.options, Backend(*parts, setup.node, setup.homes))
        self._engine.router.forwarder.other_nodes = [node for node in range(setup.nodes) if node != setup.node]
        self._sync: Synchroniser | None = None
        if not conditions.real_time:
            self._sync = Synchroniser(setup.node, setup.life, setup.nodes, lookahead(plan))
        self._pacer = Pacer(loop, self._engine, conditions.speedup, plan.horizon_s, self._after_slice, self._sync)
        self._transport = Transport(setup.node, setup.life, berth.credentials, self._receive, self._pacer.wall_now)
        self._burners = Burners(self._hosts) if conditions.real_compute else None
        self._usage = control.Usage()
        self._sweeper = Sweeper()
        self._measured = self._counted = self._announced = 0.0
        self._room = MAX_BACKLOG + 20 * len(self._engine.router.mailboxes)
        self._deaf = setup.life > 0
        self._greeter: asyncio.Task[None] | None = None
        if not conditions.shaping:
            self._engine.router.real_time = self._pacer.wall_now

    async def run(self) -> None:
        self._pass_on()
        port = await self._transport.listen(self._berth.address, self._berth.ports)
        _write(self._notices, control.Listening(port, self._journal.found, time.time() - psutil.boot_time()))
        while not isinstance(order := await self._inbox.get(), control.Stop):
            if isinstance(order, control.Roster):
                self._transport.meet(order.peers)
                self._follow_peers()
                self._greeter = self._greeter or asyncio.create_task(self._greet())
            elif isinstance(order, control.Start):
                self._start(order)
            else:
                self._answer(order)
        self._finish(order)

    def _cpu(self, clock: Clock, host: Host) -> MonitoredCpu:
        cpu = MonitoredCpu(clock, host)
        self._hosts[cpu] = next(self._places)
        if self._setup.conditions.fleet:
            cpu.touched = self._journal.touched
        return cpu

    async def _greet(self) -> None:
        missing = await self._transport.missing(_RECONNECT_S if self._setup.life else _CONNECT_S)
        gc.freeze()  # A full collection of what is here already would show as lag.
        _write(self._notices, control.Connected(missing))

    def _start(self, start: control.Start) -> None:
        if start.absences:
            since_s, until_s = start.absences[-1]
            last_s = math.nextafter(until_s, 0) if until_s <= self._plan.horizon_s else since_s
            self._engine.replay_outages(start.absences, last_s, start.skipped_starts)
            self._pacer.excuse(until_s)
        self._finish_systems(start.finished)
        self._deaf = False
        self._pacer.start(start.origin, start.delay_s)
        if self._setup.conditions.fleet:
            self._transport.watch()

    def _answer(self, poll: control.Poll) -> None:
        self._clock.idle_until = max(self._clock.idle_until, poll.busy_until_s)
        self._finish_systems(poll.finished)
        self._transport.slow = poll.slow
        self._follow_peers()
        self._journal.forget(poll.heard)
        if time.monotonic() > self._counted + _MEASURE_S:
            self._counted = time.monotonic()
            self._engine.emit_traffic()
        self._commit()
        self._pass_on()
        self._transport.acknowledge()
        if self._burners is not None:
            self._burners.measure()
        _write(self._notices, self._status())
        self._sweeper.sweep_if_due(self._usage.memory_bytes)
        self._pacer.correct(poll.origin, poll.delay_s)

    def _finish_systems(self, finished: Mapping[str, float]) -> None:
        for system, time_s in finished.items():
            self._engine.finish_system(system, time_s)

    def _follow_peers(self) -> None:
        if self._sync is not None:
            self._sync.set_peers(self._transport.peers())

    def _receive(self, peer: int, batch: Batch) -> None:
        if self._deaf:
            self._transport.lost += batch.messages()
        else:
            was_idle = self._engine.idle
            due_s = self._engine.router.accept(batch.parcels)
            if was_idle and due_s < math.inf:
                self._pacer.woken_at(due_s)
            if batch.null is not None:
                self._finish_systems(batch.null.finished)
        if self._sync is not None and batch.null is not None:
            self._sync.hear(peer, batch.null)
        elif self._sync is None and self._clock.backlog() > self._room:
            self._fail(f"has over {self._room:,} events waiting, as messages come faster than it handles them")
        self._pacer.wake()

    def _after_slice(self) -> None:
        router = self._engine.router
        if self._burners is not None:
            self._burners.follow(self._journal.touched)
        if self._journal.full or (router.forwarder.outgoing and self._setup.conditions.fleet):
            self._commit()
        elif router.forwarder.outgoing:
            self._disk.commit()
        self._send()
        if self._journal.full:
            self._pass_on()
        if self._clock.failure is not None:
            self._pacer.stop()
            self._inbox.put_nowait(control.Stop(None))

    def _send(self) -> None:
        """The slice's messages and a null message, in one batch for each peer."""
        engine, router = self._engine, self._engine.router
        targets, null = list(router.forwarder.outgoing), None
        if self._sync is not None and router.forwarder.other_nodes:
            again = time.monotonic() > self._announced + _NULL_S
            state = self._pacer.next_event(), not engine.idle, router.forwarder.first_due, targets, engine.finished
            if null := self._sync.null_message(*state, again):
                self._announced = time.monotonic()
        for peer in router.forwarder.other_nodes if null else targets:
            self._transport.send(peer, Batch(router.forwarder.outgoing.get(peer, []), null))
        if router.forwarder.outgoing and self._transport.overflowing:
            self._fail(f"has over {MAX_QUEUED_BYTES >> 20} MiB of messages waiting for one other node")
        router.forwarder.outgoing, router.forwarder.first_due = {}, NEVER

    def _fail(self, text: str) -> None:
        remedy = "Send less at once, or lower --speedup."
        self._clock.fail(Failure(f"node {self._setup.node} {text}. {remedy}", self._clock.now))

    def _commit(self) -> None:
        progress = self._engine.progress(max(self._clock.now, self._pacer.reached_s))
        progress.lost += self._transport.lost
        self._journal.write(progress, self._hosts, dict(self._engine.finished))
        self._disk.commit()

    def _pass_on(self) -> None:
        if news := self._journal.news():
            _write(self._notices, news)

    def _status(self) -> control.Status:
        engine, pacer, transport, horizon_s = self._engine, self._pacer, self._transport, self._plan.horizon_s
        at_end = pacer.reached_s >= horizon_s and engine.next_time() > horizon_s
        settled = (engine.idle and engine.next_time() == math.inf) or at_end or self._stuck()
        lag_s = pacer.take_lag()
        progress = self._clock.now, pacer.reached_s, engine.idle, settled and transport.delivered
        pace = pacer.delay_s, lag_s, self._used(lag_s)
        return control.Status(*progress, transport.received, transport.unsent_bytes, *pace, transport.cuts())

    def _used(self, lag_s: float, last: bool = False) -> control.Usage:
        usage, router = self._usage, self._engine.router
        skew = usage.skew
        skew.max_lag_s = max(skew.max_lag_s, lag_s, router.max_late_s)
        skew.late_s, skew.max_late_s = router.late_s, router.max_late_s
        skew.shortest_timeout_s, skew.unsent_bytes = router.shortest_timeout_s, router.forwarder.unsent_bytes
        skew.refused = self._transport.refused + router.refused
        usage.cpu_s = time.process_time() + (0.0 if self._burners is None else self._burners.cpu_s)
        if last or time.monotonic() > self._measured + _MEASURE_S:
            self._measured = time.monotonic()
            usage.peak_mb, usage.memory_bytes = peak_mb(), memory_bytes()
        return usage

    def _stuck(self) -> bool:
        """A run with a duration just waits for its end. Threads, which a live agent may await, are not stuck."""
        return self._plan.duration_s is None and threading.active_count() <= 2 and self._engine.is_stuck()

    def _finish(self, stop: control.Stop) -> None:
        engine, pacer = self._engine, self._pacer
        pacer.stop()
        if stop.end_s is not None and self._plan.duration_s is None and not engine.idle:
            engine.fail_as_stuck()
        stopped_s = self._clock.now if self._clock.failure is not None else pacer.reached_s
        report = engine.finish(stopped_s if stop.end_s is None else stop.end_s)
        report.lost += self._transport.lost
        if self._burners is not None:
            self._burners.close()
        self._commit()
        self._pass_on()
        self._journal.forget(sys.maxsize)
        self._disk.close()
        if stop.send_store:
            with self._disk.path.open("rb") as file:
                while data := file.read(1 << 18):
                    _write(self._notices, control.StorePart(data))
        _write(self._notices, control.Farewell(report, self._used(pacer.take_lag(), last=True)))
