"""Reads a workflow in Pegasus's DAX, versions 2 and 3, with the run times and sizes that its generator adds."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from gridloom.model.errors import located, suggest
from gridloom.model.units import parse_number
from gridloom.model.workload import JobLog
from gridloom.readers.diagnostics import GroupedWarnings, error_at
from gridloom.readers.jobs.workflow import ListedTask, check_count, workflow_job
from gridloom.readers.xml import Element, stream

_Values = dict[str, str]
"""An element's attributes, metadata and profiles."""

_RUN_TIME = ("runtime", "pegasus.runtime", "pegasus.job.runtime", "time")
_CORES = ("cores", "num_cores", "numcores", "num_procs", "numprocs", "pegasus.cores", "condor.request_cpus")
_MEMORY_MIB = ("pegasus.memory", "condor.request_memory")
_SIZE = ("size", "stat.size")
_NOT_MODELLED = (
    *("pegasus.nodes", "pegasus.gpus", "pegasus.diskspace", "pegasus.clusters.size", "pegasus.clusters.num"),
    *("condor.priority", "condor.requirements", "condor.request_gpus", "condor.request_disk"),
    *("dagman.priority", "dagman.retry", "dagman.category", "globus.count", "globus.maxwalltime"),
    *("globus.maxmemory", "globus.hostcount", "pegasus.ppn", "hints.execution.site", "selector.execution.site"),
)
_LINKS = {"input": "r", "output": "w", "inout": "rw", "checkpoint": "w", "none": ""}
_WITHOUT_EFFECT = (
    "filename",
    "metadata",
    "invoke",
    "transformation",
    "argument",
    "profile",
    "stdin",
    "stdout",
    "stderr",
)


def read_dax(text: str, path: Path, speed: float) -> JobLog:
    reader = _Reader(path)
    elements = stream(text, path, ())
    root = next(elements)[0]
    if _local(root.tag) != "adag":
        raise error_at(path, root.line, f"the root is <{root.tag:.60}>, not <adag>", "Keep only the <adag>.")
    for element, _ in elements:
        if element is not root:
            reader.add(element)
    return workflow_job(_values(root).get("name", ""), reader.tasks(), path, speed, reader.notes)


class _Reader:
    def __init__(self, path: Path) -> None:
        self.notes = GroupedWarnings(path)
        self._path = path
        self._tasks: list[ListedTask] = []
        self._by_name: dict[str, ListedTask] = {}
        self._early_edges: list[tuple[str, str, int]] = []
        """Those that stand above one of their jobs. Each has a child, a parent and a line."""
        self._sizes: dict[str, float | None] = {}
        self._executables: dict[tuple[str | None, ...], dict[str, _Values]] = {}
        """By namespace and name, and then by version."""

    def add(self, element: Element) -> None:
        tag, values = _local(element.tag), _values(element)
        if tag == "job":
            task = self._job(element, self._executable(values) | values if self._executables else values)
            self._tasks.append(task)
            self._by_name[task.name] = task
            check_count(len(self._tasks), self._path)
        elif tag == "child":
            child = self._required(element, values, "ref")
            for edge in self._children(element, "parent"):
                parent = self._required(edge, _values(edge), "ref")
                if child in self._by_name and parent in self._by_name:
                    self._by_name[child].parents.append(self._by_name[parent].name)
                else:
                    self._early_edges.append((child, parent, edge.line))
        elif tag == "file":
            self._sizes[self._required(element, values, "name")] = self._number(element, values, _SIZE)
        elif tag == "executable":
            self._executables.setdefault(_program(values), {})[values.get("version", "1.0")] = values
        elif tag in ("dax", "dag"):
            problem = f"<{tag}> runs a workflow from another file, which is not read"
            raise error_at(self._path, element.line, problem, "Put its jobs in this file.")
        else:
            self._skip(element)

    def tasks(self) -> list[ListedTask]:
        by_name = self._by_name
        for child, parent, line in self._early_edges:
            for role, name in (("child", child), ("parent", parent)):
                if name not in by_name:
                    raise error_at(self._path, line, f"the {role} '{name}' is no job's id", suggest(name, by_name))
            by_name[child].parents.append(parent)
        return self._tasks

    def _executable(self, job: _Values) -> _Values:
        versions = self._executables.get(_program(job), {})
        return next(iter(versions.values())) if len(versions) == 1 else versions.get(job.get("version", "1.0"), {})

    def _job(self, element: Element, values: _Values) -> ListedTask:
        task = ListedTask(self._required(element, values, "id"), f"line {element.line}", element.line)
        task.run_s, task.cores = self._number(element, values, _RUN_TIME), self._number(element, values, _CORES) or 1.0
        task.memory_bytes = self._memory(element, values)
        for key in (key for key in values if key in _NOT_MODELLED):
            self.notes.add(element.line, task.name, f"the profile {key} is not modelled", "The job runs without it.")
        for use in self._children(element, "uses"):
            values = _values(use)
            file = sys.intern(self._required(use, values, "file" if "file" in values else "name"))
            link, size = self._required(use, values, "link").lower(), self._number(use, values, _SIZE)
            if link not in _LINKS:
                raise error_at(self._path, use.line, f"the link '{link}' is not known", suggest(link, _LINKS))
            for access in _LINKS[link]:
                (task.inputs if access == "r" else task.outputs)[file] = self._sizes.get(file) if size is None else size
        return task

    def _memory(self, element: Element, values: _Values) -> float:
        """In MiB, unless it has one of HTCondor's units, which are powers of 1,024 too."""
        for key in (key for key in _MEMORY_MIB if key in values):
            if found := re.fullmatch(r"(?i)(\d+\.?\d*) *([KMGT])B?", values[key]):
                return float(found[1]) * float(1024 ** " KMGT".index(found[2].upper()))
        return (self._number(element, values, _MEMORY_MIB) or 0.0) * 2**20

    def _children(self, element: Element, tag: str) -> Iterator[Element]:
        for child in element.children:
            if _local(child.tag) == tag:
                yield child
            else:
                self._skip(child)

    def _skip(self, element: Element) -> None:
        if _local(element.tag) not in _WITHOUT_EFFECT:
            self.notes.add(element.line, f"<{element.tag:.40}>", "DAX has no such element here", "It is skipped.")

    def _required(self, element: Element, values: _Values, key: str) -> str:
        if not (text := values.get(key, "").strip()):
            raise error_at(self._path, element.line, f"<{element.tag}> has no {key}", f'Add {key}="...".')
        return text

    def _number(self, element: Element, values: _Values, keys: tuple[str, ...]) -> float | None:
        for key in keys:
            if key in values:
                try:
                    return float(values[key])
                except ValueError:
                    with located(self._path, f"line {element.line}: {key}"):
                        return parse_number(values[key])
        return None


@lru_cache(100)
def _local(tag: str) -> str:
    return tag.rpartition(":")[2].lower()


def _values(element: Element) -> _Values:
    values = element.attributes
    if not "".join(values).islower():
        values = {key.lower(): text for key, text in values.items()}
    for child in element.children:
        if _local(child.tag) in ("profile", "metadata"):
            own = _values(child)
            key = f"{own.get('namespace', '')}.{own.get('key', '')}".lstrip(".").lower()
            values.setdefault(key, "".join(child.text).strip())
    return values


def _program(values: _Values) -> tuple[str | None, ...]:
    return values.get("namespace"), values.get("name")
