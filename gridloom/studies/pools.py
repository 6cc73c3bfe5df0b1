"""Where a study's runs are made: on this machine's cores, or on a Dask cluster."""

from __future__ import annotations

import queue
import tempfile
import threading
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from gridloom.model.errors import InputError
from gridloom.studies.variants import Variant, package_hash
from gridloom.studies.worker import Outcome, Worker

_CONNECT_S = 10
_ON_THIS_THREAD = threading.local()


class Job(NamedTuple):
    variant: Variant
    seed: int

    @property
    def key(self) -> tuple[str, int]:
        return self.variant.name, self.seed


Results = Generator[tuple[Job, Outcome], None, None]


def run_here(jobs: Sequence[Job], folder: Path, processes: int) -> Results:
    workers = [Worker() for _ in range(processes)]
    idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def run(job: Job) -> tuple[Job, Outcome]:
        worker = idle.get()
        try:
            return job, worker.run(folder.absolute() / job.variant.path, job.seed, job.variant.tables)
        finally:
            idle.put(worker)

    threads = ThreadPoolExecutor(processes)
    try:
        for future in as_completed([threads.submit(run, job) for job in jobs]):
            yield future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.stop()
        threads.shutdown()
        for worker in workers:
            worker.close()


def run_on_dask(jobs: Sequence[Job], folder: Path, address: str) -> Results:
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
        # As the result of a task, the files can be made again if the worker that held them dies.
        places = {tuple(job.variant.files) for job in jobs}
        parcels = {key: client.submit(dict, [(p, (folder / p).read_bytes()) for p in key]) for key in sorted(places)}
        futures = {}
        for job in jobs:
            variant = job.variant
            order = variant.text, parcels[tuple(variant.files)], job.seed, variant.tables, package_hash("gridloom")
            futures[client.submit(run_parcel, *order, pure=False)] = job
        for future in dask.as_completed(futures, loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:  # Whatever a worker raised, or the news that it kept dying.
                outcome = {"error": f"Dask could not run it: {error!r}"}
            yield futures[future], outcome


def run_parcel(text: str, files: Mapping[str, bytes], seed: int, tables: Sequence[str], code: str) -> Outcome:
    """What a Dask worker does."""
    if code != package_hash("gridloom"):
        return {"error": "a Dask worker has another version of gridloom. Install the same on all of them."}
    if not hasattr(_ON_THIS_THREAD, "worker"):
        _ON_THIS_THREAD.worker = Worker()
    with tempfile.TemporaryDirectory(prefix="gridloom-") as scratch:
        scenario = "scenarios/scenario.toml"
        for place, content in {**files, scenario: text.encode()}.items():
            Path(scratch, place).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, place).write_bytes(content)
        outcome: Outcome = _ON_THIS_THREAD.worker.run(Path(scratch, scenario), seed, tables)
    return outcome
