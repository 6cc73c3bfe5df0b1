"""The keys of a scenario's `[workload]` section."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Literal

from gridloom.model.distributions import Distribution
from gridloom.model.hosts.host import MAX_CORES
from gridloom.model.settings import (
    Flag,
    Names,
    Parse,
    Read,
    Settings,
    Time,
    fold,
    positive,
    read_named,
    read_table,
    whole,
)
from gridloom.model.units import parse_number, parse_time
from gridloom.model.values import Varying, distribution, read_varying
from gridloom.model.workload import MAX_BAG_TASKS
from gridloom.protocol.sections import FileSize, Speed, TaskWork

MAX_JOBS = 200_000
MAX_TASKS = 10_000_000


def _counts(most: int) -> Parse:
    def parse(value: object) -> Varying:
        counts = read_varying(value, positive(parse_number))
        for count in counts if isinstance(counts, tuple) else ():
            whole(1, most)(count)
        return counts

    return parse


def _keyword(value: object) -> str:
    return fold(str(value))


class JobSettings(Settings):
    file: str | None = None
    """A workflow, a log or a table of jobs. See docs/workload-files.md."""
    reference_speed: Speed | None = None
    """The speed of a core on which the file's run times were measured. Default: the 1 Gf reference machine's."""
    jobs: Annotated[int, Read(whole(0, MAX_JOBS))] | None = None
    """How many jobs to generate, or how many of the file's first records to take. With 0, all jobs come during the
    run, and `task` says what a typical task is. Default: all of a file; else 1."""
    at: Time = 0.0
    """When the first job arrives. All later arrivals move with it."""
    task: TaskWork | None = None
    """The work of a task, of all its threads together. A list is taken in turn. Default: required without `file`."""
    tasks: Annotated[Varying, Read(_counts(MAX_BAG_TASKS))] | None = None
    """The tasks of a job: a whole number, a list taken in turn, or a distribution. A draw is rounded, and is at
    least 1. Default: 1."""
    every: Annotated[Distribution, distribution(parse_time)] | None = None
    """The time from one job to the next. Default: 0."""
    input: FileSize | None = None
    """The size of each task's own input file. In a `shape`, it also reads its parents' outputs. Default: 0."""
    output: FileSize | None = None
    """The size of each task's output file. Default: 0."""
    threads: Annotated[Varying, Read(_counts(MAX_CORES))] | None = None
    """The cores that a task takes, given like `tasks`. On a host with fewer it takes them all. Default: 1."""
    memory: FileSize | None = None
    """The memory that a task needs. Default: 0."""
    shape: Literal["bag", "chain", "fork_join", "layered"] | None = None
    """How the tasks of a job depend on each other. See docs/workflows.md#shapes. Default: `"bag"`."""
    width: Annotated[int, Read(whole(1, MAX_BAG_TASKS))] | None = None
    """The tasks of a fork or of a layer. Default: one fork of all tasks; layers of the square root of `tasks`."""
    fan_in: Annotated[int, Read(whole(1, MAX_BAG_TASKS))] | None = None
    """How many tasks of the layer before it a task depends on. Default: two, in the shape `"layered"`."""


def _later(value: object) -> Mapping[str, JobSettings]:
    return read_named(value, lambda name, table: read_table(JobSettings, table))


class WorkloadSettings(JobSettings, kw_only=True):
    scheduler: Annotated[str, Read(_keyword)]
    """The scheduler that runs the jobs: `"boinc"`, `"raap"`, `"grouping"`, `"eager"`, `"discovery"`, or a system
    of your own. See docs/systems.md#scheduling-a-workload."""
    server: Names
    """The host group, of one host, where jobs arrive and results end up. `skew` faults leave its clock alone."""
    workers: Names
    """The host groups that run the tasks."""
    order: Literal["longest_path", "arrival"] | None = None
    """Which ready task goes first. Default: `"longest_path"` if any job has a dependency, else `"arrival"`."""
    open: Flag = False
    """Whether jobs may be submitted during the run. It then goes on until an agent closes the workload, or until
    `duration`. See docs/workflows.md#submit-jobs-during-a-run."""
    later: Annotated[Mapping[str, JobSettings], Read(_later)] | None = None
    """More jobs, each in a `[workload.later.NAME]`. They do not change the scheduler's defaults, which follow
    from the other jobs."""
