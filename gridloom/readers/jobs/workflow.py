"""Turns the tasks that a workflow file lists into one job, whatever the file's format."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path

import msgspec

from gridloom.model.dependencies import Parents, link_by_name, topological_order
from gridloom.model.errors import InputError, located
from gridloom.model.hosts.host import MAX_CORES
from gridloom.model.units import SIZES
from gridloom.model.workload import MAX_BAG_TASKS, Bag, JobLog, Task
from gridloom.readers.diagnostics import GroupedWarnings

MAX_RUN_S = 1e12


class ListedTask(msgspec.Struct):
    name: str
    place: str
    line: int = 0
    run_s: float | None = None
    cores: float = 1.0
    memory_bytes: float = 0.0
    parents: list[str] = []
    inputs: dict[str, float | None] = {}
    """The size of each file, if it is known. Generated workflows give one file another size in each task."""
    outputs: dict[str, float | None] = {}


def check_count(tasks: int, path: Path) -> None:
    if tasks > MAX_BAG_TASKS:
        raise InputError(f"the workflow has over {MAX_BAG_TASKS:,} tasks", "Give a smaller one.", path)


def workflow_job(name: str, listed: Sequence[ListedTask], path: Path, speed: float, notes: GroupedWarnings) -> JobLog:
    """`speed` is that of the cores on which the run times were measured."""
    if not listed:
        raise InputError("the workflow has no tasks", "Check the file.", path)
    places: dict[str, str] = {}
    for task in listed:
        if task.name in places:
            problem = f"the task '{task.name}' is defined twice, first at {places[task.name]}"
            raise InputError(problem, "Give each task an id of its own.", path, task.place)
        places[task.name] = task.place
    with located(path):
        parents = link_by_name(list(places), (task.parents for task in listed), lambda k: listed[k].place)
    tasks = [_task(task, path, speed, notes) for task in listed]
    return JobLog([Bag.of(tasks, _with_writers(listed, parents, notes), name=name)], notes.messages())


def _task(task: ListedTask, path: Path, speed: float, notes: GroupedWarnings) -> Task:
    def amount(value: float, what: str, most: float) -> float:
        if 0 <= value <= most:
            return value
        if not abs(value) <= most:
            problem = f"task '{task.name}' cannot have a {what} of {value:g}"
            raise InputError(problem, f"Give a number up to {most:g}.", path, task.place)
        # Pegasus's generator draws some.
        notes.add(task.line, task.name, f"a negative {what} is taken as 0", "Correct it if it matters.")
        return 0.0

    def total(files: dict[str, float | None]) -> float:
        size_bytes = 0.0
        for name, size in files.items():
            if size is None:
                notes.add(task.line, name, "a file without a size is taken as empty", "Give its size if it matters.")
            else:
                size_bytes += amount(size, "file size", SIZES[1])
        return size_bytes

    if task.run_s is None:
        remedy = "A workflow that only describes its tasks cannot be replayed. Give each its run time in seconds."
        raise InputError(f"task '{task.name}' has no run time", remedy, path, task.place)
    threads = max(1, math.ceil(amount(task.cores, "number of cores", MAX_CORES)))
    flop = amount(task.run_s, "run time", MAX_RUN_S) * threads * speed
    memory = amount(task.memory_bytes, "memory", SIZES[1])
    return Task(flop, total(task.inputs), total(task.outputs), threads, memory, task.name)


def _with_writers(listed: Sequence[ListedTask], parents: Parents, notes: GroupedWarnings) -> Parents:
    """Adds to each task's parents the tasks that alone write one of its inputs, as Pegasus does."""
    writers: dict[str, int | None] = {}
    for number, task in enumerate(listed):
        for file in task.outputs:
            writers[file] = None if file in writers else number
    missing = {}
    for number, task in enumerate(listed):
        needed = {writer for file in task.inputs if (writer := writers.get(file)) is not None}
        if unlisted := needed.difference(parents[number], [number]):
            missing[number] = sorted(unlisted)
    if not missing:
        return parents
    order = topological_order([(*own, *missing.get(number, ())) for number, own in enumerate(parents)])
    # A file may be overwritten after it was read. Then only what agrees with the listed order is added.
    ranks = {number: k for k, number in enumerate(order if len(order) == len(listed) else topological_order(parents))}
    complete = [list(own) for own in parents]
    for number, source in ((number, source) for number, own in missing.items() for source in own):
        waits, task = ranks[source] < ranks[number], listed[number]
        complete[number] += [source] * waits
        outcome = "It waits for that task too." if waits else "It does not wait for it, as that could form a cycle."
        problem = "a task reads a file from one that is not listed as its parent"
        notes.add(task.line, f"{task.name} from {listed[source].name}", problem, outcome)
    return complete
