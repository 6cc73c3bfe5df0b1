"""One host's dealings with a project: the client agent's three messages, carried out over HTTP."""

from __future__ import annotations

import asyncio
import itertools
import os
import shutil
import socket
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import aiohttp
from msgspec.structs import replace

from gridloom.agents.boinc.messages import COLLUDING_ANSWER, RIGHT_ANSWER, Assignment, Result, WorkReply, WorkRequest
from gridloom.deploy.addresses import cause_of
from gridloom.model.errors import InputError
from gridloom.serve import wire
from gridloom.serve.application import own_platform
from gridloom.serve.notices import Notices, log, printable
from gridloom.serve.signing import is_signed, same_key
from gridloom.serve.volunteer import link
from gridloom.serve.volunteer.home import Home
from gridloom.serve.volunteer.slot import Slot
from gridloom.version import __version__

FIRST_RETRY_S, LONGEST_RETRY_S = 0.25, 10.0

T = TypeVar("T")


class Attachment:
    def __init__(self, session: aiohttp.ClientSession, scheduler: str, key: str, home: Home, notices: Notices) -> None:
        self.slots: dict[int, Slot] = {}
        self.found_nothing_at = 0.0
        """When it made its last request, if that brought no task."""
        self.reported_at = 0.0
        self.counts = {"done": 0, "failed": 0}
        self._session = session
        self._scheduler = scheduler
        self._key = key
        self._home = home
        self._notices = notices
        self._host = 0
        self._numbers = itertools.count(1)
        self._retry_s = FIRST_RETRY_S
        self._forsaken: dict[str, float] = {}
        """The deadlines of tasks that will never be reported. Until then they count as held, and are not resent."""
        self._calling = asyncio.Lock()
        self._fetching = asyncio.Lock()

    async def ask(self, request: WorkRequest, offset_s: float) -> WorkReply:
        """Unix time is model time and `offset_s`."""
        held = [wire.InProgress(left_s, due + offset_s, threads) for left_s, due, threads in request.held]
        host = wire.HostInfo(self._home.cpid, socket.gethostname(), request.cores, request.speed, request.memory_bytes)
        asked = wire.SchedulerRequest(
            work_req_seconds=request.wanted_s,
            cpu_req_instances=request.idle_cores,
            estimated_delay=request.saturation_s,
            time_stats=wire.TimeStats(request.on_fraction),
            host_info=host,
            in_progress_results=wire.InProgressResults(held),
        )
        began, self.found_nothing_at = time.monotonic(), 0.0
        try:
            async with self._calling:
                reply = await self._call(asked)
                slots = {(k := next(self._numbers)): Slot(reply, t, self._home.scratch / str(k)) for t in reply.result}
                self.slots |= slots
        except link.TRY_AGAIN as error:
            return WorkReply((), self._after_failure_s(error))
        self.found_nothing_at = 0.0 if slots else began
        tasks = [Assignment(k, k, slot.flop, slot.deadline - offset_s, 1, 0) for k, slot in slots.items()]
        return WorkReply(tuple(tasks), max(0.1, reply.next_rpc_delay or LONGEST_RETRY_S))

    async def fetch(self, task: int) -> None:
        """A task whose files cannot be had ends as soon as its turn comes."""
        slot = self.slots.get(task)
        if slot is None or slot.outcome is not None:
            return
        try:
            slot.folder.mkdir()
            for file, path in slot.application:
                shutil.copy(await self._signed(file), path)
            md5 = await self._insist(partial(link.download, self._session, *slot.input))
            if md5 != slot.input[0].md5_cksum:
                slot.fail("the input has changed, or was damaged on its way")
        except (link.TaskFailed, OSError) as error:
            slot.fail(cause_of(error))

    async def deliver(self, result: Result) -> None:
        slot = self.slots[result.task]
        assert slot.outcome is not None
        try:
            if slot.outcome[0] == 0:
                if result.answer != RIGHT_ANSWER:
                    slot.output[1].write_text(
                        COLLUDING_ANSWER if result.answer == COLLUDING_ANSWER else self._home.cpid
                    )
                await self._insist(partial(link.upload, self._session, *slot.output))
        except (link.TaskFailed, OSError) as error:
            slot.fail(cause_of(error))
        status, said = slot.outcome
        state = wire.COMPUTE_ERROR if status else wire.UPLOADED
        report = wire.Report(slot.name, state, status, result.cpu_s, said)

        async def send() -> None:
            async with self._calling:
                await self._call(wire.SchedulerRequest(host_info=wire.HostInfo(self._home.cpid), result=[report]))
                del self.slots[result.task]

        await self._insist(send)
        slot.clear()
        self.reported_at = time.monotonic()
        if slot.aborted:
            log.info("Host %d: the project has withdrawn a task", self._host)
        elif status:
            self.counts["failed"] += 1
            log.warning("Host %d: a task failed: %s", self._host, " | ".join(map(printable, said.splitlines()[-2:])))
        else:
            self.counts["done"] += 1
            log.info("Host %d: reported a task, which took %.1f s", self._host, result.cpu_s)

    def forsake(self, task: int) -> None:
        slot = self.slots.pop(task)
        slot.clear()
        self._forsaken[slot.name] = slot.deadline

    async def _call(self, request: wire.SchedulerRequest) -> wire.SchedulerReply:
        home = self._home
        self._forsaken = {name: due for name, due in self._forsaken.items() if due > time.time()}
        held = {*self._forsaken, *(slot.name for slot in self.slots.values())} - {r.name for r in request.result}
        request = replace(
            request,
            authenticator=self._key,
            hostid=self._host,
            gridloom_version=__version__,
            platform_name=own_platform(),
            host_info=replace(request.host_info, domain_name=socket.gethostname()),
            other_results=wire.OtherResults([wire.Named(name) for name in sorted(held)]),
        )
        reply = await link.call(self._session, self._scheduler, request)
        self._retry_s = FIRST_RETRY_S
        self._notices.clear("away")
        if reply.refused:
            raise InputError(f"the project refuses this host: {printable(reply.message or '')}")
        if reply.message:
            self._notices.show("message", f"the project says: {printable(reply.message)}")
        if reply.code_sign_key:
            home.meet(reply.code_sign_key)
            if not same_key(home.project_key, reply.code_sign_key):
                remedy = f"If its owner has started it afresh, delete {home.folder.parent} and join again."
                raise InputError("the project has another signing key than when you joined", remedy)
        self._host = reply.hostid or self._host
        withdrawn = {task.name for task in reply.result_abort}
        for slot in self.slots.values():
            if slot.name in withdrawn and slot.outcome is None:
                slot.aborted = True
                slot.fail("the project has withdrawn it")
        return reply

    async def _signed(self, file: wire.FileInfo) -> Path:
        path = self._home.scratch / f"signed-{file.name}"
        async with self._fetching:
            if not path.exists():
                draft = self._home.scratch / "draft"
                md5 = await self._insist(partial(link.download, self._session, file, draft))
                if not is_signed(md5, file.file_signature or "", self._home.project_key):
                    raise link.TaskFailed("the application does not have the project's signature")
                os.chmod(draft, 0o700)
                draft.replace(path)
        return path

    async def _insist(self, attempt: Callable[[], Awaitable[T]]) -> T:
        while True:
            try:
                return await attempt()
            except link.TRY_AGAIN as error:
                await asyncio.sleep(self._after_failure_s(error))

    def _after_failure_s(self, error: BaseException) -> float:
        if "away" not in self._notices.standing:
            self._notices.show("away", f"the project is not available, and will be tried again: {link.why(error)}")
        wait_s, self._retry_s = self._retry_s, min(2 * self._retry_s, LONGEST_RETRY_S)
        return wait_s
