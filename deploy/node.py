"""A live node: one process that hosts many agents, under the orders of a launcher."""

from __future__ import annotations

import asyncio
import gc
import math
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Any

from gridloom.deploy import control
from gridloom.deploy.disk import SqliteDisk
from gridloom.deploy.loop import LiveDriver, LiveLoop
from gridloom.deploy.pacer import Pacer
from gridloom.deploy.transport import Transport
from gridloom.deploy.usage import peak_mb
from gridloom.model.errors import InputError
from gridloom.protocol.hosting.clock import Clock
from gridloom.protocol.hosting.engine import Engine, Machinery
from gridloom.protocol.hosting.memory import patient_collector
from gridloom.protocol.plan import Plan
from gridloom.simclock.cpu import Cpu
from gridloom.simclock.links import LinkSharing


def serve(plan_of: Callable[[str], AbstractContextManager[Plan]]) -> None:
    """Runs this process as a node. `plan_of` builds the plan from the launcher's text."""
    orders = control.read_records(os.fdopen(os.dup(0), "rb", buffering=0), control.Order)
    notices = os.fdopen(os.dup(1), "wb")
    # Agents may print and read, and must not do so on the launcher's pipes.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.stdout = sys.stderr
    setup = next(orders, None)
    if setup is None:
        return
    loop = LiveLoop(Clock())
    inbox: asyncio.Queue[Any] = asyncio.Queue()

    def listen() -> None:
        """A thread, so that the node dies with its launcher even if an agent never yields."""
        for order in orders:
            loop.call_soon_threadsafe(inbox.put_nowait, order)
        os._exit(0)

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    try:
        with plan_of(setup.scenario) as plan, patient_collector():
            loop.run_until_complete(Node(loop, plan, setup, inbox, notices).run())
    except InputError as error:
        control.write_record(notices, control.Refused(str(error)))
    listener.join()


class Node:
    def __init__(
        self, loop: LiveLoop, plan: Plan, setup: control.Prepare, inbox: asyncio.Queue[Any], notices: IO[bytes]
    ) -> None:
        clock = self._clock = loop.clock
        self._plan = plan
        self._inbox = inbox
        self._notices = notices
        self._disk = SqliteDisk(Path(setup.store))
        parts = clock, LiveDriver(loop), LinkSharing(clock), Cpu, self._tell, self._disk, setup.node, setup.nodes
        self._engine = Engine(plan, setup.options, Machinery(*parts))
        self._pacer = Pacer(loop, self._engine, setup.speedup, plan.horizon_s, self._after_slice)
        self._transport = Transport(setup.node, setup.nodes, setup.secret, self._pacer.receive)
        self._engine.post.wire = self._transport.put

    async def run(self) -> None:
        sys.set_asyncgen_hooks(None, None)  # The real loop would go on to run the generators of crashed agents.
        self._tell(control.Listening(await self._transport.listen()))
        while not isinstance(order := await self._inbox.get(), control.Stop):
            if isinstance(order, control.Connect):
                await self._transport.connect(order.ports)
                gc.freeze()  # A full collection of what is here already would show as lag.
                self._tell(control.Connected())
            elif isinstance(order, control.Start):
                self._pacer.start(order.unix_time)
            else:
                self._clock.idle_until = max(self._clock.idle_until, order.busy_until_s)
                for system in order.finished:
                    self._engine.finish_system(system)
                self._engine.flush()
                self._tell(self._status())
                self._pacer.wake()
        self._finish(order.end_s)

    def _tell(self, notice: control.Notice) -> None:
        try:
            control.write_record(self._notices, notice)
        except BrokenPipeError:
            os._exit(0)

    def _after_slice(self) -> None:
        self._disk.commit()
        self._transport.flush()
        if self._clock.failure is not None:
            self._pacer.stop()
            self._inbox.put_nowait(control.Stop(None))

    def _status(self) -> control.Status:
        engine, pacer, horizon_s = self._engine, self._pacer, self._plan.horizon_s
        at_end = pacer.reached_s >= horizon_s and engine.next_time() > horizon_s
        settled = (engine.idle and engine.next_time() == math.inf) or at_end or self._stuck()
        traffic = self._transport.sent, self._transport.received
        progress = self._clock.now, pacer.reached_s, engine.idle, settled
        return control.Status(*progress, *traffic, pacer.skew.max_lag_s, engine.finished)

    def _stuck(self) -> bool:
        """A run with a duration just waits for its end. Threads, which a live agent may await, are not stuck."""
        return self._plan.duration_s is None and threading.active_count() <= 2 and self._engine.is_stuck()

    def _finish(self, end_s: float | None) -> None:
        engine, pacer = self._engine, self._pacer
        pacer.stop()
        if end_s is not None and self._plan.duration_s is None and not engine.idle:
            engine.fail_as_stuck()
        stopped_s = self._clock.now if self._clock.failure is not None else pacer.reached_s
        report = engine.finish(stopped_s if end_s is None else end_s)
        self._disk.close()
        skew = pacer.skew
        skew.shortest_timeout_s, skew.lost = engine.post.shortest_timeout_s, engine.post.lost_by_lateness
        skew.dropped = self._transport.dropped
        self._tell(control.Farewell(report, skew, time.process_time(), peak_mb()))
