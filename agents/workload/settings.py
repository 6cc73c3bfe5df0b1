"""The `[workload]` section of a scenario: its keys, and the jobs that they generate or read from a file."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated

from gridloom.model.distributions import Distribution
from gridloom.model.errors import InputError, located
from gridloom.model.random_streams import stream
from gridloom.model.settings import Names, Read, Settings, Time, fold, positive, whole
from gridloom.model.units import counted, parse_number, parse_time
from gridloom.model.values import Varying, distribution, read_varying
from gridloom.model.workload import MAX_BAG_TASKS, Bag, JobLog, generate_bag
from gridloom.protocol.sections import FileSize, SystemContext, TaskWork
from gridloom.protocol.submission import ScenarioWorkload

MAX_JOBS = 200_000
MAX_TASKS = 10_000_000

_GENERATOR_KEYS = ("task", "tasks", "every", "input", "output")


def _counts(value: object) -> Varying:
    counts = read_varying(value, positive(parse_number))
    for count in counts if isinstance(counts, tuple) else ():
        whole(1, MAX_BAG_TASKS)(count)
    return counts


def _keyword(value: object) -> str:
    return fold(str(value))


class WorkloadSettings(Settings):
    scheduler: Annotated[str, Read(_keyword)]
    """The scheduler that runs the jobs: `"boinc"`, `"raap"`, `"grouping"`, `"eager"`, `"discovery"`, or a system
    of your own. See docs/systems.md#scheduling-a-workload."""
    server: Names
    """The host group, of one host, where jobs arrive and results end up. `skew` faults leave its clock alone."""
    workers: Names
    """The host groups that run the tasks."""
    file: str | None = None
    """A log or a table of jobs. See docs/workloads.md#files."""
    jobs: Annotated[int, Read(whole(1, MAX_JOBS))] | None = None
    """How many jobs to generate, or how many of the file's first records to take. Default: all of a file; else 1."""
    at: Time = 0.0
    """When the first job arrives. All later arrivals move with it."""
    task: TaskWork | None = None
    """The work of a task. A list is taken in turn. Default: required without `file`."""
    tasks: Annotated[Varying, Read(_counts)] | None = None
    """The tasks of a job: a whole number, a list taken in turn, or a distribution. A draw is rounded, and is at
    least 1. Default: 1."""
    every: Annotated[Distribution, distribution(parse_time)] | None = None
    """The time from one job to the next. Default: 0."""
    input: FileSize | None = None
    """The size of each task's input file. Default: 0."""
    output: FileSize | None = None
    """The size of each task's output file. Default: 0."""


def read_jobs(settings: WorkloadSettings, context: SystemContext) -> tuple[ScenarioWorkload, dict[str, int]]:
    """Returns the workload, and the number of its file's records that were skipped for each reason."""
    if settings.file is None:
        return _check_limits(_generate(settings, context)), {}
    for key in _GENERATOR_KEYS:
        if getattr(settings, key) is not None:
            raise InputError("it generates jobs, but they come from a file", "Remove the key, or file.", place=key)
    with located(place="file"):
        log: JobLog = context.read_file("jobs", settings.file)
        bags = log.jobs(settings.jobs)
        skipped = log.skipped(settings.jobs)
        reasons = ", ".join(f"{count:,} with {reason}" for reason, count in skipped.items())
        if not bags:
            raise InputError(f"no record is a job that can run: {reasons}", "Check the file.")
    if skipped:
        context.warn(f"records of {settings.file} are skipped: {reasons}.")
    if settings.jobs is not None and settings.jobs > len(log.records):
        records = counted(len(log.records), "record")
        context.warn(f"workload.jobs is {settings.jobs:,}, but {settings.file} has only {records}.")
    shift_s = settings.at - min(bag.arrival_s for bag in bags)
    return _check_limits([replace(bag, arrival_s=bag.arrival_s + shift_s) for bag in bags]), skipped


def _generate(settings: WorkloadSettings, context: SystemContext) -> list[Bag]:
    if settings.task is None:
        raise InputError("there is no work", 'Name a file, or give the size of a task: task = "1h".', place="task")
    if settings.every is not None and settings.jobs is None:
        raise InputError("it does not say how many jobs arrive", "Add jobs = 100, or the like.", place="every")
    sizes = settings.task, settings.input or (0.0,), settings.output or (0.0,)
    arrivals = stream(context.seed, "workload", "arrivals")
    bags, time_s, first = [], settings.at, 0
    for count in _draw_counts(settings.tasks or (1.0,), settings.jobs or 1, context):
        bags.append(generate_bag(context.seed, "workload", sizes, time_s, count, first))
        time_s += 0.0 if settings.every is None else settings.every.draw(arrivals)
        first += count
    return bags


def _draw_counts(tasks: Varying, jobs: int, context: SystemContext) -> list[int]:
    random = stream(context.seed, "workload", "counts")
    drawn = [round(tasks[job % len(tasks)] if isinstance(tasks, tuple) else tasks.draw(random)) for job in range(jobs)]
    if cut := sum(count > MAX_BAG_TASKS for count in drawn):
        context.warn(
            f"{counted(cut, 'job')} drew over {MAX_BAG_TASKS:,} tasks from workload.tasks, and got only that many."
        )
    return [min(max(1, count), MAX_BAG_TASKS) for count in drawn]


def _check_limits(bags: list[Bag]) -> ScenarioWorkload:
    tasks = sum(bag.count or 0 for bag in bags)
    if len(bags) > MAX_JOBS or tasks > MAX_TASKS:
        remedy = f"The limits are {MAX_JOBS:,} and {MAX_TASKS:,}. Take the first few with jobs."
        raise InputError(f"there are {len(bags):,} jobs of {tasks:,} tasks", remedy)
    workload = ScenarioWorkload(bags)
    if not workload.flop:
        raise InputError("no task takes any time", "Check the run times.")
    return workload
