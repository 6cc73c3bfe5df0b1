"""The one process on a machine that the launcher talks to. It starts the nodes there, and relays their pipes.

It kills them when it loses the launcher. It never restarts one by itself: `launcher/restart.py` decides that.
"""

from __future__ import annotations

import asyncio
import os
import platform
import sys
import time
from collections.abc import Awaitable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gridloom.deploy.frames import FrameStream
from gridloom.deploy.machines import messages
from gridloom.deploy.machines.ports import probe, reserve_ports
from gridloom.deploy.machines.spec import MAX_NODES, MachineError, environment_without_secret
from gridloom.deploy.machines.workdir import Workdir
from gridloom.deploy.package import PACKAGE, source_hash
from gridloom.deploy.usage import raise_open_files
from gridloom.kernel.events.event import COMPILED


@dataclass(frozen=True)
class SupervisorConfig:
    """What a machine's owner decides, not the launcher."""

    program: str
    """The module that a node runs. Its one argument is the folder for its store."""
    folder: Path | None = None
    """For the run's files. None on the launcher's own machine, where they stay where the user has them."""
    joined: bool = False
    """A machine that has joined has a gridloom of its own, which the launcher must check."""
    takes_code: bool = True
    """Whether it takes Python files from the launcher. Otherwise it finds them in `code`."""
    code: Path | None = None
    cores: int | None = None
    """How many of the machine's cores it may use. None is all."""


class Supervisor:
    def __init__(self, frames: FrameStream, config: SupervisorConfig) -> None:
        self.refusal = ""
        """Why this machine cannot take part in the run, if that has been found."""
        self._frames = frames
        self._config = config
        self._state: Literal["new", "setting up", "ready"] = "new"
        self._workdir: Workdir | None = None
        self._inputs_received = asyncio.Event()
        self._reserved_ports = ExitStack()
        self._processes: dict[tuple[int, int], asyncio.subprocess.Process] = {}
        """By node and generation."""
        self._tasks: set[asyncio.Task[None]] = set()

    async def serve(self) -> bool:
        """Returns whether the launcher has said that the run is over. Otherwise it is gone, or cut off."""
        over = False
        try:
            with suppress(*messages.CONNECTION_ERRORS):
                await self._read()
                over = not self.refusal
        finally:
            for key in self._processes:
                self._kill(key)
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            for process in list(self._processes.values()):
                await _reap(process)
            self._reserved_ports.close()
            if self._workdir is not None:
                self._workdir.close(remove=over or not self._workdir.stores.exists())
        return over

    async def _read(self) -> None:
        while True:
            async with asyncio.timeout(None if self._config.folder is None else messages.LEASE_S):
                command = messages.decode_command(await self._frames.receive())
            if isinstance(command, messages.Shutdown):
                self.refusal = command.refusal
                return
            await self._reporting_errors(self._execute(command))

    def _reply(self, reply: messages.Reply) -> None:
        """It does not wait for the launcher to read, or the loss of the launcher could go unnoticed."""
        self._frames.send_nowait(messages.encode(reply))

    async def _execute(self, command: messages.Command) -> None:
        if isinstance(command, messages.Ping):
            self._reply(messages.Pong(command.sent, time.perf_counter(), time.time()))
        elif isinstance(command, messages.SetUp) and self._state == "new":
            self._state = "setting up"
            self._in_background(self._set_up(command))
        elif isinstance(command, messages.FileChunk) and self._workdir and self._workdir.add_chunk(command):
            self._inputs_received.set()
        elif isinstance(command, messages.Probe):
            self._in_background(self._probe(command.targets[:MAX_NODES]))
        elif isinstance(command, messages.Spawn) and self._state == "ready":
            await self._spawn(command)
        elif isinstance(command, messages.Kill):
            self._kill((command.node, command.generation))
        elif isinstance(command, messages.Relay):
            process = self._processes.get((command.node, command.generation))
            if process and process.stdin and not process.stdin.is_closing():
                process.stdin.write(command.data)

    async def _reporting_errors(self, job: Awaitable[None]) -> None:
        try:
            await job
        except (MachineError, OSError) as error:
            remedy = "" if isinstance(error, MachineError) else "Check the space and permissions of its `folder`."
            self._reply(messages.MachineFailed(str(error).rstrip("."), remedy))

    def _in_background(self, job: Awaitable[None]) -> None:
        task = asyncio.create_task(self._reporting_errors(job))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _set_up(self, setup: messages.SetUp) -> None:
        config = self._config
        if config.folder is not None:
            workdir = self._workdir = Workdir(config.folder, setup.run, setup.machine, config.code, config.takes_code)
            await workdir.open()
            if missing := workdir.missing_inputs(setup.inputs):
                self._reply(messages.FilesWanted(missing))
                await self._inputs_received.wait()
            await asyncio.to_thread(workdir.copy_inputs)
        open_files = raise_open_files()
        nodes = min(setup.nodes or config.cores or os.cpu_count() or 1, MAX_NODES)
        ports = reserve_ports(self._reserved_ports, setup.address, setup.ports, nodes)
        software = platform.python_version(), COMPILED, source_hash() if config.joined else ""
        self._reply(messages.MachineInfo(*software, nodes, open_files, ports))
        self._state = "ready"

    async def _probe(self, targets: list[tuple[str, int]]) -> None:
        self._reply(messages.ProbeResult(await asyncio.gather(*(probe(*target) for target in targets))))

    async def _spawn(self, spawn: messages.Spawn) -> None:
        self._reserved_ports.close()
        for key, earlier in list(self._processes.items()):
            if key[0] == spawn.node:
                self._kill(key)
                while earlier.returncode is None:
                    await asyncio.sleep(0.01)
        workdir = self._workdir
        if workdir:
            workdir.prepare_store(spawn.node, spawn.generation, spawn.store_generation)
        stores = workdir.stores if workdir else spawn.stores
        # In a session of its own, a node does not get the terminal's Ctrl-C, and so can be stopped in order.
        process = self._processes[spawn.node, spawn.generation] = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", *["-S"] * sys.flags.no_site, "-m", self._config.program, stores),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            cwd=workdir.path if workdir else None,
            env=_environment(local=workdir is None),
            start_new_session=True,
            pass_fds=[workdir.lock.fileno()] if workdir and workdir.lock and sys.platform != "win32" else (),
            limit=messages.CHUNK_BYTES,
        )
        self._in_background(self._relay_output(spawn, process))

    async def _relay_output(self, spawn: messages.Spawn, process: asyncio.subprocess.Process) -> None:
        assert process.stdout is not None
        while True:
            try:
                async with asyncio.timeout(1):
                    data = await process.stdout.read(messages.CHUNK_BYTES)
            except TimeoutError:
                if process.returncode is None:
                    continue
                data = b""  # A child of an agent holds the pipe open.
            if not data:
                break
            await self._frames.send(messages.encode(messages.Relay(spawn.node, spawn.generation, data)))
        await _reap(process)
        del self._processes[spawn.node, spawn.generation]
        self._reply(messages.Exited(spawn.node, spawn.generation, process.returncode or 0))

    def _kill(self, key: tuple[int, int]) -> None:
        with suppress(KeyError, ProcessLookupError):
            self._processes[key].kill()


async def _reap(process: asyncio.subprocess.Process) -> None:
    """Waits for the process to end, but not for its pipes to close, as `wait` would."""
    deadline = time.monotonic() + 1
    while process.returncode is None and time.monotonic() < deadline:
        await asyncio.sleep(0.002)
    process._transport.close()  # type: ignore[attr-defined]
    while process.returncode is None:
        await asyncio.sleep(0.002)


def _environment(local: bool) -> dict[str, str]:
    """Nodes get this process's import path. Elsewhere not its working folder, whose files could hide the run's own."""
    folders = [Path(os.path.abspath(entry)) for entry in sys.path]
    folders = [folder for folder in folders if local or folder != Path.cwd() or folder == PACKAGE.parent]
    return environment_without_secret() | {"PYTHONPATH": os.pathsep.join(map(str, folders))}


def serve_over_pipes(program: str, folder: Path) -> None:
    """Runs this process as a supervisor, on its standard input and output."""

    async def serve() -> None:
        loop = asyncio.get_running_loop()
        reader = asyncio.StreamReader(messages.MAX_BYTES)
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
        pipe, flow = await loop.connect_write_pipe(asyncio.streams.FlowControlMixin, sys.stdout)
        frames = FrameStream(reader, asyncio.StreamWriter(pipe, flow, None, loop), messages.MAX_BYTES)
        await Supervisor(frames, SupervisorConfig(program, folder)).serve()
        os._exit(0)  # Nobody is left to read what is still unwritten.

    asyncio.run(serve())
