"""`gridloom serve`: opens a project, listens, and keeps its folders up to date until it is told to stop."""

from __future__ import annotations

import asyncio
import os
import signal
import socket
import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from pathlib import Path

from aiohttp import web

from gridloom.deploy.addresses import authority, cause_of, connectable_host, listen
from gridloom.model.errors import located
from gridloom.model.units import REFERENCE_SPEED, format_time
from gridloom.serve.inputs import Inputs
from gridloom.serve.notices import STORAGE_ERRORS, counted, log, start_logging
from gridloom.serve.project import Project
from gridloom.serve.project_file import read_project
from gridloom.serve.results import Results
from gridloom.serve.state import State
from gridloom.serve.uploads import Uploads
from gridloom.serve.web import Face

LOOK_S, KEEP_S = 1.0, 0.2
_FIRST_LOOK_S = 5.0


class Service:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._uploads = Uploads(project)
        self._results = Results(project, self._uploads)
        self._inputs = Inputs(project, self._results)
        self.face = Face(project, self._uploads, self.keep)
        self._sources = {path: _modified(path) for path in (project.file.path, *project.file.application.files)}
        self._keeping = asyncio.Lock()
        self._kept = -1
        self._was_busy = True

    async def look(self) -> None:
        """At the files that the owner may have changed."""
        await self._inputs.look()
        for path, modified in self._sources.items():
            if _modified(path) != modified:
                self.project.notices.show(str(path), f"{path.name} has changed. Restart the server to use it.")

    async def keep(self) -> None:
        """Times tasks out, writes results and deletes spent uploads."""
        async with self._keeping:
            await self._keep()

    async def _keep(self) -> None:
        project, state = self.project, self.project.state
        with project.transaction():
            pass
        if state.changes == self._kept and not project.notices.standing:
            return
        changes = state.changes
        await self._results.publish()
        self._uploads.tidy()
        self._kept = changes
        units = project.counts("units")
        busy = units["open"] > 0 or state.row("SELECT 1 FROM units WHERE state = 'done' AND NOT published") is not None
        if self._was_busy and not busy:
            given_up = f", and {units['failed']:,} given up" if units["failed"] else ""
            log.info("No work is left: %s done%s. Waiting for inputs", counted(units["done"], "unit"), given_up)
        self._was_busy = busy

    async def run(self, listener: socket.socket) -> None:
        stop, looked = asyncio.Event(), asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        runner = web.AppRunner(self.face.app, access_log=None, shutdown_timeout=2.0, auto_decompress=False)
        await runner.setup()
        try:
            async with asyncio.TaskGroup() as group:
                looker = group.create_task(self._repeat(self.look, self._between_looks_s, looked))
                with suppress(TimeoutError):  # A large folder goes on being read while the first units go out.
                    await asyncio.wait_for(looked.wait(), _FIRST_LOOK_S)
                keeper = group.create_task(self._repeat(self.keep, self._between_keeps_s, asyncio.Event()))
                await web.SockSite(runner, listener).start()
                self._announce(listener.getsockname()[1])
                await stop.wait()
                looker.cancel()
                keeper.cancel()
        finally:
            self._inputs.stop()
            await runner.cleanup()

    def _between_looks_s(self) -> float:
        return max(LOOK_S, 10 * self._inputs.look_s)

    def _between_keeps_s(self) -> float:
        return 10 * KEEP_S if self.project.notices.standing else KEEP_S

    async def _repeat(
        self, chore: Callable[[], Awaitable[None]], pause_s: Callable[[], float], tried: asyncio.Event
    ) -> None:
        while True:
            try:
                await chore()
            except STORAGE_ERRORS as error:
                self.project.cannot_store(error)
            tried.set()
            await asyncio.sleep(pause_s())

    def _announce(self, port: int) -> None:
        file, face = self.project.file, self.face
        host = socket.gethostname() if connectable_host(file.listen[0]) != file.listen[0] else file.listen[0]
        url = file.url or f"http://{authority(host, port)}/"
        owners = "" if face.is_private else f"\nYour own status page is {url}?owner={face.owner_token}"
        print(f"{file.name} is at {url}{owners}\nResults go to {file.results}. Ctrl-C stops it.", flush=True)


def serve(path: Path, address: str | None) -> None:
    start_logging()
    file = read_project(path, address)
    try:
        with closing(State(file.state)) as state:
            with located(file.path, "listen") if address is None else located(place="--listen"):
                listener = listen(*file.listen)
            project = Project(file, state)
            _warn_of_deadline(project)
            asyncio.run(Service(project).run(listener))
    except (OSError, sqlite3.DatabaseError) as error:
        raise OSError(f"{getattr(error, 'filename', None) or file.state} cannot be used: {cause_of(error)}") from None


def _warn_of_deadline(project: Project) -> None:
    file = project.file
    task_s, limit_s = file.task_flop / REFERENCE_SPEED, min(file.setup.deadline_s, file.time_limit_s)
    if task_s > limit_s:
        text = f"A task takes {format_time(task_s)} at 1 Gf but is given {format_time(limit_s)}, so only faster hosts"
        project.notices.show("deadline", f"{text} can do it. Check task, deadline and time_limit.")


def _modified(path: Path) -> int | None:
    return os.stat(path).st_mtime_ns if os.path.exists(path) else None
