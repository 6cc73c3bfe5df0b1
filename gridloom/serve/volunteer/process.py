"""Runs a task's process, and kills all that it started when it ends.

uvloop's own subprocesses would inherit the volunteer's open files, and leave children behind if cancelled at the start.
"""

from __future__ import annotations

import asyncio
import os
import signal
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import NamedTuple

import psutil

from gridloom.serve.rpc.codec import STDERR_KEPT

_PIPE_BYTES = 1 << 16


class Outcome(NamedTuple):
    status: int
    stderr: str


async def run_process(command: Sequence[str], folder: Path, limit_s: float) -> Outcome:
    """The process gets only `PATH` of the volunteer's environment, which may hold secrets."""
    loop, stderr = asyncio.get_running_loop(), bytearray()
    env = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(folder), "TMPDIR": str(folder)}
    process = Popen(command, cwd=folder, env=env, start_new_session=True, stdin=DEVNULL, stdout=DEVNULL, stderr=PIPE)
    assert process.stderr is not None
    pipe = process.stderr.fileno()
    os.set_blocking(pipe, False)

    def read_stderr() -> None:
        with suppress(BlockingIOError):
            stderr.extend(chunk := os.read(pipe, _PIPE_BYTES))
            del stderr[:-STDERR_KEPT]
            if not chunk:
                loop.remove_reader(pipe)

    with process, ThreadPoolExecutor(1) as thread:  # Not the shared pool, whose few threads could all be waiting.
        loop.add_reader(pipe, read_stderr)
        try:
            async with asyncio.timeout(limit_s):
                await loop.run_in_executor(thread, process.wait)  # A child that it leaves may keep the pipe open.
        except TimeoutError:
            return Outcome(124, f"gridloom: the application passed the volunteer's time limit of {limit_s:g} s")
        finally:
            loop.remove_reader(pipe)
            _kill_session(process.pid)
        read_stderr()
    return Outcome(process.returncode, stderr.decode(errors="replace").strip())


def _kill_session(leader: int) -> None:
    """launcher.sh gives the program a process group of its own, so killing the leader's group is not enough."""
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
