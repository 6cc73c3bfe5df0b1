"""The main program of a node: it obeys the launcher's commands, and joins the engine to the transport and journal."""

from __future__ import annotations

import asyncio
import gc
import math
import os
import sqlite3
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Any

import msgspec
import psutil

from gridloom.deploy import control, pipes
from gridloom.deploy.node.cpu_load import CpuLoadGenerator
from gridloom.deploy.node.journal import Journal
from gridloom.deploy.node.loop import LiveLoop, LiveTaskRunner
from gridloom.deploy.node.pacer import Pacer
from gridloom.deploy.node.steering import NodeSteering, check_placements
from gridloom.deploy.node.store import SqliteStore
from gridloom.deploy.node.sync import NEVER, Synchroniser, lookahead
from gridloom.deploy.node.transport import MAX_QUEUED_BYTES, Batch, Transport
from gridloom.deploy.node.unshaped import StreamingTransport, UnshapedNetwork
from gridloom.deploy.usage import PeriodicCollector, memory_bytes, peak_mb
from gridloom.kernel.engine import Backend, Engine
from gridloom.kernel.events.clock import Clock
from gridloom.kernel.memory import infrequent_gc
from gridloom.kernel.messaging.remote import RemoteMessages
from gridloom.kernel.sockets import packets as packets  # Another node may send them before any agent here has a socket.
from gridloom.kernel.stdlib.files import flush_open_files
from gridloom.kernel.stdlib.model import StandardLibrary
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
"""A null message is repeated this often, for peers that were restarted."""

Plans = tuple[Plan, Callable[[str], Plan]]
"""A scenario's plan, and a function that gives the plan for a revised text."""


def serve(plans_of: Callable[[str], AbstractContextManager[Plans]], stores: Path) -> None:
    """Runs this process as a node. `plans_of` builds the plan from the launcher's text."""
    pipe, replies = pipes.detach_stdio()
    commands = control.read_commands(pipe)
    if (setup := next(commands, None)) is None:
        return
    loop = LiveLoop(Clock())
    inbox: asyncio.Queue[Any] = asyncio.Queue()
    reader = pipes.read_in_thread(commands, lambda command: loop.call_soon_threadsafe(inbox.put_nowait, command))
    try:
        with plans_of(setup.scenario) as plans, infrequent_gc():
            check_placements(plans[0], setup.placements_hash)
            runner = LiveTaskRunner(loop)
            runner.stdlib = StandardLibrary(loop, loop.clock)
            with runner.stdlib.installed():
                loop.run_until_complete(Node(loop, runner, plans, stores, setup, inbox, replies).run())
    except (InputError, OSError, sqlite3.Error) as error:
        _write(replies, control.StartFailed(str(error)))
    except MemoryError:
        _write(replies, control.StartFailed(OUT_OF_MEMORY))
    reader.join()


def _write(replies: IO[bytes], reply: control.Reply) -> None:
    try:
        replies.write(control.frame(reply))
        replies.flush()
    except BrokenPipeError:
        os._exit(0)


class Node:
    def __init__(
        self,
        loop: LiveLoop,
        runner: LiveTaskRunner,
        plans: Plans,
        stores: Path,
        setup: control.Prepare,
        inbox: asyncio.Queue[Any],
        replies: IO[bytes],
    ) -> None:
        clock = self._clock = loop.clock
        mode, (plan, plan_of) = setup.mode, plans
        self._plan = plan if mode.shaping else msgspec.structs.replace(plan, network=UnshapedNetwork())
        self._setup, self._inbox, self._replies, self._runner = setup, inbox, replies, runner
        self._store = SqliteStore(stores / f"node-{setup.node}.sqlite", mode.fleet)
        self._journal = Journal(self._store if mode.fleet else None, setup.acked_serial)
        self._hosts: dict[MonitoredCpu, int] = {}
        self._own_hosts = (i for i, node in enumerate(setup.node_of_host) if node == setup.node)
        parts = clock, runner, LinkSharing(clock), self._make_cpu, self._journal.add, self._store
        self._engine = Engine(self._plan, setup.options, Backend(*parts, setup.node, setup.node_of_host))
        self._engine.router.forwarder.other_nodes = [node for node in range(setup.nodes) if node != setup.node]
        self._remote = RemoteMessages(self._engine.router)
        self._sync: Synchroniser | None = None
        if not mode.real_time:
            self._sync = Synchroniser(setup.node, setup.generation, setup.nodes, lookahead(plan), setup.revision)
        self._pacer = Pacer(loop, self._engine, mode.speedup, plan.horizon_s, self._after_slice, self._sync)
        self._steering = NodeSteering(setup, self._engine.allow_injection(), self._pacer, self._sync, plan_of)
        ends = setup.node, setup.generation, setup.credentials, self._receive, self._pacer.wall_now
        streams = self._engine.router, self._remote, mode.speedup, plan.horizon_s
        self._transport = Transport(*ends) if mode.shaping else StreamingTransport(*ends, *streams)
        self._cpu_load = CpuLoadGenerator(self._hosts) if mode.real_compute else None
        self._usage = control.Usage()
        self._collector = PeriodicCollector()
        self._memory_measured_at = self._traffic_emitted_at = self._null_sent_at = 0.0
        self._max_backlog = MAX_BACKLOG + 20 * len(self._engine.router.mailboxes)
        self._hosts_down = setup.generation > 0
        self._connecting: asyncio.Task[None] | None = None

    async def run(self) -> None:
        self._send_journal()
        port = await self._transport.listen(self._setup.address, self._setup.ports)
        _write(self._replies, control.Listening(port, self._journal.stored_serial, time.time() - psutil.boot_time()))
        while not isinstance(command := await self._inbox.get(), control.Stop):
            if isinstance(command, control.PeerList):
                self._transport.set_peers(command.peers)
                self._update_sync_peers()
                self._connecting = self._connecting or asyncio.create_task(self._report_connected())
            elif isinstance(command, control.Start):
                self._start(command)
            elif isinstance(command, control.Poll):
                self._on_poll(command)
            else:
                self._on_steering(command)
        self._finish(command)

    def _make_cpu(self, clock: Clock, host: Host) -> MonitoredCpu:
        cpu = MonitoredCpu(clock, host)
        self._hosts[cpu] = next(self._own_hosts)
        if self._setup.mode.fleet:
            cpu.touched = self._journal.touched
        return cpu

    async def _report_connected(self) -> None:
        unreachable = await self._transport.unreachable(_RECONNECT_S if self._setup.generation else _CONNECT_S)
        gc.freeze()  # A full collection of what is here already would show as lag.
        _write(self._replies, control.Connected(unreachable))

    def _start(self, start: control.Start) -> None:
        if start.downtimes:
            since_s, until_s = start.downtimes[-1]
            last_s = math.nextafter(until_s, 0) if until_s <= self._plan.horizon_s else since_s
            self._engine.replay_outages(start.downtimes, last_s, start.skipped_starts)
            self._pacer.skip_until(until_s)
        self._finish_systems(start.finished)
        self._hosts_down = False
        self._pacer.start(start.origin, start.delay_s)
        if self._setup.mode.fleet:
            self._transport.start_heartbeats()

    def _on_poll(self, poll: control.Poll) -> None:
        self._clock.idle_until = max(self._clock.idle_until, poll.busy_until_s)
        self._finish_systems(poll.finished)
        self._transport.slow = poll.slow
        self._update_sync_peers()
        self._journal.discard_acked(poll.acked_serial)
        if time.monotonic() > self._traffic_emitted_at + _MEASURE_S:
            self._traffic_emitted_at = time.monotonic()
            self._engine.emit_traffic()
        self._commit()
        self._send_journal()
        self._transport.acknowledge()
        if self._cpu_load is not None:
            self._cpu_load.measure()
        _write(self._replies, self._status())
        self._collector.collect_if_due(self._usage.memory_bytes)
        self._pacer.correct(poll.origin, poll.delay_s)

    def _on_steering(self, command: control.Steer | control.Revise | control.Query) -> None:
        self._steering.obey(command)
        if isinstance(self._transport, StreamingTransport):
            self._transport.horizon_s = self._plan.horizon_s

    def _finish_systems(self, finished: Mapping[str, float]) -> None:
        for system, time_s in finished.items():
            self._engine.finish_system(system, time_s)

    def _update_sync_peers(self) -> None:
        if self._sync is not None:
            self._sync.set_peers(self._transport.peers())

    def _receive(self, peer: int, batch: Batch) -> None:
        """Hands the messages from another node to the router."""
        if self._hosts_down:
            self._transport.lost += batch.count()
        else:
            was_idle = self._engine.idle
            due_s = self._remote.accept(batch.messages)
            if was_idle and due_s < math.inf:
                self._pacer.woken_at(due_s)
            if batch.null is not None:
                self._finish_systems(batch.null.finished)
        if self._sync is not None and batch.null is not None:
            self._sync.receive(peer, batch.null)
        elif self._sync is None and self._clock.backlog() > self._max_backlog:
            self._fail(f"has over {self._max_backlog:,} events waiting, as messages come faster than it handles them")
        self._pacer.wake()

    def _after_slice(self) -> None:
        """The pacer calls this after each slice of events. Stores are committed before any message leaves."""
        router = self._engine.router
        if self._cpu_load is not None:
            self._cpu_load.update(self._journal.touched)
        if self._journal.full or (router.forwarder.outgoing and self._setup.mode.fleet):
            self._commit()
        elif router.forwarder.outgoing:
            self._store.commit()
        self._send_batches()
        if self._journal.full:
            self._send_journal()
        if self._clock.failure is not None:
            self._pacer.stop()
            self._inbox.put_nowait(control.Stop(None))

    def _send_batches(self) -> None:
        """Sends the messages of the last slice of events and a null message, in one batch for each peer."""
        engine, router = self._engine, self._engine.router
        targets, null = list(router.forwarder.outgoing), None
        if self._sync is not None and router.forwarder.other_nodes:
            repeat = time.monotonic() > self._null_sent_at + _NULL_S
            state = self._pacer.next_event(), not engine.idle, router.forwarder.first_due, targets, engine.finished
            if null := self._sync.null_message(*state, repeat):
                self._null_sent_at = time.monotonic()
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
        self._store.commit()

    def _send_journal(self) -> None:
        if entry := self._journal.take_unsent():
            _write(self._replies, entry)

    def _status(self) -> control.Status:
        engine, pacer, transport, horizon_s = self._engine, self._pacer, self._transport, self._plan.horizon_s
        at_end = pacer.reached_s >= horizon_s and engine.next_time() > horizon_s
        settled = (engine.idle and engine.next_time() == math.inf) or at_end or self._stuck()
        lag_s = pacer.take_lag()
        progress = self._clock.now, pacer.reached_s, engine.idle, settled and transport.delivered
        pace = pacer.delay_s, lag_s, self._measure_usage(lag_s)
        status = control.Status(*progress, transport.received, transport.unsent_bytes, *pace, transport.partitions())
        return self._steering.fill_in(status)

    def _measure_usage(self, lag_s: float, last: bool = False) -> control.Usage:
        usage, remote = self._usage, self._remote
        usage.max_lag_s = max(usage.max_lag_s, lag_s, remote.max_late_s)
        usage.late_s, usage.max_late_s = remote.late_s, remote.max_late_s
        usage.shortest_timeout_s = self._engine.router.shortest_timeout_s
        usage.refused = self._transport.refused + remote.refused
        usage.cpu_s = time.process_time() + (0.0 if self._cpu_load is None else self._cpu_load.cpu_s)
        if last or time.monotonic() > self._memory_measured_at + _MEASURE_S:
            self._memory_measured_at = time.monotonic()
            usage.peak_mb, usage.memory_bytes = peak_mb(), memory_bytes()
        return usage

    def _stuck(self) -> bool:
        """Whether its agents wait for ever. Never in a run with a duration."""
        return self._plan.duration_s is None and self._engine.is_stuck()

    def _finish(self, stop: control.Stop) -> None:
        engine, pacer = self._engine, self._pacer
        pacer.stop()
        if stop.end_s is not None and self._plan.duration_s is None and not engine.idle:
            engine.fail_as_stuck()
        stopped_s = self._clock.now if self._clock.failure is not None else pacer.reached_s
        report = engine.finish(stopped_s if stop.end_s is None else stop.end_s)
        flush_open_files()  # The process may be ended at any time after its report.
        report.lost += self._transport.lost
        report.warnings += self._runner.warnings
        if self._cpu_load is not None:
            self._cpu_load.close()
        self._commit()
        self._send_journal()
        self._journal.discard_acked(sys.maxsize)
        self._store.close()
        if stop.send_store:
            with self._store.path.open("rb") as file:
                while data := file.read(1 << 18):
                    _write(self._replies, control.StoreChunk(data))
        _write(self._replies, control.Stopped(report, self._measure_usage(pacer.take_lag(), last=True)))
