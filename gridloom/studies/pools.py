"""`Pool`: runs a study's trials in parallel, on this machine's cores or on a Dask cluster."""

from __future__ import annotations

import os
import queue
import tempfile
import threading
import time
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from gridloom.deploy.package import source_hash
from gridloom.model.errors import InputError, located
from gridloom.model.settings import whole
from gridloom.model.units import format_time
from gridloom.studies.variants import Variant
from gridloom.studies.worker import Outcome, Worker

MAX_PROCESSES = 1024
NO_WORKER_LIMIT_S = 600
_CONNECT_S = 10
_POLL_S = 1
_THREAD_LOCAL = threading.local()


class Trial(NamedTuple):
    """One run of a study."""

    variant: Variant
    seed: int

    @property
    def key(self) -> tuple[str, int]:
        return self.variant.name, self.seed


Results = Generator[tuple[Trial, Outcome], None, None]


class Pool:
    """Local processes, or a Dask cluster if `dask` is its address. Both give the same results."""

    def __init__(self, jobs: int | None, dask: str | None) -> None:
        with located(place="--jobs"):
            if jobs is not None and dask is not None:
                raise InputError("a Dask cluster has its own workers", "Leave out --jobs or --dask.")
            self._processes = _cores() if jobs is None else whole(1, MAX_PROCESSES)(jobs)
        self._dask = dask

    def run(self, trials: Sequence[Trial], folder: Path) -> Results:
        return _run_on_dask(trials, folder, self._dask) if self._dask else _run_locally(trials, folder, self._processes)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _run_locally(trials: Sequence[Trial], folder: Path, processes: int) -> Results:
    workers = [Worker() for _ in range(processes)]
    idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def run(trial: Trial) -> tuple[Trial, Outcome]:
        worker = idle.get()
        try:
            return trial, worker.run(folder.absolute() / trial.variant.path, trial.seed, trial.variant.tables)
        finally:
            idle.put(worker)

    threads = ThreadPoolExecutor(processes)
    try:
        for future in as_completed([threads.submit(run, trial) for trial in trials]):
            yield future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.stop()
        threads.shutdown()
        for worker in workers:
            worker.close()


def _run_on_dask(trials: Sequence[Trial], folder: Path, address: str) -> Results:
    try:
        import distributed
    except ImportError:
        raise InputError("Dask is not installed", 'Install gridloom as ".[dask]".', place="--dask") from None
    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        remedy = "Give the address that `dask scheduler` prints, such as tcp://HOST:8786."
        raise InputError(f"no scheduler answers at {address} ({error})", remedy, place="--dask") from None
    with closing(client):
        # The files are sent as a task, not scattered, so that Dask can restore them if their worker dies.
        file_sets = {tuple(trial.variant.files) for trial in trials}
        file_tasks = {
            key: client.submit(dict, [(p, (folder / p).read_bytes()) for p in key]) for key in sorted(file_sets)
        }
        futures = {}
        for trial in trials:
            variant = trial.variant
            arguments = variant.text, file_tasks[tuple(variant.files)], trial.seed, variant.tables, source_hash()
            futures[client.submit(run_dask_task, *arguments, pure=False)] = trial
        ended: queue.Queue[Any] = queue.Queue()
        for future in futures:
            future.add_done_callback(ended.put)
        while futures and (future := _next_ended(ended, client)) is not None:
            try:
                outcome = future.result()
            except Exception as error:  # Whatever the task raised, or Dask's error for a task whose workers keep dying.
                outcome = {"error": f"Dask could not run it: {error!r}"}
            yield futures.pop(future), outcome
        problem = (
            f"the Dask cluster had no worker for {format_time(NO_WORKER_LIMIT_S)}. Start one, and repeat the command."
        )
        yield from ((trial, {"error": problem}) for trial in futures.values())


def _next_ended(ended: queue.Queue[Any], client: Any) -> Any:
    """Waits for the next future that ends, or returns None once the cluster has had no worker for too long."""
    last_worker_s = time.monotonic()
    while time.monotonic() - last_worker_s < NO_WORKER_LIMIT_S:
        with suppress(queue.Empty):
            return ended.get(timeout=_POLL_S)
        with suppress(OSError):  # A scheduler that does not answer has no worker to offer.
            if client.scheduler is not None and client.sync(client.scheduler.ncores, callback_timeout=_CONNECT_S):
                last_worker_s = time.monotonic()
    return None


def run_dask_task(text: str, files: Mapping[str, bytes], seed: int, tables: Sequence[str], code: str) -> Outcome:
    """The task that a Dask worker runs. `code` is the `source_hash` of the study's own gridloom."""
    if code != source_hash():
        return {"error": "a Dask worker has another version of gridloom. Install the same on all of them."}
    if not hasattr(_THREAD_LOCAL, "worker"):
        _THREAD_LOCAL.worker = Worker()
    with tempfile.TemporaryDirectory(prefix="gridloom-") as scratch:
        scenario = "scenarios/scenario.toml"
        for path, content in {**files, scenario: text.encode()}.items():
            Path(scratch, path).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, path).write_bytes(content)
        outcome: Outcome = _THREAD_LOCAL.worker.run(Path(scratch, scenario), seed, tables)
    return outcome
