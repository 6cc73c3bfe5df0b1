"""A machine's supervisor, with the test as its launcher."""

import asyncio
import socket
from pathlib import Path

import pytest

from gridloom.deploy.addresses import LOOPBACK
from gridloom.deploy.frames import FrameStream
from gridloom.deploy.machines import messages
from gridloom.deploy.machines.supervisor import Supervisor, SupervisorConfig

PROGRAMS = {
    "says_its_folder": "import sys; print(sys.argv[1], end='')",
    "never_stops": "import sys\nwhile True: sys.stdout.write('x' * 65536)",
}


class Launcher:
    def __init__(self, program):
        self.config = SupervisorConfig(program, Path("work").absolute())

    async def __aenter__(self):
        self.near, self.far = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
        self.frames = FrameStream(*self.near, messages.MAX_BYTES)
        supervisor = Supervisor(FrameStream(*self.far, messages.MAX_BYTES), self.config)
        self.serving = asyncio.create_task(supervisor.serve())
        return self

    async def __aexit__(self, *error):
        self.near[1].transport.abort()
        await self.serving
        self.far[1].transport.abort()

    async def ask(self, command):
        await self.frames.send(messages.encode(command))
        return messages.decode_reply(await asyncio.wait_for(self.frames.receive(), 30))

    async def set_up(self, run):
        return await self.ask(messages.SetUp(run, 0, LOOPBACK, [0], 1, []))


@pytest.fixture(autouse=True)
def programs(monkeypatch):
    Path("programs").mkdir()
    for name, text in PROGRAMS.items():
        Path("programs", f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(Path("programs").absolute())


async def test_stores_stay_in_the_machines_own_folder():
    async with Launcher("says_its_folder") as launcher:
        await launcher.set_up("12345678")
        reply = await launcher.ask(messages.Spawn(0, 0, "elsewhere"))
    assert Path(reply.data.decode()) == Path("work/runs/12345678-0/stores").absolute()


async def test_no_node_starts_after_the_set_up_has_failed(monkeypatch):
    started = []
    monkeypatch.setattr(asyncio, "create_subprocess_exec", lambda *command, **options: started.append(command))
    async with Launcher("says_its_folder") as launcher:
        assert "not allowed" in (await launcher.set_up("no run")).problem
        await launcher.frames.send(messages.encode(messages.Spawn(0, 0, "elsewhere")))
        assert isinstance(await launcher.ask(messages.Ping(0.0)), messages.Pong)
    assert started == []


async def test_a_launcher_that_stops_reading_costs_little_memory_and_loses_its_lease(monkeypatch):
    async with Launcher("never_stops") as launcher:
        await launcher.set_up("12345678")
        await launcher.ask(messages.Spawn(0, 0, ""))
        monkeypatch.setattr(messages, "LEASE_S", 0.5)
        await launcher.frames.send(messages.encode(messages.Ping(0.0)))
        assert await asyncio.wait_for(launcher.serving, 30) is False
        assert launcher.far[1].transport.get_write_buffer_size() < 2 * messages.CHUNK_BYTES
