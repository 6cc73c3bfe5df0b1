"""The one process on a machine that the launcher talks to. It starts the nodes, relays for them and outlives none."""

from __future__ import annotations

import asyncio
import os
import platform
import sys
import time
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gridloom.deploy import control
from gridloom.deploy.frames import FrameStream
from gridloom.deploy.machines import messages
from gridloom.deploy.machines.ports import HeldPorts, unreachable
from gridloom.deploy.machines.spec import MAX_NODES, MachineError
from gridloom.deploy.machines.workdir import Workshop
from gridloom.deploy.package import PACKAGE, source_hash
from gridloom.deploy.usage import raise_open_files
from gridloom.kernel.events.event import COMPILED


@dataclass(frozen=True)
class Terms:
    """What a machine's owner decides, not the launcher."""

    program: str
    """The module that a node runs."""
    folder: Path | None = None
    """For the run's files. None on the launcher's own machine, where they stay where the user has them."""
    joined: bool = False
    """A machine that has joined takes no code from the launcher, but finds it in `code`."""
    code: Path | None = None


class Steward:
    def __init__(self, line: FrameStream, terms: Terms) -> None:
        self._line = line
        self._terms = terms
        self._notices: asyncio.Queue[messages.Notice] = asyncio.Queue()
        self._survey: messages.Survey | None = None
        self._workshop: Workshop | None = None
        self._supplied = asyncio.Event()
        self._ports = HeldPorts()
        self._nodes: dict[tuple[int, int], asyncio.subprocess.Process] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._room = asyncio.Event()

    async def serve(self) -> bool:
        """Returns whether the launcher has said that the run is over. Otherwise it is gone, or cut off."""
        over = False
        try:
            with suppress(*messages.BROKEN):
                await messages.first_to_end(self._obey(), self._report())
                over = True
        finally:
            for key in self._nodes:
                self._kill(key)
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            for process in list(self._nodes.values()):
                await _bury(process)
            self._ports.release()
            if self._workshop is not None:
                self._workshop.close(remove=over or not self._workshop.stores.exists())
        return over

    async def _obey(self) -> None:
        while True:
            async with asyncio.timeout(None if self._terms.folder is None else messages.LEASE_S):
                order = messages.decode_order(await self._line.receive())
            try:
                if isinstance(order, messages.Leave):
                    return
                await self._carry_out(order)
            except (MachineError, OSError) as error:
                self._unfit(error)

    async def _carry_out(self, order: messages.Order) -> None:
        if isinstance(order, messages.Ping):
            self._notices.put_nowait(messages.Pong(order.sent, time.perf_counter(), time.time()))
        elif isinstance(order, messages.Survey) and self._survey is None:
            self._survey = order
            self._begin(self._look_round(order))
        elif isinstance(order, messages.Piece) and self._workshop is not None and self._workshop.take(order):
            self._supplied.set()
        elif isinstance(order, messages.Reach):
            self._begin(self._reach(order.targets[:MAX_NODES]))
        elif isinstance(order, messages.Spawn) and self._survey is not None:
            await self._spawn(order, self._survey)
        elif isinstance(order, messages.Kill):
            self._kill((order.node, order.life))
        elif isinstance(order, messages.Relay) and (process := self._nodes.get((order.node, order.life))):
            assert process.stdin is not None
            if not process.stdin.is_closing():
                process.stdin.write(order.data)

    async def _report(self) -> None:
        while True:
            await self._line.send(messages.encode(await self._notices.get()))
            self._room.set()

    def _begin(self, job: Awaitable[None]) -> None:
        async def guarded() -> None:
            try:
                await job
            except (MachineError, OSError) as error:
                self._unfit(error)

        task = asyncio.create_task(guarded())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _unfit(self, error: Exception) -> None:
        remedy = "" if isinstance(error, MachineError) else "Check the space and permissions of its `folder`."
        self._notices.put_nowait(messages.Unfit(str(error).rstrip("."), remedy))

    async def _look_round(self, survey: messages.Survey) -> None:
        terms = self._terms
        if terms.folder is not None:
            workshop = self._workshop = Workshop(terms.folder, survey.run, survey.seat, terms.code, not terms.joined)
            await workshop.open()
            if wanted := workshop.wanted(survey.inputs):
                self._notices.put_nowait(messages.Wanted(wanted))
                await self._supplied.wait()
            await asyncio.to_thread(workshop.lay_out)
        open_files = raise_open_files()
        nodes = min(survey.nodes or os.cpu_count() or 1, MAX_NODES)
        ports = self._ports.hold(survey.address, survey.ports, nodes)
        source = source_hash() if terms.joined else ""
        facts = platform.python_version(), COMPILED, source, nodes, open_files, survey.address, ports
        self._notices.put_nowait(messages.Facts(*facts))

    async def _reach(self, targets: list[tuple[str, int]]) -> None:
        self._notices.put_nowait(messages.Reached(await unreachable(targets)))

    async def _spawn(self, spawn: messages.Spawn, survey: messages.Survey) -> None:
        self._ports.release()
        for key, earlier in list(self._nodes.items()):
            if key[0] == spawn.node:
                self._kill(key)
                while earlier.returncode is None:
                    await asyncio.sleep(0.01)
        workshop = self._workshop
        # In a session of its own, a node does not get the terminal's Ctrl-C, and so can be stopped in order.
        process = self._nodes[spawn.node, spawn.life] = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", *["-S"] * sys.flags.no_site, "-m", self._terms.program),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            cwd=workshop.path if workshop else None,
            env=_environment(workshop is None),
            start_new_session=True,
            pass_fds=[workshop.lock.fileno()] if workshop and workshop.lock and sys.platform != "win32" else (),
            limit=messages.PIECE_BYTES,
        )
        assert process.stdin is not None
        stores = str(workshop.stores) if workshop else spawn.stores
        process.stdin.write(control.framed(control.Berth(survey.credentials, stores, survey.address, survey.ports)))
        self._begin(self._attend(spawn, process))

    async def _attend(self, spawn: messages.Spawn, process: asyncio.subprocess.Process) -> None:
        assert process.stdout is not None
        while True:
            try:
                async with asyncio.timeout(1):
                    data = await process.stdout.read(messages.PIECE_BYTES)
            except TimeoutError:
                if process.returncode is None:
                    continue
                data = b""  # A child of an agent holds the pipe open.
            if not data:
                break
            self._notices.put_nowait(messages.Relay(spawn.node, spawn.life, data))
            while self._notices.qsize() > 16:
                self._room.clear()
                await self._room.wait()
        await _bury(process)
        del self._nodes[spawn.node, spawn.life]
        self._notices.put_nowait(messages.Exited(spawn.node, spawn.life, process.returncode or 0))

    def _kill(self, key: tuple[int, int]) -> None:
        with suppress(KeyError, ProcessLookupError):
            self._nodes[key].kill()


async def _bury(process: asyncio.subprocess.Process) -> None:
    """Waits for its end, but not for its pipes to close."""
    deadline = time.monotonic() + 1
    while process.returncode is None and time.monotonic() < deadline:
        await asyncio.sleep(0.002)
    process._transport.close()  # type: ignore[attr-defined]
    while process.returncode is None:
        await asyncio.sleep(0.002)


def _environment(at_home: bool) -> dict[str, str]:
    """The nodes import what this process imports. But a file that happens to lie here must not hide the run's own."""
    folders = [Path(os.path.abspath(entry)) for entry in sys.path]
    folders = [folder for folder in folders if at_home or folder != Path.cwd() or folder == PACKAGE.parent]
    kept = {name: value for name, value in os.environ.items() if name != "GRIDLOOM_SECRET"}
    return kept | {"PYTHONPATH": os.pathsep.join(map(str, folders))}


def serve_over_pipes(program: str, folder: str) -> None:
    """Runs this process as a steward, on its standard input and output."""

    async def serve() -> None:
        loop = asyncio.get_running_loop()
        reader = asyncio.StreamReader(messages.MAX_BYTES)
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
        pipe, flow = await loop.connect_write_pipe(asyncio.streams.FlowControlMixin, sys.stdout)
        line = FrameStream(reader, asyncio.StreamWriter(pipe, flow, None, loop), messages.MAX_BYTES)
        await Steward(line, Terms(program, Path(folder))).serve()
        os._exit(0)  # Whatever is still unwritten has nobody to go to.

    asyncio.run(serve())
