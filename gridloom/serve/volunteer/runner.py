"""`gridloom volunteer`: client agents on the live runtime, whose choices real processes follow."""

from __future__ import annotations

import asyncio
import math
import os
import signal
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

import aiohttp

from gridloom.agents.boinc.client.holdings import HeldTask
from gridloom.agents.boinc.messages import WorkReply, WorkRequest
from gridloom.deploy.node.loop import LiveLoop, LiveTaskRunner
from gridloom.deploy.node.pacer import Pacer
from gridloom.kernel.engine import Backend, Engine
from gridloom.kernel.events.clock import Clock
from gridloom.model.errors import InputError
from gridloom.protocol.plan import Options, Placement
from gridloom.serve.notices import Notices, counted, log, start_logging
from gridloom.serve.stage import FOREVER_S, endless_plan
from gridloom.serve.volunteer import link
from gridloom.serve.volunteer.agents import RealClient, Relay
from gridloom.serve.volunteer.attachment import Attachment
from gridloom.serve.volunteer.home import Home
from gridloom.serve.volunteer.preferences import CLIENTS, RELAY, Preferences
from gridloom.serve.volunteer.slot import Slot
from gridloom.simclock.cpu.processor import Cpu
from gridloom.simclock.links.sharing import LinkSharing

PATIENCE_S = 20.0
"""For the first answer. Once it has come, a volunteer waits for its project for ever."""
NICENESS = 10
_LAST_LOOK_S = 0.25


class Session:
    """Sockets and processes stay outside the agents, on the real loop. They are started between two slices."""

    def __init__(self, loop: LiveLoop, wishes: Preferences) -> None:
        self.attachments: dict[str, Attachment] = {}
        self._loop = loop
        self._wishes = wishes
        self._clients: list[RealClient] = []
        self._errands: list[tuple[Callable[[], Awaitable[Any]], asyncio.Future[Any]]] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._over: asyncio.Future[None] = loop.create_future()
        count, own = len(wishes.params), {"session": self}
        placements = [
            Placement(CLIENTS, "boinc", RealClient, range(count), [{**params, **own} for params in wishes.params]),
            Placement(RELAY, "boinc", Relay, [0], [own]),
        ]
        machinery = Backend(loop.clock, LiveTaskRunner(loop), LinkSharing(loop.clock), Cpu, lambda output: None)
        engine = Engine(endless_plan(wishes.hosts, placements), Options(), machinery)
        self._pacer = Pacer(loop, engine, 1.0, FOREVER_S, self._after_slice)

    def born(self, client: RealClient) -> None:
        self._clients.append(client)

    def outside(self, errand: Callable[..., Awaitable[Any]], *arguments: object) -> asyncio.Future[Any]:
        future: asyncio.Future[Any] = self._loop.create_future()
        self._errands.append((partial(errand, *arguments), future))
        return future

    async def ask(self, sender: str, request: WorkRequest) -> WorkReply:
        """One that is to leave when idle asks again after any report, where its policy might wait for minutes."""
        attachment = self.attachments[sender]
        while True:
            reply: WorkReply = await self.outside(attachment.ask, request, time.time() - self._pacer.wall_now())
            if not (self._wishes.until_idle and attachment.found_nothing_at):
                return reply
            for _ in range(math.ceil(reply.reconnect_s / _LAST_LOOK_S)):
                await asyncio.sleep(_LAST_LOOK_S)
                if self._last_report() > attachment.found_nothing_at:
                    break

    async def run(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            self._loop.add_signal_handler(number, self._end)
        with ExitStack() as homes:
            async with link.new_session() as http:
                self._spawn(self._join(http, homes))
                try:
                    await self._over
                finally:
                    self._pacer.stop()
                    for task in self._tasks:
                        task.cancel()
                    await asyncio.gather(*self._tasks, return_exceptions=True)
        done, failed = (sum(one.counts[kind] for one in self.attachments.values()) for kind in ("done", "failed"))
        print(f"Reported {counted(done, 'task')}{f', and {failed:,} failed' if failed else ''}.")

    async def _join(self, http: aiohttp.ClientSession, homes: ExitStack) -> None:
        wishes, notices = self._wishes, Notices()
        scheduler = await _find_scheduler(http, wishes.url)
        for host in wishes.hosts:
            home = homes.enter_context(closing(Home(wishes.folder, wishes.url)))
            self.attachments[f"{CLIENTS}@{host.name}"] = Attachment(http, scheduler, wishes.key, home, notices)
        log.info("Volunteering for %s as %s. Ctrl-C stops it", wishes.url, counted(len(wishes.hosts), "host"))
        self._pacer.start(time.perf_counter())

    def _after_slice(self) -> None:
        if (failure := self._loop.clock.failure) is not None:
            self._pacer.stop()
            self._end(OSError(f"{failure.agent} failed: {failure.text}"))
            return
        while self._errands:
            self._spawn(self._carry_out(*self._errands.pop(0)))
        for client in self._clients:
            slots = self.attachments[client.address].slots
            for task in client.holdings.tasks:
                self._follow(client, task, slots[task.assignment.task])
        if self._wishes.until_idle and self._is_idle():
            self._end()

    def _follow(self, client: RealClient, task: HeldTask, slot: Slot) -> None:
        """A task that is preempted starts again later: such an application has no checkpoints."""
        if slot.outcome is not None and task.ready:
            slot.stop()
            client.at(self._pacer.wall_now(), partial(client.end, task))
            self._pacer.wake()
        elif not task.running:
            slot.stop()
        elif slot.running is None:
            slot.running = self._spawn(slot.run(self._wishes.time_limit_s or math.inf))

    def _is_idle(self) -> bool:
        """A report can make work for another host, so each must have asked in vain since the last."""
        last_report = self._last_report()
        return all(not one.slots and one.found_nothing_at > last_report for one in self.attachments.values())

    def _last_report(self) -> float:
        return max(one.reported_at for one in self.attachments.values())

    async def _carry_out(self, errand: Callable[[], Awaitable[Any]], future: asyncio.Future[Any]) -> None:
        result = await errand()
        if not future.done():
            future.set_result(result)

    def _spawn(self, coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task: asyncio.Task[None] = self._loop.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    def _reap(self, task: asyncio.Task[None]) -> None:
        self._tasks.remove(task)
        if not task.cancelled() and (error := task.exception()) is not None:
            self._end(error)
        self._pacer.wake()

    def _end(self, error: BaseException | None = None) -> None:
        if not self._over.done():
            self._over.set_result(None) if error is None else self._over.set_exception(error)


async def _find_scheduler(http: aiohttp.ClientSession, url: str) -> str:
    deadline = time.monotonic() + PATIENCE_S
    while True:
        try:
            scheduler = await link.find_scheduler(http, url)
        except link.TRY_AGAIN as error:
            if time.monotonic() > deadline or isinstance(error, aiohttp.ClientResponseError):
                raise OSError(f"no project answers at {url}: {link.why(error)}") from None
            await asyncio.sleep(0.25)
        else:
            if scheduler is None:
                raise InputError(
                    f"{url} is not the page of a BOINC project", "Use the address that its server printed."
                )
            return scheduler


def volunteer(wishes: Preferences) -> None:
    start_logging()
    os.nice(NICENESS)
    loop = LiveLoop(Clock())
    loop.run_until_complete(Session(loop, wishes).run())
