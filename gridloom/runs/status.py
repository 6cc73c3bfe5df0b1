"""The state of a run, as `ps`, `attach`, `ctl status` and the dashboard give it.

A run keeps `status.json` up to date, and holds a lock on `status.lock`. The system releases the lock however the
process ends, so a run that was killed is told from one that is only slow.
"""

from __future__ import annotations

import os
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Literal

import msgspec

from gridloom.model.errors import InputError
from gridloom.model.units import format_time
from gridloom.runs.stored import read_summary

FILE, _LOCK = "status.json", "status.lock"
STALLED_S = 5.0
"""The wall seconds for which a run's clock must stand still before the run counts as stalled."""
_WRITE_S = 0.5

State = Literal["starting", "running", "paused", "stalled", "finishing", "ended", "failed", "interrupted", "killed"]
_OVER = "ended", "failed", "interrupted", "killed"


class RunStatus(msgspec.Struct):
    state: State
    scenario: str
    mode: str
    model_s: float = 0.0
    progress: str = ""
    """How far it has come and the time left, in words."""
    part_done: float | None = None
    error: str | None = None
    machine: str | None = None
    pid: int | None = None
    started_unix_s: float | None = None
    moved_unix_s: float | None = None
    """When its clock last moved, or its state last changed."""

    @property
    def going(self) -> bool:
        return self.state not in _OVER

    def describe(self) -> str:
        at = f"at {format_time(self.model_s)} of model time"
        if self.state == "stalled" and self.moved_unix_s is not None:
            return f"stalled {at}: its clock has stood still for {format_time(round(time.time() - self.moved_unix_s))}"
        if self.state == "killed":
            return f"killed {at} or soon after, with no summary"
        return "starting" if self.state == "starting" else f"{self.state} {at}"


class StatusWriter:
    """For the block of a `with`. An exception that leaves the block is recorded as the run's end."""

    def __init__(self, folder: Path, scenario: str, mode: str) -> None:
        self._folder = folder.absolute()
        self.status = RunStatus("starting", scenario, mode, machine=socket.gethostname(), pid=os.getpid())
        self.status.started_unix_s = time.time()
        self._written = 0.0

    def __enter__(self) -> StatusWriter:
        self._lock = (self._folder / _LOCK).open("wb")
        _lock(self._lock, exclusive=True)
        self.set_state("starting")
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._lock:
            if self.status.going and isinstance(error, KeyboardInterrupt):
                self.set_state("interrupted")
            elif self.status.going:
                self.set_state("failed", f"{type(error).__name__}: {error}")
        (self._folder / _LOCK).unlink(missing_ok=True)

    def is_due(self, model_s: float) -> bool:
        """Whether the clock has moved, and it is time to `advance`."""
        status = self.status
        return model_s > status.model_s and (status.state == "starting" or time.monotonic() > self._written + _WRITE_S)

    def advance(self, model_s: float, part_done: float | None, progress: str) -> None:
        status = self.status
        status.model_s, status.part_done, status.progress = model_s, part_done, progress
        self.set_state("running" if status.state == "starting" else status.state)

    def set_state(self, state: State, error: str | None = None) -> None:
        status, draft = self.status, self._folder / "status.draft"
        status.state, status.moved_unix_s, self._written = state, time.time(), time.monotonic()
        status.error = error and error.encode(errors="backslashreplace").decode()
        if not status.going:
            status.progress, status.part_done = "", None
        with suppress(OSError):  # A full disk is reported with the table or the summary that it hits.
            draft.write_bytes(msgspec.json.encode(status) + b"\n")
            draft.replace(self._folder / FILE)


def read_status(folder: Path) -> RunStatus:
    """Raises `InputError` unless it is the folder of a run."""
    status = _recorded(folder)
    if status is not None and status.going and not _is_locked(folder / _LOCK):
        status = _recorded(folder)  # It may have ended just now.
        if status is not None and status.going:
            summarized = _from_summary(folder)
            return msgspec.structs.replace(status, state=summarized.state, error=summarized.error, progress="")
    if status is None:
        return _from_summary(folder)
    if status.state == "running" and time.time() - (status.moved_unix_s or 0.0) > STALLED_S:
        status.state = "stalled"
    return status


def _recorded(folder: Path) -> RunStatus | None:
    try:
        return msgspec.json.decode((folder / FILE).read_bytes(), type=RunStatus)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        return None


def _from_summary(folder: Path) -> RunStatus:
    """The state of a run whose process is gone."""
    remedy = "Name a folder that `gridloom ps` lists."
    if not (folder / "summary.json").is_file():
        raise InputError("this is not a run folder" if folder.exists() else "there is no such run", remedy, folder)
    summary: dict[str, Any] = read_summary(folder)
    if "study" in summary or not {"scenario", "mode"} <= summary.keys():
        raise InputError("this is not the folder of a single run", remedy, folder)
    status = RunStatus("killed", summary["scenario"], summary["mode"], summary.get("end_s", 0.0))
    if error := summary.get("error"):
        status.state, status.error = "failed", f"{error.get('agent') or 'the run'} failed: {error['text']}"
    elif "timing" in summary:
        status.state = "ended" if summary["complete"] else "interrupted"
    return status


def _is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return not _lock(file, exclusive=False)
    except FileNotFoundError:
        return False


def _lock(file: IO[bytes], exclusive: bool) -> bool:
    """False also where there are no locks. Readers share theirs, which `filelock` cannot do."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        fcntl.flock(file, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except OSError:
        return False
    return True
