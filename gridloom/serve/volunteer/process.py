"""One run of a real application."""

from __future__ import annotations

import asyncio
import os
import signal
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, Popen

import psutil

from gridloom.serve.markup import STDERR_KEPT

_PIPE_BYTES = 1 << 16


async def run(command: Sequence[str], folder: Path, limit_s: float) -> tuple[int, str]:
    """Its status and the end of its standard error. However this ends, so does all that the program started.

    Of the volunteer's environment, which may hold secrets, it sees only `PATH`.
    """
    loop, said, ended = asyncio.get_running_loop(), bytearray(), asyncio.Event()
    environment = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(folder), "TMPDIR": str(folder)}
    pipe, its_end = os.pipe()
    os.set_blocking(pipe, False)

    def hear() -> None:
        with suppress(BlockingIOError):
            said.extend(chunk := os.read(pipe, _PIPE_BYTES))
            del said[:-STDERR_KEPT]
            if not chunk:
                loop.remove_reader(pipe)
                ended.set()

    try:
        try:
            streams = {"stdin": DEVNULL, "stdout": DEVNULL, "stderr": its_end}
            process = Popen(command, cwd=folder, env=environment, start_new_session=True, **streams)  # type: ignore[call-overload]
        finally:
            os.close(its_end)
        loop.add_reader(pipe, hear)
        try:
            async with asyncio.timeout(limit_s):
                await _exit_of(process, ended)
        except TimeoutError:
            return 124, f"gridloom: the application passed the volunteer's time limit of {limit_s:g} s"
        finally:
            _kill_session(process.pid)
            process.wait()
        hear()
        return process.returncode, said.decode(errors="replace").strip()
    finally:
        loop.remove_reader(pipe)
        os.close(pipe)


async def _exit_of(process: Popen[bytes], hint: asyncio.Event) -> None:
    """The end of its standard error is only a hint, since a child that it leaves behind holds that open."""
    while process.poll() is None:
        with suppress(TimeoutError):
            await asyncio.wait_for(hint.wait(), 0.5)
            await asyncio.sleep(0.005)


def _kill_session(leader: int) -> None:
    """The launcher gives the program a process group of its own, so the leader's group is not enough."""
    killed: set[int] = set()
    while members := {pid for pid in psutil.pids() if _session_of(pid) == leader} - killed:
        killed |= members
        for pid in members:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)


def _session_of(pid: int) -> int | None:
    try:
        return os.getsid(pid)
    except OSError:
        return None
