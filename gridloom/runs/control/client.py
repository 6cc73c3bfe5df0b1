"""`gridloom.Control`."""

from __future__ import annotations

import json
import os
import signal
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from gridloom.deploy.frames import FrameDecoder, with_length
from gridloom.model.errors import InputError
from gridloom.runs.control import requests

if TYPE_CHECKING:
    from gridloom.runs.status import RunStatus

_RETRY_S = 0.05
_START_S = 60.0
"""How long a run that is starting may take to open its socket."""


class _NoSocket(InputError):
    """The run is over, or virtual, or on another machine."""


class Control:
    """Steers the live run that is writing a folder. See docs/control.md.

    Each method returns what `gridloom ctl --json` prints. A request that is refused raises `InputError`, and has
    changed nothing. For an action, `time_s` is the model time at which it takes effect.
    """

    def __init__(self, run: str | os.PathLike[str]) -> None:
        self.folder = Path(run).absolute()

    def status(self) -> dict[str, Any]:
        """The run's `state` and `time_s`; while it can be steered, also its pace, faults and nodes."""
        try:
            return self._call(requests.Status())
        except _NoSocket:
            status = self._recorded_status()
            return {"state": status.state, "time_s": status.model_s}

    def fault(self, fault: Mapping[str, Any]) -> dict[str, Any]:
        """Adds a `[[faults]]` table. Its `at` is a model time, and by default the present."""
        return self._call(requests.Fault(dict(fault)))

    def heal(self, hosts: str | Sequence[str] = ()) -> dict[str, Any]:
        """Ends the faults that have begun, and their repeats: all of them, or those on the hosts of these globs."""
        return self._call(requests.Heal(_listed(hosts)))

    def add_hosts(
        self, count: int, keys: Mapping[str, Any] = {}, *, to: str | None = None, name: str | None = None
    ) -> dict[str, Any]:
        """Adds hosts to a group, by default the largest. They have its keys, except for those given."""
        return self._call(requests.AddHosts(count, to, name, dict(keys)))

    def submit(self, keys: Mapping[str, Any], *, name: str | None = None) -> dict[str, Any]:
        """Adds jobs to the `[workload]`, with the keys of a `[workload.later.NAME]`."""
        return self._call(requests.Submit(name, dict(keys), os.getcwd()))

    def state(self, agent: str) -> dict[str, Any]:
        """The attributes and the store of the agent with this address, or of a host's only agent."""
        return self._call(requests.State(agent))

    def where(self, hosts: str) -> list[dict[str, Any]]:
        """The machine, node and agents of each host that matches a glob."""
        return list(self._call(requests.Where(hosts)))  # type: ignore[arg-type]

    def logs(self, hosts: str | Sequence[str], *, follow: bool = False) -> Iterator[dict[str, Any]]:
        """The lines of `trace.jsonl` for these globs. With `follow`, their events from now until the run ends."""
        if not follow:
            return self._traced(_listed(hosts))
        batches = self._replies(requests.Logs(_listed(hosts)))
        next(batches, None)  # A wrong glob is refused here.
        return (line for batch in batches for line in json.loads(batch))

    def speedup(self, factor: float | str) -> dict[str, Any]:
        """From now on, lets up to so many model seconds pass in a second."""
        return self._call(requests.Speedup(factor))

    def pause(self) -> dict[str, Any]:
        """Holds the clock. All else can still be done."""
        return self._call(requests.Pause())

    def resume(self) -> dict[str, Any]:
        return self._call(requests.Resume())

    def stop(self) -> dict[str, Any]:
        """Makes the present the run's duration, and waits for its summary. A virtual run is interrupted."""
        try:
            answer = self._call(requests.Stop())
        except _NoSocket:
            status = self._recorded_status()
            if not (status.going and status.mode == "virtual" and status.pid and _is_here(status)):
                raise
            self._interrupt(status.pid)
            answer = {"action": "stop", "warnings": ["a virtual run can only be interrupted, so it is not complete."]}
        while (status := self._recorded_status()).going:
            time.sleep(_RETRY_S)
        return {"time_s": status.model_s} | answer | {"state": status.state, "error": status.error}

    def __repr__(self) -> str:
        return f"Control({str(self.folder)!r})"

    def _call(self, request: requests.Request) -> dict[str, Any]:
        with closing(self._replies(request)) as replies:  # type: ignore[type-var]
            answer: dict[str, Any] | None = next(replies, None)
        if answer is None:
            raise _NoSocket("the run ended before it answered", file=self.folder)
        return answer

    def _replies(self, request: requests.Request) -> Iterator[Any]:
        frame, decoder = _encoded(request), FrameDecoder(requests.Reply | None)
        connection, token = self._connect()
        with connection:
            try:
                connection.sendall(token.encode().ljust(requests.TOKEN_BYTES) + frame)
                while data := connection.recv(1 << 16):
                    for reply in filter(None, decoder.feed(data)):
                        if reply.refusal is not None:
                            problem, remedy, file, place = reply.refusal
                            raise InputError(problem, remedy, file, place=place)
                        yield reply.value
            except ConnectionError:
                return

    def _connect(self) -> tuple[socket.socket, str]:
        deadline = time.monotonic() + _START_S
        while True:
            if access := self._access():
                connection = socket.socket(socket.AF_UNIX)
                if not connection.connect_ex(access.socket):
                    return connection, access.token
                connection.close()
            status = self._recorded_status()
            may_open = status.mode != "virtual" and status.state == "starting" and time.monotonic() < deadline
            if not may_open and access == self._access():
                raise _NoSocket(*_why_not(status), self.folder)
            time.sleep(_RETRY_S)

    def _access(self) -> requests.Access | None:
        file = self.folder / requests.FILE
        try:
            return msgspec.json.decode(file.read_bytes(), type=requests.Access)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except PermissionError:
            raise InputError("only the user who started the run can steer it", file=file) from None
        except (OSError, ValueError):
            raise InputError(
                "this is not the file that the run wrote, so the run cannot be steered", file=file
            ) from None

    def _recorded_status(self) -> RunStatus:
        from gridloom.runs.status import read_status

        return read_status(self.folder)

    def _interrupt(self, pid: int) -> None:
        try:
            os.kill(pid, signal.SIGTERM)
        except PermissionError:
            raise InputError("only the user who started the run can stop it", file=self.folder) from None

    def _traced(self, globs: list[str]) -> Iterator[dict[str, Any]]:
        self._recorded_status()
        if not (file := self.folder / "trace.jsonl").is_file():
            raise InputError("the run keeps no trace", "Follow it with -f, or start it with --trace.", self.folder)

        def lines() -> Iterator[dict[str, Any]]:
            with file.open("rb") as trace:
                whole = (json.loads(line) for line in trace if line.endswith(b"\n"))
                yield from (line for line in whole if any(fnmatchcase(line["host"], glob) for glob in globs))

        return lines()


def _encoded(request: requests.Request) -> bytes:
    try:
        data = msgspec.msgpack.encode(request, enc_hook=_plain)
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"the request cannot be sent ({error})", "Give numbers, texts, lists and tables.") from None
    if len(data) > requests.MAX_REQUEST_BYTES:
        raise InputError(f"the request has over {requests.MAX_REQUEST_BYTES:,} bytes", "Name hosts by globs.")
    return with_length(data)


def _plain(value: Any) -> object:
    if type(value).__module__ == "numpy":
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else os.fspath(value)


def _listed(globs: str | Sequence[str]) -> list[str]:
    return [globs] if isinstance(globs, str) else list(globs)


def _is_here(status: RunStatus) -> bool:
    return status.machine == socket.gethostname()


def _why_not(status: RunStatus) -> tuple[str, str]:
    if not status.going or status.state == "finishing":
        return f"the run is over: {status.describe()}", ""
    if status.mode == "virtual":
        return "a run on the virtual clock cannot be steered", "Run it with --live, or use gridloom.Simulation."
    if not _is_here(status):
        return f"the run's launcher is on {status.machine}", "Run this there."
    return f"the run's socket or its {requests.FILE} is gone, so it cannot be steered", ""
