"""Runs client agents on the live runtime, and starts and stops real processes as the agents schedule their tasks."""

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

from gridloom.agents.boinc.messages import WorkReply, WorkRequest
from gridloom.deploy.node.loop import LiveLoop, LiveTaskRunner
from gridloom.deploy.node.pacer import Pacer
from gridloom.kernel.engine import Backend
from gridloom.kernel.events.clock import Clock
from gridloom.model.units import counted, format_time
from gridloom.protocol.plan import Placement
from gridloom.serve.logs import Warnings, log, start_logging
from gridloom.serve.standalone import FOREVER_S, standalone_engine
from gridloom.serve.volunteer.agents import RealClient, ServerProxy
from gridloom.serve.volunteer.attachment import Attachment
from gridloom.serve.volunteer.home import Home
from gridloom.serve.volunteer.http_client import HttpClient
from gridloom.serve.volunteer.idle import IdleDetector
from gridloom.serve.volunteer.preferences import CLIENT, PROXY, Preferences
from gridloom.serve.volunteer.process import sessions
from gridloom.simclock.cpu.processor import Cpu
from gridloom.simclock.links.sharing import LinkSharing

FIRST_CONTACT_S = 20.0
"""How long a volunteer waits for the project's first reply. After that, it waits for its project for ever."""
NICENESS = 10
_POLL_S = 0.25
_SUPERVISION_S = 1.0
_PROGRESS_PERIOD_S = 10.0


class VolunteerRunner:
    """Sockets and processes belong to the real loop, not to the agents, so they are started between two slices."""

    def __init__(self, loop: LiveLoop, preferences: Preferences) -> None:
        self.attachments: dict[str, Attachment] = {}
        self.clients: list[RealClient] = []
        self.busy_reason = None if preferences.idle_after_s is None else ""
        """Why the machine is not idle, if that matters. It is empty until the first look."""
        self._loop = loop
        self._preferences = preferences
        self._queued_io: list[tuple[Callable[[], Awaitable[Any]], asyncio.Future[Any]]] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._stopped: asyncio.Future[None] = loop.create_future()
        params = [{**own, "runner": self} for own in preferences.params]
        clients = Placement(CLIENT, "boinc", RealClient, range(len(params)), params)
        proxy = Placement(PROXY, "boinc", ServerProxy, [0], [{"runner": self}])
        backend = Backend(loop.clock, LiveTaskRunner(loop), LinkSharing(loop.clock), Cpu, lambda output: None)
        engine = standalone_engine(preferences.hosts, [clients, proxy], backend)
        self._pacer = Pacer(loop, engine, 1.0, FOREVER_S, self._after_slice)

    async def run(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            self._loop.add_signal_handler(number, self._stop)
        http = HttpClient(self._preferences.ca_file)
        with ExitStack() as homes:
            self._spawn(self._attach(http, homes))
            try:
                await self._stopped
            finally:
                self._pacer.stop()
                for task in self._tasks:
                    task.cancel()
                await asyncio.gather(*self._tasks, return_exceptions=True)
                await http.session.close()
        done, failed = (sum(one.reported[kind] for one in self.attachments.values()) for kind in ("done", "failed"))
        print(f"Reported {counted(done, 'task')}{f', and {failed:,} failed' if failed else ''}.")

    def run_io(self, call: Callable[..., Awaitable[Any]], *arguments: object) -> asyncio.Future[Any]:
        """For agents: runs the call on the real loop, after this slice."""
        future: asyncio.Future[Any] = self._loop.create_future()
        self._queued_io.append((partial(call, *arguments), future))
        return future

    async def request_work(self, client: str, request: WorkRequest) -> WorkReply:
        """With `--until-idle` it asks again after any host's report, where the client might wait for minutes."""
        attachment = self.attachments[client]
        while True:
            reply: WorkReply = await self.run_io(attachment.request_work, request, time.time() - self._pacer.wall_now())
            if not (self._preferences.until_idle and attachment.no_work_at):
                return reply
            for _ in range(math.ceil(reply.reconnect_s / _POLL_S)):
                await asyncio.sleep(_POLL_S)
                if any(one.address == client and one.waits_to_report(len(request.reports)) for one in self.clients):
                    return reply
                if self._last_report_at() > attachment.no_work_at:
                    break

    async def _attach(self, http: HttpClient, homes: ExitStack) -> None:
        preferences, warnings = self._preferences, Warnings()
        await http.find_scheduler(preferences.url, FIRST_CONTACT_S)
        for host in preferences.hosts:
            home = homes.enter_context(closing(Home(preferences.folder, preferences.url)))
            self.attachments[f"{CLIENT}@{host.name}"] = Attachment(http, preferences.key, home, warnings)
        log.info("Volunteering for %s as %s. Ctrl-C stops it", preferences.url, counted(len(preferences.hosts), "host"))
        self._pacer.start(time.perf_counter())
        self._spawn(self._supervise_tasks())
        self._spawn(self._log_progress())
        if preferences.idle_after_s is not None:
            self._spawn(self._follow_idleness(preferences.idle_after_s))

    async def _supervise_tasks(self) -> None:
        limit_s = self._preferences.time_limit_s or math.inf
        while True:
            await asyncio.sleep(_SUPERVISION_S)
            members = sessions() if any(one.slots for one in self.attachments.values()) else {}
            for client in self.clients:
                limit_bytes, slots = client.holdings.memory_bytes, self.attachments[client.address].slots.values()
                running = [slot for slot in slots if slot.running is not None]
                for slot in running:
                    slot.supervise(members, client.suspended, limit_s, limit_bytes)
                if len(running) > 1 and sum(slot.memory_bytes for slot in running if not slot.outcome) > limit_bytes:
                    client.at(self._pacer.wall_now(), client.update_estimates)
                self._spawn(self.attachments[client.address].check_in())
            self._pacer.wake()

    async def _log_progress(self) -> None:
        """A task gets a line for each tenth at most."""
        shown: dict[str, int] = {}
        while True:
            await asyncio.sleep(_PROGRESS_PERIOD_S)
            slots = [(one, slot) for one in self.attachments.values() for slot in one.slots.values()]
            before, shown = shown, {slot.name: int(10 * slot.fraction_done) for _, slot in slots if slot.left_s}
            for one, slot in slots:
                if slot.left_s and slot.outcome is None and shown[slot.name] != before.get(slot.name):
                    done, left = int(100 * slot.fraction_done), format_time(math.ceil(slot.left_s))
                    log.info("Host %d: a task is %d %% done, with %s left", one.scheduler.host_id, done, left)

    async def _follow_idleness(self, idle_after_s: float) -> None:
        detector = IdleDetector(idle_after_s)
        while True:
            await asyncio.sleep(_SUPERVISION_S)
            if (reason := await asyncio.to_thread(detector.reason_not_idle)) != self.busy_reason:
                self.busy_reason = reason
                log.info(f"Paused: {reason}" if reason else "Computing: the machine is idle")
                for client in self.clients:
                    client.at(self._pacer.wall_now(), partial(client.suspend, reason is not None))
                self._pacer.wake()

    def _after_slice(self) -> None:
        if (failure := self._loop.clock.failure) is not None:
            self._pacer.stop()
            self._stop(OSError(f"{failure.agent} failed: {failure.text}"))
            return
        while self._queued_io:
            self._spawn(_resolve(*self._queued_io.pop(0)))
        for client in self.clients:
            self._enforce_schedule(client)
        if self._preferences.until_idle and self._is_idle():
            self._stop()

    def _enforce_schedule(self, client: RealClient) -> None:
        """A preempted task's process is killed, which frees its memory. It goes on later from its checkpoint."""
        for task in client.holdings.tasks:
            slot = self.attachments[client.address].slots[task.number]
            if slot.outcome is not None and task.ready:
                slot.stop()
                client.at(self._pacer.wall_now(), partial(client.finish_task, task))
                self._pacer.wake()
            elif not task.running:
                slot.stop()
            elif slot.running is None and not client.suspended:
                slot.running = self._spawn(slot.run())

    def _is_idle(self) -> bool:
        """A report can make work for another host, so each host must have asked in vain since the last report."""
        last_report_at = self._last_report_at()
        return all(not one.slots and one.no_work_at > last_report_at for one in self.attachments.values())

    def _last_report_at(self) -> float:
        return max(one.reported_at for one in self.attachments.values())

    def _spawn(self, coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task: asyncio.Task[None] = self._loop.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._on_task_done)
        return task

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.remove(task)
        if not task.cancelled() and (error := task.exception()) is not None:
            self._stop(error)
        self._pacer.wake()

    def _stop(self, error: BaseException | None = None) -> None:
        if not self._stopped.done():
            self._stopped.set_result(None) if error is None else self._stopped.set_exception(error)


async def _resolve(call: Callable[[], Awaitable[Any]], future: asyncio.Future[Any]) -> None:
    result = await call()
    if not future.done():
        future.set_result(result)


def volunteer(preferences: Preferences) -> None:
    start_logging()
    os.nice(NICENESS)
    if preferences.cpus is not None:
        os.sched_setaffinity(0, preferences.cpus)
    loop = LiveLoop(Clock())
    loop.run_until_complete(VolunteerRunner(loop, preferences).run())
