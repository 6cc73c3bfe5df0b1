"""`Pool`: runs a study's trials in parallel, on this machine's cores or on a Dask cluster."""

from __future__ import annotations

import json
import os
import queue
import tempfile
import threading
import time
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from gridloom.deploy.package import source_hash
from gridloom.model.errors import InputError, located, writing
from gridloom.model.settings import whole
from gridloom.model.units import format_time
from gridloom.studies.frozen import RUN_FOLDERS, FrozenScenario
from gridloom.studies.worker import Outcome, Worker

MAX_PROCESSES = 1024
NO_WORKER_LIMIT_S = 600
_CONNECT_S = 10
_POLL_S = 1
_THREAD_LOCAL = threading.local()
_SUMMARIZE_RUN = "gridloom.studies.worker:summarize_run"


class Trial(NamedTuple):
    """One run of a study."""

    frozen: FrozenScenario
    seed: int

    @property
    def key(self) -> tuple[str, int]:
        return self.frozen.name, self.seed


class Call(NamedTuple):
    """A function for a worker process to call, as `Worker.call` takes it."""

    function: str
    frozen: FrozenScenario
    arguments: Sequence[Any]


Files = Mapping[str, bytes]
"""By their paths within a study's folder."""
Results = Generator[tuple[Trial, Outcome], None, None]


class Workers(Protocol):
    """The workers of a pool, while it is open."""

    def count(self) -> int: ...

    def submit(self, tag: Any, call: Call) -> None: ...

    def next_ended(self) -> tuple[Any, Outcome]:
        """Waits for one of the submitted calls, and returns its tag and its outcome."""

    def close(self) -> None:
        """Abandons the calls that are left."""


class Pool:
    """Local processes, or a Dask cluster if `dask` is its address. Both give the same results."""

    def __init__(self, jobs: int | None, dask: str | None) -> None:
        with located(place="--jobs"):
            if jobs is not None and dask is not None:
                raise InputError("a Dask cluster has its own workers", "Leave out --jobs or --dask.")
            self._processes = _cores() if jobs is None else whole(1, MAX_PROCESSES)(jobs)
        self._dask = dask

    def open(self, folder: Path) -> closing[Workers]:
        """`folder` is where the frozen scenarios have been written."""
        return closing(_DaskWorkers(folder, self._dask) if self._dask else _LocalWorkers(folder, self._processes))

    def run(self, trials: Sequence[Trial], folder: Path) -> Results:
        with self.open(folder) as workers:
            for trial in trials:
                arguments = trial.seed, trial.frozen.tables, trial.frozen.run_folder(trial.seed)
                workers.submit(trial, Call(_SUMMARIZE_RUN, trial.frozen, arguments))
            for _ in trials:
                yield workers.next_ended()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _LocalWorkers:
    def __init__(self, folder: Path, processes: int) -> None:
        self._folder = folder.absolute()
        self._workers = [Worker() for _ in range(processes)]
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()  # The one last used has its process already.
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(processes)
        self._ended: queue.SimpleQueue[Future[tuple[Any, Outcome]]] = queue.SimpleQueue()

    def count(self) -> int:
        return len(self._workers)

    def submit(self, tag: Any, call: Call) -> None:
        self._threads.submit(self._call, tag, call).add_done_callback(self._ended.put)

    def next_ended(self) -> tuple[Any, Outcome]:
        return self._ended.get().result()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.stop()
        self._threads.shutdown()
        for worker in self._workers:
            worker.close()

    def _call(self, tag: Any, call: Call) -> tuple[Any, Outcome]:
        worker = self._idle.get()
        try:
            return tag, worker.call(call.function, self._folder / call.frozen.path, call.arguments)
        finally:
            self._idle.put(worker)


class _DaskWorkers:
    def __init__(self, folder: Path, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError("Dask is not installed", 'Install gridloom as ".[dask]".', place="--dask") from None
        dask: Any = distributed
        try:
            self._client = dask.Client(address, timeout=_CONNECT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            remedy = "Give the address that `dask scheduler` prints, such as tcp://HOST:8786."
            raise InputError(f"no scheduler answers at {address} ({error})", remedy, place="--dask") from None
        self._folder = folder
        self._file_tasks: dict[tuple[str, ...], Any] = {}
        self._tags: dict[Any, Any] = {}
        self._ended: queue.Queue[Any] = queue.Queue()
        self._given_up = False

    def count(self) -> int:
        client = self._client
        with suppress(OSError):  # A scheduler that does not answer has no worker to offer.
            if client.scheduler is not None:
                return sum(client.sync(client.scheduler.ncores, callback_timeout=_CONNECT_S).values())
        return 0

    def submit(self, tag: Any, call: Call) -> None:
        paths = tuple(call.frozen.files)
        if paths not in self._file_tasks:
            # The files are sent as a task, not scattered, so that Dask can restore them if their worker dies.
            self._file_tasks[paths] = self._client.submit(dict, [(p, (self._folder / p).read_bytes()) for p in paths])
        task = call.frozen.text, self._file_tasks[paths], call.function, json.dumps(call.arguments), source_hash()
        future = self._client.submit(run_dask_task, *task, pure=False)
        self._tags[future] = tag
        future.add_done_callback(self._ended.put)

    def next_ended(self) -> tuple[Any, Outcome]:
        last_worker_s = time.monotonic()
        while not self._given_up:
            with suppress(queue.Empty):
                future = self._ended.get(timeout=_POLL_S)
                try:
                    outcome, files = future.result()
                except Exception as error:  # What the task raised, or Dask's error for one whose workers keep dying.
                    outcome, files = {"error": f"Dask could not run it: {error!r}"}, {}
                _write_files(self._folder, files)
                return self._tags.pop(future), outcome
            if self.count():
                last_worker_s = time.monotonic()
            self._given_up = time.monotonic() - last_worker_s >= NO_WORKER_LIMIT_S
        waited = format_time(NO_WORKER_LIMIT_S)
        problem = f"the Dask cluster had no worker for {waited}. Start one, and repeat the command."
        return self._tags.pop(next(iter(self._tags))), {"error": problem}

    def close(self) -> None:
        self._client.close()


def run_dask_task(text: str, files: Files, function: str, arguments: str, code: str) -> tuple[Outcome, Files]:
    """The task that a Dask worker runs. It also returns the run's folder, if the study keeps that.

    `code` is the `source_hash` of the study's own gridloom.
    """
    if code != source_hash():
        return {"error": "a Dask worker has another version of gridloom. Install the same on all of them."}, {}
    if not hasattr(_THREAD_LOCAL, "worker"):
        _THREAD_LOCAL.worker = Worker()
    with tempfile.TemporaryDirectory(prefix="gridloom-") as scratch:
        scenario = "scenarios/scenario.toml"
        _write_files(Path(scratch), {**files, scenario: text.encode()})
        outcome: Outcome = _THREAD_LOCAL.worker.call(function, Path(scratch, scenario), json.loads(arguments))
        kept = filter(Path.is_file, Path(scratch, RUN_FOLDERS).rglob("*"))
        return outcome, {file.relative_to(scratch).as_posix(): file.read_bytes() for file in kept}


def _write_files(folder: Path, files: Files) -> None:
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        with writing(folder / path):
            (folder / path).write_bytes(content)
