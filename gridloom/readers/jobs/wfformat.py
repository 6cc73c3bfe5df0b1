"""Reads a workflow in WfCommons's WfFormat. From version 1.5 on, it lists the graph and a run of it separately."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import msgspec

from gridloom.model.errors import InputError, suggest
from gridloom.model.workload import JobLog
from gridloom.readers.diagnostics import GroupedWarnings
from gridloom.readers.jobs.workflow import ListedTask, check_count, workflow_job
from gridloom.readers.json import decode, respell_keys

VERSIONS = ("1.4", "1.5", "1.6")

_Id = str | int


class _File(msgspec.Struct, rename="camel", gc=False):
    id: _Id = ""
    name: _Id = ""
    path: str = ""
    link: str = ""
    size_in_bytes: float | None = None


class _Task(msgspec.Struct, rename="camel", gc=False):
    """The keys of a task in any version, and in either list."""

    id: _Id = ""
    name: _Id | None = None
    type: str = "compute"
    parents: tuple[_Id, ...] | None = None
    children: tuple[_Id, ...] | None = None
    input_files: tuple[_Id, ...] | None = None
    output_files: tuple[_Id, ...] | None = None
    files: tuple[_File, ...] | None = None
    runtime_in_seconds: float | None = None
    cores: float | None = None
    core_count: float | None = None
    memory_in_bytes: float | None = None
    avg_cpu: float | None = msgspec.field(default=None, name="avgCPU")
    priority: float | None = None
    machines: tuple[_Id, ...] | None = None


class _Cpu(msgspec.Struct):
    speed: float | None = None
    speed_in_mhz: float | None = msgspec.field(default=None, name="speedInMHz")


class _Machine(msgspec.Struct):
    cpu: _Cpu | None = None


class _Part(msgspec.Struct):
    tasks: list[_Task] = []
    files: list[_File] | None = None
    machines: list[_Machine] | None = None


class _Workflow(_Part):
    specification: _Part | None = None
    execution: _Part | None = None


class _Document(msgspec.Struct, rename="camel"):
    workflow: _Workflow
    name: _Id | None = None
    schema_version: str | float = VERSIONS[-1]


_OBJECTS = ("workflow", "specification", "execution", "cpu")
_KEYS = {key for kind in (_File, _Task, _Cpu, _Part, _Document) for key in kind.__struct_encode_fields__}


def read_wfformat(text: str, path: Path, speed: float) -> JobLog:
    document = decode(respell_keys(text, _KEYS, _OBJECTS), path, _Document)
    if str(document.schema_version) not in VERSIONS:
        problem = f"WfFormat {document.schema_version} is not read, only {', '.join(VERSIONS)}"
        raise InputError(
            problem, "WfCommons's wfcommons-migrate-instance.py converts older files.", path, "schemaVersion"
        )
    workflow, notes = document.workflow, GroupedWarnings(path)
    graph, run = workflow.specification or workflow, workflow.execution or workflow
    check_count(len(graph.tasks), path)
    listed = _separate(graph, run, path) if workflow.specification else _combined(workflow.tasks, path)
    by_name = {task.name: task for task in listed}
    aliases = {str(task.id): own.name for task, own in zip(graph.tasks, listed, strict=True)}
    for task, own in zip(graph.tasks, listed, strict=True):
        own.parents += (name if name in by_name else aliases.get(name, name) for name in map(str, task.parents or ()))
        for name in map(str, task.children or ()):
            if (child := by_name.get(name) or by_name.get(aliases.get(name, ""))) is None:
                problem = f"task '{own.name}' has the child '{name}', but no task has that name"
                raise InputError(problem, suggest(name, by_name), path, own.place)
            child.parents.append(own.name)
    _name_what_is_not_modelled(run, notes)
    return workflow_job(str(document.name or ""), listed, path, speed, notes)


def _separate(graph: _Part, run: _Part, path: Path) -> list[ListedTask]:
    sizes = {str(file.id): file.size_in_bytes for file in graph.files or ()}
    listed = []
    for number, task in enumerate(graph.tasks):
        own = _named(task.name if task.id == "" else task.id, f"workflow.specification.tasks[{number}]", path)
        own.inputs = {file: sizes.get(file) for file in map(str, task.input_files or ())}
        own.outputs = {file: sizes.get(file) for file in map(str, task.output_files or ())}
        listed.append(own)
    by_name = {task.name: task for task in reversed(listed)}
    for number, task in enumerate(run.tasks):
        name, place = str(task.id), f"workflow.execution.tasks[{number}]"
        if name not in by_name:
            raise InputError(f"the specification has no task '{name}'", suggest(name, by_name), path, place)
        if by_name[name].run_s is not None:
            raise InputError(f"task '{name}' is run twice", "Keep one run, and give each task its own id.", path, place)
        _measure(by_name[name], task)
    return listed


def _combined(tasks: Sequence[_Task], path: Path) -> list[ListedTask]:
    """In version 1.4, tasks refer to each other by name. Some writers repeat names, and use the ids."""
    names = [task.name for task in tasks if task.name]
    by_name = len(set(names)) == len(names)
    listed = []
    for number, task in enumerate(tasks):
        own = _named(
            task.name if task.name and (by_name or task.id == "") else task.id, f"workflow.tasks[{number}]", path
        )
        for file in task.files or ():
            if (link := file.link.strip().lower()) not in ("input", "output"):
                problem = f"the file '{file.name}' has the link '{file.link}'"
                raise InputError(problem, "Write input or output.", path, own.place)
            (own.inputs if link == "input" else own.outputs)[f"{file.path}{file.name}"] = file.size_in_bytes
        _measure(own, task)
        listed.append(own)
    return listed


def _named(name: _Id | None, place: str, path: Path) -> ListedTask:
    if name in ("", None):
        raise InputError("the task has neither an id nor a name", "Add one.", path, place)
    return ListedTask(str(name), place)


def _measure(own: ListedTask, task: _Task) -> None:
    own.run_s, own.memory_bytes = task.runtime_in_seconds, task.memory_in_bytes or 0.0
    own.cores = task.core_count or task.cores or 1.0


def _name_what_is_not_modelled(run: _Part, notes: GroupedWarnings) -> None:
    cpus = [machine.cpu for machine in run.machines or () if machine.cpu]
    if len(speeds := {speed for cpu in cpus if (speed := cpu.speed_in_mhz or cpu.speed)}) > 1:
        span = f"{min(speeds):g} to {max(speeds):g} MHz"
        notes.add(0, span, "the machines differ in speed", "All run times count as those of one reference machine.")
    if len(priorities := {task.priority or 0 for task in run.tasks}) > 1:
        span = f"{min(priorities):g} to {max(priorities):g}"
        notes.add(0, span, "the tasks' priorities are not read", "The scenario orders the tasks that are ready.")
    for task in run.tasks:
        name, cores = str(task.name or task.id), task.core_count or task.cores or 1
        if task.avg_cpu and not 50 <= task.avg_cpu / cores <= 150:
            problem = "avgCPU is not read, and is far from 100 % of a task's cores"
            notes.add(0, name, problem, "Each task keeps its cores busy for its whole run time.")
        if task.type.lower() != "compute":
            notes.add(0, name, "a task's type is not compute", "It computes for its run time like any other.")
        if len(task.machines or ()) > 1:
            notes.add(0, name, "a task ran on several machines", "Here all its cores are on one host.")
