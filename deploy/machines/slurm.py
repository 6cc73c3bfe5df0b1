"""Asks Slurm for machines: one `srun`, with a task on each compute node that joins the launcher.

The job has a `JoinServer` and a secret of its own. The secret reaches the tasks on their standard input.
"""

from __future__ import annotations

import asyncio
import json
import os
import re
import secrets
import shutil
import sys
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

from gridloom.deploy.machines.join import JoinServer
from gridloom.deploy.machines.spec import JoinSpec, Machine, MachineError, SlurmSpec, environment_without_secret
from gridloom.model.units import counted, format_time

JOIN_S = 300.0
"""How long the tasks have to join, once the first has started."""
_TASK = "gridloom.deploy.machines.slurm_task"
_EXIT_S = 5.0
_CANCEL_S = 40.0
_EXEC_TIED_TO_PARENT = """
import ctypes, os, signal, sys
signal.signal(signal.SIGTERM, signal.SIG_DFL)
ctypes.CDLL(None).prctl(1, signal.SIGTERM)  # PR_SET_PDEATHSIG
if os.getppid() == int(sys.argv[1]):
    os.execv(sys.argv[2], sys.argv[2:])
"""
"""Linux then sends srun a SIGTERM however the launcher ends, and srun cancels its job, queued or running."""


class SlurmJob:
    def __init__(
        self, spec: SlurmSpec, places: Sequence[Machine], program: str, names_in_use: Callable[[], set[str]]
    ) -> None:
        self.failure = ""
        """Why the job gives no machines, or no longer does."""
        self._spec, self._places, self._program = spec, places, program
        self._secret = secrets.token_hex(24)
        self.server = JoinServer(JoinSpec(spec.address, spec.port, self._secret, JOIN_S, JOIN_S), names_in_use)
        self._srun: asyncio.subprocess.Process | None = None
        self._watching: asyncio.Task[None] | None = None
        self._started = False
        self._last_lines: deque[str] = deque(maxlen=4)

    async def submit(self) -> None:
        """`server` must be open."""
        if (srun := shutil.which("srun")) is None:
            raise MachineError("there is no `srun` here", "Start the run on a machine from which you can submit jobs.")
        command = [srun, *self._options(), "--", self._spec.python, "-P", "-m", _TASK]
        self._srun = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-S", "-c", _EXEC_TIED_TO_PARENT, str(os.getpid()), *command),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            env=environment_without_secret(),
            start_new_session=True,  # Ctrl-C is for the launcher, which stops the nodes in order.
        )
        assert self._srun.stdin is not None
        launcher = {"address": self._spec.address, "port": self.server.port, "secret": self._secret, "wait_s": JOIN_S}
        order = {"launcher": launcher, "program": self._program, "folder": self._spec.folder}
        self._srun.stdin.write(json.dumps(order).encode() + b"\n")
        self._srun.stdin.close()
        self._watching = asyncio.create_task(self._watch(self._srun))

    async def release(self, orderly: bool) -> None:
        """Frees the allocation. If the tasks have been told to end, the job first gets time to complete."""
        if self._srun is None or self._watching is None:
            return
        for wait_s, end in (
            (_EXIT_S * (orderly and self._started), self._srun.terminate),
            (_CANCEL_S, self._srun.kill),
        ):
            await asyncio.wait([self._watching], timeout=wait_s)
            with suppress(ProcessLookupError):
                end()
        await self._srun.wait()

    def _options(self) -> list[str]:
        """In an allocation, srun starts a step there, which the allocation's number of tasks must not shape."""
        least, greatest, nodes = self._places[0].least, len(self._places), self._places[0].nodes
        if job := os.environ.get("SLURM_JOB_ID"):
            held = int(os.environ.get("SLURM_JOB_NUM_NODES") or least)
            if held < least:
                problem = (
                    f"this runs in Slurm's job {job}, which has {counted(held, 'machine')}, and the fleet needs {least}"
                )
                raise MachineError(problem, "Ask for more with --nodes, or lower `slurm` in the fleet file.")
            count = min(held, greatest)
            size = [f"--nodes={count}", f"--ntasks={count}", "--ntasks-per-node=1", "--overlap", "--cpu-bind=none"]
        else:  # With a number of tasks for each machine, srun would take only the least number of machines.
            size = [*self._spec.job_options, f"--nodes={least}-{greatest}"]
        defaults = ["--job-name=gridloom", *([f"--cpus-per-task={nodes}"] if nodes else [])]
        survive = ["--no-kill", "--kill-on-bad-exit=0", "--wait=0"]  # The loss of one machine ends no other.
        streams = ["--input=all", "--output=all", "--error=all", "--export=ALL"]
        return [*defaults, *self._spec.options, "--mpi=none", *size, *survive, *streams]

    async def _watch(self, srun: asyncio.subprocess.Process) -> None:
        limit = asyncio.get_running_loop().call_later(self._spec.wait_s, self._give_up)
        await asyncio.gather(_each_line(srun.stdout, self._on_output), _each_line(srun.stderr, self._on_error))
        status = await srun.wait()
        limit.cancel()
        if self._started:
            text = "Slurm's job has ended. If it reached its time limit, raise `slurm.time`"
        else:
            text = "Slurm started no machine. Check [slurm] in the fleet file"
        said = "".join(f"\n  {line}" for line in self._last_lines)
        self.failure = self.failure or f"{text}. srun ended with status {status}{':' if said else '.'}{said}"

    def _give_up(self) -> None:
        if not self._started:
            remedy = "Ask for less, or raise `slurm.wait`."
            self.failure = f"Slurm did not start the job within {format_time(self._spec.wait_s)}. {remedy}"

    def _on_output(self, line: str) -> None:
        if not (started := re.search(r"gridloom: one of (\d+) tasks$", line)):
            self._on_error(line)
        elif not self._started:
            self._started = True
            self._last_lines.clear()
            self.server.expect(int(started[1]))

    def _on_error(self, line: str) -> None:
        """Slurm's messages, and what agents print."""
        self._last_lines.append(line[:300])
        with suppress(OSError):
            print(line, file=sys.stderr, flush=True)


async def _each_line(stream: asyncio.StreamReader | None, take: Callable[[str], None]) -> None:
    while stream is not None and not stream.at_eof():
        with suppress(ValueError):  # A line that is too long is dropped.
            if line := (await stream.readline()).decode(errors="replace").rstrip():
                take(line)
