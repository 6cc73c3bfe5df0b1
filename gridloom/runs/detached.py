"""Runs that outlive their terminal: starting one, finding it again and following it."""

from __future__ import annotations

import codecs
import hashlib
import io
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gridloom.deploy.metrics import runtime
from gridloom.deploy.metrics.history import FILE as HISTORY_FILE
from gridloom.deploy.metrics.history import History
from gridloom.model.errors import InputError
from gridloom.protocol.figures.prometheus import MODEL_TIME, PREFIX, RUN_SERIES
from gridloom.runs.collection.progress import ProgressDisplay
from gridloom.runs.runner import ON_DETACHED_FOLDER
from gridloom.runs.status import RunStatus, read_status

LOG = "run.log"
_POLL_S = 0.05
_LOG_TAIL_BYTES = 10_000


class Detached:
    """The process of a detached run, as the command that started it sees it."""

    def __init__(self, pid: int, output: int, pipe: int) -> None:
        self.folder: Path | None = None
        self._pid, self._pipe = pid, pipe
        self._output = _Follower(output)
        self._interrupted = False

    def wait_until_started(self) -> int | None:
        """Shows its output meanwhile, and passes Ctrl-C on. Returns its exit status if it has exited by then."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._interrupt)
        while True:
            exited, status = os.waitpid(self._pid, os.WNOHANG)
            self._learn_folder()
            started = self.folder is not None and read_status(self.folder).state in ("running", "paused", "stalled")
            self._output.show_new()
            if exited or (started and not self._interrupted):
                return os.waitstatus_to_exitcode(status) if exited else None
            time.sleep(_POLL_S)

    def _interrupt(self, number: int, frame: object) -> None:
        self._interrupted = True
        with suppress(ProcessLookupError):
            os.kill(self._pid, signal.SIGINT)

    def _learn_folder(self) -> None:
        with suppress(BlockingIOError):
            if self.folder is None and (path := os.read(self._pipe, 1 << 16)):
                self.folder = Path(os.fsdecode(path))
                self._output.file = os.open(self.folder / LOG, os.O_RDONLY)


def detach() -> Detached | None:
    """Forks. The child gets None, has no terminal, and is to make the run, whose folder gets all that it prints."""
    if sys.platform == "win32":
        raise InputError("a run cannot be detached on Windows", "Leave it out.", place="--detach")
    with tempfile.TemporaryFile("a+b") as early:  # There is no folder until the input and the fleet have passed.
        output = os.dup(early.fileno())
    reading, writing = os.pipe()
    sys.stdout.flush()
    if pid := os.fork():
        os.close(writing)
        os.set_blocking(reading, False)
        return Detached(pid, output, reading)

    def move_output_to(folder: Path) -> None:
        with (folder / LOG).open("ab", buffering=0) as log:
            log.write(os.pread(output, os.fstat(output).st_size, 0))
            _print_to(log.fileno())
        _register(folder.resolve())
        with suppress(BrokenPipeError):
            os.write(writing, os.fsencode(folder))

    os.setsid()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    os.close(reading)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
    with open(os.devnull, "rb") as null:
        os.dup2(null.fileno(), 0)
    _print_to(output)
    ON_DETACHED_FOLDER.set(move_output_to)
    return None


def _print_to(file: int) -> None:
    os.dup2(file, 1)
    os.dup2(file, 2)


class _Follower:
    """Copies a growing file to standard error."""

    def __init__(self, file: int, offset: int = 0) -> None:
        self.file = file
        self._offset = offset
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode

    def show_new(self) -> None:
        size = os.fstat(self.file).st_size
        while self._offset < size and (data := os.pread(self.file, 1 << 20, self._offset)):
            self._offset += len(data)
            print(self._decode(data), end="", file=sys.stderr, flush=True)


def follow(folder: Path) -> RunStatus:
    """Shows the end of a run's log, then what is added to it and the run's progress, until the run is over."""
    status, log = read_status(folder), None
    if (folder / LOG).is_file():
        file = os.open(folder / LOG, os.O_RDONLY)
        skipped = max(0, os.fstat(file).st_size - _LOG_TAIL_BYTES)
        if skipped:
            print(f"Earlier lines are in {folder / LOG}", file=sys.stderr)
            skipped += os.pread(file, _LOG_TAIL_BYTES, skipped).find(b"\n") + 1
        log = _Follower(file, skipped)
    with ProgressDisplay() as display:
        shown = ""
        while True:
            if log is not None:
                log.show_new()
            if not status.going:
                return status
            if status.state != shown or display.is_due():
                display.show(status.part_done, status.progress if status.state == "running" else status.describe())
            shown = status.state
            time.sleep(2 * _POLL_S)
            status = read_status(folder)


def _registry() -> Path:
    """Has a link to the folder of each detached run, so that `ps` finds them from any working folder."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state", "gridloom", "detached")


def _register(folder: Path) -> None:
    try:
        _registry().mkdir(parents=True, exist_ok=True)
        for link in _registry().iterdir():
            if link.is_symlink() and not os.path.exists(link):
                link.unlink(missing_ok=True)
        with suppress(FileExistsError):
            (_registry() / hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]).symlink_to(folder)
    except (OSError, RuntimeError) as error:
        print(f"warning: `gridloom ps` may list this run only if you name its folder: {error}", file=sys.stderr)


def find_runs(places: Sequence[Path] = ()) -> list[tuple[Path, RunStatus]]:
    """The runs at or in those places, newest first. By default: the detached ones, and those in `.` and `runs/`."""
    found: dict[Path, RunStatus] = {}
    for place in places or (Path(), Path("runs"), _registry()):
        within = {} if (place / "summary.json").exists() and places else dict(_runs_in(place))
        found |= within or ({place.resolve(): read_status(place)} if places else {})
    return sorted(found.items(), key=lambda run: -(run[1].started_unix_s or (run[0] / "summary.json").stat().st_mtime))


def _runs_in(place: Path) -> Iterator[tuple[Path, RunStatus]]:
    for folder in place.glob("*"):
        with suppress(InputError, OSError):
            yield folder.resolve(), read_status(folder)


def figures_so_far(folder: Path) -> dict[str, Any] | None:
    """The latest values of the systems' series and of the nodes' counters, summed. None before the first sample."""
    values = History(folder).latest() if (folder / HISTORY_FILE).is_file() else {}
    if not values:
        return None
    series: dict[str, dict[str, float]] = {}
    for (name, labels), value in sorted(values.items()):
        name = name.removeprefix(PREFIX)
        of_node = name.startswith(f"{runtime.SECTION}_")
        if name not in RUN_SERIES and (name.endswith("_total") or not of_node):
            own, key = series.setdefault(name, {}), "" if of_node else ";".join(map("=".join, labels))
            own[key] = own.get(key, 0.0) + value
    return {"partial": True, "model_s": values[PREFIX + MODEL_TIME, ()], "series": series}
