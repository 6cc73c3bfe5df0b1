"""A study's folder, and the making of those of its runs that the folder does not hold yet."""

from __future__ import annotations

import hashlib
import json
import os
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from gridloom import __version__
from gridloom.model.errors import InputError, located
from gridloom.model.settings import whole
from gridloom.runs.folder import write_summary
from gridloom.runs.runner import Result
from gridloom.runs.tables import Tables, TableWriter
from gridloom.scenario.usercode import IMPORTING
from gridloom.studies.pools import Job, run_here, run_on_dask
from gridloom.studies.worker import Outcome

FORMAT = 1
MAX_RUNS = 1_000_000
MAX_PROCESSES = 1024

Table = tuple[Sequence[str], Sequence[Sequence[Any]]]
"""Its columns and its rows."""


@dataclass(frozen=True)
class Means:
    """How a study's runs are made. None of it changes a result."""

    jobs: int | None
    dask: str | None
    progress: bool


class Study:
    def __init__(self, kind: str, name: str, about: object, out: str | os.PathLike[str] | None, means: Means) -> None:
        """Without `out`, the folder is named after `about`, so that the same command finds it again."""
        if IMPORTING.get():
            raise InputError(f"importing this file starts a {kind}", 'Put that under if __name__ == "__main__".')
        with located(place="--jobs"):
            if means.jobs is not None and means.dask is not None:
                raise InputError("a Dask cluster has its own workers", "Leave out --jobs or --dask.")
            self._processes = _cores() if means.jobs is None else whole(1, MAX_PROCESSES)(means.jobs)
        label = hashlib.sha256(repr(about).encode(errors="replace")).hexdigest()[:8]
        self.folder = Path("runs", f"{name}-{kind}-{label}") if out is None else Path(out)
        self.reused = 0
        self._heading = {"format": FORMAT, "version": __version__, "study": kind, "scenario": name}
        self._means = means

    def run(self, wanted: Iterable[Job]) -> dict[tuple[str, int], Outcome]:
        """The outcome for each variant's name and seed. Only runs that reached their end are kept for next time."""
        self._claim()
        outcomes: dict[tuple[str, int], Outcome] = {}
        distinct = {job.key: job for job in wanted}.values()
        for variant in {job.variant.name: job.variant for job in distinct}.values():
            variant.keep(self.folder)
        jobs = []
        for job in distinct:
            if (summary := self._kept(job)) is None:
                jobs.append(job)
            else:
                outcomes[job.key] = {"summary": summary}
        self.reused += len(outcomes)
        if jobs:
            address, folder = self._means.dask, self.folder
            results = run_on_dask(jobs, folder, address) if address else run_here(jobs, folder, self._processes)
            with closing(results), self._showing(len(jobs)) as step:
                for job, outcome in results:
                    outcomes[job.key] = self._keep(job, outcome)
                    step()
        return outcomes

    def conclude(self, summary: Mapping[str, Any], tables: Mapping[str, Table]) -> Result:
        self._claim()
        entries = {}
        for name, (columns, rows) in tables.items():
            (self.folder / f"{name}.csv").unlink(missing_ok=True)
            writer = TableWriter(self.folder / f"{name}.csv")
            writer.write(tuple(columns), rows)
            entries[name] = writer.close()
        whole_summary = self._heading | dict(summary) | {"runs_reused": self.reused, "tables": entries}
        write_summary(self.folder, whole_summary)
        for text in summary["warnings"] if self._means.progress else ():
            print(f"warning: {text}", file=sys.stderr)
        return Result(whole_summary, Tables(self.folder.absolute(), entries), self.folder.absolute())

    def _claim(self) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            taken = any(self.folder.iterdir())
        except OSError as error:
            problem = f"the folder cannot be made ({error.strerror})"
            raise InputError(problem, "Choose another place with --out.", self.folder) from None
        if taken and (_read(self.folder / "summary.json") or {}).get("study") != self._heading["study"]:
            problem = f"this is neither empty nor the folder of a {self._heading['study']}"
            raise InputError(problem, "Choose another --out.", self.folder)
        write_summary(self.folder, self._heading | {"complete": False})
        (self.folder / "results").mkdir(exist_ok=True)

    def _path(self, job: Job) -> Path:
        return self.folder / "results" / f"{job.variant.name}-{job.seed}.json"

    def _kept(self, job: Job) -> dict[str, Any] | None:
        return _read(self._path(job))

    def _keep(self, job: Job, outcome: Outcome) -> Outcome:
        if "summary" not in outcome:
            command = ["gridloom", "run", str(self.folder / job.variant.path), "--seed", str(job.seed)]
            return outcome | {"repeat": shlex.join(command)}
        self._path(job).write_text(json.dumps(outcome["summary"]), encoding="utf-8")
        return outcome

    @contextmanager
    def _showing(self, runs: int) -> Iterator[Callable[[], None]]:
        """A bar on a terminal, and a line for each tenth anywhere else."""
        console, speak = Console(stderr=True), self._means.progress
        if speak and self.reused:
            print(f"{self.reused:,} runs are in {self.folder} already, and {runs:,} are to make.", file=sys.stderr)
        columns = BarColumn(), MofNCompleteColumn(), "runs", TimeRemainingColumn()
        with Progress(*columns, console=console, transient=True, disable=not (speak and console.is_terminal)) as bar:
            task = bar.add_task("", total=runs)

            def step() -> None:
                bar.advance(task)
                done = int(bar.tasks[0].completed)
                if speak and not console.is_terminal and 10 * done // runs > 10 * (done - 1) // runs:
                    print(f"{done:,} of {runs:,} runs", file=sys.stderr, flush=True)

            yield step


def read_seeds(seeds: int | Sequence[int], first: int, variants: int) -> list[int]:
    """So many from the scenario's own on, or those given."""
    with located(place="--seeds"):
        if isinstance(seeds, Sequence) and not isinstance(seeds, str):
            listed = list(dict.fromkeys(map(whole(0, 2**63 - 1), seeds)))
        else:
            listed = list(range(first, first + whole(1, MAX_RUNS)(seeds)))
        if not 0 < len(listed) * variants <= MAX_RUNS:
            raise InputError(f"that makes {len(listed) * variants:,} runs", f"Make from 1 to {MAX_RUNS:,}.")
    return listed


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _read(path: Path) -> dict[str, Any] | None:
    """None also for a file that a kill has cut short."""
    try:
        found = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return found if isinstance(found, dict) else None
