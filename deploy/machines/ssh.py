"""Connects to a machine over SSH, checks its host key, uploads gridloom and starts the supervisor there."""

from __future__ import annotations

import asyncio
import json
import re
import shlex
import socket
import sys
import warnings
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from gridloom.deploy.addresses import cause_of
from gridloom.deploy.frames import FrameStream
from gridloom.deploy.machines import bootstrap
from gridloom.deploy.machines.bundle import OLDEST_PYTHON, Bundle, bundles_for
from gridloom.deploy.machines.connection import Session
from gridloom.deploy.machines.messages import CHUNK_BYTES, LEASE_S, MAX_BYTES
from gridloom.deploy.machines.spec import Machine, MachineError

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # It uses names that cryptography has deprecated.
    import asyncssh

_CONNECT_S = 10.0
_ANSWER_S = 60.0
_LOADER = "import sys;exec(bytes.fromhex(sys.stdin.buffer.readline().decode()))"


class SshConnector:
    def __init__(self, machine: Machine, program: str, packages: Sequence[str]) -> None:
        self._machine = machine
        self._program = program
        self._packages = packages
        self._bundles: list[Bundle] = []
        self._connection: Any = None

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Session]:
        self._connection = connection = await self._connect()
        forwarding = None
        try:
            await self._check_python()
            found = json.loads((await self._finish(await self._start("describe"))).rpartition(bootstrap.MARK)[2])
            python = found["python"]
            if python["implementation"] != "cpython" or python["system"] not in ("linux", "darwin"):
                problem = f"it has {python['implementation']} on {python['system']}"
                raise MachineError(problem, "A machine needs CPython on Linux or macOS.")
            self._bundles = self._bundles or await asyncio.to_thread(bundles_for, python, self._packages)
            shipped = [await self._upload(bundle) for bundle in self._bundles if bundle.name not in found["bundles"]]
            process = await self._start("supervise", self._program, *(bundle.name for bundle in self._bundles))
            try:
                async with asyncio.timeout(_ANSWER_S):
                    await process.stdout.readuntil(bootstrap.MARK)
            except asyncio.IncompleteReadError:
                await self._finish(process)
                raise
            forwarding = asyncio.create_task(self._forward_stderr(process.stderr))
            address = found["address"] or connection.get_extra_info("peername")[0]
            own = (connection.get_extra_info("sockname") or [""])[0]
            frames = FrameStream(process.stdout, process.stdin, MAX_BYTES)
            yield Session(frames, address, own, shipped_bytes=sum(shipped))
            with suppress(TimeoutError):
                await asyncio.wait_for(forwarding, 2)
        except asyncssh.Error as error:
            raise ConnectionError(error.reason) from None
        finally:
            if forwarding is not None:
                forwarding.cancel()
            connection.abort()

    async def _connect(self) -> Any:
        machine, login = self._machine, self._machine.login
        given = {
            "username": login.user,
            "port": login.port,
            "client_keys": login.identity and [str(login.identity)],
            "known_hosts": login.known_hosts and str(login.known_hosts),
            "config": login.config and [str(login.config)],
        }
        settings: dict[str, Any] = {key: value for key, value in given.items() if value}
        # A key with a passphrase is left to the agent, and nothing ever prompts.
        settings |= {"ignore_encrypted": True, "password_auth": False, "kbdint_auth": False}
        settings |= {"keepalive_interval": LEASE_S / 4, "keepalive_count_max": 4, "agent_forwarding": False}
        words = ["ssh", *(["-p", str(login.port)] if login.port else []), *(["-l", login.user] if login.user else [])]
        by_hand = shlex.join([*words, machine.address])
        try:
            options = await asyncssh.SSHClientConnectionOptions.construct(host=machine.address, **settings)
            if options.known_hosts is None:  # The user's configuration turns the check off.
                settings["known_hosts"] = str(Path.home() / ".ssh" / "known_hosts")
            async with asyncio.timeout(_CONNECT_S):
                return await asyncssh.connect(machine.address, **settings)
        except asyncssh.HostKeyNotVerifiable:
            file = login.known_hosts or "~/.ssh/known_hosts"
            remedy = f"Run `{by_hand}` once, check the fingerprint and accept it. If the key has changed, find out why."
            raise MachineError(f"its host key is not the one in {file}, or is not there", remedy) from None
        except asyncssh.PermissionDenied:
            remedy = f"Make `{by_hand}` work without a password: ssh-copy-id, and ssh-add for a key with a passphrase."
            raise MachineError(f"it accepts none of your keys for the user {options.username}", remedy) from None
        except socket.gaierror:
            raise MachineError("no machine has this name", "Check its spelling, or give its IP address.") from None
        except (ValueError, FileNotFoundError, PermissionError, IsADirectoryError) as error:
            remedy = "Check `identity`, `known_hosts` and your SSH configuration."
            raise MachineError(f"the SSH settings cannot be used ({error})", remedy) from None
        except (OSError, asyncssh.Error) as error:
            cause = cause_of(error) if isinstance(error, OSError) else error.reason
            remedy = f"Check that it is on, that sshd runs there, and that `{by_hand}` works."
            raise MachineError(f"SSH cannot reach it ({cause})", remedy) from None

    async def _check_python(self) -> None:
        python, oldest = self._machine.login.python, ".".join(map(str, OLDEST_PYTHON))
        async with asyncio.timeout(_ANSWER_S):
            done = await self._connection.run(f"{_quoted(python)} -V", stdin=asyncssh.DEVNULL, errors="replace")
        version = re.search(r"^Python ((\d+)\.(\d+)\S*)", f"{done.stdout}\n{done.stderr}", re.MULTILINE)
        remedy = f"Install Python {oldest} or later there, or set `python` to the path of one."
        if version is None:
            output = (done.stderr or done.stdout).strip().rpartition("\n")[2][:200] or f"status {done.exit_status}"
            raise MachineError(f"`{python}` does not run there ({output})", remedy)
        if (int(version[2]), int(version[3])) < OLDEST_PYTHON:
            raise MachineError(f"its `{python}` is Python {version[1]}, which is too old", remedy)

    async def _start(self, verb: str, *arguments: str) -> Any:
        """Runs `bootstrap.py` there without site packages, so that its Python has only what it was sent."""
        words = shlex.join(["-I", "-S", "-c", _LOADER, verb, self._machine.folder, *arguments])
        command = f"exec {_quoted(self._machine.login.python)} {words}"
        process = await self._connection.create_process(command, encoding=None, request_pty=False)
        process.stdin.write(Path(bootstrap.__file__).read_bytes().hex().encode() + b"\n")
        return process

    async def _finish(self, process: Any) -> bytes:
        async with asyncio.timeout(5 * _ANSWER_S):
            done = await process.wait()
        if done.exit_status is None:
            raise ConnectionError("the connection was lost")
        if done.exit_status:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:300]
            remedy = f"Check that {self._machine.folder} can be written and has 200 MB free, or set another `folder`."
            raise MachineError(f"gridloom could not be set up there ({cause})", remedy)
        return bytes(done.stdout)

    async def _upload(self, bundle: Bundle) -> int:
        path = await asyncio.to_thread(bundle.archive)
        process = await self._start("unpack", bundle.name)
        with path.open("rb") as file, suppress(BrokenPipeError):  # Its status tells why it stopped reading.
            while data := file.read(CHUNK_BYTES):
                process.stdin.write(data)
                await process.stdin.drain()
            process.stdin.write_eof()
        await self._finish(process)
        return path.stat().st_size

    async def _forward_stderr(self, stream: Any) -> None:
        """Prints what the machine's agents print, after its name."""
        with suppress(asyncssh.Error, OSError):
            while line := await stream.readline():
                print(f"[{self._machine.name}] {line.decode(errors='replace').rstrip()}", file=sys.stderr)


def _quoted(path: str) -> str:
    return "~/" + shlex.quote(path[2:]) if path.startswith("~/") else shlex.quote(path)
