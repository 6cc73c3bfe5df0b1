"""The jobs that the keys of `[workload]`, or of a `[workload.later.NAME]`, generate or read from a file."""

from __future__ import annotations

import math
from dataclasses import replace
from statistics import fmean

from gridloom.agents.workload import shapes
from gridloom.agents.workload.settings import MAX_JOBS, MAX_TASKS, JobSettings
from gridloom.model.errors import InputError, located
from gridloom.model.random_streams import stream
from gridloom.model.units import counted, format_amount
from gridloom.model.values import Varying
from gridloom.model.workload import MAX_BAG_TASKS, Bag, FiniteWorkload, JobLog, generate_bag
from gridloom.protocol.sections import SystemContext

MAX_SHAPED_TASKS = 2_000_000
MAX_DRAWN_EDGES = 10_000_000
"""The tasks and edges of a shape are all kept in memory, while those of a bag are made on demand."""

_SIZE_KEYS = ("task", "input", "output", "threads", "memory")
_GENERATOR_KEYS = (*_SIZE_KEYS, "tasks", "every", "shape", "width", "fan_in")
_SHAPES_OF_KEY = {"width": ("fork_join", "layered"), "fan_in": ("layered",)}


def read_jobs(settings: JobSettings, context: SystemContext, name: str) -> tuple[list[Bag], dict[str, int]]:
    """Returns the jobs, and the number of the file's records that were skipped for each reason. `name` seeds draws."""
    assert context.duration_s is not None
    if settings.at >= context.duration_s:
        raise InputError("the first job would arrive after the run", "Give an earlier time.", place="at")
    if settings.file is None:
        return _generate(settings, context, name), {}
    for key in _GENERATOR_KEYS:
        if getattr(settings, key) is not None:
            raise InputError("it generates jobs, but they come from a file", "Remove the key, or file.", place=key)
    if settings.jobs == 0:
        raise InputError("this takes no job of the file", "Remove the key, or file.", place="jobs")
    with located(place="file"):
        speed = () if settings.reference_speed is None else (settings.reference_speed,)
        log: JobLog = context.read_file("jobs", settings.file, *speed)
        bags, skipped = log.jobs(settings.jobs), log.skipped(settings.jobs)
        reasons = ", ".join(f"{count:,} with {reason}" for reason, count in skipped.items())
        if not bags:
            raise InputError(f"no record is a job that can run: {reasons}", "Check the file.")
    if skipped:
        context.warn(f"records of {settings.file} are skipped: {reasons}.")
    if settings.jobs is not None and settings.jobs > len(log.records):
        records = counted(len(log.records), "record")
        context.warn(f"workload.jobs is {settings.jobs:,}, but {settings.file} has only {records}.")
    written = sum(len(record.after) for record in log.records[: settings.jobs] if isinstance(record, Bag))
    if dropped := written - sum(len(bag.after) for bag in bags):
        count = counted(dropped, "dependency", "dependencies")
        context.warn(f"{settings.file} has {count} on records that are skipped or not taken. No job waits for those.")
    shift_s = settings.at - min(bag.arrival_s for bag in bags)
    check_size(len(bags), sum(bag.count or 0 for bag in bags))
    return [replace(bag, arrival_s=bag.arrival_s + shift_s) for bag in bags], skipped


def typical_jobs(settings: JobSettings, seed: int) -> FiniteWorkload:
    """A sample of the tasks that the keys describe, for a workload that begins with no jobs."""
    return FiniteWorkload([generate_bag(seed, "typical", _sizes(settings), 0.0, 100)])


def mean_flop_per_core(workload: FiniteWorkload, cores: int) -> float:
    """The mean over the tasks of the work that each of a task's cores does, on a host with so many."""
    if workload.most_threads == 1:
        return workload.flop / workload.tasks
    means = [fmean(task.flop / min(task.threads, cores) for task in bag.distinct_tasks()) for bag in workload.bags]
    return fmean(means, [bag.count or 0 for bag in workload.bags])


def check_size(jobs: int, tasks: int) -> None:
    if jobs > MAX_JOBS or tasks > MAX_TASKS:
        remedy = f"The limits are {MAX_JOBS:,} and {MAX_TASKS:,}. Take the first few with jobs."
        raise InputError(f"there are {jobs:,} jobs of {tasks:,} tasks", remedy)


def check_memory(workload: FiniteWorkload, most_bytes: float) -> None:
    """Refuses a task that no worker could run."""
    for job, bag in enumerate(workload.bags) if workload.most_memory_bytes > most_bytes else ():
        for index, task in enumerate(bag.distinct_tasks()):
            if task.memory_bytes > most_bytes:
                needs, has = format_amount(task.memory_bytes, "B"), format_amount(most_bytes, "B")
                problem = f"{workload.name_of(job, index)} needs {needs} of memory, and no worker has more than {has}"
                raise InputError(problem, "Give some workers more memory, or the task less.")


def _sizes(settings: JobSettings) -> list[Varying]:
    if settings.task is None:
        raise InputError("there is no work", 'Name a file, or give the size of a task: task = "1h".', place="task")
    return [getattr(settings, key) or (0.0,) for key in _SIZE_KEYS[: 5 if settings.threads or settings.memory else 3]]


def _generate(settings: JobSettings, context: SystemContext, name: str) -> list[Bag]:
    sizes = _sizes(settings)
    if settings.reference_speed is not None:
        raise InputError("it scales a file's run times, but there is no file", "Remove it.", place="reference_speed")
    if settings.every is not None and settings.jobs is None:
        raise InputError("it does not say how many jobs arrive", "Add jobs = 100, or the like.", place="every")
    counts = _draw_counts(settings.tasks or (1.0,), 1 if settings.jobs is None else settings.jobs, context, name)
    check_size(len(counts), sum(counts))
    _check_shape(settings, sum(counts))
    arrivals = stream(context.seed, name, "arrivals")
    bags, time_s, first = [], settings.at, 0
    for job, count in enumerate(counts):
        bag = generate_bag(context.seed, name, sizes, time_s, count, first)
        if settings.shape == "chain":
            bag = shapes.shaped(bag, shapes.chain(count))
        elif settings.shape == "fork_join":
            bag = shapes.shaped(bag, shapes.fork_join(count, settings.width or count))
        elif settings.shape == "layered":
            width, random = settings.width or math.isqrt(count), stream(context.seed, name, "parents", job)
            bag = shapes.shaped(bag, shapes.layered(count, width, settings.fan_in or 2, random))
        bags.append(bag)
        time_s += 0.0 if settings.every is None else settings.every.draw(arrivals)
        first += count
    return bags


def _check_shape(settings: JobSettings, tasks: int) -> None:
    for key, users in _SHAPES_OF_KEY.items():
        if getattr(settings, key) is not None and settings.shape not in users:
            raise InputError(f"only the shape {' or '.join(users)} has this key", "Set shape, or remove it.", place=key)
    if settings.shape in (None, "bag"):
        return
    if settings.tasks is None:
        raise InputError("a job of one task has no shape", "Add tasks = 100, or the like.", place="shape")
    edges = tasks * min(settings.fan_in or 2, settings.width or math.isqrt(tasks))
    if tasks > MAX_SHAPED_TASKS or edges > MAX_DRAWN_EDGES:
        remedy = f"The limits are {MAX_SHAPED_TASKS:,} and {MAX_DRAWN_EDGES:,}. Lower jobs, tasks or fan_in."
        raise InputError(f"this makes {tasks:,} tasks with up to {edges:,} dependencies", remedy, place="shape")


def _draw_counts(tasks: Varying, jobs: int, context: SystemContext, name: str) -> list[int]:
    random = stream(context.seed, name, "counts")
    drawn = [round(tasks[job % len(tasks)] if isinstance(tasks, tuple) else tasks.draw(random)) for job in range(jobs)]
    if cut := sum(count > MAX_BAG_TASKS for count in drawn):
        context.warn(
            f"{counted(cut, 'job')} drew over {MAX_BAG_TASKS:,} tasks from {name}.tasks, and got only that many."
        )
    return [min(max(1, count), MAX_BAG_TASKS) for count in drawn]
